#include "core/formats/onnx/imported_node.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/operators/onnx/onnx_operator.h"

namespace mxcore::onnx {
namespace {

/// Since this one, opsets have only added to the operators that we have.
constexpr std::int64_t settled_opset = 18;
constexpr std::string_view opset_key = "__opset__";

bool names_dtype(std::string_view attribute) {
  return attribute == "to" || attribute == "dtype" || attribute == "output_dtype";
}

std::string dtype_name(std::int64_t element_type) {
  if (element_type == 0) return "";
  const std::optional<DType> dtype = dtype_from_element_type(element_type);
  if (!dtype) fail(Fault::unsupported, "mxcore has no tensors of {}", element_type_name(element_type));
  return to_string(*dtype);
}

/// In the fewest digits that give the same float32.
std::string spell(const std::vector<float>& numbers) {
  Strings parts;
  for (const float number : numbers) parts.push_back(text("{}", number));
  return join(parts, ", ");
}

Options spell(const AttributeProto& attribute) {
  const std::string& name = attribute.name;
  if (!attribute.reference.empty()) fail("attribute {} refers to a function's, but is in none", quote(name));
  switch (attribute.type) {
    case AttributeType::integer:
      return {{name, names_dtype(name) ? dtype_name(attribute.integers[0]) : text("{}", attribute.integers[0])}};
    case AttributeType::integers:
      return {{name, Spelling<Ints>::print(attribute.integers)}};
    case AttributeType::real:
      return {{name, spell(attribute.reals)}};
    case AttributeType::reals:
      return {{name, "(" + spell(attribute.reals) + ")"}};
    case AttributeType::string:
      return {{name, attribute.strings[0]}};
    case AttributeType::strings:
      return {{name, Spelling<Strings>::print(attribute.strings)}};
    default:
      if (attribute.type == AttributeType::tensor && attribute.tensors[0].tensor) {
        // That of ConstantOfShape. A function could have a large one spelt out for each call.
        if (attribute.tensors[0].tensor.count() != 1) fail("attribute {} must have one element", quote(name));
        return tensor_attributes(attribute.tensors[0].tensor);
      }
      fail(Fault::unsupported, "attribute {} is of a kind that mxcore cannot hold", quote(name));
  }
}

/// None if the word stands for an attribute that is left out.
std::optional<AttributeProto> typed_attribute(const FieldInfo& field, const std::string& word) {
  AttributeProto attribute{.name = field.name};
  if (names_dtype(field.name)) {
    const std::optional<DType> dtype = dtype_from_name(word);
    if (dtype) attribute.integers = {element_type_of(*dtype)};
    attribute.type = AttributeType::integer;
  } else if (field.type.starts_with("int")) {
    attribute.integers = Spelling<Ints>::parse(word).value_or(Ints());
    attribute.type = field.type == "ints" ? AttributeType::integers : AttributeType::integer;
  } else if (field.type.starts_with("float")) {
    for (const double number : Spelling<Reals>::parse(word).value_or(Reals())) {
      attribute.reals.push_back(static_cast<float>(number));
    }
    attribute.type = field.type == "floats" ? AttributeType::reals : AttributeType::real;
  } else {
    attribute.strings = field.type == "strings" ? *Spelling<Strings>::parse(word) : Strings{word};
    attribute.type = field.type == "strings" ? AttributeType::strings : AttributeType::string;
  }
  if (attribute.integers.empty() && attribute.reals.empty() && attribute.strings.empty()) return std::nullopt;
  return attribute;
}

const std::string& word_of(const Node& node, std::string_view name) {
  if (const auto given = node.attributes.find(name); given != node.attributes.end()) return given->second;
  return *std::ranges::find(node.definition->description.options, name, &FieldInfo::name)->default_value;
}

AttributeProto tensor_attribute(const Node& node) {
  const Tensor tensor =
      tensor_from_attributes(dtype_from_name(word_of(node, "dtype")).value_or(DType::float32),
                             Shape(*Spelling<Ints>::parse(word_of(node, "shape"))), word_of(node, "value"));
  return {.name = "value", .type = AttributeType::tensor, .tensors = {{.tensor = tensor}}};
}

}  // namespace

Options node_attributes(const NodeProto& node, std::int64_t opset) {
  Options attributes;
  for (const AttributeProto& attribute : node.attributes) attributes.merge(spell(attribute));
  if (attributes.contains("output_count") || attributes.contains("absent_inputs")) {
    fail(R"(ONNX has no attribute "output_count" or "absent_inputs")");
  }
  attributes["input_count"] = text("{}", node.inputs.size());
  if (node.outputs.size() != 1) attributes["output_count"] = text("{}", node.outputs.size());
  Ints absent;
  for (std::int64_t input = 0; input < std::ssize(node.inputs); ++input) {
    if (node.inputs[input].empty()) absent.push_back(input);
  }
  if (!absent.empty()) attributes["absent_inputs"] = Spelling<Ints>::print(absent);
  if (opset > settled_opset) attributes[std::string(opset_key)] = text("{}", opset);
  return attributes;
}

bool is_imported(const Node& node) { return dynamic_cast<const OnnxOperator*>(node.op.get()) != nullptr; }

std::int64_t opset_of(const Node& node) {
  const auto found = node.attributes.find(opset_key);
  return std::max(settled_opset, found == node.attributes.end() ? 0 : parse_integer(found->second).value_or(0));
}

NodeProto to_node_proto(const Node& node, Strings inputs, Strings outputs) {
  const auto& op = dynamic_cast<const OnnxOperator&>(*node.op);
  const Description& description = node.definition->description;
  NodeProto result{.name = node.name,
                   .op_type = description.name.substr(onnx_prefix.size()),
                   .inputs = std::move(inputs),
                   .outputs = std::move(outputs)};
  for (std::size_t input = 0; input < result.inputs.size(); ++input) {
    if (op.is_absent(input)) result.inputs[input].clear();
  }
  if (result.op_type == "Constant" && !result.inputs.empty()) {
    result.op_type = "Identity";
  } else if (result.op_type == "Constant" ||
             (result.op_type == "ConstantOfShape" && node.attributes.contains("value"))) {
    result.attributes = {tensor_attribute(node)};
  } else {
    for (const FieldInfo& field : description.options) {
      const bool is_wiring =
          field.name == "input_count" || field.name == "output_count" || field.name == "absent_inputs";
      if (is_wiring || field.type == "bool" || !node.attributes.contains(field.name)) continue;
      if (auto attribute = typed_attribute(field, word_of(node, field.name))) {
        result.attributes.push_back(std::move(*attribute));
      }
    }
  }
  return result;
}

}  // namespace mxcore::onnx
