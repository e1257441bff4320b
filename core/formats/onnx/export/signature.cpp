#include "core/formats/onnx/export/signature.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/base/error.h"
#include "core/base/name_index.h"
#include "core/formats/onnx/imported_node.h"
#include "core/graph/annotations.h"
#include "core/graph/image_input.h"
#include "core/operators/rules.h"

namespace mxcore::onnx::exporting {
namespace {

/// Far apart, so that an extent which follows both is neither rounded nor capped.
constexpr std::int64_t small_probe = 3;
constexpr std::int64_t large_probe = 1000003;
/// A height and width at which most networks run.
constexpr std::int64_t usual_side = 224;

std::string shape_advice(const std::string& input) {
  return text("give the option \"input_shapes\", such as {}=-1,3,224,224, in which -1 stays free", input);
}

std::int64_t extent_in(const GraphTypes& types, const Node& node, std::size_t output, std::int64_t axis) {
  const std::optional<Shape>& shape = types.nodes.at(&node)[output].shape;
  return shape && axis < shape->rank() ? (*shape)[axis] : unknown;
}

}  // namespace

Signature::Signature(Model model, const NamedTypes& given) : model_(std::move(model)), inputs_(model_.input_types()) {
  NameIndex by_name(inputs_);
  for (const auto& [name, type] : given) {
    const NamedType* const input = by_name.find(name);
    if (input == nullptr) {
      fail("the model has no input {}; its inputs are {}", quote(name), quote_all(model_.input_names()));
    }
    inputs_[input - inputs_.data()].type.shape = type.shape;
  }
  const bool has_imported =
      std::ranges::any_of(model_.prediction_graph().nodes(), [](const Node* node) { return is_imported(*node); });
  if (has_imported) adopt_imported_shapes();
  refine();
  for (const bool may_choose : {false, true}) {
    for (std::size_t input = 0; input < inputs_.size(); ++input) {
      if (inputs_[input].type.shape) continue;
      const std::optional<std::int64_t> rank = may_choose ? fitting_rank(input) : noted_rank(input);
      if (!rank) continue;
      inputs_[input].type.shape = unknown_shape(*rank);
      refine();
    }
  }
  if (has_imported) complete_by_trial();
  for (std::size_t input = 0; input < inputs_.size(); ++input) {
    const Shape& shape = *inputs_[input].type.shape;
    for (std::int64_t axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] != unknown) continue;
      std::optional<GraphTypes> small = types_with(input, with_extent(shape, axis, small_probe));
      std::optional<GraphTypes> large = types_with(input, with_extent(shape, axis, large_probe));
      if (small && large) probes_.push_back({input, axis, std::move(*small), std::move(*large)});
    }
  }
}

void Signature::refine() {
  types_ = model_.infer(inputs_);
  NameIndex variables(types_.variables);
  for (NamedType& input : inputs_) input.type = variables.at(input.name).type;
}

PartialType Signature::declared(const std::string& input) const {
  const std::vector<Variable> variables = model_.symbol().variables();
  return declared_type(std::ranges::find(variables, input, &Variable::name)->attributes);
}

void Signature::adopt_imported_shapes() {
  NamedTypes freed = inputs_;
  for (std::size_t input = 0; input < inputs_.size(); ++input) {
    std::optional<Shape>& shape = inputs_[input].type.shape;
    if (shape) continue;
    shape = declared(inputs_[input].name).shape;
    if (shape) freed[input].type.shape = shape->rank() == 0 ? *shape : with_extent(*shape, 0, unknown);
  }
  if (trial(freed, 2, usual_side) && trial(freed, 3, usual_side)) inputs_ = std::move(freed);
}

void Signature::complete_by_trial() {
  for (const std::int64_t side : {usual_side, std::int64_t{256}, std::int64_t{3}}) {
    const std::optional<GraphTypes> first = trial(inputs_, 2, side);
    const std::optional<GraphTypes> second = trial(inputs_, 5, side);
    if (!first || !second) continue;
    const bool has_other_free_axes = std::ranges::any_of(inputs_, [](const NamedType& input) {
      return std::ranges::count(input.type.shape->extents() | std::views::drop(1), unknown) > 0;
    });
    for (auto& [node, outputs] : types_.nodes) {
      for (std::size_t output = 0; output < outputs.size(); ++output) {
        PartialType tried = first->nodes.at(node)[output];
        for (std::int64_t axis = 0; tried.shape && axis < tried.shape->rank(); ++axis) {
          std::int64_t& extent = (*tried.shape)[axis];
          if (has_other_free_axes || extent != extent_in(*second, *node, output, axis)) extent = unknown;
        }
        outputs[output] = merge(outputs[output], tried).value_or(outputs[output]);
      }
    }
    return;
  }
}

