#include "core/operators/onnx/signature.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/operators/registry.h"
#include "core/primitives/known.h"
#include "core/primitives/movement.h"

namespace mxcore::onnx_operators {
namespace {

Tensor contents_of(Value value) {
  Tensor tensor = known_contents(value);
  if (!tensor) fail(Fault::unsupported, "an input of {} must be known when the plan is made", value.type());
  return tensor;
}

Value one_element(Value value, std::size_t input) {
  if (value.shape().count() != 1) fail("input {} is {}, expected one element", input, value.type());
  return value;
}

}  // namespace

Ints Call::known_ints(std::size_t input) const {
  return (*this)[input] ? contents_of(inputs_[input]).to_vector<std::int64_t>() : Ints();
}

Reals Call::known_reals(std::size_t input) const {
  return (*this)[input] ? contents_of(inputs_[input]).to_vector<double>() : Reals();
}

std::int64_t Call::known_int(std::size_t input) const {
  return contents_of(one_element(inputs_[input], input)).to_vector<std::int64_t>()[0];
}

double Call::known_real(std::size_t input) const {
  return contents_of(one_element(inputs_[input], input)).to_vector<double>()[0];
}

AttributeValue::AttributeValue(const AttributeValue& other)
    : variant(std::visit([]<class T>(const T& held) { return variant(std::in_place_type<T>, held); }, other)) {}

const Attribute& Call::attribute(std::string_view name) const {
  const auto found = std::ranges::find(*attributes_, name, &Attribute::name);
  ensure(found != attributes_->end(), "a lowering reads only the attributes of its signature");
  return *found;
}

std::int64_t Call::integer(std::string_view name) const { return std::get<std::int64_t>(attribute(name).value); }
bool Call::flag(std::string_view name) const {
  const bool* const own = std::get_if<bool>(&attribute(name).value);
  return own != nullptr ? *own : integer(name) != 0;
}

double Call::real(std::string_view name) const { return std::get<double>(attribute(name).value); }
const Ints& Call::ints(std::string_view name) const { return std::get<Ints>(attribute(name).value); }
const Reals& Call::reals(std::string_view name) const { return std::get<Reals>(attribute(name).value); }
const Strings& Call::words(std::string_view name) const { return std::get<Strings>(attribute(name).value); }
OptionalInt Call::optional_integer(std::string_view name) const { return std::get<OptionalInt>(attribute(name).value); }

std::optional<double> Call::optional_real(std::string_view name) const {
  return std::get<std::optional<double>>(attribute(name).value);
}

const std::string& Call::word(std::string_view name, const Strings& choices) const {
  const auto& given = std::get<std::string>(attribute(name).value);
  if (!choices.empty() && std::ranges::find(choices, given) == choices.end()) {
    fail(Fault::unsupported, "attribute {} is {}, expected one of {}", quote(name), quote(given), quote_all(choices));
  }
  return given;
}

std::int64_t Call::required_integer(std::string_view name) const {
  const OptionalInt given = optional_integer(name);
  if (!given) fail("attribute {} is missing", quote(name));
  return *given;
}

std::optional<DType> Call::dtype(std::string_view name) const {
  const std::string& given = word(name);
  const std::optional<DType> found = dtype_from_name(given);
  if (!found && !given.empty()) fail("attribute {} is {}, expected a dtype", quote(name), quote(given));
  return found;
}

Values Call::native(std::string_view name, const Options& attributes, const Values& inputs) const {
  const std::shared_ptr<const Operator> op = create_operator(find_operator(name), attributes);
  const std::vector<InputSlot> slots = op->inputs();
  std::vector<PartialType> given;
  given.reserve(inputs.size());
  for (const Value input : inputs) given.emplace_back(input.type());
  Inference types(slots, {}, std::move(given), std::vector<PartialType>(op->outputs().size()));
  op->infer(types);

  Lowering inner{.program = program(), .inputs = inputs, .training = training(), .random = lowering_->random};
  for (std::size_t index = 0; index < types.output_count(); ++index) {
    inner.outputs.push_back(*types.output(index).whole());
  }
  return op->lower(inner);
}

void expect_rank(std::string_view what, Value x, std::int64_t least, std::int64_t most) {
  if (x.rank() >= least && x.rank() <= most) return;
  const std::string wanted = least == most      ? text("{}", least)
                             : most == max_rank ? text("at least {}", least)
                                                : text("{} to {}", least, most);
  fail("input {} is {}, expected {} axes", what, x.type(), wanted);
}

void expect_within(std::string_view what, const Ints& numbers, std::int64_t least) {
  if (std::ranges::any_of(numbers, [&](std::int64_t number) { return number < least || number > INT32_MAX; })) {
    fail("{} is {}, expected numbers from {} to {}", what, tuple_text(numbers), least, INT32_MAX);
  }
}

Shape shape_from(const Ints& extents) {
  if (std::ranges::any_of(extents, [](std::int64_t extent) { return extent < 0; })) {
    fail("the shape {} has a negative extent", tuple_text(extents));
  }
  return Shape(extents);
}

Value with_leading_axes(Value x, std::int64_t count) {
  Ints extents = x.shape().extents();
  extents.insert(extents.begin(), static_cast<std::size_t>(count), 1);
  return reshape(x, Shape(std::move(extents)));
}

}  // namespace mxcore::onnx_operators
