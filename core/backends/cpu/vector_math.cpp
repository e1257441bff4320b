#include "core/backends/cpu/vector_math.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "core/backends/cpu/targets.h"
#include "core/base/random.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/vector_math.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
#include "core/backends/cpu/arithmetic-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vector bounded(Vector x, float bound) { return hn::Clamp(x, splat(-bound), splat(bound)); }

// Highway's functions are defined on limited ranges, so these add what IEEE 754 gives outside them.

HWY_INLINE Vector exp(Vector x) { return keep_nan(x, hn::Exp(Tag(), bounded(x, 104))); }

/// `result`, which is the logarithm of `argument` wherever that is positive and finite.
HWY_INLINE Vector logarithm(Vector argument, Vector result) {
  result = hn::IfThenElse(hn::Eq(argument, splat(infinity)), argument, result);
  result = hn::IfThenElse(hn::Eq(argument, splat(0)), splat(-infinity), result);
  return hn::IfThenElse(hn::Ge(argument, splat(0)), result, hn::NaN(Tag()));
}

HWY_INLINE Vector log1p(Vector x) { return logarithm(hn::Add(x, splat(1)), hn::Log1p(Tag(), x)); }

/// The coefficients begin with that of the highest power.
template <std::size_t count>
HWY_INLINE Vector polynomial(Vector x, const std::array<float, count>& coefficients) {
  Vector total = splat(coefficients[0]);
  for (std::size_t at = 1; at < count; ++at) total = hn::MulAdd(total, x, splat(coefficients[at]));
  return total;
}

/// Least-squares fits at Chebyshev points: of erf(x) / x in x * x below 1, and of log(erfc(x)) from 1 to 4, where erf
/// rounds to 1. The relative error is below 3e-7.
HWY_INLINE Vector error_function(Vector x) {
  constexpr std::array near = {7.88249711e-05F, -0.000801885499F, 0.00518931194F, -0.0268543288F,
                               0.112835975F,    -0.376126269F,    1.12837917F};
  constexpr std::array far = {-1.92450531e-05F, 0.000410079657F, -0.00403738052F, 0.0247238322F,
                              -0.107597002F,    -0.634035917F,   -1.12913858F,    8.86997271e-05F};
  const Vector size = hn::Min(hn::Abs(x), splat(4));
  const Vector small = hn::Mul(size, polynomial(hn::Mul(size, size), near));
  const Vector large = hn::Sub(splat(1), hn::Exp(Tag(), polynomial(size, far)));
  return keep_nan(x, hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, splat(1)), small, large), x));
}

constexpr bool has_vector_form(Function function) {
  using enum Function;
  return (function < sin || function >= add) && function != modulo && function != power && function != expm1;
}

template <Function function>
HWY_INLINE Vector apply(Vector a, Vector b, Vector c) {
  const Vector zero = splat(0);
  const Vector one = splat(1);
  switch (function) {
    case Function::sign:
      return hn::Sub(hn::IfThenElseZero(hn::Gt(a, zero), one), hn::IfThenElseZero(hn::Lt(a, zero), one));
    case Function::floor:
      return hn::Floor(a);
    case Function::ceil:
      return hn::Ceil(a);
    case Function::round:
      return hn::Round(a);
    case Function::exp:
      return exp(a);
    case Function::log:
      return logarithm(a, hn::Log(Tag(), a));
    case Function::log1p:
      return log1p(a);
    case Function::sigmoid:
      return hn::Div(one, hn::Add(one, exp(hn::Neg(a))));
    case Function::tanh:
      return keep_nan(a, hn::Tanh(Tag(), bounded(a, 20)));
    case Function::softplus:
      return hn::Add(hn::IfThenElseZero(hn::Gt(a, zero), a), log1p(exp(hn::Neg(hn::Abs(a)))));
    case Function::erf:
      return error_function(a);
    case Function::equal:
      return hn::IfThenElseZero(hn::Eq(a, b), one);
    case Function::less:
      return hn::IfThenElseZero(hn::Lt(a, b), one);
    case Function::less_equal:
      return hn::IfThenElseZero(hn::Le(a, b), one);
    case Function::select:
      return hn::IfThenElse(hn::Eq(a, zero), c, b);
    default:
      return arithmetic<function>(a, b);
  }
}

