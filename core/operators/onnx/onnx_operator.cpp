#include "core/operators/onnx/onnx_operator.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/operators/catalog.h"
#include "core/operators/onnx/signature.h"
#include "core/operators/rules.h"
#include "core/primitives/known.h"

namespace mxcore {
namespace onnx_operators {
namespace {

struct Slot {
  explicit Slot(std::string_view spelling) {
    const std::size_t end = std::min(spelling.find_first_of("?+*&!"), spelling.size());
    const auto has = [&](char mark) { return spelling.find(mark) != std::string_view::npos; };
    name = spelling.substr(0, end);
    role = has('*') ? Role::parameter : has('&') ? Role::auxiliary : Role::data;
    optional = has('?');
    repeated = has('+');
    known = has('!');
  }

  std::string name;
  Role role;
  bool optional;
  bool repeated;
  bool known;
};

/// A Signature with its inputs parsed.
struct Kind {
  explicit Kind(Signature given) : signature(std::move(given)) {
    if (signature.inputs.empty()) return;
    for (const std::string_view spelling : split(signature.inputs, ' ')) slots.emplace_back(spelling);
  }

  const Slot& slot(std::size_t input) const { return slots[std::min(input, slots.size() - 1)]; }
  std::int64_t least_inputs() const { return std::ranges::count(slots, false, &Slot::optional); }

  Signature signature;
  std::vector<Slot> slots;
};

class TableOperator final : public OnnxOperator {
 public:
  explicit TableOperator(std::shared_ptr<const Kind> kind)
      : kind_(std::move(kind)), attributes_(kind_->signature.attributes), input_count_(kind_->least_inputs()) {}

  void declare(Fields& fields) override {
    for (Attribute& attribute : attributes_) {
      std::visit([&](auto& value) { fields.optional(attribute.name, value, "As in ONNX."); }, attribute.value);
    }
    fields.optional("input_count", input_count_, "How many inputs there are.").at_least(0).at_most(max_operands);
    fields.optional("output_count", output_count_, "How many outputs there are.").at_least(1).at_most(max_operands);
    fields.optional("absent_inputs", absent_, "The positions of optional inputs that are left out.").at_least(0);
  }

  void validate() const override {
    const std::vector<Slot>& slots = kind_->slots;
    if (absent_.size() > slots.size())
      fail("{} of its inputs are left out, and it has only {}", absent_.size(), slots.size());
    if (input_count_ > std::ssize(slots) && (slots.empty() || !slots.back().repeated)) {
      fail("it has {} inputs, expected at most {}", input_count_, slots.size());
    }
    for (std::size_t input = 0; input < std::max<std::size_t>(slots.size(), input_count_); ++input) {
      if (is_absent(input) && !kind_->slot(input).optional) fail("its input {} is missing", kind_->slot(input).name);
    }
    if (output_count_ > kind_->signature.most_outputs) {
      fail("it has {} outputs, expected at most {}", output_count_, kind_->signature.most_outputs);
    }
  }

  std::vector<InputSlot> inputs() const override {
    std::vector<InputSlot> slots;
    for (std::int64_t input = 0; input < input_count_; ++input) {
      const Slot& slot = kind_->slot(input);
      slots.push_back({slot.repeated ? text("{}{}", slot.name, input) : slot.name, slot.role});
    }
    return slots;
  }

  std::string count_attribute() const override {
    return !kind_->slots.empty() && kind_->slots.back().repeated ? "input_count" : "";
  }

  Strings outputs() const override {
    if (output_count_ == 1) return {""};
    Strings names;
    for (std::int64_t output = 0; output < output_count_; ++output) names.push_back(text("output{}", output));
    return names;
  }

  bool needs_contents(std::size_t input) const override { return kind_->slot(input).known; }
  bool is_absent(std::size_t input) const override {
    if (std::cmp_greater_equal(input, input_count_)) return true;
    return std::ranges::count(absent_, static_cast<std::int64_t>(input)) > 0;
  }

  void infer(Inference& types) const override {
    Program scratch;
    const auto draw = [&](Distribution /*distribution*/, const Shape& shape) {
      return scratch.input({DType::float32, shape});
    };
    Lowering lowering{.program = scratch, .random = draw};
    for (std::size_t input = 0; input < types.input_count(); ++input) {
      lowering.inputs.push_back(stand_in(types, input, scratch));
      if (!lowering.inputs.back()) return sketch(types);
    }
    const Values outputs = within([&] { return describe_inputs(types); }, [&] { return lower(lowering); });
    for (std::size_t output = 0; output < outputs.size(); ++output) types.set_output(output, outputs[output].type());
  }

