// Normally distributed values from random bits, with the same result on every processor and GPU.
#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "core/base/philox.h"

namespace mxcore {
namespace detail {

// The C library's log, sin and cos differ in their last bits between versions. These series use only operations that
// IEEE 754 fixes, so a seed gives the same normal values everywhere.

MXCORE_HOST_DEVICE inline double series_log(double value) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  const double ratio = (fraction - 1) / (fraction + 1);
  double sum = 0;
  for (int power = 23; power > 0; power -= 2) sum = (sum * ratio * ratio) + (1.0 / power);
  return (2 * ratio * sum) + (exponent * std::numbers::ln2);
}

/// The cosine and sine of an angle in [-pi, pi].
MXCORE_HOST_DEVICE inline std::array<double, 2> series_cos_sin(double angle) {
  double cosine = 1;
  double sine = 1;
  for (int power = 24; power > 0; power -= 2) {
    cosine = 1 - (cosine * angle * angle * (1.0 / (power * (power - 1))));
    sine = 1 - (sine * angle * angle * (1.0 / (power * (power + 1))));
  }
  return {cosine, sine * angle};
}

}  // namespace detail

/// Mean 0 and deviation 1.
MXCORE_HOST_DEVICE inline std::array<float, 4> normals_from_bits(const RandomBlock& bits) {
  std::array<float, 4> normals{};
  for (std::size_t pair = 0; pair < 4; pair += 2) {  // Box and Muller's transform.
    const double radius = std::sqrt(-2 * detail::series_log((bits[pair] + 0.5) * 0x1p-32));
    const auto [cosine, sine] = detail::series_cos_sin(((bits[pair + 1] * 0x1p-31) - 1) * std::numbers::pi);
    normals[pair] = static_cast<float>(radius * cosine);
    normals[pair + 1] = static_cast<float>(radius * sine);
  }
  return normals;
}

}  // namespace mxcore
