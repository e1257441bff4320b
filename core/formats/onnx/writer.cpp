#include <utility>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/file_set.h"
#include "core/formats/onnx/field_numbers.h"
#include "core/formats/onnx/file.h"
#include "core/formats/onnx/wire.h"

namespace mxcore::onnx {
namespace {

/// Smaller tensors stay in the model, where shape inference can read them.
constexpr std::size_t least_external_bytes = 1024;
/// External tensors start on a page, so that a runtime can map them.
constexpr std::uint64_t page_bytes = 4096;

std::string_view bytes_of(const Tensor& tensor) { return {static_cast<const char*>(tensor.address()), tensor.bytes()}; }

void write_text(WireWriter& out, std::uint64_t number, std::string_view value) {
  if (!value.empty()) out.bytes(number, value);
}

void write_texts(WireWriter& out, std::uint64_t number, const Strings& values) {
  for (const std::string& value : values) out.bytes(number, value);
}

void write_entries(WireWriter& out, std::uint64_t number, const Options& entries) {
  for (const auto& [key, value] : entries) {
    WireWriter entry;
    entry.bytes(EntryField::key, key);
    entry.bytes(EntryField::value, value);
    out.message(number, entry);
  }
}

WireWriter encode_shape(const std::vector<Dimension>& dimensions) {
  WireWriter shape;
  for (const Dimension& dimension : dimensions) {
    WireWriter axis;
    if (dimension.extent == unknown) {
      write_text(axis, DimensionField::name, dimension.name);
    } else {
      axis.integer(DimensionField::extent, dimension.extent);
    }
    shape.message(ShapeField::dimension, axis);
  }
  return shape;
}

/// Fields are written in the order of their numbers, as other writers do. The messages borrow the tensors' elements.
class ModelWriter {
 public:
  /// Large tensors are said to be in the file called `data_name`, unless that is empty.
  explicit ModelWriter(std::string data_name = {}) : data_name_(std::move(data_name)) {}

  WireWriter encode(const ModelProto& model) {
    WireWriter out;
    out.integer(ModelField::ir_version, model.ir_version);
    write_text(out, ModelField::producer_name, model.producer_name);
    write_text(out, ModelField::producer_version, model.producer_version);
    out.message(ModelField::graph, encode(model.graph));
    write_all(out, ModelField::operator_set, model.operator_sets);
    write_entries(out, ModelField::metadata, model.metadata);
    write_all(out, ModelField::function, model.functions);
    return out;
  }

  /// Writes the tensors that `encode` has left out.
  void write_data(const FileSet::Sink& sink) const {
    std::uint64_t written = 0;
    for (const auto& [offset, bytes] : external_) {
      sink(std::string(offset - written, '\0'));
      sink(bytes);
      written = offset + bytes.size();
    }
  }

 private:
  template <class Message>
  void write_all(WireWriter& out, std::uint64_t number, const std::vector<Message>& messages) {
    for (const Message& message : messages) out.message(number, encode(message));
  }

  static WireWriter encode(const OperatorSet& set) {
    WireWriter out;
    out.bytes(OperatorSetField::domain, set.domain);
    out.integer(OperatorSetField::version, set.version);
    return out;
  }

  static WireWriter encode(const ValueInfoProto& info) {
    ensure(info.other_kind.empty(), "only the types of tensors are written");
    WireWriter out;
    out.bytes(ValueInfoField::name, info.name);
    if (info.element_type == 0) return out;
    WireWriter tensor;
    tensor.integer(TensorTypeField::element_type, info.element_type);
    if (info.shape) tensor.message(TensorTypeField::shape, encode_shape(*info.shape));
    WireWriter type;
    type.message(TypeField::tensor, tensor);
    out.message(ValueInfoField::type, type);
    return out;
  }

