// Reading and writing elements of each dtype, singly or sixteen bytes at a time.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "core/backends/cuda/kernels/launch.h"
#include "core/base/conversion.h"
#include "core/base/dtype.h"

namespace mxcore::cuda {

using conversion::BFloat16;
using conversion::Float16;

/// The type in which a kernel computes on floating elements of type `Stored`.
template <class Stored>
using Real = std::conditional_t<std::is_same_v<Stored, double>, double, float>;

/// As `convert` does it, but that a NaN's payload may differ.
template <class To, class From>
MXCORE_HOST_DEVICE To converted(From value) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<From, float> && std::is_same_v<To, Float16>) {
    Float16 result;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
    return result;
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, BFloat16>) {
    BFloat16 result;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
    return result;
  } else if constexpr (std::is_same_v<From, Float16>) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
    return conversion::narrow<To>(wide);
  } else
#endif
    return conversion::narrow<To>(conversion::widen(value));
}

/// Calls `visitor(Stored{})` for float32, float64, float16 or bfloat16.
template <class Visitor>
auto with_floating_type(DType dtype, const Visitor& visitor) {
  if (dtype == DType::float64) return visitor(double{});
  if (dtype == DType::float16) return visitor(Float16{});
  if (dtype == DType::bfloat16) return visitor(BFloat16{});
  if (dtype != DType::float32) throw Failure(CORE_CUDA_REFUSED, "the kernel takes only floating types");
  return visitor(float{});
}

// The next four serve every dtype with one piece of code, for kernels whose speed matters less than their number.

template <class T>
[[gnu::noinline]] MXCORE_HOST_DEVICE T load_as(const void* elements, DType dtype, std::int64_t index) {
  return conversion::with_type(
      dtype, [&](auto stored) { return converted<T>(static_cast<const decltype(stored)*>(elements)[index]); });
}

template <class T>
[[gnu::noinline]] MXCORE_HOST_DEVICE void store_as(void* elements, DType dtype, std::int64_t index, T value) {
  conversion::with_type(dtype, [&](auto stored) {
    static_cast<decltype(stored)*>(elements)[index] = converted<decltype(stored)>(value);
  });
}

/// `value` converted to `dtype` and back.
template <class T>
[[gnu::noinline]] MXCORE_HOST_DEVICE T rounded_through(DType dtype, T value) {
  return conversion::with_type(dtype, [&](auto stored) { return converted<T>(converted<decltype(stored)>(value)); });
}

MXCORE_HOST_DEVICE inline int element_bytes(DType dtype) {
  return conversion::with_type(dtype, [](auto stored) { return static_cast<int>(sizeof(stored)); });
}

MXCORE_HOST_DEVICE constexpr bool is_real(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float64 || dtype == DType::float16 || dtype == DType::bfloat16;
}

/// `load_as` and `store_as`, which need no call where the elements are of type `T` already.
template <class T>
MXCORE_HOST_DEVICE T read_as(const void* elements, DType dtype, std::int64_t index) {
  return dtype == dtype_of<T>() ? static_cast<const T*>(elements)[index] : load_as<T>(elements, dtype, index);
}

template <class T>
MXCORE_HOST_DEVICE void write_as(void* elements, DType dtype, std::int64_t index, T value) {
  if (dtype == dtype_of<T>()) {
    static_cast<T*>(elements)[index] = value;
  } else {
    store_as(elements, dtype, index, value);
  }
}

/// The most that one instruction of a thread moves.
inline constexpr std::size_t vector_bytes = 16;

/// Neighbouring elements, which one thread moves together.
template <class T, int Lanes>
struct alignas(sizeof(T) * Lanes < vector_bytes ? sizeof(T) * Lanes : vector_bytes) Pack {
  MXCORE_HOST_DEVICE T& operator[](int lane) { return lanes[lane]; }
  MXCORE_HOST_DEVICE const T& operator[](int lane) const { return lanes[lane]; }

  T lanes[Lanes];
};

/// Sixteen bytes of anything.
using Vector = Pack<std::uint32_t, 4>;

