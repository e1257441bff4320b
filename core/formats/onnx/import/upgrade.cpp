// Where an older opset gave an operator another form or meaning, its nodes are rewritten here.
#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/formats/onnx/import/rewriting.h"

namespace mxcore::onnx::importing {
namespace {

/// An attribute that became an input.
struct Move {
  std::string_view op_type;
  std::int64_t since;
  std::string_view attribute;
  std::size_t input;
};

constexpr Move moves[] = {
    {"Clip", 11, "min", 1},       {"Clip", 11, "max", 2},       {"Dropout", 12, "ratio", 1}, {"Pad", 11, "pads", 1},
    {"Pad", 11, "value", 2},      {"Reshape", 5, "shape", 1},   {"Slice", 10, "starts", 1},  {"Slice", 10, "ends", 2},
    {"Slice", 10, "axes", 3},     {"Split", 13, "split", 1},    {"Squeeze", 13, "axes", 1},  {"TopK", 10, "k", 1},
    {"Unsqueeze", 13, "axes", 1}, {"Upsample", 9, "scales", 1},
};

AttributeProto integer_attribute(std::string name, std::int64_t value) {
  return {.name = std::move(name), .type = AttributeType::integer, .integers = {value}};
}

AttributeProto string_attribute(std::string name, std::string value) {
  return {.name = std::move(name), .type = AttributeType::string, .strings = {std::move(value)}};
}

class Upgrade {
 public:
  Upgrade(Step step, FlatGraph& graph) : node_(std::move(step.node)), opset_(step.opset), graph_(graph) {}

  void run() && {
    for (Strings* const names : {&node_.inputs, &node_.outputs}) {
      while (!names->empty() && names->back().empty()) names->pop_back();
    }
    if (node_.domain.empty() && !node_.inputs.empty() && !node_.outputs.empty()) rewrite();
    graph_.steps.push_back({std::move(node_), opset_});
  }

 private:
  bool is(std::string_view op_type, std::int64_t before) const { return node_.op_type == op_type && opset_ < before; }

  void rewrite() {
    for (const Move& move : moves) {
      if (is(move.op_type, move.since)) move_to_input(move.attribute, move.input);
    }
    if (node_.op_type.starts_with("Reduce") && opset_ < 18) move_to_input("axes", 1);
    if (opset_ < 7) drop("is_test");
    if (is("BatchNormalization", 9) && integer("spatial", 1) == 1) drop("spatial");
    if (is("BatchNormalization", 14)) node_.outputs.resize(1);  // The others were statistics, for training alone.
    if (is("Split", 18) && node_.inputs.size() == 1) set(integer_attribute("num_outputs", std::ssize(node_.outputs)));
    if (is("Softmax", 13) || is("LogSoftmax", 13) || is("Hardmax", 13)) work_on_rows();
    if (is("GroupNormalization", 21)) scale_by_group();
    if (is("PRelu", 7)) fail(Fault::unsupported, "its slopes have had another meaning since opset 7");
    if (is("RoiAlign", 16)) set(string_attribute("coordinate_transformation_mode", "output_half_pixel"));
    if (node_.op_type == "Scatter") node_.op_type = "ScatterElements";
    if (node_.op_type == "Upsample" || is("Resize", 11)) resize_from_corner();
  }

  void drop(std::string_view name) {
    std::erase_if(node_.attributes, [&](const AttributeProto& each) { return each.name == name; });
  }

  void set(AttributeProto attribute) {
    drop(attribute.name);
    node_.attributes.push_back(std::move(attribute));
  }

  std::int64_t integer(std::string_view name, std::int64_t usual) const {
    const AttributeProto* const found = find_attribute(node_, name);
    return found == nullptr || found->integers.empty() ? usual : found->integers[0];
  }

  std::string derived(std::string_view part) const { return text("{}/{}", node_.outputs[0], part); }

