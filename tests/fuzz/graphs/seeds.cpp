#include "tests/fuzz/graphs/seeds.h"

#include <set>

#include "core/base/file.h"
#include "core/base/text.h"
#include "core/formats/onnx/export/export.h"
#include "core/formats/symbol_json.h"
#include "core/graph/annotations.h"
#include "core/operators/onnx/onnx_operator.h"
#include "tests/core/operators/row.h"
#include "tests/fuzz/graphs/mutation.h"
#include "tests/fuzz/target.h"

namespace mxcore::fuzz {
namespace {

using table::Operand;
using table::seeded;

Operand integers(Reals values) { return table::list(std::move(values)).as(DType::int64); }
Operand integer(double value) { return table::tensor({}, {value}).as(DType::int64); }

/// ONNX's operators, and forms of them, that no export has.
table::Rows onnx_rows() {
  const Operand image = seeded({1, 2, 4, 4});
  const Operand matrix = seeded({3, 4});
  const Operand channels = seeded({2});
  const Operand sequence = seeded({3, 2, 4});
  const Operand lengths = integers({3, 1});
  const Operand none = seeded({0});
  const auto row = [](const std::string& op, std::string attributes, table::Operands inputs) {
    attributes += text(" input_count={}", inputs.size());
    return table::Row{text("{}{}", onnx_prefix, op), "", std::move(attributes), std::move(inputs)};
  };
  table::Rows rows = {
      row("Attention", "q_num_heads=2 kv_num_heads=1 is_causal=1", {sequence, seeded({3, 2, 2}), seeded({3, 2, 2})}),
      row("Attention", "output_count=4", {image, image, image, seeded({4, 8}), image, image, integers({5})}),
      row("AveragePool", "kernel_shape=(2,2) dilations=(2,2) pads=(1,0,0,1) ceil_mode=1 count_include_pad=1", {image}),
      row("Conv", "auto_pad=SAME_LOWER strides=(2,2)", {image, seeded({3, 2, 3, 3})}),
      row("ConvTranspose", "output_shape=(8,8) strides=(2,2) group=2", {image, seeded({2, 1, 3, 3}), channels}),
      row("CumSum", "exclusive=1", {matrix, integer(1)}),
      row("DequantizeLinear", "", {image.as(DType::int8), channels, channels.as(DType::int8)}),
      row("Dropout", "output_count=2", {matrix, table::tensor({}, {0.5}), integer(1)}),
      row("Einsum", "equation=...ij,kj->...ik", {sequence, matrix}),
      row("GRU", "direction=reverse", {sequence, seeded({1, 6, 4}), seeded({1, 6, 2}), seeded({1, 12}), lengths}),
      row("GatherND", "batch_dims=1", {sequence, table::tensor({3, 1}, {0, 1, -1}).as(DType::int64)}),
      row("GroupNormalization", "num_groups=2", {image, channels, channels}),
      row("LSTM", "output_count=3",
          {sequence, seeded({1, 8, 4}), seeded({1, 8, 2}), seeded({1, 16}), lengths, seeded({1, 2, 2}),
           seeded({1, 2, 2}), seeded({1, 6})}),
      row("LayerNormalization", "output_count=3", {matrix, seeded({4}), seeded({4})}),
      row("LpPool", "kernel_shape=(2,2) p=3", {image}),
      row("MaxPool", "kernel_shape=(2,2) output_count=2 storage_order=1", {image}),
      row("OneHot", "", {lengths, integer(4), table::list({0, 1})}),
      row("Pad", "mode=wrap", {matrix, integers({5, -1}), integer(0), integers({-1})}),
      row("QuantizeLinear", "", {image, channels}),
      row("RMSNormalization", "", {matrix, seeded({4})}),
      row("Range", "", {integer(1), integer(9), integer(2)}),
      row("Resize", "mode=cubic antialias=1", {image, none, table::list({1, 1, 0.5, 2})}),
      row("Resize", "mode=linear coordinate_transformation_mode=tf_crop_and_resize axes=(2,3)",
          {image, table::list({0, 0.25, 1.5, 1}), table::list({}), integers({3, 5})}),
      row("ReverseSequence", "", {sequence, lengths}),
      row("RoiAlign", "output_height=2", {image, table::tensor({1, 4}, {0, 0, 2, 3}), integers({0})}),
      row("RotaryEmbedding", "", {image, seeded({1, 4, 2}), seeded({1, 4, 2})}),
      row("ScatterElements", "reduction=add", {seeded({4}), lengths, channels}),
      row("Split", "output_count=2", {matrix, integers({1, 2})}),
      row("TopK", "output_count=2", {matrix, integers({2})}),
      row("Trilu", "", {matrix, integer(1)}),
  };
  for (const char* const op : {"Celu", "EyeLike", "Gelu", "GlobalLpPool", "HardSwish", "Hardmax", "LpNormalization",
                               "Mish", "RandomNormalLike", "ReduceLogSumExp", "Shrink", "Size"}) {
    rows.push_back(row(op, "", {matrix}));
  }
  return rows;
}

/// The tables' layers have too few channels for most of the CPU's kernels.
table::Rows wide_rows() {
  const Operand image = seeded({1, 16, 9, 8});
  return {
      {"Convolution", "", "kernel=(3,3) pad=(1,1) stride=(1,1) dilate=(1,1) num_filter=32", {image}},
      {"Convolution", "", "kernel=(1,1) pad=(0,0) stride=(2,2) num_filter=40", {image}},
      {"Convolution", "", "kernel=(3,3) pad=(1,1) stride=(1,1) dilate=(1,1) num_filter=16 num_group=4", {image}},
      {"Convolution", "", "kernel=(5,5) pad=(2,2) dilate=(2,2) num_filter=16 num_group=16", {image}},
      {"Deconvolution", "", "kernel=(2,2) pad=(0,0) stride=(2,2) dilate=(1,1) adj=(1,1) num_filter=24", {image}},
      {"FullyConnected", "", "num_hidden=33 no_bias=False flatten=True", {seeded({12, 40})}},
      {"Pooling", "", "kernel=(3,3) pad=(1,1) stride=(2,2) pool_type=max cudnn_off=True", {image}},
      {"BatchNorm", "", "fix_gamma=False cudnn_off=True", {image}},
  };
}

Entry input_for(const table::Row& row, std::size_t index) {
  const Operand& operand = row.inputs[index];
  const std::string name(1, static_cast<char>('a' + index));
  const DType dtype = operand.dtype.value_or(DType::float32);
  if (row.op.starts_with(onnx_prefix) && (operand.values || operand.shape.count() == 0)) {
    const Options attributes = tensor_attributes(Tensor::of(operand.values.value_or(Reals()), operand.shape, dtype));
    return Symbol::apply(find_operator("Constant", Domain::onnx), name, attributes, {}).only_output();
  }
  Options attributes = {{"__shape__", Spelling<Ints>::print(operand.shape.extents())}};
  if (operand.dtype) attributes["__dtype__"] = to_string(dtype);
  if (operand.shape.rank() == 0 || operand.shape.count() == 0) attributes.emplace(literal_shape_key, "1");
  return Symbol::variable(name, attributes).only_output();
}

/// One graph for each operator and set of attribute names. Rows that differ less are a mutation apart.
std::vector<Symbol> graphs() {
  table::Rows rows = onnx_rows();
  for (const table::Rows& more : {wide_rows(), table::all_rows()}) rows.insert(rows.end(), more.begin(), more.end());
  std::vector<Symbol> all;
  std::set<std::string> seen;
  for (const table::Row& row : rows) {
    const Options attributes = table::parse_attributes(row.attributes);
    std::string kind = row.op;
    for (const auto& [name, value] : attributes) kind += " " + name;
    if (!row.expectation.message.empty() || !seen.insert(kind).second) continue;
    std::vector<Entry> inputs;
    while (inputs.size() < row.inputs.size()) inputs.push_back(input_for(row, inputs.size()));
    all.push_back(Symbol::apply(find_operator(row.op), "n", attributes, inputs));
  }
  return all;
}

onnx::ModelProto exported(const Symbol& symbol) {
  const NamedTypes types = infer_types(symbol, {}).variables;
  NamedTensors weights;
  NamedTypes inputs;
  for (std::size_t index = 0; const Variable& variable : symbol.variables()) {
    const NamedType& each = types[index++];
    const TensorType type = each.type.whole().value_or(TensorType());
    if (variable.role == Role::data) inputs.push_back(each);
    if (variable.role != Role::parameter && variable.role != Role::auxiliary) continue;
    weights.push_back({each.name, Tensor::of(Reals(type.shape.count(), 0.5), type.shape, type.dtype)});
  }
  return onnx::export_model(Model(symbol, weights), inputs);
}

}  // namespace

Strings symbol_seeds() {
  Strings seeds = {read_file("tests/data/formats/tiny-symbol.json")};
  for (const Symbol& symbol : graphs()) seeds.push_back(symbol_to_json(symbol));
  return seeds;
}

Strings onnx_seeds() {
  Strings seeds = {read_file("tests/data/onnx/residual.onnx"), read_file("tests/data/onnx/residual-fixed.onnx")};
  std::set<std::string> seen;
  for (const Symbol& symbol : graphs()) {
    // Some operators have no translation.
    attempt([&] {
      const onnx::ModelProto model = exported(symbol);
      std::set<std::string> parts;
      for (const onnx::NodeProto& node : model.graph.nodes) {
        parts.insert(node.op_type);
        for (const onnx::AttributeProto& attribute : node.attributes) parts.insert(node.op_type + attribute.name);
      }
      if (seen.insert(join(Strings(parts.begin(), parts.end()), " ")).second) seeds.push_back(bytes_of(model));
    });
  }
  return seeds;
}

}  // namespace mxcore::fuzz
