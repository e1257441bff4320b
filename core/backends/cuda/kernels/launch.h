// The two ways to run a kernel's body, which is a trivially copyable object with a MXCORE_HOST_DEVICE const call
// operator. The host takes indices, blocks and threads now forwards and now backwards, so that a body whose result
// depends on their order fails its tests.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/backends/cuda/kernels/kernel.h"
#include "core/base/host_device.h"

#ifdef __CUDA_ARCH__
/// Before a loop of constant length over an array, which can then live in registers.
#define MXCORE_UNROLL _Pragma("unroll")
/// Before a loop that seldom has more than a turn or two.
#define MXCORE_NO_UNROLL _Pragma("unroll 1")
#else
#define MXCORE_UNROLL
#define MXCORE_NO_UNROLL
#endif

namespace mxcore::cuda {

inline constexpr int block_threads = 256;
/// What a block may have without asking for more.
inline constexpr std::size_t most_shared_bytes = 48 * 1024;

MXCORE_HOST_DEVICE constexpr std::int64_t divide_up(std::int64_t count, std::int64_t divisor) {
  return (count + divisor - 1) / divisor;
}

/// `std::min` by value, which a GPU can apply to the host's constants.
MXCORE_HOST_DEVICE constexpr std::int64_t lesser(std::int64_t a, std::int64_t b) { return a < b ? a : b; }
MXCORE_HOST_DEVICE constexpr std::int64_t greater(std::int64_t a, std::int64_t b) { return a < b ? b : a; }

struct Grid {
  std::int64_t blocks = 0;
  /// At most `block_threads`.
  int threads = block_threads;
  std::size_t shared_bytes = 0;
};

/// Threads that work together, in phases. All of them run the code between the phases, which must therefore write
/// nothing and read no shared memory.
struct Block {
  /// Every thread runs `phase(thread)`, and then waits for the others.
  template <class Phase>
  MXCORE_HOST_DEVICE void each(const Phase& phase) const {
#ifdef __CUDA_ARCH__
    phase(static_cast<int>(threadIdx.x));
    __syncthreads();
#else
    for (int turn = 0; turn < threads; ++turn) phase(backwards ? threads - 1 - turn : turn);
#endif
  }

  /// Aligned to 16 bytes. It holds anything at first.
  template <class T>
  MXCORE_HOST_DEVICE T* shared() const {
    return static_cast<T*>(memory);
  }

  std::int64_t index;
  int threads;
  void* memory;
  bool backwards;
};

namespace detail {

#ifdef __CUDACC__

template <class Body>
__global__ void __launch_bounds__(block_threads) run_each(std::int64_t count, const __grid_constant__ Body body) {
  const std::int64_t step = std::int64_t{gridDim.x} * block_threads;
  for (std::int64_t index = (std::int64_t{blockIdx.x} * block_threads) + threadIdx.x; index < count; index += step) {
    body(index);
  }
}

template <class Body>
__global__ void __launch_bounds__(block_threads) run_blocks(std::int64_t blocks, const __grid_constant__ Body body) {
  extern __shared__ uint4 shared_memory[];
  for (std::int64_t index = blockIdx.x; index < blocks; index += gridDim.x) {
    body(Block{index, static_cast<int>(blockDim.x), shared_memory, false});
  }
}

/// Beyond this many, each block takes several turns.
inline unsigned int launched_blocks(std::int64_t blocks) { return static_cast<unsigned int>(lesser(blocks, 1 << 20)); }

/// `<<<>>>` would leave the status to cudaGetLastError, which may hold that of an earlier call by anyone.
template <class Body>
void launch(void (*function)(std::int64_t, Body), const Queue& queue, const Grid& grid, std::int64_t count,
            const Body& body) {
  void* arguments[] = {&count, const_cast<Body*>(&body)};
  const cudaError_t status = cudaLaunchKernel(function, dim3(launched_blocks(grid.blocks)), dim3(grid.threads),
                                              arguments, grid.shared_bytes, static_cast<cudaStream_t>(queue.stream));
  if (status != cudaSuccess) {
    throw Failure(CORE_CUDA_FAILED, std::string("cudaLaunchKernel: ") + cudaGetErrorString(status));
  }
}

#else

inline bool next_goes_backwards() {
  static thread_local std::uint32_t state = 1;
  state = (state * 1664525U) + 1013904223U;
  return (state >> 31U) != 0;
}

#endif

template <class Body>
inline constexpr bool fits_a_launch = std::is_trivially_copyable_v<Body> && sizeof(Body) <= 32000;

}  // namespace detail

/// `body(index)` for each index below `count`. Neighbouring indices go to neighbouring threads.
template <class Body>
void launch_each([[maybe_unused]] const Queue& queue, std::int64_t count, const Body& body) {
  static_assert(detail::fits_a_launch<Body>);
  if (count == 0) return;
#ifdef __CUDACC__
  detail::launch(detail::run_each<Body>, queue, Grid{divide_up(count, block_threads)}, count, body);
#else
  const bool backwards = detail::next_goes_backwards();
  for (std::int64_t turn = 0; turn < count; ++turn) body(backwards ? count - 1 - turn : turn);
#endif
}

/// `body(block)` for each Block of the grid. It must begin and end its use of shared memory within phases.
template <class Body>
void launch_blocks([[maybe_unused]] const Queue& queue, const Grid& grid, const Body& body) {
  static_assert(detail::fits_a_launch<Body>);
  if (grid.threads < 1 || grid.threads > block_threads || grid.shared_bytes > most_shared_bytes) {
    throw Failure(CORE_CUDA_FAILED, "a kernel asked for a block that no GPU has");
  }
  if (grid.blocks == 0) return;
#ifdef __CUDACC__
  detail::launch(detail::run_blocks<Body>, queue, grid, grid.blocks, body);
#else
  // What was asked for lies at the end, where a sanitizer sees any use of more.
  alignas(16) unsigned char all[most_shared_bytes];
  unsigned char* const memory = all + ((most_shared_bytes - grid.shared_bytes) / 16 * 16);
  const bool backwards = detail::next_goes_backwards();
  for (std::int64_t turn = 0; turn < grid.blocks; ++turn) {
    std::memset(memory, 0xFF, grid.shared_bytes);
    body(Block{backwards ? grid.blocks - 1 - turn : turn, grid.threads, memory, detail::next_goes_backwards()});
  }
#endif
}

}  // namespace mxcore::cuda
