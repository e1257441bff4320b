// One of ONNX's operators is a row of a table: its inputs, its attributes, and a function that lowers it.
//
// Each has the form and the meaning of the newest opset; the import rewrites older nodes. Whole types are inferred by
// lowering into a scratch program, so a lowering checks its inputs, and fails on any that cannot work.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/operators/operator.h"

namespace mxcore::onnx_operators {

/// An integer attribute that has no default.
using OptionalInt = std::optional<std::int64_t>;

struct AttributeValue
    : std::variant<bool, std::int64_t, double, std::string, Ints, Reals, Strings, OptionalInt, std::optional<double>> {
  using variant::variant;
  /// The copy constructor of libstdc++'s variant crashes if that of the alternative runs out of memory.
  AttributeValue(const AttributeValue& other);
  AttributeValue(AttributeValue&&) = default;
  AttributeValue& operator=(const AttributeValue&) = default;
  AttributeValue& operator=(AttributeValue&&) = default;
};

struct Attribute {
  std::string name;
  /// In a Signature, the default, which also gives the type. ONNX has no bool, so one of that type is our own.
  AttributeValue value;
};
using Attributes = std::vector<Attribute>;

/// What a lowering sees of its node.
class Call {
 public:
  Call(Lowering& lowering, Values inputs, const Attributes& attributes, std::size_t output_count)
      : lowering_(&lowering), inputs_(std::move(inputs)), attributes_(&attributes), output_count_(output_count) {}

  /// None for an optional input that is left out.
  Value operator[](std::size_t input) const { return input < inputs_.size() ? inputs_[input] : Value(); }
  const Values& inputs() const { return inputs_; }
  /// The elements of an input that is marked as known; empty if it is left out.
  Ints known_ints(std::size_t input) const;
  Reals known_reals(std::size_t input) const;
  /// The same for an input that must have one element.
  std::int64_t known_int(std::size_t input) const;
  double known_real(std::size_t input) const;

  std::int64_t integer(std::string_view name) const;
  bool flag(std::string_view name) const;
  double real(std::string_view name) const;
  /// Fails unless it is one of `choices`, if there are any.
  const std::string& word(std::string_view name, const Strings& choices = {}) const;
  const Ints& ints(std::string_view name) const;
  const Reals& reals(std::string_view name) const;
  const Strings& words(std::string_view name) const;
  OptionalInt optional_integer(std::string_view name) const;
  std::optional<double> optional_real(std::string_view name) const;
  /// Fails if it is not given.
  std::int64_t required_integer(std::string_view name) const;
  /// An attribute that names a dtype; none if it is not given.
  std::optional<DType> dtype(std::string_view name) const;
  /// The attribute "axis", as an axis of the first input counted from the front.
  std::int64_t axis() const { return normalize_axis(integer("axis"), inputs_[0].rank()); }

  /// How many outputs the node has. A lowering may give more.
  std::size_t output_count() const { return output_count_; }
  Program& program() const { return lowering_->program; }
  bool training() const { return lowering_->training; }
  Value random(Distribution distribution, const Shape& shape) const { return lowering_->random(distribution, shape); }
  /// Gives an auxiliary input its next value.
  void update(std::size_t input, Value next) const { lowering_->updates.emplace_back(input, next); }
  /// Lowers one of MXNet's operators that has no auxiliary inputs.
  Values native(std::string_view name, const Options& attributes, const Values& inputs) const;

 private:
  const Attribute& attribute(std::string_view name) const;

  Lowering* lowering_;
  Values inputs_;
  const Attributes* attributes_;
  std::size_t output_count_;
};

/// What is known of the first output while the inputs' types are partial.
enum class Sketch : std::uint8_t {
  nothing,
  dtype,      ///< That of the first input.
  rank,       ///< The dtype and the rank of the first input.
  samples,    ///< Those, and its first extent.
  type,       ///< All that is known of the first input.
  broadcast,  ///< The dtype of the first input, and the shape to which all inputs broadcast.
  matrix,     ///< The dtype of the first input, and two axes.
};

struct Signature {
  std::string name;
  /// Names with spaces between them, each followed by its marks: `?` optional, `+` repeated, `*` a parameter, `&` an
  /// auxiliary state, `!` known when a plan is made.
  std::string inputs;
  Attributes attributes;
  std::function<Values(const Call&)> lower;
  Sketch sketch = Sketch::dtype;
  std::int64_t most_outputs = 1;
};
using Signatures = std::vector<Signature>;

/// Fails unless `x` has between `least` and `most` axes. `what` names it.
void expect_rank(std::string_view what, Value x, std::int64_t least, std::int64_t most = max_rank);
/// Fails unless each number is at least `least`, and so small that arithmetic with it cannot overflow.
void expect_within(std::string_view what, const Ints& numbers, std::int64_t least);
/// Fails on a negative extent.
Shape shape_from(const Ints& extents);
/// `x` with `count` axes of extent 1 before its own.
Value with_leading_axes(Value x, std::int64_t count);

// Each of these is in the file of its name.
Signatures activations();
Signatures arithmetic();
Signatures attention();
Signatures creation();
Signatures indexing();
Signatures normalization();
Signatures products();
Signatures rearranging();
Signatures recurrent();
Signatures reductions();
Signatures resizing();
Signatures sliding();

}  // namespace mxcore::onnx_operators
