#include "core/backends/cpu/thin_products.h"

#include <algorithm>
#include <array>

#include "core/backends/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/thin_products.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "core/backends/cpu/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {
namespace {

constexpr int tallest = 4;
/// How many sums there are registers for beside each row's.
constexpr int breadth(int rows) { return lanes >= 16 || rows <= 2 ? 4 : 2; }

/// Dot products of `rows` rows with the transposed operand's rows from `column` on, as far as `end`.
template <int rows>
HWY_FLATTEN void dot_tile(const ThinProduct& product, std::int64_t row, std::int64_t column, std::int64_t end) {
  constexpr int columns = breadth(rows);
  const float* const left = product.left + (row * product.left_row_stride);
  const float* right[columns];
  UNROLLED for (int each = 0; each < columns; ++each) {
    right[each] = product.right + (std::min(column + each, end - 1) * product.depth);
  }
  // Short rows together are one stream, and long ones each their own.
  const std::int64_t ahead = product.depth <= 256 ? 2 * columns * product.depth : 256;
  Sums<rows, columns> sums;
  for_vectors(product.depth, [&](std::int64_t at, auto count) HWY_ATTR {
    Vector factors[columns];
    UNROLLED for (int each = 0; each < columns; ++each) {
      prefetch(right[each] + at, ahead);
      factors[each] = load(right[each] + at, count);
    }
    UNROLLED for (int own = 0; own < rows; ++own) {
      const Vector values = load(left + (own * product.left_row_stride) + at, count);
      UNROLLED for (int each = 0; each < columns; ++each) {
        sums.at[own][each] = hn::MulAdd(values, factors[each], sums.at[own][each]);
      }
    }
  });
  UNROLLED for (int each = 0; each < columns; ++each) {
    if (column + each >= end) break;
    const float bias = product.bias == nullptr ? 0 : product.bias[column + each];
    UNROLLED for (int own = 0; own < rows; ++own) {
      product.result[((row + own) * product.width) + column + each] = hn::ReduceSum(Tag(), sums.at[own][each]) + bias;
    }
  }
}

/// `rows` rows of the result, in `vectors` vectors from `column` on. Only the last may have fewer than all lanes.
template <int rows, int vectors>
HWY_INLINE void row_tile(const ThinProduct& product, std::int64_t row, std::int64_t column, std::int64_t count) {
  const float* const left = product.left + (row * product.left_row_stride);
  const auto count_of = [count](int vector) { return vector + 1 < vectors ? lanes : count; };
  Sums<rows, vectors> sums;
  for (std::int64_t k = 0; k < product.depth; ++k) {
    const float* const right = product.right + (k * product.width) + column;
    UNROLLED for (int vector = 0; vector < vectors; ++vector) {
      prefetch(right + (vector * lanes), 8 * product.width);
      const Vector factors = load(right + (vector * lanes), count_of(vector));
      UNROLLED for (int own = 0; own < rows; ++own) {
        const Vector element = splat(left[(own * product.left_row_stride) + (k * product.left_depth_stride)]);
        sums.at[own][vector] = hn::MulAdd(element, factors, sums.at[own][vector]);
      }
    }
  }
  UNROLLED for (int vector = 0; vector < vectors; ++vector) {
    const std::int64_t at = column + (vector * lanes);
    const Vector bias = product.bias == nullptr ? splat(0) : load(product.bias + at, count_of(vector));
    UNROLLED for (int own = 0; own < rows; ++own) {
      store(hn::Add(sums.at[own][vector], bias), product.result + ((row + own) * product.width) + at, count_of(vector));
    }
  }
}

template <int rows>
void multiply_rows(const ThinProduct& given, std::int64_t row, std::int64_t column, std::int64_t end) {
  const ThinProduct product = given;  // Stores could change the caller's, for all that the compiler knows.
  constexpr int columns = breadth(rows);
  if (product.is_right_transposed) {
    for (; column < end; column += columns) dot_tile<rows>(product, row, column, end);
    return;
  }
  for (; column + (columns * lanes) <= end; column += columns * lanes)
    row_tile<rows, columns>(product, row, column, lanes);
  for (; column < end; column += lanes) row_tile<rows, 1>(product, row, column, end - column);
}

void multiply_thin(const ThinProduct& product, std::int64_t begin, std::int64_t end) {
  constexpr std::array heights = {multiply_rows<1>, multiply_rows<2>, multiply_rows<3>, multiply_rows<tallest>};
  // Each block of `right` stays in the cache until all rows have had it.
  const std::int64_t block = std::max<std::int64_t>(1024 / product.depth, 1) * 64;
  for (std::int64_t column = begin; column < end; column += block) {
    for (std::int64_t row = 0; row < product.rows; row += tallest) {
      heights[std::min<std::int64_t>(tallest, product.rows - row) - 1](product, row, column,
                                                                       std::min(column + block, end));
    }
  }
}

}  // namespace
}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mxcore::cpu_kernels {
namespace {
HWY_EXPORT(multiply_thin);
}  // namespace

void multiply_columns(const ThinProduct& product, std::int64_t begin, std::int64_t end) {
  HWY_DYNAMIC_DISPATCH(multiply_thin)(product, begin, end);
}

}  // namespace mxcore::cpu_kernels
#endif
