#include "core/base/dtype.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/base/conversion.h"

namespace mxcore {
namespace {

using namespace conversion;

constexpr std::array<std::string_view, 13> names = {"float32", "float64", "float16", "uint8", "int32",
                                                    "int8",    "int64",   "bool",    "int16", "uint16",
                                                    "uint32",  "uint64",  "bfloat16"};

}  // namespace

std::size_t size_of(DType dtype) {
  return with_type(dtype, [](auto element) { return sizeof(element); });
}

bool is_floating(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float64 || dtype == DType::float16 || dtype == DType::bfloat16;
}

std::string to_string(DType dtype) { return std::string(names.at(static_cast<std::size_t>(dtype))); }

std::optional<DType> dtype_from_name(std::string_view name) {
  return dtype_from_code(std::ranges::find(names, name) - names.begin());
}

std::optional<DType> dtype_from_code(std::int64_t code) {
  if (code < 0 || code >= std::ssize(names)) return std::nullopt;
  return static_cast<DType>(code);
}

void convert(const void* from, DType from_dtype, void* to, DType to_dtype, std::int64_t count) {
  if (count == 0) return;
  if (from_dtype == to_dtype) {
    std::memmove(to, from, static_cast<std::size_t>(count) * size_of(to_dtype));
    return;
  }
  with_type(from_dtype, [&]<class From>(From) {
    with_type(to_dtype, [&]<class To>(To) {
      std::transform(static_cast<const From*>(from), static_cast<const From*>(from) + count, static_cast<To*>(to),
                     [](From value) { return narrow<To>(widen(value)); });
    });
  });
}

}  // namespace mxcore
