#include "mxcore/gpu.h"

#include <bit>

#include "capi/src/arguments.h"
#include "capi/src/guard.h"
#include "core/backends/cuda/gpu.h"

using namespace mxcore;
using namespace mxcore::capi;

namespace {

StreamDevice& read_gpu(const char* name) {
  Device& device = read_device(name);
  if (device.kind() != "gpu") fail("the device is {}, expected a GPU", device);
  return *with_streams(device);
}

}  // namespace

core_status core_gpu_count(int64_t* gpus) {
  return guard([&] { not_null(gpus, "gpus") = cuda::gpu_count(); });
}

core_status core_gpu_wait_all(void) { return guard(cuda::wait_for_used_gpus); }

core_status core_gpu_stream(const char* device, uint64_t* stream) {
  return guard([&] {
    core_cuda_stream* const own = cuda::handle_of(read_gpu(device).main_stream());
    not_null(stream, "stream") = std::bit_cast<uint64_t>(cuda::plugin().native_stream(own));
  });
}

core_status core_gpu_precede_stream(const char* device, uint64_t stream) {
  return guard([&] { cuda::precede_native_stream(read_gpu(device), std::bit_cast<void*>(stream)); });
}
