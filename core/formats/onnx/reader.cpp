#include <algorithm>
#include <cstring>
#include <initializer_list>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/formats/foreign_file.h"
#include "core/formats/onnx/field_numbers.h"
#include "core/formats/onnx/file.h"
#include "core/formats/onnx/tensor_reader.h"
#include "core/formats/onnx/wire.h"
#include "core/graph/limits.h"

namespace mxcore::onnx {
namespace {

/// Graphs nest in the attributes of control flow, and reading them recurses.
constexpr int deepest_graph = 32;

/// How many fields have one of these numbers. Lists are measured before they are read, so that a graph which is too
/// large costs no memory.
std::size_t count_fields(std::string_view message, std::initializer_list<std::uint64_t> numbers) {
  std::size_t count = 0;
  for (WireReader reader(message); const auto field = reader.next();) {
    count += static_cast<std::size_t>(std::ranges::count(numbers, field->number()));
  }
  return count;
}

std::string read_domain(const WireField& field) { return field.bytes() == "ai.onnx" ? "" : field.name(); }

OperatorSet read_operator_set(std::string_view message) {
  OperatorSet set;
  for (WireReader reader(message); const auto field = reader.next();) {
    if (field->number() == OperatorSetField::domain) set.domain = read_domain(*field);
    if (field->number() == OperatorSetField::version) set.version = field->integer();
  }
  return set;
}

Dimension read_dimension(std::string_view message) {
  Dimension dimension;
  for (WireReader reader(message); const auto field = reader.next();) {
    if (field->number() == DimensionField::extent) dimension = {std::max(field->integer(), unknown), {}};
    if (field->number() == DimensionField::name) dimension = {unknown, field->name()};
  }
  return dimension;
}

void read_tensor_type(std::string_view message, ValueInfoProto& info) {
  for (WireReader reader(message); const auto field = reader.next();) {
    if (field->number() == TensorTypeField::element_type) info.element_type = field->integer();
    if (field->number() != TensorTypeField::shape) continue;
    info.shape.emplace();
    for (WireReader shape(field->bytes()); const auto axis = shape.next();) {
      if (axis->number() == ShapeField::dimension) info.shape->push_back(read_dimension(axis->bytes()));
      if (std::ssize(*info.shape) > max_rank) fail(Fault::bad_file, "a value has more than {} axes", max_rank);
    }
  }
}

void read_type(std::string_view message, ValueInfoProto& info) {
  for (WireReader reader(message); const auto field = reader.next();) {
    switch (field->number()) {
      case TypeField::tensor:
        read_tensor_type(field->bytes(), info);
        break;
      case TypeField::sequence:
        info.other_kind = "sequence";
        break;
      case TypeField::map:
        info.other_kind = "map";
        break;
      case TypeField::optional:
        info.other_kind = "optional";
        break;
      case TypeField::sparse_tensor:
        info.other_kind = "sparse tensor";
        break;
      default:
        break;
    }
  }
}

ValueInfoProto read_value_info(std::string_view message) {
  ValueInfoProto info;
  for (WireReader reader(message); const auto field = reader.next();) {
    if (field->number() == ValueInfoField::name) info.name = field->name();
    if (field->number() == ValueInfoField::type) read_type(field->bytes(), info);
  }
  return info;
}

TensorProto read_sparse_tensor(std::string_view message) {
  TensorProto tensor{{}, {}, "a sparse tensor"};
  for (WireReader reader(message); const auto field = reader.next();) {
    if (field->number() != SparseTensorField::values) continue;
    for (WireReader values(field->bytes()); const auto part = values.next();) {
      if (part->number() == TensorField::name) tensor.name = part->name();
    }
  }
  return tensor;
}

void append_reals(std::string_view bytes, std::vector<float>& to) {
  for (; !bytes.empty(); bytes.remove_prefix(sizeof(float)))
    std::memcpy(&to.emplace_back(), bytes.data(), sizeof(float));
}

/// Leaves values only in the list that the type names. A writer may omit a single value that is zero or empty.
template <class T>
void settle(std::vector<T>& values, AttributeType type, AttributeType single, AttributeType list) {
  if (type == list) return;
  if (values.size() > 1) values.erase(values.begin(), values.end() - 1);
  values.resize(type == single ? 1 : 0);
}

void settle(AttributeProto& attribute) {
  using enum AttributeType;
  const AttributeType kind = attribute.reference.empty() ? attribute.type : undefined;
  const bool is_sparse = kind == sparse_tensor || kind == sparse_tensors;
  settle(attribute.reals, kind, real, reals);
  settle(attribute.integers, kind, integer, integers);
  settle(attribute.strings, kind, string, strings);
  settle(attribute.tensors, kind, is_sparse ? sparse_tensor : tensor, is_sparse ? sparse_tensors : tensors);
  settle(attribute.graphs, kind, graph, graphs);
  for (TensorProto& each : attribute.tensors) {
    if (!each.tensor && each.unreadable.empty()) each.unreadable = "a tensor that is left out";
  }
}

class ModelReader {
 public:
  explicit ModelReader(const std::string& path) : tensors_(path) {}

