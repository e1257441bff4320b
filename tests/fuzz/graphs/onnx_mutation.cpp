#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/formats/onnx/file.h"
#include "core/formats/onnx/wire.h"
#include "core/operators/onnx/onnx_operator.h"
#include "core/operators/registry.h"
#include "tests/fuzz/graphs/dice.h"
#include "tests/fuzz/graphs/mutation.h"
#include "tests/fuzz/graphs/seeds.h"

namespace mxcore::fuzz {
namespace {

using namespace onnx;

class Mutator {
 public:
  Mutator(ModelProto& model, Dice& dice) : model_(model), graph_(model.graph), dice_(dice) {}

  /// False if the change that is tried finds nothing to change.
  bool change() {
    using M = Mutator;
    static constexpr bool (M::* changes[])() = {
        &M::change_attribute,  &M::change_attribute,  &M::set_attribute, &M::set_attribute,
        &M::change_element,    &M::change_element,    &M::change_tensor, &M::change_input,
        &M::change_everywhere, &M::change_everywhere, &M::rewire,        &M::change_counts,
        &M::change_operator,   &M::append_seed,       &M::append_seed,   &M::change_file};
    return (this->*dice_.among(changes))();
  }

 private:
  NodeProto& any_node() { return dice_.among(graph_.nodes); }

  std::vector<Tensor*> tensors() {
    std::vector<Tensor*> all;
    all.reserve(graph_.initializers.size());
    for (TensorProto& each : graph_.initializers) all.push_back(&each.tensor);
    for (NodeProto& node : graph_.nodes) {
      for (AttributeProto& attribute : node.attributes) {
        for (TensorProto& each : attribute.tensors) all.push_back(&each.tensor);
      }
    }
    return all;
  }

  std::string any_value() {
    Strings names = {""};
    for (const ValueInfoProto& input : graph_.inputs) names.push_back(input.name);
    for (const TensorProto& each : graph_.initializers) names.push_back(each.name);
    for (const NodeProto& node : graph_.nodes) names.insert(names.end(), node.outputs.begin(), node.outputs.end());
    return dice_.among(names);
  }

  std::string fresh_name() { return text("v{}", dice_.below(1000)); }

  /// A list grows or shrinks at times.
  template <class T>
  void change_one(std::vector<T>& values, bool is_list, const T& value) {
    if (is_list && (values.empty() || dice_.one_in(8))) {
      values.push_back(value);
    } else if (is_list && dice_.one_in(8)) {
      values.pop_back();
    } else if (!values.empty()) {
      dice_.among(values) = value;
    }
  }

  bool change_attribute() {
    std::vector<AttributeProto>& attributes = any_node().attributes;
    if (attributes.empty()) return false;
    AttributeProto& each = dice_.among(attributes);
    change_one(each.integers, each.type == AttributeType::integers, dice_.integer());
    change_one(each.reals, each.type == AttributeType::reals, static_cast<float>(dice_.real()));
    change_one(each.strings, each.type == AttributeType::strings, dice_.word());
    if (dice_.one_in(8)) attributes.erase(attributes.begin() + (&each - attributes.data()));
    return true;
  }

  bool set_attribute() {
    NodeProto& node = any_node();
    const OperatorDefinition* const definition = lookup_operator(node.op_type, Domain::onnx);
    if (definition == nullptr) return false;
    const FieldInfo& field = dice_.among(definition->description.options);
    if (field.name.ends_with("_count") && !dice_.one_in(8)) return false;
    AttributeProto attribute{.name = field.name, .type = AttributeType::string};
    const bool is_list = field.type.ends_with('s');
    const std::size_t count = is_list ? dice_.below(5) : 1;
    if (field.type.starts_with("float")) {
      attribute.type = is_list ? AttributeType::reals : AttributeType::real;
      attribute.reals.resize(count, static_cast<float>(dice_.real()));
    } else if (field.type.starts_with("int") || field.name == "to" || field.name.ends_with("dtype")) {
      attribute.type = is_list ? AttributeType::integers : AttributeType::integer;
      attribute.integers.resize(count, dice_.integer());
    } else {
      attribute.strings = {dice_.word()};
    }
    std::erase_if(node.attributes, [&](const AttributeProto& each) { return each.name == field.name; });
    node.attributes.push_back(attribute);
    return true;
  }