template <Function function>
void map_floats(const void* first, const void* second, const void* third, void* result, std::int64_t length) {
  const Tag tag;
  const auto* const a = static_cast<const float*>(first);
  const auto* const b = static_cast<const float*>(second);
  const auto* const c = static_cast<const float*>(third);
  auto* const out = static_cast<float*>(result);
  const auto count = static_cast<std::size_t>(length);
  std::size_t at = 0;
  for (; at + hn::Lanes(tag) <= count; at += hn::Lanes(tag)) {
    hn::StoreU(apply<function>(hn::LoadU(tag, a + at), hn::LoadU(tag, b + at), hn::LoadU(tag, c + at)), tag, out + at);
  }
  if (const std::size_t rest = count - at; rest > 0) {
    const Vector last =
        apply<function>(hn::LoadN(tag, a + at, rest), hn::LoadN(tag, b + at, rest), hn::LoadN(tag, c + at, rest));
    hn::StoreN(last, tag, out + at, rest);
  }
}

template <Function function>
constexpr VectorFunction float_entry() {
  if constexpr (has_vector_form(function)) return &map_floats<function>;
  return nullptr;
}

template <std::size_t... codes>
constexpr std::array<VectorFunction, sizeof...(codes)> float_table(std::index_sequence<codes...> /*all*/) {
  return {float_entry<static_cast<Function>(codes)>()...};
}

/// Null where the C library has to do it.
VectorFunction float_function(Function function) {
  constexpr auto table = float_table(std::make_index_sequence<function_count>());
  return table.at(static_cast<std::size_t>(function));
}

/// `pattern` holds the element, twice if that has 4 bytes.
void fill_words(void* to, std::uint64_t pattern, std::size_t words) {
  const hn::ScalableTag<std::uint32_t> tag;
  const auto repeated = hn::BitCast(tag, hn::Set(hn::ScalableTag<std::uint64_t>(), pattern));
  auto* const out = static_cast<std::uint32_t*>(to);
  std::size_t at = 0;
  for (; at + hn::Lanes(tag) <= words; at += hn::Lanes(tag)) hn::StoreU(repeated, tag, out + at);
  hn::StoreN(repeated, tag, out + at, words - at);
}

void multiply_row(const float* row, std::size_t row_stride, const float* matrix, std::size_t depth, std::size_t width,
                  const float* start, float* to) {
  const Tag tag;
  for (std::size_t column = 0; column < width; column += hn::Lanes(tag)) {
    const std::size_t count = width - column;
    Vector total = start == nullptr ? splat(0) : hn::LoadN(tag, start + column, count);
    for (std::size_t k = 0; k < depth; ++k) {
      total = hn::MulAdd(splat(row[k * row_stride]), hn::LoadN(tag, matrix + (k * width) + column, count), total);
    }
    hn::StoreN(total, tag, to + column, count);
  }
}

