#include "core/backends/cpu/transposing.h"

#include <cstring>

#include "core/backends/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/transposing.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "core/backends/cpu/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {
namespace {

/// These two, for 2 or 3 planes, return how many elements of each they have moved.
std::int64_t interleave(float* to, const float* from, std::int64_t stride, std::int64_t planes, std::int64_t length) {
  std::int64_t at = 0;
  for (; at + lanes <= length; at += lanes) {
    const Vector first = load(from + at);
    const Vector second = load(from + stride + at);
    if (planes == 2) {
      hn::StoreInterleaved2(first, second, Tag(), to + (2 * at));
    } else {
      hn::StoreInterleaved3(first, second, load(from + (2 * stride) + at), Tag(), to + (3 * at));
    }
  }
  return at;
}

std::int64_t separate(float* to, std::int64_t stride, const float* from, std::int64_t planes, std::int64_t length) {
  std::int64_t at = 0;
  for (; at + lanes <= length; at += lanes) {
    Vector first;
    Vector second;
    if (planes == 2) {
      hn::LoadInterleaved2(Tag(), from + (2 * at), first, second);
    } else {
      Vector third;
      hn::LoadInterleaved3(Tag(), from + (3 * at), first, second, third);
      store(third, to + (2 * stride) + at);
    }
    store(first, to + at);
    store(second, to + stride + at);
  }
  return at;
}

HWY_INLINE void transpose_square(float* to, std::int64_t to_stride, const float* from, std::int64_t from_stride) {
  const hn::FixedTag<float, 4> four;
  const auto column = [&](std::int64_t index) HWY_ATTR { return hn::LoadU(four, from + (index * from_stride)); };
  const auto top_even = hn::InterleaveLower(four, column(0), column(2));
  const auto top_odd = hn::InterleaveLower(four, column(1), column(3));
  const auto bottom_even = hn::InterleaveUpper(four, column(0), column(2));
  const auto bottom_odd = hn::InterleaveUpper(four, column(1), column(3));
  hn::StoreU(hn::InterleaveLower(four, top_even, top_odd), four, to);
  hn::StoreU(hn::InterleaveUpper(four, top_even, top_odd), four, to + to_stride);
  hn::StoreU(hn::InterleaveLower(four, bottom_even, bottom_odd), four, to + (2 * to_stride));
  hn::StoreU(hn::InterleaveUpper(four, bottom_even, bottom_odd), four, to + (3 * to_stride));
}

void transpose_floats(float* to, std::int64_t to_stride, const float* from, std::int64_t from_stride, std::int64_t rows,
                      std::int64_t columns) {
  std::int64_t rows_done = rows / 4 * 4;
  std::int64_t columns_done = columns / 4 * 4;
  if ((columns == 2 || columns == 3) && to_stride == columns) {
    rows_done = interleave(to, from, from_stride, columns, rows);
    columns_done = columns;
  } else if ((rows == 2 || rows == 3) && from_stride == rows) {
    rows_done = rows;
    columns_done = separate(to, to_stride, from, rows, columns);
  } else {
    for (std::int64_t row = 0; row < rows_done; row += 4) {
      for (std::int64_t column = 0; column < columns_done; column += 4) {
        transpose_square(to + (row * to_stride) + column, to_stride, from + (column * from_stride) + row, from_stride);
      }
    }
  }
  const auto move = [&](std::int64_t row, std::int64_t column) {
    std::memcpy(to + (row * to_stride) + column, from + (column * from_stride) + row, sizeof(float));
  };
  for (std::int64_t column = columns_done; column < columns; ++column) {
    for (std::int64_t row = 0; row < rows_done; ++row) move(row, column);
  }
  for (std::int64_t row = rows_done; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) move(row, column);
  }
}

}  // namespace
}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mxcore::cpu_kernels {
namespace {
HWY_EXPORT(transpose_floats);
}  // namespace

void transpose_words(void* to, std::int64_t to_stride, const void* from, std::int64_t from_stride, std::int64_t rows,
                     std::int64_t columns) {
  HWY_DYNAMIC_DISPATCH(transpose_floats)(static_cast<float*>(to), to_stride, static_cast<const float*>(from),
                                         from_stride, rows, columns);
}

}  // namespace mxcore::cpu_kernels
#endif
