// The numbers that ONNX's schema gives to the fields of its messages.
#pragma once

#include <cstdint>

namespace mxcore::onnx {

struct ModelField {
  enum : std::uint8_t {
    ir_version = 1,
    producer_name = 2,
    producer_version = 3,
    graph = 7,
    operator_set = 8,
    metadata = 14,
    function = 25,
  };
};

struct OperatorSetField {
  enum : std::uint8_t { domain = 1, version = 2 };
};

/// Of metadata, and of where external data is.
struct EntryField {
  enum : std::uint8_t { key = 1, value = 2 };
};

struct GraphField {
  enum : std::uint8_t {
    node = 1,
    name = 2,
    initializer = 5,
    input = 11,
    output = 12,
    sparse_initializer = 15,
  };
};

struct NodeField {
  enum : std::uint8_t { input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7, overload = 8 };
};

struct AttributeField {
  enum : std::uint8_t {
    name = 1,
    real = 2,
    integer = 3,
    string = 4,
    tensor = 5,
    graph = 6,
    reals = 7,
    integers = 8,
    strings = 9,
    tensors = 10,
    graphs = 11,
    type = 20,
    reference = 21,
    sparse_tensor = 22,
    sparse_tensors = 23,
  };
};

struct TensorField {
  enum : std::uint8_t {
    extent = 1,
    element_type = 2,
    segment = 3,
    float_data = 4,
    int32_data = 5,
    int64_data = 7,
    name = 8,
    raw_data = 9,
    double_data = 10,
    uint64_data = 11,
    external_data = 13,
    is_external = 14,
  };
};

struct SparseTensorField {
  enum : std::uint8_t { values = 1 };
};

struct ValueInfoField {
  enum : std::uint8_t { name = 1, type = 2 };
};

struct TypeField {
  enum : std::uint8_t { tensor = 1, sequence = 4, map = 5, sparse_tensor = 8, optional = 9 };
};

struct TensorTypeField {
  enum : std::uint8_t { element_type = 1, shape = 2 };
};

struct ShapeField {
  enum : std::uint8_t { dimension = 1 };
};

struct DimensionField {
  enum : std::uint8_t { extent = 1, name = 2 };
};

struct FunctionField {
  enum : std::uint8_t {
    name = 1,
    input = 4,
    output = 5,
    attribute_name = 6,
    node = 7,
    operator_set = 9,
    domain = 10,
    attribute_default = 11,
    overload = 13,
  };
};

}  // namespace mxcore::onnx
