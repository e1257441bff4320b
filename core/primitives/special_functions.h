// The element-wise functions that <cmath> lacks. None is recursive, so that a GPU knows the size of its stack.
#pragma once

#include <cmath>
#include <initializer_list>
#include <limits>
#include <numbers>

#include "core/base/host_device.h"

namespace mxcore::detail {

/// Newton's method. Near 1, erf is too flat for it, so there it solves for the logarithm of erfc.
MXCORE_HOST_DEVICE inline double inverse_erf(double y) {
  const double size = std::abs(y);
  if (!(size < 1)) return size == 1 ? y * HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  const bool in_tail = size > 0.5;
  double x = in_tail ? std::sqrt(-std::log(1 - size)) : size;
  for (int step = 0; step < 6; ++step) {
    const double slope = 2 * std::numbers::inv_sqrtpi * std::exp(-x * x);
    const double rest = std::erfc(x);
    x += (in_tail ? std::log(rest / (1 - size)) * rest : size - std::erf(x)) / slope;
  }
  return std::copysign(x, y);
}

/// Reflected to the positive side, moved up by its recurrence, and there summed by its asymptotic series.
MXCORE_HOST_DEVICE inline double digamma(double x) {
  double reflection = 0;
  if (x <= 0) {
    const double fraction = x - std::floor(x);
    if (fraction == 0) return HUGE_VAL;
    reflection = std::numbers::pi / std::tan(std::numbers::pi * fraction);
    x = 1 - x;
  }
  double steps = 0;
  while (x < 12) steps += 1 / x++;
  double series = 0;
  for (const double coefficient : {-691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12}) {
    series = (series + coefficient) / (x * x);
  }
  return std::log(x) - (0.5 / x) - series - steps - reflection;
}

/// The derivative of digamma, by the same route.
MXCORE_HOST_DEVICE inline double trigamma(double x) {
  const bool reflected = x <= 0;
  const double ratio = reflected ? std::numbers::pi / std::sin(std::numbers::pi * (x - std::floor(x))) : 0;
  if (reflected) x = 1 - x;
  double steps = 0;
  for (; x < 12; ++x) steps += 1 / (x * x);  // NOLINT(bugprone-float-loop-counter): at most 12 exact steps.
  double series = 0;
  for (const double coefficient : {-691.0 / 2730, 5.0 / 66, -1.0 / 30, 1.0 / 42, -1.0 / 30, 1.0 / 6}) {
    series = (series + coefficient) / (x * x);
  }
  const double value = steps + ((1 + (0.5 / x) + series) / x);
  return reflected ? (ratio * ratio) - value : value;
}

MXCORE_HOST_DEVICE inline double log_gamma(double x) {
#ifdef __CUDA_ARCH__
  return lgamma(x);
#else
  int sign = 0;
  return lgamma_r(x, &sign);  // std::lgamma writes the sign to a global variable.
#endif
}

}  // namespace mxcore::detail
