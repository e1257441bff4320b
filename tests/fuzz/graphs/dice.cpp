#include "tests/fuzz/graphs/dice.h"

#include <cmath>
#include <limits>

#include "core/base/random.h"
#include "core/base/text.h"

namespace mxcore::fuzz {

std::size_t Dice::below(std::size_t count) { return RandomStream(seed_, 0).below(count, throws_++); }

std::int64_t Dice::integer() {
  static constexpr std::int64_t small[] = {-6, -4, -3, -2, -1, -1, 0, 0, 0, 1,  1,  1,
                                           2,  2,  3,  3,  4,  5,  7, 8, 9, 16, 24, 33};
  static constexpr unsigned powers[] = {5,  6,  7,  8,  10, 12, 14, 16, 20, 24, 28,
                                        30, 31, 31, 31, 32, 40, 53, 55, 56, 62, 63};
  if (!one_in(3)) return among(small);
  const std::uint64_t near = (std::uint64_t{1} << among(powers)) + below(3) - 1;
  return static_cast<std::int64_t>(one_in(8) ? -near : near);
}

std::int64_t Dice::extent() {
  const std::int64_t number = integer();
  return number < 0 ? -(number + 1) : number;
}

double Dice::real() {
  using Limits = std::numeric_limits<double>;
  static constexpr double edges[] = {0,
                                     1e-320,
                                     1e-40,
                                     1e-7,
                                     0.1,
                                     0.5,
                                     0.75,
                                     1.5,
                                     2.5,
                                     1e10,
                                     3e38,
                                     1e300,
                                     Limits::max(),
                                     Limits::infinity(),
                                     Limits::quiet_NaN()};
  if (one_in(3)) return static_cast<double>(integer());
  return among(edges) * (one_in(4) ? -1 : 1);
}

DType Dice::dtype() { return static_cast<DType>(below(static_cast<std::size_t>(DType::bfloat16) + 1)); }

std::string Dice::word() {
  static const std::vector<std::string_view> words = split(
      "NOTSET SAME_LOWER SAME_UPPER VALID constant edge reflect wrap DCR CRD none add tanh Relu Sigmoid avg forward "
      "reverse bidirectional nearest linear cubic half_pixel half_pixel_symmetric pytorch_half_pixel align_corners "
      "asymmetric tf_half_pixel_for_nn tf_crop_and_resize output_half_pixel stretch not_larger not_smaller floor ceil "
      "round_prefer_ceil ij,jk ii->i ...i,...j->...ij ij-> ... i,i,i",
      ' ');
  return std::string(among(words));
}

std::string Dice::value_for(const FieldInfo& field) {
  const std::string_view type = field.type;
  if (type.ends_with("None") && one_in(6)) return "None";
  if (!field.choices.empty()) return among(field.choices);
  if (type.starts_with("bool")) return one_in(2) ? "True" : "False";
  if (type.starts_with("dtype") || field.name == "to" || field.name.ends_with("dtype")) return to_string(dtype());
  const auto element = [&] {
    if (type.starts_with("string")) return word();
    return type.starts_with("float") ? text("{}", real()) : text("{}", integer());
  };
  if (!type.ends_with('s') && !type.starts_with("ints")) return element();
  Strings elements(below(5), element());
  for (std::string& each : elements) {
    if (one_in(2)) each = element();
  }
  return "(" + join(elements, ", ") + ")";
}

}  // namespace mxcore::fuzz
