// Nested loops, seen from a thread that has only its index in all of them together.
#pragma once

#include "core/backends/cuda/kernels/divisor.h"
#include "core/backends/cuda/kernels/elements.h"

namespace mxcore::cuda {

/// Each loop has a stride in each of some arrays. Loop 0 is the innermost.
template <int Arrays>
struct Nest {
  /// Adds a loop round the others, and returns its number.
  int wrap(std::int64_t extent) {
    extents[rank] = Divisor(extent);
    count *= extent;
    return rank++;
  }

  MXCORE_HOST_DEVICE std::int64_t offset(std::int64_t index, int array = 0) const {
    std::int64_t sum = 0;
    split(index, [&](int loop, std::int64_t turn) { sum += turn * strides[array][loop]; });
    return sum;
  }

  MXCORE_HOST_DEVICE Pack<std::int64_t, Arrays> offsets(std::int64_t index) const {
    Pack<std::int64_t, Arrays> sums{};
    split(index, [&](int loop, std::int64_t turn) {
      MXCORE_UNROLL
      for (int array = 0; array < Arrays; ++array) sums[array] += turn * strides[array][loop];
    });
    return sums;
  }

  template <class Visitor>
  MXCORE_HOST_DEVICE void split(std::int64_t index, const Visitor& visitor) const {
    int loop = 0;
    MXCORE_NO_UNROLL
    for (; loop + 1 < rank; ++loop) {
      const Division parts = extents[loop].divide(index);
      visitor(loop, parts.remainder);
      index = parts.quotient;
    }
    visitor(loop, index);
  }

  int rank = 0;
  std::int64_t count = 1;
  Divisor extents[CORE_CUDA_MAX_LOOPS];
  std::int64_t strides[Arrays][CORE_CUDA_MAX_LOOPS] = {};
};

/// A place in [outer, length, inner].
struct Spot {
  std::int64_t outer;
  std::int64_t position;
  std::int64_t inner;
};

/// The last two extents of dense [outer, length, inner]. A line is one pair of outer and inner.
struct Sections {
  Sections(std::int64_t line_length, std::int64_t inner_count) : length(line_length), inner(inner_count) {}

  MXCORE_HOST_DEVICE Spot spot(std::int64_t index) const {
    const Division row = inner.divide(index);
    const Division section = length.divide(row.quotient);
    return {section.quotient, section.remainder, row.remainder};
  }

  MXCORE_HOST_DEVICE std::int64_t index(const Spot& at) const {
    return (((at.outer * length.value()) + at.position) * inner.value()) + at.inner;
  }

  MXCORE_HOST_DEVICE std::int64_t line_start(std::int64_t line) const {
    const Division parts = inner.divide(line);
    return index({parts.quotient, 0, parts.remainder});
  }

  Divisor length;
  Divisor inner;
};

}  // namespace mxcore::cuda
