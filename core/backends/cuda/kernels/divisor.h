// Division by a number that is known before the launch. A GPU has no instruction that divides integers.
#pragma once

#include <cstdint>

#include "core/base/host_device.h"

namespace mxcore::cuda {

struct Division {
  std::int64_t quotient;
  std::int64_t remainder;
};

/// Multiplies and shifts while both numbers are below 2^31 (Granlund and Montgomery, 1994), and divides beyond.
class Divisor {
 public:
  Divisor() = default;
  /// `value` is positive.
  explicit Divisor(std::int64_t value) : value_(value) {
    if (value >= limit) return;
    while ((std::int64_t{1} << shift_) < value) ++shift_;
    multiplier_ = static_cast<std::uint32_t>(((((std::int64_t{1} << shift_) - value) << 32U) / value) + 1);
  }

  MXCORE_HOST_DEVICE std::int64_t value() const { return value_; }

  /// `number` is not negative.
  MXCORE_HOST_DEVICE Division divide(std::int64_t number) const {
    if ((number | value_) >= limit) {
      const std::int64_t quotient = number / value_;
      return {quotient, number - (quotient * value_)};
    }
    const auto narrow = static_cast<std::uint32_t>(number);
    const std::uint32_t quotient =
        (static_cast<std::uint32_t>((std::uint64_t{narrow} * multiplier_) >> 32U) + narrow) >> shift_;
    return {quotient, narrow - (quotient * static_cast<std::uint32_t>(value_))};
  }

 private:
  static constexpr std::int64_t limit = std::int64_t{1} << 31U;

  std::int64_t value_ = 1;
  std::uint32_t multiplier_ = 1;
  std::uint32_t shift_ = 0;
};

}  // namespace mxcore::cuda