  bool change_element() {
    const std::vector<Tensor*> all = tensors();
    Tensor* const tensor = all.empty() ? nullptr : dice_.among(all);
    if (tensor == nullptr || tensor->count() == 0) return false;
    const auto with_one = [&](auto value) {
      auto values = tensor->to_vector<decltype(value)>();
      dice_.among(values) = value;
      return Tensor::of(values, tensor->shape(), tensor->dtype());
    };
    *tensor = is_floating(tensor->dtype()) ? with_one(dice_.real()) : with_one(dice_.integer());
    return true;
  }

  /// Its elements are repeated or cut to fit. It stays as it is if it would be large.
  static void resize(Tensor& tensor, const TensorType& type) {
    constexpr std::int64_t most_elements = 1 << 11;
    if (type.shape.count() > most_elements) return;
    const Reals old = tensor.to_vector<double>();
    Reals values(static_cast<std::size_t>(type.shape.count()), 1);
    for (std::size_t index = 0; index < values.size() && !old.empty(); ++index) values[index] = old[index % old.size()];
    tensor = Tensor::of(values, type.shape, type.dtype);
  }

  bool change_tensor() {
    const std::vector<Tensor*> all = tensors();
    if (all.empty()) return false;
    Tensor& tensor = *dice_.among(all);
    Ints extents = tensor.shape().extents();
    const bool keeps_shape = dice_.one_in(3);
    if (!keeps_shape) change_one(extents, true, dice_.extent());
    resize(tensor, {keeps_shape ? dice_.dtype() : tensor.dtype(), Shape(extents)});
    return true;
  }

  bool change_input() {
    if (graph_.inputs.empty()) return false;
    ValueInfoProto& input = dice_.among(graph_.inputs);
    if (input.shape && !dice_.one_in(3)) {
      change_one(*input.shape, true, Dimension{dice_.integer()});
      return true;
    }
    const std::int64_t type = element_type_of(dice_.dtype());
    const bool all = dice_.one_in(2);
    for (ValueInfoProto& each : graph_.inputs) {
      if (all || &each == &input) each.element_type = type;
    }
    return true;
  }

  /// Sizes that have to agree go on agreeing.
  bool change_everywhere() {
    const auto old = static_cast<std::int64_t>(1 + dice_.below(6));
    const std::int64_t replacement = dice_.extent();
    bool changed = false;
    for (ValueInfoProto& input : graph_.inputs) {
      if (!input.shape) continue;
      Ints extents;
      for (Dimension& dimension : *input.shape) {
        changed = changed || dimension.extent == old;
        extents.push_back(dimension.extent = dimension.extent == old ? replacement : dimension.extent);
      }
      if (replacement == 0 && std::ranges::count(extents, 0) > 0) store_empty(input, Shape(extents));
    }
    for (Tensor* const tensor : tensors()) {
      Ints extents = tensor->shape().extents();
      std::ranges::replace(extents, old, replacement);
      if (is_floating(tensor->dtype())) resize(*tensor, {tensor->dtype(), Shape(extents)});
    }
    return changed;
  }

  /// An input's extent of 0 would be taken as free.
  void store_empty(const ValueInfoProto& input, const Shape& shape) {
    const DType dtype = dtype_from_element_type(input.element_type).value_or(DType::float32);
    graph_.initializers.push_back({input.name, Tensor::empty({dtype, shape})});
  }

  bool rewire() {
    Strings& inputs = any_node().inputs;
    if (dice_.one_in(4)) {
      change_one(graph_.outputs, true, ValueInfoProto{any_value()});
    } else if (!inputs.empty()) {
      dice_.among(inputs) = any_value();
    }
    return true;
  }

  bool change_counts() {
    NodeProto& node = any_node();
    if (dice_.one_in(2)) {
      node.inputs.resize(dice_.below(node.inputs.size() + 3), any_value());
    } else {
      node.outputs.push_back(fresh_name());
      graph_.outputs.push_back({node.outputs.back()});
    }
    return true;
  }

