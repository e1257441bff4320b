// Seeded choices that favour the numbers and words on which operators go wrong.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "core/base/dtype.h"
#include "core/base/options.h"

namespace mxcore::fuzz {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : seed_(seed) {}

  /// `count` is at least 1.
  std::size_t below(std::size_t count);
  bool one_in(std::size_t count) { return below(count) == 0; }
  /// An element of a list that is not empty.
  template <class List>
  auto& among(List& list) {
    return *std::next(std::begin(list), static_cast<std::ptrdiff_t>(below(std::size(list))));
  }

  /// Two in three are small, and the others lie at or beside a power of two.
  std::int64_t integer();
  /// As `integer`, but never negative.
  std::int64_t extent();
  double real();
  DType dtype();
  /// One that some attribute of ONNX's allows.
  std::string word();
  /// A value for the option, of its type, as files spell it.
  std::string value_for(const FieldInfo& field);

 private:
  std::uint64_t seed_;
  std::uint64_t throws_ = 0;
};

}  // namespace mxcore::fuzz
