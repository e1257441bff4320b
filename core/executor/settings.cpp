#include "core/executor/settings.h"

#include "core/backends/backend.h"
#include "core/base/thread_pool.h"

namespace mxcore {

void RunSettings::declare(Fields& fields) {
  fields.optional("device", device, "Where to compute, such as cpu or cpu:1.");
  fields
      .optional("threads", threads, "How many CPU threads to use; 0 for MXCORE_THREADS, or else all that are allowed.")
      .at_least(0)
      .at_most(max_threads);
  fields.optional("seed", seed, "What every random draw follows from.");
  kernels.declare(fields);
  fields
      .optional("precision", precision,
                "In what a float32 graph's convolutions, products, RNNs and the activations between them are computed.")
      .one_of({"float32", "bfloat16", "float16"});
}

DType RunSettings::precision_dtype() const { return dtype_from_name(precision).value_or(DType::float32); }

Device& RunSettings::find_device() const { return mxcore::find_device(device); }

int RunSettings::thread_count() const { return threads == 0 ? default_threads() : static_cast<int>(threads); }

}  // namespace mxcore