  bool change_operator() {
    static const Strings names = operator_names(Domain::onnx);
    NodeProto& node = any_node();
    const OperatorDefinition& definition = find_operator(dice_.among(names));
    const std::vector<FieldInfo>& fields = definition.description.options;
    node.op_type = definition.description.name.substr(onnx_prefix.size());
    std::erase_if(node.attributes, [&](const AttributeProto& each) {
      return std::ranges::count(fields, each.name, &FieldInfo::name) == 0;
    });
    if (!definition.inputs.empty()) node.inputs.resize(definition.inputs.size(), any_value());
    return true;
  }

  /// Feeds an output to any input of another graph, so that it may also decide a shape there.
  bool append_seed() {
    static const Strings seeds = onnx_seeds();
    GraphProto other = read_model_bytes(dice_.among(seeds)).graph;
    const Strings& read = dice_.among(other.nodes).inputs;
    if (read.empty() || other.inputs.empty() || graph_.outputs.empty()) return false;
    const std::string replaced = dice_.one_in(3) ? dice_.among(read) : other.inputs.front().name;
    const std::string prefix = fresh_name();
    const auto rename = [&](std::string& name) {
      if (!name.empty()) name.insert(0, prefix);
    };
    for (NodeProto& node : other.nodes) {
      std::ranges::for_each(node.outputs, rename);
      std::ranges::for_each(node.inputs, rename);
      std::ranges::replace(node.inputs, prefix + replaced, graph_.outputs.front().name);
      graph_.nodes.push_back(node);
    }
    for (const TensorProto& each : other.initializers) rename(graph_.initializers.emplace_back(each).name);
    for (const ValueInfoProto& each : other.inputs) rename(graph_.inputs.emplace_back(each).name);
    graph_.outputs = other.outputs;
    for (ValueInfoProto& each : graph_.outputs) rename(each.name);
    return true;
  }

  bool change_file() {
    static constexpr std::int64_t opsets[] = {1, 6, 8, 9, 10, 12, 13, 17, 20, 23};
    static constexpr const char* old_attributes[] = {"axes", "min",    "max",   "k",     "pads",  "value",
                                                     "ends", "starts", "split", "shape", "scales"};
    if (dice_.one_in(3)) return move_to_function();
    model_.operator_sets = {{"", dice_.among(opsets)}};
    NodeProto& node = any_node();
    if (dice_.one_in(2) || node.inputs.empty()) return true;
    node.inputs.resize(1);
    node.attributes.push_back({.name = dice_.among(old_attributes),
                               .type = AttributeType::integers,
                               .integers = Ints(dice_.below(5), dice_.integer())});
    return true;
  }

  bool move_to_function() {
    NodeProto& call = any_node();
    FunctionProto function{.name = fresh_name(), .inputs = call.inputs, .outputs = call.outputs, .nodes = {call}};
    for (AttributeProto& attribute : function.nodes[0].attributes) attribute.reference = attribute.name;
    if (dice_.one_in(2)) function.attribute_defaults = std::exchange(call.attributes, {});
    call.op_type = function.name;
    model_.functions.push_back(function);
    return true;
  }

  ModelProto& model_;
  GraphProto& graph_;
  Dice& dice_;
};

}  // namespace

std::string mutated_onnx(std::string_view input, std::uint32_t seed) {
  constexpr int tries = 8;
  Dice dice(seed);
  try {
    ModelProto model = read_model_bytes(input);
    bytes_of(model);  // Refuses a model that has tensors without elements.
    std::size_t left = 1 + dice.below(3);
    for (int tried = 0; left > 0 && tried < tries && !model.graph.nodes.empty(); ++tried) {
      if (Mutator(model, dice).change()) --left;
    }
    return bytes_of(model);
  } catch (const Error&) {
    return {};
  }
}

std::string bytes_of(const ModelProto& model) {
  std::string bytes;
  encode_model(model).write([&](std::string_view piece) { bytes += piece; });
  return bytes;
}

}  // namespace mxcore::fuzz