/// `philox` with a block in each lane.
void philox_uniforms(std::uint64_t key, std::uint64_t lane, std::uint64_t first, std::size_t blocks, float* to) {
  const hn::RebindToUnsigned<Tag> tag;
  using Words = hn::Vec<decltype(tag)>;
  const auto words = [&](std::uint64_t bits) HWY_ATTR { return hn::Set(tag, static_cast<std::uint32_t>(bits)); };
  const auto uniforms = [](Words bits) HWY_ATTR {
    return hn::Mul(hn::ConvertTo(Tag(), hn::BitCast(hn::RebindToSigned<Tag>(), hn::ShiftRight<8>(bits))),
                   splat(0x1p-24F));
  };
  for (std::size_t done = 0; done < blocks; done += hn::Lanes(tag)) {
    const std::uint64_t counter = first + done;
    Words x0 = hn::Add(words(counter), hn::Iota(tag, 0));
    Words x1 = hn::Add(words(counter >> 32U), hn::IfThenElseZero(hn::Lt(x0, words(counter)), words(1)));
    Words x2 = words(lane);
    Words x3 = words(lane >> 32U);
    for (std::uint64_t round = 0; round < philox_rounds; ++round) {
      const Words high0 = hn::MulHigh(x0, words(philox_multipliers[0]));
      const Words low0 = hn::Mul(x0, words(philox_multipliers[0]));
      x0 = hn::Xor3(hn::MulHigh(x2, words(philox_multipliers[1])), x1, words(key + (round * philox_key_steps[0])));
      x1 = hn::Mul(x2, words(philox_multipliers[1]));
      x2 = hn::Xor3(high0, x3, words((key >> 32U) + (round * philox_key_steps[1])));
      x3 = low0;
    }
    HWY_ALIGN std::array<float, 4 * hn::MaxLanes(Tag())> values;  // NOLINT(*-member-init): the next line fills it.
    hn::StoreInterleaved4(uniforms(x0), uniforms(x1), uniforms(x2), uniforms(x3), Tag(), values.data());
    std::memcpy(to + (4 * done), values.data(), 4 * sizeof(float) * std::min(hn::Lanes(tag), blocks - done));
  }
}

}  // namespace
}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mxcore::cpu_kernels {
namespace {

HWY_EXPORT(float_function);
HWY_EXPORT(fill_words);
HWY_EXPORT(multiply_row);
HWY_EXPORT(philox_uniforms);

template <class T, Function function>
void map_scalars(const void* a, const void* b, const void* c, void* out, std::int64_t count) {
  for (std::int64_t at = 0; at < count; ++at) {
    static_cast<T*>(out)[at] =
        evaluate(function, static_cast<const T*>(a)[at], static_cast<const T*>(b)[at], static_cast<const T*>(c)[at]);
  }
}

template <class T, std::size_t... codes>
VectorFunction scalar_function(Function function, std::index_sequence<codes...> /*all*/) {
  return std::array{&map_scalars<T, static_cast<Function>(codes)>...}.at(static_cast<std::size_t>(function));
}

}  // namespace

VectorFunction vector_function(Function function, DType dtype) {
  constexpr auto all = std::make_index_sequence<function_count>();
  if (dtype == DType::float64) return scalar_function<double>(function, all);
  if (dtype == DType::int64) return scalar_function<std::int64_t>(function, all);
  if (dtype == DType::uint64) return scalar_function<std::uint64_t>(function, all);
  const VectorFunction vectorised = HWY_DYNAMIC_DISPATCH(float_function)(function);
  return vectorised != nullptr ? vectorised : scalar_function<float>(function, all);
}

void fill(void* to, const void* element, std::size_t element_size, std::int64_t count) {
  std::array<std::uint32_t, 2> halves{};
  std::memcpy(halves.data(), element, sizeof(std::uint32_t));
  std::memcpy(&halves[1], static_cast<const std::byte*>(element) + element_size - sizeof(std::uint32_t),
              sizeof(std::uint32_t));
  HWY_DYNAMIC_DISPATCH(fill_words)(to, std::bit_cast<std::uint64_t>(halves),
                                   static_cast<std::size_t>(count) * element_size / sizeof(std::uint32_t));
}

void row_times_matrix(const float* row, std::int64_t row_stride, const float* matrix, std::int64_t depth,
                      std::int64_t width, const float* start, float* to) {
  HWY_DYNAMIC_DISPATCH(multiply_row)(row, static_cast<std::size_t>(row_stride), matrix, static_cast<std::size_t>(depth),
                                     static_cast<std::size_t>(width), start, to);
}

void uniform_blocks(std::uint64_t key, std::uint64_t lane, std::uint64_t first, std::int64_t blocks, float* to) {
  HWY_DYNAMIC_DISPATCH(philox_uniforms)(key, lane, first, static_cast<std::size_t>(blocks), to);
}

}  // namespace mxcore::cpu_kernels
#endif
