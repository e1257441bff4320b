// A stable sort of many lines at once. It is also what lets scattered updates be applied in order, with no atomics.
#pragma once

#include "core/backends/cuda/kernels/elements.h"

namespace mxcore::cuda {

/// An element, as a number that sorts as it does, and where it stood in its line.
struct alignas(16) Ranked {
  MXCORE_HOST_DEVICE bool precedes(const Ranked& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }

  std::uint64_t key;
  std::int64_t position;
};

/// The key of a signed integer in ascending order, and the other way round.
MXCORE_HOST_DEVICE constexpr std::uint64_t key_of_integer(std::int64_t value) {
  return static_cast<std::uint64_t>(value) ^ (std::uint64_t{1} << 63U);
}
MXCORE_HOST_DEVICE constexpr std::int64_t integer_of_key(std::uint64_t key) {
  return static_cast<std::int64_t>(key ^ (std::uint64_t{1} << 63U));
}

/// How many of `count` sorted elements precede `bound`.
MXCORE_HOST_DEVICE inline std::int64_t count_before(const Ranked* sorted, std::int64_t count, const Ranked& bound) {
  std::int64_t low = 0;
  while (low < count) {
    const std::int64_t middle = (low + count) / 2;
    if (load<Ranked>(sorted, middle).precedes(bound)) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

std::size_t sort_workspace_bytes(const core_cuda_along_axis& axis);
/// Sorts as ARG_SORT does. The result is [outer, inner, length], somewhere in the workspace.
const Ranked* sort_lines(const Queue& queue, const core_cuda_along_axis& axis, const void* data, void* workspace);

}  // namespace mxcore::cuda
