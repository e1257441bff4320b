#include "core/backends/kernel_options.h"

namespace mxcore {

void KernelOptions::declare(Fields& fields) {
  fields.optional("winograd", winograd,
                  "On the CPU, whether 3x3 convolutions may use Winograd's method, which is faster and rounds more.");
  fields.optional("deterministic", deterministic, "On a GPU, whether to use only algorithms whose results repeat.");
  fields.optional("tf32", tf32, "On a GPU, whether products of float32 may round their factors to TF32.");
  fields.optional("cudnn_off", cudnn_off, "On a GPU, whether to do without cuDNN.");
  fields
      .optional("cudnn_tune", cudnn_tune,
                "Whether to choose cuDNN's algorithms by timing, so that results may differ between processes.")
      .one_of({"off", "limited_workspace", "fastest"});
  fields.optional("workspace", workspace, "On a GPU, the most scratch space for one kernel, in MiB.")
      .at_least(0)
      .at_most(1 << 20);
}

}  // namespace mxcore
