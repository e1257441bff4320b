#include "core/backends/cuda/kernel.h"

#include <cstdint>

#include "core/base/memory.h"

namespace mxcore::cuda {
namespace {

constexpr std::size_t block_alignment = CORE_CUDA_BLOCK_ALIGNMENT;

/// The arena aligns its buffers only to `memory_alignment`.
std::size_t with_slack(std::size_t bytes) { return bytes == 0 ? 0 : bytes + block_alignment - memory_alignment; }

void* aligned(void* memory) {
  const std::size_t excess = reinterpret_cast<std::uintptr_t>(memory) % block_alignment;
  return excess == 0 ? memory : static_cast<std::byte*>(memory) + (block_alignment - excess);
}

core_cuda_options table_options(const KernelOptions& options) {
  core_cuda_tuning tuning = CORE_CUDA_TUNE_OFF;
  if (options.cudnn_tune == "limited_workspace") tuning = CORE_CUDA_TUNE_LIMITED_WORKSPACE;
  if (options.cudnn_tune == "fastest") tuning = CORE_CUDA_TUNE_FASTEST;
  return {.deterministic = options.deterministic,
          .tf32 = options.tf32,
          .cudnn_off = options.cudnn_off,
          .cudnn_tune = tuning,
          .workspace_limit = static_cast<std::uint64_t>(options.workspace) << 20U};
}

}  // namespace

GpuKernel::GpuKernel(GpuDevice& device, const Description& description, const KernelOptions& options)
    : device_(device), kind_(description.kind) {
  const core_cuda_options choices = table_options(options);
  const auto turn = device.turns().take();
  core_cuda_kernel* kernel = nullptr;
  check(plugin().create_kernel(device.index(), kind_, description.bytes.data(), &choices, &kernel, &facts_));
  handle_.reset(kernel);
}

std::size_t GpuKernel::workspace_bytes() const { return with_slack(facts_.workspace_bytes); }
std::size_t GpuKernel::reserve_bytes() const { return with_slack(facts_.reserve_bytes); }

void GpuKernel::launch(Addresses reads, Addresses writes, void* workspace, void* reserve) const {
  device_.launch(handle_.get(),
                 {reads.data(), writes.data(), reads.size(), writes.size(), aligned(workspace), aligned(reserve)});
}

SharedKernel KernelCache::get(const Description& description, const KernelOptions& options) {
  const auto make = [&] { return std::make_shared<const GpuKernel>(device_, description, options); };
  if (!has_algorithms(description.kind)) return make();
  const auto turn = device_.turns().take();
  return kernels_.get({description, options}, make);
}

}  // namespace mxcore::cuda
