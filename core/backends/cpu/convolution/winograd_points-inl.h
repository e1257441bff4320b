// Winograd's transforms along one axis. Highway includes it once for each instruction set.
//
// Six points are 0, +a, -a, +b, -b and infinity, and four are 0, +1, -1 and infinity. With a = 5/8 and b = 3/2, all
// coefficients but the weights' are exact in float32, and the error is a fraction of that of the usual 1 and 2.
// NOLINTBEGIN(readability-identifier-naming)
#if defined(MXCORE_CONVOLUTION_WINOGRAD_POINTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MXCORE_CONVOLUTION_WINOGRAD_POINTS_INL
#undef MXCORE_CONVOLUTION_WINOGRAD_POINTS_INL
#else
#define MXCORE_CONVOLUTION_WINOGRAD_POINTS_INL
#endif
// NOLINTEND(readability-identifier-naming)

#include "core/backends/cpu/convolution/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {

template <int count>
struct Line {
  HWY_INLINE Vector& operator[](int index) { return at[index]; }
  HWY_INLINE Vector operator[](int index) const { return at[index]; }
  Vector at[count];
};

/// The positive point of each pair of opposite ones.
template <int points>
constexpr float point_of(int pair) {
  return points == 4 ? 1.0F : pair == 0 ? 0.625F : 1.5F;
}

/// One over the product of a point's differences from the other finite ones.
template <int points>
constexpr float weight_of(int point) {
  if (point == points - 1) return 1;
  if (points == 4) return point == 0 ? -1.0F : 0.5F;
  const double a2 = point_of<6>(0) * point_of<6>(0);
  const double b2 = point_of<6>(1) * point_of<6>(1);
  return static_cast<float>(1 / (point == 0 ? a2 * b2 : point <= 2 ? 2 * a2 * (a2 - b2) : 2 * b2 * (b2 - a2)));
}

/// A polynomial's values at the points.
template <int points, int terms>
HWY_INLINE Line<points> evaluate_at_points(const Line<terms>& coefficients) {
  Line<points> values;
  values[0] = coefficients[0];
  UNROLLED for (int pair = 0; pair < (points / 2) - 1; ++pair) {
    const float x = point_of<points>(pair);
    Vector parts[2] = {coefficients[0], coefficients[1]};
    float power = 1;
    UNROLLED for (int term = 2; term < terms; ++term) {
      if (term % 2 == 0) power *= x * x;
      parts[term % 2] = hn::MulAdd(splat(power), coefficients[term], parts[term % 2]);
    }
    values[1 + (2 * pair)] = hn::MulAdd(splat(x), parts[1], parts[0]);
    values[2 + (2 * pair)] = hn::NegMulAdd(splat(x), parts[1], parts[0]);
  }
  values[points - 1] = coefficients[terms - 1];
  return values;
}

/// The transpose of `evaluate_at_points`.
template <int terms, int points>
HWY_INLINE Line<terms> sum_over_points(const Line<points>& values) {
  Line<terms> sums;
  UNROLLED for (int pair = 0; pair < (points / 2) - 1; ++pair) {
    const Vector parts[2] = {hn::Add(values[1 + (2 * pair)], values[2 + (2 * pair)]),
                             hn::Sub(values[1 + (2 * pair)], values[2 + (2 * pair)])};
    float power = 1;
    UNROLLED for (int term = 0; term < terms; ++term) {
      if (term == 0) {
        sums[0] = hn::Add(pair == 0 ? values[0] : sums[0], parts[0]);
      } else if (pair > 0 || term == terms - 1) {
        sums[term] = hn::MulAdd(splat(power), parts[term % 2], pair > 0 ? sums[term] : values[points - 1]);
      } else {
        sums[term] = hn::Mul(splat(power), parts[term % 2]);
      }
      power *= point_of<points>(pair);
    }
  }
  return sums;
}

/// The data's side of the product at each point: the transpose of interpolation, but for `weight_of`.
HWY_INLINE Line<4> transform_line(const Line<4>& data) {
  return {{hn::Sub(data[2], data[0]), hn::Add(data[2], data[1]), hn::Sub(data[2], data[1]), hn::Sub(data[3], data[1])}};
}

HWY_INLINE Line<6> transform_line(const Line<6>& data) {
  constexpr float a2 = point_of<6>(0) * point_of<6>(0);
  constexpr float b2 = point_of<6>(1) * point_of<6>(1);
  Line<6> values;
  UNROLLED for (int end = 0; end < 2; ++end) {
    values[5 * end] =
        hn::MulAdd(splat(a2 * b2), data[end], hn::NegMulAdd(splat(a2 + b2), data[end + 2], data[end + 4]));
  }
  UNROLLED for (int pair = 0; pair < 2; ++pair) {
    const Vector other = splat(pair == 0 ? b2 : a2);
    const Vector even = hn::NegMulAdd(other, data[2], data[4]);
    const Vector odd = hn::NegMulAdd(other, data[1], data[3]);
    values[1 + (2 * pair)] = hn::MulAdd(splat(point_of<6>(pair)), odd, even);
    values[2 + (2 * pair)] = hn::NegMulAdd(splat(point_of<6>(pair)), odd, even);
  }
  return values;
}

/// Applies `transform`, from `from` values to `to`, down the columns of the square that `read(row, column)` gives and
/// then along the rows, and hands each result to `write(row, column, value)`.
template <int from, int to, class Read, class Transform, class Write>
HWY_INLINE void transform_square(const Read& read, const Transform& transform, const Write& write) {
  Line<from> rows[to];
  UNROLLED for (int column = 0; column < from; ++column) {
    Line<from> line;
    UNROLLED for (int row = 0; row < from; ++row) line[row] = read(row, column);
    const Line<to> transformed = transform(line);
    UNROLLED for (int row = 0; row < to; ++row) rows[row][column] = transformed[row];
  }
  UNROLLED for (int row = 0; row < to; ++row) {
    const Line<to> transformed = transform(rows[row]);
    UNROLLED for (int column = 0; column < to; ++column) write(row, column, transformed[column]);
  }
}

}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
