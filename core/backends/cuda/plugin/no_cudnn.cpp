#include "core/backends/cuda/plugin/cudnn_kernels.h"

namespace mxcore::cuda {

std::int64_t cudnn_version() { return 0; }

std::unique_ptr<Kernel> make_cudnn_kernel(int /*device*/, int /*kind*/, const void* /*description*/,
                                          const core_cuda_options& /*options*/) {
  return nullptr;
}

}  // namespace mxcore::cuda
