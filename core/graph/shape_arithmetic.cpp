#include "core/graph/shape_arithmetic.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/primitives/known.h"

namespace mxcore {
namespace {

/// A node's types may all be whole, from its neighbours, before its own inference has seen them together.
Values lower_checked(const Operator& op, Lowering& lowering) {
  const std::vector<InputSlot> slots = op.inputs();
  std::vector<PartialType> inputs;
  inputs.reserve(slots.size());
  for (const Value input : lowering.inputs) inputs.emplace_back(input.type());
  Inference types(slots, {}, std::move(inputs), {lowering.outputs.begin(), lowering.outputs.end()});
  op.infer(types);
  return op.lower(lowering);
}

}  // namespace

Tensor ShapeArithmetic::contents(const Entry& entry) {
  if (!lower(*entry.node)) return {};
  Tensor tensor = known_contents(values_.at(entry.node.get())[entry.output]);
  if (!tensor) {
    fail(Fault::unsupported,
         "{} decides the shape of an output, so it must be small and follow from constants and from the shapes of "
         "other tensors, but it depends on their elements or takes too much work",
         quote(entry.name()));
  }
  return tensor;
}

bool ShapeArithmetic::lower(const Node& last) {
  for (std::vector<const Node*> pending = {&last}; !pending.empty();) {
    const Node& node = *pending.back();
    if (values_.contains(&node)) {
      pending.pop_back();
      continue;
    }
    TensorTypes outputs;
    for (std::size_t index = 0, count = node.output_count(); index < count; ++index) {
      std::optional<TensorType> type = type_of_(node, index).whole();
      if (!type) return false;
      outputs.push_back(std::move(*type));
    }
    const auto is_large = [](const TensorType& type) { return type.shape.count() > largest_known; };
    if (node.is_variable() || std::ranges::all_of(outputs, is_large)) {
      for (const TensorType& type : outputs) values_[&node].push_back(program_.input(type));
      continue;
    }
    const std::size_t waiting = pending.size();
    for (const Entry& input : node.inputs) {
      if (!values_.contains(input.node.get())) pending.push_back(input.node.get());
    }
    if (pending.size() == waiting) values_.emplace(&node, lower_alone(node, std::move(outputs)));
  }
  return true;
}

Values ShapeArithmetic::lower_alone(const Node& node, TensorTypes outputs) {
  const auto draw = [this](Distribution /*distribution*/, const Shape& shape) {
    return program_.input({DType::float32, shape});
  };
  Lowering lowering{.program = program_, .outputs = std::move(outputs), .random = draw};
  for (const Entry& input : node.inputs) lowering.inputs.push_back(values_.at(input.node.get())[input.output]);
  return within([&] { return to_string(node); }, [&] { return lower_checked(*node.op, lowering); });
}

}  // namespace mxcore