  /// Adds a node before this one, and returns its output.
  std::string emit(const std::string& op_type, Strings inputs, std::vector<AttributeProto> attributes = {}) {
    std::string output = graph_.names.fresh(derived(op_type));
    graph_.steps.push_back(
        {{.op_type = op_type, .inputs = std::move(inputs), .outputs = {output}, .attributes = std::move(attributes)},
         opset_});
    return output;
  }

  void move_to_input(std::string_view name, std::size_t input) {
    const AttributeProto* const attribute = find_attribute(node_, name);
    if (attribute == nullptr) return;
    Tensor tensor = as_tensor(*attribute).tensor;
    if (!tensor) fail("attribute {} holds no numbers", quote(name));
    if (name == "k") tensor = tensor.reshaped({1});
    std::string value = graph_.store(derived(name), std::move(tensor));
    if (node_.op_type == "Clip" || name == "value") value = emit("CastLike", {value, node_.inputs[0]});
    node_.inputs.resize(std::max(node_.inputs.size(), input + 1));
    node_.inputs[input] = std::move(value);
    drop(name);
  }

  /// Makes this node the Reshape that gives `op_type` of `data`, and of the other inputs, the shape of the first input.
  void apply_reshaped(const std::string& op_type, std::string data) {
    const std::string shape = emit("Shape", {node_.inputs[0]});
    node_.inputs[0] = std::move(data);
    node_.inputs = {emit(op_type, node_.inputs, node_.attributes), shape};
    node_.op_type = "Reshape";
    node_.attributes = {integer_attribute("allowzero", 1)};
  }

  /// These took all the axes from `axis` on together.
  void work_on_rows() {
    const std::int64_t axis = integer("axis", 1);
    set(integer_attribute("axis", -1));
    if (axis != -1)
      apply_reshaped(node_.op_type, emit("Flatten", {node_.inputs[0]}, {integer_attribute("axis", axis)}));
  }

  /// The scale and the bias had a number for each group.
  void scale_by_group() {
    const std::string shape = graph_.store(derived("groups"), Tensor::of(Ints{0, integer("num_groups", 0), -1}, {3}));
    drop("num_groups");
    apply_reshaped("InstanceNormalization", emit("Reshape", {node_.inputs[0], shape}));
  }

  /// Whether this is a Resize that picks the nearest elements, with scales of which one may be below 1.
  bool may_pick_fewer() const {
    const AttributeProto* const mode = find_attribute(node_, "mode");
    const bool picks = mode == nullptr || mode->strings == Strings{"nearest"};
    if (node_.op_type != "Resize" || node_.inputs.size() != 2 || !picks) return false;
    const auto stored = graph_.stored.find(node_.inputs[1]);
    const Tensor scales = stored == graph_.stored.end() ? Tensor() : stored->second.value.tensor;
    if (!scales || scales.count() > max_rank) return true;
    return std::ranges::any_of(scales.to_vector<float>(), [](float scale) { return scale < 1; });
  }

  /// Positions were rounded down along an axis that grows, and up along one that shrinks.
  void resize_from_corner() {
    const AttributeProto placement = string_attribute("coordinate_transformation_mode", "asymmetric");
    if (may_pick_fewer()) {
      const Strings bounded = {node_.inputs[1], graph_.store(derived("one"), Tensor::of<float>({1}, {}))};
      const Strings shrinking = {node_.inputs[0], "", emit("Min", bounded)};
      node_.inputs = {emit("Resize", shrinking, {placement, string_attribute("nearest_mode", "ceil")}),
                      emit("Max", bounded)};
    }
    node_.op_type = "Resize";
    node_.inputs.insert(node_.inputs.begin() + 1, "");
    set(placement);
    set(string_attribute("nearest_mode", "floor"));
  }

  NodeProto node_;
  std::int64_t opset_;
  FlatGraph& graph_;
};

}  // namespace

void append_upgraded(Step step, FlatGraph& graph) { Upgrade(std::move(step), graph).run(); }

}  // namespace mxcore::onnx::importing
