#include "core/formats/onnx/import.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/formats/file_fault.h"
#include "core/formats/foreign_file.h"
#include "core/formats/onnx/file.h"
#include "core/formats/onnx/import/building.h"
#include "core/graph/infer.h"

namespace mxcore::onnx {
namespace importing {
namespace {

/// The first extent of the inputs, if the file fixes them all at one number.
std::optional<std::int64_t> fixed_batch(const ModelProto& model, const FlatGraph& graph) {
  std::optional<std::int64_t> batch;
  for (const ValueInfoProto& input : model.graph.inputs) {
    if (graph.stored.contains(input.name)) continue;
    if (!input.shape || input.shape->size() < 2) return std::nullopt;
    const std::int64_t extent = input.shape->front().extent;
    if (extent < 1 || batch.value_or(extent) != extent) return std::nullopt;
    batch = extent;
  }
  return batch;
}

/// The input's shape for each Reshape, by the node's name, at the shapes that the file states. None if they do not fit.
std::unordered_map<std::string, Shape> reshaped_shapes(const Symbol& symbol) {
  std::unordered_map<std::string, Shape> shapes;
  try {
    const GraphTypes types = infer_types(symbol, {});
    for (const Node* const node : symbol.nodes()) {
      if (node->is_variable() || node->definition->description.name != "onnx::Reshape") continue;
      const Entry& data = node->inputs[0];
      if (const auto& shape = types.nodes.at(data.node.get())[data.output].shape) shapes[node->name] = *shape;
    }
  } catch (const Error&) {
    shapes.clear();  // A run reports it, with the shapes that it is given.
  }
  return shapes;
}

/// An export with a fixed batch has that number in the shapes of its Reshapes. If each of those only passes the batch
/// on, from the first axis to the first axis, they copy it instead, which changes nothing at that batch and opens the
/// model to the others. False if nothing is changed.
bool free_batch(FlatGraph& graph, std::int64_t batch, const std::unordered_map<std::string, Shape>& inputs) {
  std::vector<std::pair<NodeProto*, Ints>> edits;
  for (auto& [node, opset] : graph.steps) {
    const auto stored = node.op_type == "Reshape" ? graph.stored.find(node.inputs[1]) : graph.stored.end();
    if (stored == graph.stored.end() || stored->second.value.tensor.count() > max_rank) continue;
    Ints target = stored->second.value.tensor.to_vector<std::int64_t>();
    if (graph.stored.contains(node.inputs[0]) || target.empty() || target[0] < 1) continue;
    const auto input = inputs.find(node.outputs[0]);
    const bool passes_batch = input != inputs.end() && input->second.rank() > 0 && input->second[0] == batch &&
                              target[0] == batch && std::ranges::count(target, 0) == 0;
    // In [1, 1, features] either axis may be the batch.
    if (!passes_batch || (batch == 1 && target.size() == 3 && target[1] == 1)) return false;
    target[0] = 0;
    edits.emplace_back(&node, std::move(target));
  }
  for (const auto& [node, target] : edits) {
    node->inputs[1] = graph.store(node->outputs[0] + "/shape", Tensor::of(target, {std::ssize(target)}));
    node->attributes.clear();
  }
  return !edits.empty();
}

Model import_model(const ModelProto& model) {
  FlatGraph graph = flatten(model);
  BuiltGraph built = build(graph, model);
  const std::optional<std::int64_t> batch = fixed_batch(model, graph);
  if (batch && free_batch(graph, *batch, reshaped_shapes(built.symbol))) built = build(std::move(graph), model);
  return {std::move(built.symbol), std::move(built.weights)};
}

}  // namespace
}  // namespace importing

bool begins_as_model(std::string_view bytes) {
  // The key and the value of the format's version, and then the key of another field of the model.
  constexpr std::string_view next_keys = "\x12\x1a\x22\x28\x32\x3a\x42";
  return bytes.size() > 2 && bytes[0] == '\x08' && bytes[1] > 0 && bytes[1] < ' ' &&
         next_keys.find(bytes[2]) != std::string_view::npos;
}

bool is_model_file(const std::string& path) {
  return is_file(path) && (is_onnx_path(path) || begins_as_model(beginning_of(InputFile(path))));
}

Model import_file(const std::string& path) {
  const ModelProto model = read_model_file(path);
  try {
    return importing::import_model(model);
  } catch (const Error& error) {
    fail(file_fault(error), "{}: {}", quote(path), std::string_view(error.what()));
  }
}

Model import_bytes(std::string_view bytes) { return importing::import_model(read_model_bytes(bytes)); }

}  // namespace mxcore::onnx