std::optional<GraphTypes> Signature::trial(NamedTypes inputs, std::int64_t batch, std::int64_t others) const {
  for (NamedType& input : inputs) {
    for (std::int64_t axis = 0; input.type.shape && axis < input.type.shape->rank(); ++axis) {
      std::int64_t& extent = (*input.type.shape)[axis];
      if (extent == unknown) extent = axis == 0 ? batch : others;
    }
  }
  try {
    return model_.infer(std::move(inputs));
  } catch (const Error& error) {
    if (error.fault() != Fault::invalid_argument && error.fault() != Fault::unsupported) throw;
    return std::nullopt;
  }
}

std::optional<GraphTypes> Signature::types_with(std::size_t input, const Shape& shape) const {
  NamedTypes tried = inputs_;
  tried[input].type.shape = shape;
  return trial(std::move(tried), unknown, unknown);
}

std::optional<std::int64_t> Signature::noted_rank(std::size_t input) const {
  const std::string& name = inputs_[input].name;
  const std::optional<Shape> stated = declared(name).shape;
  const std::optional<ImageInput> image = find_image_input(model_.symbol());
  const bool is_image = image && image->name == name && !image->preprocessing.empty();
  const std::int64_t rank = is_image ? 4 : stated ? stated->rank() : unknown;
  if (rank == unknown || !types_with(input, unknown_shape(rank))) return std::nullopt;
  return rank;
}

std::int64_t Signature::fitting_rank(std::size_t input) const {
  Ints ranks;
  for (const std::int64_t rank : {2, 3, 4, 5, 1}) {
    if (types_with(input, unknown_shape(rank))) ranks.push_back(rank);
  }
  const auto is_dense_layer_without_rank = [&](const Node* node) {
    if (node->is_variable() || node->definition->description.name != "FullyConnected") return false;
    const Entry& data = node->inputs.front();
    return !types_.nodes.at(data.node.get())[data.output].shape;
  };
  if (ranks.size() == 1) return ranks.front();
  if (!ranks.empty() && std::ranges::any_of(model_.prediction_graph().nodes(), is_dense_layer_without_rank)) {
    return ranks.front();
  }
  fail("ONNX needs the number of axes of the input {}, which the graph leaves open; {}", quote(inputs_[input].name),
       shape_advice(inputs_[input].name));
}

std::optional<Signature::Multiple> Signature::trace(const Node& node, std::size_t output, std::int64_t axis) const {
  for (const Probe& probe : probes_) {
    const std::int64_t small = extent_in(probe.small, node, output, axis);
    const std::int64_t large = extent_in(probe.large, node, output, axis);
    const std::int64_t factor = large / large_probe;
    if (factor > 0 && large % large_probe == 0 && small == factor * small_probe) {
      return Multiple{probe.input, probe.axis, factor};
    }
  }
  return std::nullopt;
}

std::string Signature::name_of_axis(std::size_t input, std::int64_t axis) const {
  const Shape& shape = *inputs_[input].type.shape;
  // Runtimes take extents of one name to be equal.
  const std::string prefix = inputs_.size() == 1 ? "" : inputs_[input].name + "_";
  const bool has_channels = shape.rank() > 1 && shape[1] != unknown;
  if (axis == 0 && (has_channels || shape.rank() > 3)) return prefix + "batch";
  if (has_channels && shape.rank() == 4) return prefix + (axis == 2 ? "height" : "width");
  return text("{}axis{}", prefix, axis);
}

ValueInfoProto Signature::describe_input(std::size_t index) const {
  const auto& [name, type] = inputs_[index];
  std::vector<Dimension> dimensions;
  for (const std::int64_t extent : *type.shape) {
    dimensions.push_back({extent, extent == unknown ? name_of_axis(index, std::ssize(dimensions)) : ""});
  }
  return {name, element_type_of(*type.dtype), dimensions};
}

ValueInfoProto Signature::describe_output(const Entry& output, const std::string& name) const {
  const PartialType& type = types_.nodes.at(output.node.get())[output.output];
  if (!type.shape || !type.dtype) {
    const std::string_view lacking = type.shape ? "dtype" : "number of axes";
    fail("ONNX needs the {} of the output {}, which depends on the sizes of the inputs; {}", lacking, quote(name),
         shape_advice(inputs_.empty() ? "data" : inputs_.front().name));
  }
  std::vector<Dimension> dimensions;
  for (const std::int64_t extent : *type.shape) {
    const auto source = extent == unknown ? trace(*output.node, output.output, std::ssize(dimensions)) : std::nullopt;
    dimensions.push_back({extent, source && source->factor == 1 ? name_of_axis(source->input, source->axis) : ""});
  }
  return {name, element_type_of(*type.dtype), dimensions};
}

}  // namespace mxcore::onnx::exporting