MXCORE_HOST_DEVICE inline bool is_aligned(const void* address, std::size_t alignment) {
  return reinterpret_cast<std::uintptr_t>(address) % alignment == 0;
}

#ifdef __CUDACC__
namespace detail {

/// What a GPU moves an object in: as much at once as its alignment allows.
template <class Unit, std::size_t Width = alignof(Unit)>
using Word = std::conditional_t<
    Width >= 8, std::conditional_t<Width == 8, uint2, uint4>,
    std::conditional_t<Width == 4, std::uint32_t, std::conditional_t<Width == 2, std::uint16_t, std::uint8_t>>>;

template <class Unit>
inline constexpr int word_count = sizeof(Unit) / sizeof(Word<Unit>);

}  // namespace detail
#endif

/// Element `index` of an array of `Unit`, which is an element or a Pack. The host faults where a GPU would.
template <class Unit>
MXCORE_HOST_DEVICE Unit load(const void* units, std::int64_t index = 0) {
  Unit unit;
#ifdef __CUDA_ARCH__
  constexpr int count = detail::word_count<Unit>;
  detail::Word<Unit> words[count];
  MXCORE_UNROLL
  for (int word = 0; word < count; ++word)
    words[word] = static_cast<const detail::Word<Unit>*>(units)[(index * count) + word];
  std::memcpy(&unit, words, sizeof(Unit));
#else
  if (!is_aligned(units, alignof(Unit))) std::abort();
  std::memcpy(&unit, static_cast<const Unit*>(units) + index, sizeof(Unit));
#endif
  return unit;
}

/// Not for shared memory.
template <class Unit>
MXCORE_HOST_DEVICE void store(void* units, std::int64_t index, const Unit& unit) {
#ifdef __CUDA_ARCH__
  constexpr int count = detail::word_count<Unit>;
  detail::Word<Unit> words[count];
  std::memcpy(words, &unit, sizeof(Unit));
  MXCORE_UNROLL
  for (int word = 0; word < count; ++word) {
    // nvcc splits some plain assignments of vectors into one for each member.
    __stwb(static_cast<detail::Word<Unit>*>(units) + (index * count) + word, words[word]);
  }
#else
  if (!is_aligned(units, alignof(Unit))) std::abort();
  std::memcpy(static_cast<Unit*>(units) + index, &unit, sizeof(Unit));
#endif
}

template <class To, class From, int Lanes>
MXCORE_HOST_DEVICE Pack<To, Lanes> converted_pack(const Pack<From, Lanes>& pack) {
  Pack<To, Lanes> result;
  MXCORE_UNROLL
  for (int lane = 0; lane < Lanes; ++lane) result[lane] = converted<To>(pack[lane]);
  return result;
}

/// Calls `visitor.template operator()<Stored, Lanes>()` for a floating dtype, with as many lanes as fill a vector if
/// `run` elements make whole vectors, and otherwise one. float64 always has one.
template <class Visitor>
auto with_floating_pack(DType dtype, std::int64_t run, const Visitor& visitor) {
  return with_floating_type(dtype, [&](auto stored) {
    using Stored = decltype(stored);
    constexpr int lanes = std::is_same_v<Stored, double> ? 1 : vector_bytes / sizeof(Stored);
    return run % lanes == 0 ? visitor.template operator()<Stored, lanes>() : visitor.template operator()<Stored, 1>();
  });
}

/// Calls `visitor(Unit{})` with a type of 1, 2, 4, 8 or 16 bytes.
template <class Visitor>
void with_unit(std::int64_t bytes, const Visitor& visitor) {
  if (bytes == 1) return visitor(std::uint8_t{});
  if (bytes == 2) return visitor(std::uint16_t{});
  if (bytes == 4) return visitor(std::uint32_t{});
  if (bytes == 8) return visitor(std::uint64_t{});
  return visitor(Vector{});
}

/// The widest of those that divides some sizes and addresses, given their bitwise or.
inline std::int64_t widest_unit(std::uint64_t sizes) {
  sizes |= vector_bytes;
  return static_cast<std::int64_t>(sizes & (~sizes + 1));
}

}  // namespace mxcore::cuda
