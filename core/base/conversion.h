// `convert` for one element, on the processor and on a GPU: `narrow<To>(widen(element))`.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/base/dtype.h"
#include "core/base/host_device.h"

namespace mxcore::conversion {

struct Float16 {
  std::uint16_t bits;
};
struct BFloat16 {
  std::uint16_t bits;
};
/// Files and foreign tensors may hold any byte in a bool, which C++'s bool may not.
struct Boolean {
  std::uint8_t byte;
};

template <class T>
MXCORE_HOST_DEVICE T widen(T value) {
  return value;
}
MXCORE_HOST_DEVICE inline std::uint8_t widen(Boolean value) { return value.byte != 0 ? 1 : 0; }
MXCORE_HOST_DEVICE inline float widen(BFloat16 value) { return std::bit_cast<float>(std::uint32_t{value.bits} << 16U); }
MXCORE_HOST_DEVICE inline float widen(Float16 value) {
  const std::uint32_t sign = (value.bits & 0x8000U) << 16U;
  const std::uint32_t rest = (value.bits & 0x7FFFU) << 13U;
  const bool finite = (value.bits & 0x7C00U) != 0x7C00U;
  if (!finite) return std::bit_cast<float>(sign | rest | 0x7F800000U);
  const bool subnormal = (value.bits & 0x7C00U) == 0;
  const float magnitude = subnormal ? static_cast<float>(value.bits & 0x3FFU) * 0x1p-24F
                                    : std::bit_cast<float>(rest + ((127U - 15U) << 23U));
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(magnitude));
}

MXCORE_HOST_DEVICE inline std::uint32_t shift_rounding_to_even(std::uint32_t bits, unsigned places) {
  return (bits + (1U << (places - 1)) - 1 + ((bits >> places) & 1U)) >> places;
}

MXCORE_HOST_DEVICE inline std::uint16_t float16_bits(float value) {
  const std::uint32_t sign = (std::bit_cast<std::uint32_t>(value) >> 16U) & 0x8000U;
  const float magnitude = std::abs(value);
  std::uint32_t rest = 0x7E00;
  if (magnitude >= 65520.0F) {
    rest = 0x7C00;
  } else if (magnitude >= 0x1p-14F) {
    rest = shift_rounding_to_even(std::bit_cast<std::uint32_t>(magnitude) - ((127U - 15U) << 23U), 13);
  } else if (!std::isnan(value)) {
    // Beside 0.5 a float's last place is 2^-24, which is a subnormal float16's, so the sum does the rounding.
    rest = std::bit_cast<std::uint32_t>(magnitude + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
  }
  return static_cast<std::uint16_t>(sign | rest);
}

MXCORE_HOST_DEVICE inline std::uint16_t bfloat16_bits(float value) {
  if (std::isnan(value)) return 0x7FC0;
  return static_cast<std::uint16_t>(shift_rounding_to_even(std::bit_cast<std::uint32_t>(value), 16));
}

/// Rounds to odd, so that rounding once more to 16 bits gives what a single rounding would.
template <class From>
MXCORE_HOST_DEVICE float to_float_for_narrowing(From value) {
  const auto nearest = static_cast<float>(value);
  if constexpr (sizeof(From) <= 2 || std::is_same_v<From, float>) {
    return nearest;
  } else {
    const auto exact = static_cast<double>(value);
    if (!std::isfinite(nearest) || nearest == exact) return nearest;
    const std::uint32_t towards_zero = std::bit_cast<std::uint32_t>(nearest) - (std::abs(nearest) > std::abs(exact));
    return std::bit_cast<float>(towards_zero | 1U);
  }
}

template <class To, class From>
MXCORE_HOST_DEVICE To narrow(From value) {
  if constexpr (std::is_same_v<To, Boolean>) {
    return {static_cast<std::uint8_t>(value != 0)};
  } else if constexpr (std::is_same_v<To, Float16>) {
    return {float16_bits(to_float_for_narrowing(value))};
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return {bfloat16_bits(to_float_for_narrowing(value))};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    // A plain cast of a value out of range is undefined.
    if (value >= From(-0x1p63) && value < From(0x1p63)) return static_cast<To>(static_cast<std::int64_t>(value));
    if (std::is_same_v<To, std::uint64_t> && value > 0 && value < From(0x1p64)) return static_cast<To>(value);
    if (std::isnan(value)) return 0;
    return value < 0 ? std::numeric_limits<To>::min() : std::numeric_limits<To>::max();
  } else {
    return static_cast<To>(value);
  }
}

/// Calls `visitor` with an element of the dtype.
template <class Visitor>
MXCORE_HOST_DEVICE auto with_type(DType dtype, const Visitor& visitor) {
  switch (dtype) {
    case DType::float32:
      break;
    case DType::float64:
      return visitor(double{});
    case DType::float16:
      return visitor(Float16{});
    case DType::uint8:
      return visitor(std::uint8_t{});
    case DType::int32:
      return visitor(std::int32_t{});
    case DType::int8:
      return visitor(std::int8_t{});
    case DType::int64:
      return visitor(std::int64_t{});
    case DType::boolean:
      return visitor(Boolean{});
    case DType::int16:
      return visitor(std::int16_t{});
    case DType::uint16:
      return visitor(std::uint16_t{});
    case DType::uint32:
      return visitor(std::uint32_t{});
    case DType::uint64:
      return visitor(std::uint64_t{});
    case DType::bfloat16:
      return visitor(BFloat16{});
  }
  return visitor(float{});
}

}  // namespace mxcore::conversion
