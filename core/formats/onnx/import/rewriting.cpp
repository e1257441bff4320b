// What the stages of an import share: fresh names, stored tensors and the reading of attributes.
#include "core/formats/onnx/import/rewriting.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"

namespace mxcore::onnx::importing {

Names::Names(const GraphProto& graph) {
  for (const ValueInfoProto& input : graph.inputs) taken_[input.name];
  for (const TensorProto& initializer : graph.initializers) taken_[initializer.name];
  for (const NodeProto& node : graph.nodes) {
    for (const std::string& name : node.inputs) taken_[name];
    for (const std::string& name : node.outputs) taken_[name];
  }
}

std::string Names::fresh(const std::string& wanted) {
  std::string name = wanted;
  while (!taken_.emplace(name, 0).second) name = text("{}_{}", wanted, ++taken_[wanted]);
  return name;
}

std::string FlatGraph::store(const std::string& wanted, Tensor tensor) {
  std::string name = names.fresh(wanted);
  stored[name].value.tensor = std::move(tensor);
  return name;
}

const AttributeProto* find_attribute(const NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &AttributeProto::name);
  return found == node.attributes.end() ? nullptr : &*found;
}

TensorProto as_tensor(const AttributeProto& attribute) {
  if (!attribute.reference.empty()) fail("attribute {} refers to a function's, but is in none", quote(attribute.name));
  switch (attribute.type) {
    case AttributeType::real:
      return {.tensor = Tensor::of(attribute.reals, {})};
    case AttributeType::reals:
      return {.tensor = Tensor::of(attribute.reals, {std::ssize(attribute.reals)})};
    case AttributeType::integer:
      return {.tensor = Tensor::of(attribute.integers, {})};
    case AttributeType::integers:
      return {.tensor = Tensor::of(attribute.integers, {std::ssize(attribute.integers)})};
    default:
      return attribute.tensors.size() == 1 ? attribute.tensors[0] : TensorProto{.unreadable = "no tensor of numbers"};
  }
}

std::string describe(const NodeProto& node) {
  return text("node {} ({})", quote(node.outputs.empty() || node.outputs[0].empty() ? node.name : node.outputs[0]),
              node.op_type);
}

}  // namespace mxcore::onnx::importing
