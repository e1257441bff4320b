#include "core/formats/onnx/export/builder.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"

namespace mxcore::onnx::exporting {

std::int64_t Term::rank() const {
  if (!shape) fail("the number of axes of an input depends on sizes that are left free");
  return shape->rank();
}

std::int64_t Term::axis(std::int64_t from_either_end) const {
  // Inference has not checked the axis if another input of the node has no known rank.
  return shape || from_either_end < 0 ? normalize_axis(from_either_end, rank()) : from_either_end;
}

Attribute::Attribute(std::string name, std::int64_t value)
    : proto{.name = std::move(name), .type = AttributeType::integer, .integers = {value}} {}
Attribute::Attribute(std::string name, int value) : Attribute(std::move(name), std::int64_t{value}) {}
Attribute::Attribute(std::string name, double value)
    : proto{.name = std::move(name), .type = AttributeType::real, .reals = {static_cast<float>(value)}} {}
Attribute::Attribute(std::string name, std::string value)
    : proto{.name = std::move(name), .type = AttributeType::string, .strings = {std::move(value)}} {}
Attribute::Attribute(std::string name, Ints values)
    : proto{.name = std::move(name), .type = AttributeType::integers, .integers = std::move(values)} {}
Attribute::Attribute(std::string name, Strings values)
    : proto{.name = std::move(name), .type = AttributeType::strings, .strings = std::move(values)} {}
Attribute::Attribute(std::string name, Tensor value)
    : proto{.name = std::move(name), .type = AttributeType::tensor, .tensors = {{.tensor = std::move(value)}}} {}

std::string Builder::unique_name(const std::string& wanted) {
  std::string name = wanted;
  while (!names_.emplace(name, 1).second) name = text("{}_{}", wanted, ++names_[wanted]);
  return name;
}

Term Builder::weight(const std::string& name, const Tensor& tensor) {
  Tensor dense = tensor;
  if (tensor.is_sparse()) {
    dense = Tensor::empty(tensor.type());
    dense.copy_from(tensor);
  }
  initializer_indices_.emplace(name, initializers_.size());
  initializers_.push_back({name, dense});
  return {this, name, tensor.dtype(), tensor.shape()};
}

Term Builder::constant(const Tensor& tensor) {
  constexpr std::size_t small_bytes = 128;
  const auto make = [&] { return weight(unique_name(scope_ + "/constant"), tensor); };
  if (tensor.bytes() > small_bytes) return make();
  std::string key = to_string(tensor.type());
  key.append(static_cast<const char*>(tensor.address()), tensor.bytes());
  Term& term = small_constants_[key];
  if (term.name.empty()) term = make();
  return term;
}

Term Builder::scalar(double value, DType dtype) { return constant(Tensor::of<double>({value}, {}, dtype)); }

Term Builder::integers(const Ints& values) { return constant(Tensor::of(values, {std::ssize(values)})); }

const Tensor* Builder::contents(const Term& term) const {
  const auto found = initializer_indices_.find(term.name);
  return found == initializer_indices_.end() ? nullptr : &initializers_[found->second].tensor;
}

Terms Builder::emit(std::string_view op_type, const Terms& inputs, const std::vector<DType>& dtypes,
                    const Attributes& attributes) {
  NodeProto node{.op_type = std::string(op_type)};
  for (const Term& input : inputs) node.inputs.push_back(input.name);
  while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
  for (const Attribute& attribute : attributes) node.attributes.push_back(attribute.proto);
  Terms outputs;
  for (const DType dtype : dtypes) {
    outputs.push_back({this, unique_name(text("{}/{}", scope_, op_type)), dtype});
    node.outputs.push_back(outputs.back().name);
  }
  node.name = node.outputs.front();
  add(std::move(node));
  return outputs;
}

void Builder::add(NodeProto node) {
  provisional_.insert(node.outputs.begin(), node.outputs.end());
  nodes_.push_back(std::move(node));
}

bool Builder::can_rename(const Term& term) const { return provisional_.contains(term.name); }

void Builder::rename(const Term& term, const std::string& name) {
  provisional_.erase(term.name);
  renamed_.emplace(term.name, name);
}

std::string Builder::final_name(const std::string& name) const {
  const auto found = renamed_.find(name);
  return found == renamed_.end() ? name : found->second;
}

GraphProto Builder::finish(const Strings& outputs) const {
  GraphProto graph;
  std::unordered_set<std::string> needed(outputs.begin(), outputs.end());
  for (std::size_t index = nodes_.size(); index-- > 0;) {
    NodeProto node = nodes_[index];
    for (std::string& name : node.outputs) name = final_name(name);
    const auto is_needed = [&](const std::string& name) { return !name.empty() && needed.contains(name); };
    if (std::ranges::none_of(node.outputs, is_needed)) continue;
    for (std::string& name : node.inputs) needed.insert(name = final_name(name));
    graph.nodes.push_back(std::move(node));
  }
  std::ranges::reverse(graph.nodes);
  for (const TensorProto& initializer : initializers_) {
    if (needed.contains(initializer.name)) graph.initializers.push_back(initializer);
  }
  return graph;
}

Term emit(std::string_view op_type, const Terms& inputs, const Attributes& attributes) {
  return emit_as(inputs.front().dtype, op_type, inputs, attributes);
}

Term emit_as(DType dtype, std::string_view op_type, const Terms& inputs, const Attributes& attributes) {
  return inputs.front().builder->emit(op_type, inputs, {dtype}, attributes).front();
}

}  // namespace mxcore::onnx::exporting
