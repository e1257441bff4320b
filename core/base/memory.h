// Host memory for tensors and arenas.
#pragma once

#include <cstddef>

namespace mxcore {

/// A cache line, which is also the widest vector.
inline constexpr std::size_t memory_alignment = 64;

constexpr std::size_t aligned_size(std::size_t bytes) {
  return (bytes + memory_alignment - 1) / memory_alignment * memory_alignment;
}

/// Aligned, with undefined contents, and never null. Fails with Fault::out_of_memory.
void* allocate_host(std::size_t bytes);
/// `bytes` is the size that was asked for.
void release_host(void* memory, std::size_t bytes) noexcept;

/// Main memory and swap space together, whether or not they are free.
std::size_t machine_memory_bytes();

}  // namespace mxcore
