// Runs of small matrix products, whose operands are in the cache and laid out for them.
#pragma once

#include <array>
#include <cstdint>

namespace mxcore::cpu_kernels {

/// A run of matrices that lie `step` elements apart.
template <class Element>
struct Matrices {
  Element* first = nullptr;
  std::int64_t step = 0;
};

/// Memory that will soon be needed. Any addresses will do.
struct Stretch {
  /// One of `parts` equal parts.
  Stretch part(std::int64_t index, std::int64_t parts) const {
    return {first + static_cast<std::uintptr_t>(bytes * index / parts), bytes / parts};
  }

  std::uintptr_t first = 0;
  std::int64_t bytes = 0;
};

/// `count` products of [rows, depth] and [depth, width]. `width` is whole vectors, and at most a panel. `right` and
/// `result` are row-major.
struct Products {
  std::int64_t count = 0;
  std::int64_t rows = 0;
  std::int64_t depth = 0;
  std::int64_t width = 0;
  Matrices<const float> left;
  Matrices<const float> right;
  Matrices<float> result;
  /// Fetched meanwhile.
  std::array<Stretch, 3> soon;
};

/// The kernels for this processor.
struct ProductKernels {
  std::int64_t lanes;
  /// The widest `width`.
  std::int64_t panel;
  /// Stores the products. `left` is [depth / lanes, rows, lanes]. Each product fetches the next one's operands.
  void (*multiply)(const Products& products);
  /// Adds the products to `result`. `left` is [depth, left_width], so its transpose is multiplied.
  void (*add_transposed)(const Products& products, std::int64_t left_width);
};
ProductKernels product_kernels();

}  // namespace mxcore::cpu_kernels
