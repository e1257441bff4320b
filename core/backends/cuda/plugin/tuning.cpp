#include "core/backends/cuda/plugin/tuning.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <thread>

#include "core/backends/cuda/plugin/library.h"
#include "core/backends/cuda/plugin/runtime.h"

namespace mxcore::cuda {
namespace {

constexpr float never = std::numeric_limits<float>::infinity();

/// Null if there is no room.
Owned<void*> zeros(const Queue& queue, std::size_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, std::max<std::size_t>(bytes, 1));
  if (status == cudaErrorMemoryAllocation) return nullptr;
  check_runtime("cudaMalloc", status);
  Owned<void*> owner(memory, cudaFree);
  zero_bytes(queue, memory, bytes);
  return owner;
}

Owned<cudaEvent_t> record_time(const Queue& queue) {
  cudaEvent_t event = nullptr;
  MXCORE_RUNTIME(cudaEventCreate, &event);
  Owned<cudaEvent_t> owner(event, cudaEventDestroy);
  MXCORE_RUNTIME(cudaEventRecord, event, stream_of(queue));
  return owner;
}

/// Lets the host get ahead. A small layer takes the host longer to queue than the GPU to run, so on an idle stream the
/// events round it would time the host, whose part a graph does not repeat.
void hold_back(const Queue& queue) {
  const auto pause = [](void* /*unused*/) { std::this_thread::sleep_for(std::chrono::microseconds(500)); };
  MXCORE_RUNTIME(cudaLaunchHostFunc, stream_of(queue), pause, nullptr);
}

/// The least of a few runs, since other streams may be at work.
float milliseconds_of(const Kernel& kernel, const Queue& queue, core_cuda_operands operands) {
  const Owned<void*> workspace = zeros(queue, kernel.workspace_bytes);
  if (!workspace) return never;
  operands.workspace = workspace.get();
  try {
    kernel.launch(queue, operands);  // This one loads the kernel.
  } catch (const Failure&) {
    // Another engine may launch. A fault that has spoilt the device comes again from the next call.
    return never;
  }
  hold_back(queue);
  std::vector<Owned<cudaEvent_t>> times{record_time(queue)};
  for (int run = 0; run < 3; ++run) {
    kernel.launch(queue, operands);
    times.push_back(record_time(queue));
  }
  MXCORE_RUNTIME(cudaStreamSynchronize, stream_of(queue));
  float least = never;
  for (std::size_t run = 1; run < times.size(); ++run) {
    float elapsed = 0;
    MXCORE_RUNTIME(cudaEventElapsedTime, &elapsed, times[run - 1].get(), times[run].get());
    least = std::min(least, elapsed);
  }
  return least;
}

}  // namespace

std::size_t fastest_of(const std::vector<std::unique_ptr<Kernel>>& kernels, const std::vector<std::int64_t>& read_bytes,
                       std::int64_t result_bytes) {
  if (kernels.size() == 1) return 0;
  // cuDNN's handle remembers its last stream, so this is one that is never destroyed.
  const Queue queue{.stream = cudaStreamPerThread};
  std::vector<Owned<void*>> memory;
  std::vector<void*> addresses;
  const auto add = [&](std::int64_t bytes) { addresses.push_back(memory.emplace_back(zeros(queue, bytes)).get()); };
  std::ranges::for_each(read_bytes, add);
  add(result_bytes);
  std::vector<float> times(kernels.size(), never);
  if (std::ranges::count(addresses, nullptr) == 0) {
    const core_cuda_operands operands{addresses.data(), &addresses.back(), read_bytes.size(), 1};
    std::ranges::transform(kernels, times.begin(),
                           [&](const auto& kernel) { return milliseconds_of(*kernel, queue, operands); });
  }
  MXCORE_RUNTIME(cudaStreamSynchronize, stream_of(queue));
  return std::ranges::min_element(times) - times.begin();
}

}  // namespace mxcore::cuda
