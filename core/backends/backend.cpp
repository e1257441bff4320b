#include "core/backends/backend.h"

#include <algorithm>

#include "core/backends/cpu/cpu_backend.h"
#include "core/backends/cuda/gpu.h"
#include "core/base/error.h"
#include "core/base/thread_pool.h"

namespace mxcore {
namespace {

/// Under `lock_shared_state`. Never destroyed, as devices are not.
std::vector<std::unique_ptr<Backend>>& backends() {
  static auto* const all = new std::vector<std::unique_ptr<Backend>>;
  return *all;
}

}  // namespace

Backend& register_backend(std::unique_ptr<Backend> backend) {
  const auto lock = lock_shared_state();
  return *backends().emplace_back(std::move(backend));
}

Backend& backend_of(Device& device) {
  const auto lock = lock_shared_state();
  for (const std::unique_ptr<Backend>& backend : backends()) {
    if (&backend->device() == &device) return *backend;
  }
  ensure(device.kind() == "cpu", "a device is registered with its back end");
  return *backends().emplace_back(make_cpu_backend(device));
}

Device& find_device(std::string_view name) {
  const std::size_t colon = name.find(':');
  const std::string_view kind = name.substr(0, colon);
  const std::int64_t index = colon == std::string_view::npos ? 0 : parse_integer(name.substr(colon + 1)).value_or(-1);
  if (index < 0 || index > INT32_MAX)
    fail(R"(the device is {}, expected a name such as "cpu" or "gpu:0")", quote(name));
  if (kind == "cpu") return cpu(static_cast<int>(index));
  if (kind == "gpu") return cuda::find_gpu(static_cast<int>(index));
  const auto lock = lock_shared_state();
  for (const std::unique_ptr<Backend>& backend : backends()) {
    if (backend->device().kind() == kind && backend->device().index() == index) return backend->device();
  }
  fail(Fault::device, R"(there is no device {}: expected a name such as "cpu" or "gpu:0")", quote(name));
}

}  // namespace mxcore