  ModelProto read(std::string_view message) {
    ModelProto model;
    bool has_graph = false;
    for (WireReader reader(message); const auto field = reader.next();) {
      has_graph = has_graph || field->number() == ModelField::graph;
      switch (field->number()) {
        case ModelField::ir_version:
          model.ir_version = field->integer();
          break;
        case ModelField::producer_name:
          model.producer_name = field->bytes();
          break;
        case ModelField::producer_version:
          model.producer_version = field->bytes();
          break;
        case ModelField::graph:
          read_graph(field->bytes(), model.graph);
          break;
        case ModelField::operator_set:
          model.operator_sets.push_back(read_operator_set(field->bytes()));
          break;
        case ModelField::metadata:
          read_entry(field->bytes(), model.metadata);
          break;
        case ModelField::function:
          model.functions.push_back(read_function(field->bytes()));
          break;
        default:
          break;
      }
    }
    if (!has_graph) fail(Fault::bad_file, "it has no graph");
    return model;
  }

 private:
  void read_graph(std::string_view message, GraphProto& graph) {
    if (++depth_ > deepest_graph) fail(Fault::bad_file, "its graphs are nested more than {} deep", deepest_graph);
    size_.add_nodes(count_fields(message, {GraphField::node, GraphField::initializer, GraphField::sparse_initializer}));
    size_.add_operands(count_fields(message, {GraphField::input, GraphField::output}));
    for (WireReader reader(message); const auto field = reader.next();) {
      switch (field->number()) {
        case GraphField::node:
          graph.nodes.push_back(read_node(field->bytes()));
          break;
        case GraphField::name:
          graph.name = field->bytes();
          break;
        case GraphField::initializer:
          graph.initializers.push_back(tensors_.read(field->bytes()));
          break;
        case GraphField::sparse_initializer:
          graph.initializers.push_back(read_sparse_tensor(field->bytes()));
          break;
        case GraphField::input:
          graph.inputs.push_back(read_value_info(field->bytes()));
          break;
        case GraphField::output:
          graph.outputs.push_back(read_value_info(field->bytes()));
          break;
        default:
          break;
      }
    }
    --depth_;
  }

  NodeProto read_node(std::string_view message) {
    size_.add_operands(count_fields(message, {NodeField::input, NodeField::output}));
    NodeProto node;
    for (WireReader reader(message); const auto field = reader.next();) {
      switch (field->number()) {
        case NodeField::input:
          node.inputs.push_back(field->name());
          break;
        case NodeField::output:
          node.outputs.push_back(field->name());
          break;
        case NodeField::name:
          node.name = field->name();
          break;
        case NodeField::op_type:
          node.op_type = field->name();
          break;
        case NodeField::attribute:
          node.attributes.push_back(read_attribute(field->bytes()));
          break;
        case NodeField::domain:
          node.domain = read_domain(*field);
          break;
        case NodeField::overload:
          node.overload = field->name();
          break;
        default:
          break;
      }
    }
    if (node.op_type.empty()) fail(Fault::bad_file, "node {} names no operator", quote(node.name));
    return node;
  }

  AttributeProto read_attribute(std::string_view message) {
    AttributeProto attribute;
    std::int64_t declared = 0;
    for (WireReader reader(message); const auto field = reader.next();) {
      switch (field->number()) {
        case AttributeField::name:
          attribute.name = field->name();
          break;
        case AttributeField::type:
          declared = field->integer();
          break;
        case AttributeField::reference:
          attribute.reference = field->name();
          break;
        default:
          read_attribute_value(*field, attribute);
      }
    }
    if (attribute.name.empty()) fail(Fault::bad_file, "an attribute has no name");
    if (declared < 0 || declared > static_cast<std::int64_t>(AttributeType::types)) {
      fail(Fault::bad_file, "attribute {} has the unknown type {}", quote(attribute.name), declared);
    }
    if (declared != 0) attribute.type = static_cast<AttributeType>(declared);
    settle(attribute);
    return attribute;
  }

