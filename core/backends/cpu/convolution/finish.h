#pragma once

#include <cstdint>
#include <limits>

namespace mxcore::cpu_kernels {

/// What our own kernels do to each sum before they store it, in this order. What is null is left out.
struct Finish {
  /// When the residual is added: after the bias, after the shift, or after the bounds.
  enum class Place : std::uint8_t { first, shifted, last };

  /// Whether it is at most a bias, a scale, a residual and bounds, in this order.
  bool is_simple() const {
    const Place after_scale = scale == nullptr ? Place::first : Place::shifted;
    return fork == nullptr && shift == nullptr && !leaky && (residual == nullptr || residual_place == after_scale);
  }

  /// All but `residual` and `fork` have an element for each channel.
  const float* bias = nullptr;
  /// Laid out as the output is, and maybe the same memory: so nothing may be stored before its place is read.
  const float* residual = nullptr;
  Place residual_place = Place::first;
  /// A second output, laid out as the first, which gets the sum before it is scaled.
  float* fork = nullptr;
  const float* scale = nullptr;
  const float* shift = nullptr;
  /// Whether what is not positive is multiplied by `slopes`, or without those by `slope`.
  bool leaky = false;
  const float* slopes = nullptr;
  float slope = 1;
  float lowest = -std::numeric_limits<float>::infinity();
  float highest = std::numeric_limits<float>::infinity();
};

}  // namespace mxcore::cpu_kernels
