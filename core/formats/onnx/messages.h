// ONNX's messages as plain data. What neither import nor export uses, such as training information, is left out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/base/options.h"
#include "core/tensor/tensor.h"

namespace mxcore::onnx {

/// The dtype of one of ONNX's codes for element types. None for those that we lack: strings, complex numbers, and
/// types of fewer than 16 bits other than bytes.
std::optional<DType> dtype_from_element_type(std::int64_t code);
std::int64_t element_type_of(DType dtype);
/// "float32", "string", "element type 99"
std::string element_type_name(std::int64_t code);

struct TensorProto {
  std::string name;
  /// In host memory, however the file stored it, and never to be written: tensors of one file may share memory.
  Tensor tensor;
  /// If `tensor` is null, what the file has that we cannot hold: "a tensor of string", "a sparse tensor".
  std::string unreadable;
};

struct GraphProto;

/// The values are ONNX's.
enum class AttributeType : std::uint8_t {
  undefined = 0,
  real = 1,
  integer = 2,
  string = 3,
  tensor = 4,
  graph = 5,
  reals = 6,
  integers = 7,
  strings = 8,
  tensors = 9,
  graphs = 10,
  sparse_tensor = 11,
  sparse_tensors = 12,
  type = 13,
  types = 14,
};

/// One value is a list of one: an attribute of type `integer` has exactly one element in `integers`, and so on, unless
/// it has a `reference`. The other lists are empty. Sparse tensors are unreadable `tensors`; types are not read.
struct AttributeProto {
  std::string name;
  AttributeType type = AttributeType::undefined;
  std::vector<float> reals;
  Ints integers;
  Strings strings;
  std::vector<TensorProto> tensors;
  std::vector<GraphProto> graphs;
  /// In the body of a function: the attribute of the calling node that gives the value.
  std::string reference;
};

struct NodeProto {
  std::string name;
  std::string op_type;
  /// Empty for ONNX's own operators, also where the file says "ai.onnx".
  std::string domain;
  /// Tells apart functions of one domain and name.
  std::string overload;
  /// An empty name stands for an optional input or output that is left out.
  Strings inputs;
  Strings outputs;
  std::vector<AttributeProto> attributes;
};

struct Dimension {
  /// `unknown` if it is free, which some writers spell with a negative number.
  std::int64_t extent = unknown;
  /// Of a free extent, such as "batch". It may be empty.
  std::string name;
};

struct ValueInfoProto {
  std::string name;
  /// ONNX's code. 0 if no type is given, or the value is no tensor.
  std::int64_t element_type = 0;
  /// None if even the rank is not given.
  std::optional<std::vector<Dimension>> shape;
  /// "sequence", "map", "optional" or "sparse tensor"; empty for a tensor.
  std::string other_kind;
};

struct GraphProto {
  std::string name;
  /// In the file's order, in which ONNX asks that inputs come before their users.
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  /// Old files also list the initializers here.
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
};

struct OperatorSet {
  /// As in NodeProto.
  std::string domain;
  std::int64_t version = 0;
};

/// An operator that the file itself defines, by a graph of others.
struct FunctionProto {
  std::string name;
  std::string domain;
  std::string overload;
  Strings inputs;
  Strings outputs;
  /// The attributes without a default, and those with one.
  Strings attribute_names;
  std::vector<AttributeProto> attribute_defaults;
  std::vector<NodeProto> nodes;
  std::vector<OperatorSet> operator_sets;
};

struct ModelProto {
  std::int64_t ir_version = 0;
  std::string producer_name;
  std::string producer_version;
  std::vector<OperatorSet> operator_sets;
  Options metadata;
  GraphProto graph;
  std::vector<FunctionProto> functions;
};

}  // namespace mxcore::onnx
