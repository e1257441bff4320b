// Matrix products in which one operand is so small that reading the other takes all the time. Nothing is packed.
#pragma once

#include <cstdint>

namespace mxcore::cpu_kernels {

/// result[rows, width] = left[rows, depth] * right + bias. The result and `right` are row-major.
struct ThinProduct {
  std::int64_t rows = 0;
  std::int64_t depth = 0;
  std::int64_t width = 0;
  std::int64_t left_row_stride = 0;
  /// It must be 1 if `right` is transposed.
  std::int64_t left_depth_stride = 0;
  /// Whether `right` is [width, depth].
  bool is_right_transposed = false;
  const float* left = nullptr;
  const float* right = nullptr;
  /// May be null.
  const float* bias = nullptr;
  float* result = nullptr;
};

/// Computes the result's columns [begin, end). How they are divided changes no bit.
void multiply_columns(const ThinProduct& product, std::int64_t begin, std::int64_t end);

}  // namespace mxcore::cpu_kernels
