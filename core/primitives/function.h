// The functions that element-wise primitives apply, and their meaning on single numbers.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <type_traits>

#include "core/base/host_device.h"
#include "core/primitives/special_functions.h"

namespace mxcore {

/// Inputs and output have one dtype. Comparisons give 0 or 1 in it.
enum class Function : std::uint8_t {
  // Of a.
  negate,
  abs,
  sign,
  relu,
  floor,
  ceil,
  round,  ///< Halves go to the even neighbour.
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  sigmoid,
  tanh,
  softplus,  ///< log(1 + exp(a))
  erf,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
  erfinv,
  gamma,
  log_gamma,  ///< log(abs(gamma(a)))
  digamma,    ///< The derivative of log_gamma.
  trigamma,   ///< The derivative of digamma. It has no gradient itself.
  // Of a and b.
  atan2,  ///< The angle of the point (b, a).
  hypot,
  add,
  subtract,
  multiply,
  divide,  ///< Integers round towards zero, and give 0 for a divisor of 0.
  modulo,  ///< With the sign of b, and 0 where b is 0.
  power,
  maximum,  ///< NaN if either is, as is `minimum`.
  minimum,
  equal,
  less,
  less_equal,
  gate,   ///< a where b > 0, else 0: the gradient of relu.
  leaky,  ///< a where a > 0, else a * b.
  // Of a, b and c.
  select,  ///< b where a is not 0, else c.
};

inline constexpr std::size_t function_count = static_cast<std::size_t>(Function::select) + 1;

std::string to_string(Function function);

MXCORE_HOST_DEVICE constexpr std::size_t arity(Function function) {
  return function < Function::atan2 ? 1 : function < Function::select ? 2 : 3;
}

/// Whether the function's value on integers is an integer. The others are computed in floating point and truncated.
MXCORE_HOST_DEVICE constexpr bool is_exact_on_integers(Function function) {
  return function < Function::sqrt || function >= Function::add;
}

namespace detail {

/// Integer arithmetic wraps round, so it is done without sign.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

template <class T>
MXCORE_HOST_DEVICE constexpr bool is_negative([[maybe_unused]] T a) {
  if constexpr (std::is_signed_v<T>) {
    return a < 0;
  } else {
    return false;
  }
}

template <class T>
MXCORE_HOST_DEVICE bool is_nan([[maybe_unused]] T a) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(a);
  } else {
    return false;
  }
}

template <class T>
MXCORE_HOST_DEVICE T negate(T a) {
  return static_cast<T>(-static_cast<Wrapping<T>>(a));
}

template <class T>
MXCORE_HOST_DEVICE T multiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <class T>
MXCORE_HOST_DEVICE T divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) return 0;
    if (is_negative(b) && b + 1 == 0) return negate(a);  // The least integer over -1 would trap.
  }
  return a / b;
}

template <class T>
MXCORE_HOST_DEVICE T modulo(T a, T b) {
  if (b == 0) return 0;
  T rest = 0;
  if constexpr (std::is_integral_v<T>) {
    rest = is_negative(b) && b + 1 == 0 ? 0 : a % b;
  } else {
    rest = std::fmod(a, b);
  }
  return rest != 0 && is_negative(rest) != is_negative(b) ? rest + b : rest;
}

template <class T>
MXCORE_HOST_DEVICE T power(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    T result = 1;
    for (auto bits = static_cast<std::uint64_t>(is_negative(b) ? negate(b) : b); bits != 0; bits >>= 1U) {
      if ((bits & 1U) != 0) result = multiply(result, a);
      a = multiply(a, a);
    }
    return is_negative(b) ? divide(T{1}, result) : result;
  } else {
    return std::pow(a, b);
  }
}

/// One of the functions from `tan` to `trigamma`.
[[gnu::noinline]] MXCORE_HOST_DEVICE inline double rare_function(Function function, double a) {
  switch (function) {
    case Function::tan:
      return std::tan(a);
    case Function::asin:
      return std::asin(a);
    case Function::acos:
      return std::acos(a);
    case Function::atan:
      return std::atan(a);
    case Function::sinh:
      return std::sinh(a);
    case Function::cosh:
      return std::cosh(a);
    case Function::asinh:
      return std::asinh(a);
    case Function::acosh:
      return std::acosh(a);
    case Function::atanh:
      return std::atanh(a);
    case Function::erfinv:
      return inverse_erf(a);
    case Function::gamma:
      return std::tgamma(a);
    case Function::log_gamma:
      return log_gamma(a);
    case Function::digamma:
      return digamma(a);
    default:
      return trigamma(a);
  }
}

template <class T>
MXCORE_HOST_DEVICE T transcendental([[maybe_unused]] Function function, T a, [[maybe_unused]] T b) {
  if constexpr (std::is_floating_point_v<T>) {
    switch (function) {
      case Function::floor:
        return std::floor(a);
      case Function::ceil:
        return std::ceil(a);
      case Function::round:
        return std::nearbyint(a);
      case Function::sqrt:
        return std::sqrt(a);
      case Function::exp:
        return std::exp(a);
      case Function::expm1:
        return std::expm1(a);
      case Function::log:
        return std::log(a);
      case Function::log1p:
        return std::log1p(a);
      case Function::sigmoid:
        return 1 / (1 + std::exp(-a));
      case Function::tanh:
        return std::tanh(a);
      case Function::softplus:
        return (a > 0 ? a : 0) + std::log1p(std::exp(-std::abs(a)));
      case Function::erf:
        return std::erf(a);
      case Function::sin:
        return std::sin(a);
      case Function::cos:
        return std::cos(a);
      case Function::atan2:
        return std::atan2(a, b);
      case Function::hypot:
        return std::hypot(a, b);
      default:
        return static_cast<T>(rare_function(function, a));
    }
  } else {
    return a;  // An integer, rounded.
  }
}

}  // namespace detail

/// `T` is float, double, or, for a function that is exact on integers, int64_t or uint64_t.
template <class T>
MXCORE_HOST_DEVICE T evaluate(Function function, T a, T b, T c) {
  using Wrapping = detail::Wrapping<T>;
  const bool unordered = detail::is_nan(a) || detail::is_nan(b);
  switch (function) {
    case Function::negate:
      return detail::negate(a);
    case Function::abs:
      return a > 0 ? a : static_cast<T>(Wrapping{0} - static_cast<Wrapping>(a));
    case Function::sign:
      return a > 0 ? T{1} : detail::is_negative(a) ? detail::negate(T{1}) : T{0};
    case Function::relu:
      return detail::is_negative(a) ? T{0} : a;
    case Function::add:
      return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
    case Function::subtract:
      return static_cast<T>(static_cast<Wrapping>(a) - static_cast<Wrapping>(b));
    case Function::multiply:
      return detail::multiply(a, b);
    case Function::divide:
      return detail::divide(a, b);
    case Function::modulo:
      return detail::modulo(a, b);
    case Function::power:
      return detail::power(a, b);
    case Function::maximum:
      return unordered ? a + b : a > b ? a : b;
    case Function::minimum:
      return unordered ? a + b : a < b ? a : b;
    case Function::equal:
      return a == b ? 1 : 0;
    case Function::less:
      return a < b ? 1 : 0;
    case Function::less_equal:
      return a <= b ? 1 : 0;
    case Function::gate:
      return b > 0 ? a : T{0};
    case Function::leaky:
      return a > 0 ? a : detail::multiply(a, b);
    case Function::select:
      return a != 0 ? b : c;
    default:
      return detail::transcendental(function, a, b);
  }
}

}  // namespace mxcore