  /// Also sets the type, which the oldest files leave to be told from the field.
  void read_attribute_value(const WireField& field, AttributeProto& attribute) {
    const auto either = [&](std::uint64_t single_field, AttributeType single, AttributeType list) {
      attribute.type = field.number() == single_field ? single : list;
    };
    switch (field.number()) {
      case AttributeField::real:
      case AttributeField::reals:
        either(AttributeField::real, AttributeType::real, AttributeType::reals);
        append_reals(field.fixed(sizeof(float)), attribute.reals);
        break;
      case AttributeField::integer:
      case AttributeField::integers:
        either(AttributeField::integer, AttributeType::integer, AttributeType::integers);
        field.append_integers(attribute.integers);
        break;
      case AttributeField::string:
      case AttributeField::strings:
        either(AttributeField::string, AttributeType::string, AttributeType::strings);
        attribute.strings.emplace_back(field.bytes());
        break;
      case AttributeField::tensor:
      case AttributeField::tensors:
        either(AttributeField::tensor, AttributeType::tensor, AttributeType::tensors);
        attribute.tensors.push_back(tensors_.read(field.bytes()));
        break;
      case AttributeField::sparse_tensor:
      case AttributeField::sparse_tensors:
        either(AttributeField::sparse_tensor, AttributeType::sparse_tensor, AttributeType::sparse_tensors);
        attribute.tensors.push_back(read_sparse_tensor(field.bytes()));
        break;
      case AttributeField::graph:
      case AttributeField::graphs:
        either(AttributeField::graph, AttributeType::graph, AttributeType::graphs);
        read_graph(field.bytes(), attribute.graphs.emplace_back());
        break;
      default:
        break;
    }
  }

  FunctionProto read_function(std::string_view message) {
    size_.add_nodes(1 + count_fields(message, {FunctionField::node}));
    size_.add_operands(count_fields(message, {FunctionField::input, FunctionField::output}));
    FunctionProto function;
    for (WireReader reader(message); const auto field = reader.next();) {
      switch (field->number()) {
        case FunctionField::name:
          function.name = field->name();
          break;
        case FunctionField::domain:
          function.domain = read_domain(*field);
          break;
        case FunctionField::overload:
          function.overload = field->name();
          break;
        case FunctionField::input:
          function.inputs.push_back(field->name());
          break;
        case FunctionField::output:
          function.outputs.push_back(field->name());
          break;
        case FunctionField::attribute_name:
          function.attribute_names.push_back(field->name());
          break;
        case FunctionField::attribute_default:
          function.attribute_defaults.push_back(read_attribute(field->bytes()));
          break;
        case FunctionField::node:
          function.nodes.push_back(read_node(field->bytes()));
          break;
        case FunctionField::operator_set:
          function.operator_sets.push_back(read_operator_set(field->bytes()));
          break;
        default:
          break;
      }
    }
    if (function.name.empty()) fail(Fault::bad_file, "a function has no name");
    return function;
  }

  TensorReader tensors_;
  GraphSize size_;
  int depth_ = 0;
};

/// `subject` names the bytes in messages.
ModelProto read_model(std::string_view bytes, const std::string& path, const std::string& subject) {
  try {
    return ModelReader(path).read(bytes);
  } catch (const Error& error) {
    const std::string_view cause = error.what();
    if (error.fault() != Fault::bad_file && error.fault() != Fault::invalid_argument) {
      fail(error.fault(), "{}: {}", subject, cause);
    }
    // Writers begin with the version, and its key is the first byte of no other kind of file that we know.
    const std::optional<std::string> kind = bytes.starts_with('\x08') ? std::nullopt : recognize_file(bytes);
    if (kind) fail(Fault::bad_file, "{} is not an ONNX model: it is {}", subject, *kind);
    fail(Fault::bad_file, "{} is cut short, damaged or not an ONNX model: {}", subject, cause);
  }
}

}  // namespace

bool is_onnx_path(std::string_view path) { return lower_case(path).ends_with(".onnx"); }

ModelProto read_model_file(const std::string& path) { return read_model(read_file(path), path, quote(path)); }

ModelProto read_model_bytes(std::string_view bytes) { return read_model(bytes, {}, "the buffer"); }

}  // namespace mxcore::onnx