  WireWriter encode(const TensorProto& proto) {
    const Tensor& tensor = proto.tensor;
    ensure(tensor && &tensor.device() == &cpu(), "a tensor that is written is in host memory");
    WireWriter out;
    for (const std::int64_t extent : tensor.shape()) out.integer(TensorField::extent, extent);
    out.integer(TensorField::element_type, element_type_of(tensor.dtype()));
    write_text(out, TensorField::name, proto.name);
    if (data_name_.empty() || tensor.bytes() < least_external_bytes) {
      out.borrowed_bytes(TensorField::raw_data, bytes_of(tensor));
      return out;
    }
    const std::uint64_t end = external_.empty() ? 0 : external_.back().first + external_.back().second.size();
    const std::uint64_t offset = (end + page_bytes - 1) / page_bytes * page_bytes;
    external_.emplace_back(offset, bytes_of(tensor));
    write_entries(out, TensorField::external_data,
                  {{"location", data_name_}, {"offset", text("{}", offset)}, {"length", text("{}", tensor.bytes())}});
    out.integer(TensorField::is_external, 1);
    return out;
  }

  WireWriter encode(const AttributeProto& attribute) {
    const bool is_list = attribute.type >= AttributeType::reals;
    WireWriter out;
    out.bytes(AttributeField::name, attribute.name);
    for (const float value : attribute.reals) out.real(is_list ? AttributeField::reals : AttributeField::real, value);
    for (const std::int64_t value : attribute.integers) {
      out.integer(is_list ? AttributeField::integers : AttributeField::integer, value);
    }
    write_texts(out, is_list ? AttributeField::strings : AttributeField::string, attribute.strings);
    write_all(out, is_list ? AttributeField::tensors : AttributeField::tensor, attribute.tensors);
    write_all(out, is_list ? AttributeField::graphs : AttributeField::graph, attribute.graphs);
    out.integer(AttributeField::type, static_cast<std::int64_t>(attribute.type));
    write_text(out, AttributeField::reference, attribute.reference);
    return out;
  }

  WireWriter encode(const NodeProto& node) {
    WireWriter out;
    write_texts(out, NodeField::input, node.inputs);
    write_texts(out, NodeField::output, node.outputs);
    write_text(out, NodeField::name, node.name);
    out.bytes(NodeField::op_type, node.op_type);
    write_all(out, NodeField::attribute, node.attributes);
    write_text(out, NodeField::domain, node.domain);
    write_text(out, NodeField::overload, node.overload);
    return out;
  }

  WireWriter encode(const GraphProto& graph) {
    WireWriter out;
    write_all(out, GraphField::node, graph.nodes);
    write_text(out, GraphField::name, graph.name);
    write_all(out, GraphField::initializer, graph.initializers);
    write_all(out, GraphField::input, graph.inputs);
    write_all(out, GraphField::output, graph.outputs);
    return out;
  }

  WireWriter encode(const FunctionProto& function) {
    WireWriter out;
    out.bytes(FunctionField::name, function.name);
    write_texts(out, FunctionField::input, function.inputs);
    write_texts(out, FunctionField::output, function.outputs);
    write_texts(out, FunctionField::attribute_name, function.attribute_names);
    write_all(out, FunctionField::node, function.nodes);
    write_all(out, FunctionField::operator_set, function.operator_sets);
    write_text(out, FunctionField::domain, function.domain);
    write_all(out, FunctionField::attribute_default, function.attribute_defaults);
    write_text(out, FunctionField::overload, function.overload);
    return out;
  }

  std::string data_name_;
  /// Offsets in the file of external data, and what goes there.
  std::vector<std::pair<std::uint64_t, std::string_view>> external_;
};

}  // namespace

WireWriter encode_model(const ModelProto& model) { return ModelWriter().encode(model); }

void write_model_file(const ModelProto& model, const std::string& path, std::uint64_t limit) {
  FileSet files;
  const FileSet::Sink sink = files.add(path);
  WireWriter message = encode_model(model);
  if (message.size() > limit) {
    ModelWriter writer(file_name_of(path) + ".data");
    message = writer.encode(model);
    if (message.size() > limit) {
      fail(Fault::unsupported, "without its large tensors the model still has {} bytes, and an ONNX file holds {}",
           message.size(), limit);
    }
    writer.write_data(files.add(path + ".data"));
  }
  message.write(sink);
  files.commit();
}

}  // namespace mxcore::onnx