  Values lower(Lowering& lowering) const override {
    Values inputs = lowering.inputs;
    for (const std::int64_t input : absent_) {
      if (input < std::ssize(inputs)) inputs[input] = {};
    }
    const auto count = static_cast<std::size_t>(output_count_);
    Values outputs = kind_->signature.lower(Call(lowering, std::move(inputs), attributes_, count));
    if (outputs.size() < count) fail("it has {} outputs, but with these attributes gives {}", count, outputs.size());
    outputs.resize(count);
    return outputs;
  }

 private:
  /// None if too little is known of the input.
  Value stand_in(const Inference& types, std::size_t input, Program& scratch) const {
    const std::optional<TensorType> type = types.input(input).whole();
    if (!type) return {};
    if (!needs_contents(input)) return scratch.input(*type);
    const Tensor contents = types.contents(input);
    return contents ? literal(scratch, contents) : Value();
  }

  std::string describe_inputs(const Inference& types) const {
    constexpr std::size_t most_shown = 6;
    Strings parts;
    for (std::size_t input = 0; input < std::min(types.input_count(), most_shown); ++input) {
      if (!is_absent(input)) parts.push_back(types.describe_input(input));
    }
    return parts.empty() ? "it has no inputs" : join(parts, ", ");
  }

  void sketch(Inference& types) const {
    const Sketch rule = kind_->signature.sketch;
    if (rule == Sketch::nothing) return;
    const PartialType& first = types.input(0);
    PartialType output = with_dtype(first.dtype);
    if (rule == Sketch::matrix) {
      output.shape = unknown_shape(2);
    } else if (rule == Sketch::broadcast) {
      output.shape = Shape();
      for (std::size_t input = 0; input < types.input_count() && output.shape; ++input) {
        const std::optional<Shape>& shape = types.input(input).shape;
        output.shape = shape ? std::optional(broadcast_shapes(*output.shape, *shape)) : std::nullopt;
      }
    } else if (first.shape && rule != Sketch::dtype) {
      output.shape = rule == Sketch::type ? *first.shape : unknown_shape(first.shape->rank());
      if (rule == Sketch::samples && first.shape->rank() > 0) (*output.shape)[0] = (*first.shape)[0];
    }
    types.set_output(0, output);
  }

  std::shared_ptr<const Kind> kind_;
  Attributes attributes_;
  std::int64_t input_count_;
  std::int64_t output_count_ = 1;
  Ints absent_;
};

template <class Numbers>
Tensor parse_tensor(DType dtype, const Shape& shape, std::string_view value) {
  const std::optional<Numbers> numbers = Spelling<Numbers>::parse(value);
  if (!numbers || std::ssize(*numbers) != shape.count()) {
    fail("attribute \"value\" is {}, expected the elements of {}", quote(value), TensorType{dtype, shape});
  }
  return Tensor::of(*numbers, shape, dtype);
}

}  // namespace
}  // namespace onnx_operators

void add_onnx_operators(Catalog& catalog) {
  using namespace onnx_operators;
  for (const auto family : {activations, arithmetic, attention, creation, indexing, normalization, products,
                            rearranging, recurrent, reductions, resizing, sliding}) {
    for (Signature& signature : family()) {
      const auto kind = std::make_shared<const Kind>(std::move(signature));
      const std::string& name = kind->signature.name;
      catalog.add({std::string(onnx_prefix) + name}, text("ONNX's {}.", name), TableOperator(kind));
    }
  }
}

Options tensor_attributes(const Tensor& tensor) {
  return {{"dtype", to_string(tensor.dtype())},
          {"shape", Spelling<Ints>::print(tensor.shape().extents())},
          {"value", is_floating(tensor.dtype()) ? Spelling<Reals>::print(tensor.to_vector<double>())
                                                : Spelling<Ints>::print(tensor.to_vector<std::int64_t>())}};
}

Tensor tensor_from_attributes(DType dtype, const Shape& shape, std::string_view value) {
  return is_floating(dtype) ? onnx_operators::parse_tensor<Reals>(dtype, shape, value)
                            : onnx_operators::parse_tensor<Ints>(dtype, shape, value);
}

}  // namespace mxcore
