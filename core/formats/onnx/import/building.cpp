#include "core/formats/onnx/import/building.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/base/error.h"
#include "core/formats/onnx/imported_node.h"
#include "core/graph/annotations.h"
#include "core/operators/annotation_key.h"
#include "core/operators/onnx/onnx_operator.h"
#include "core/primitives/known.h"

namespace mxcore::onnx::importing {
namespace {

/// A constant with more elements is kept with the weights, and not in the graph's text.
constexpr std::int64_t largest_in_graph = 256;

/// How the graph reads a value.
struct Use {
  int readers = 0;
  bool is_parameter = false;
  bool decides_shape = false;
  bool is_output = false;
};

/// What the names of one tensor have in common. A few bytes of a file can give it another name, so nothing that costs
/// as much as its elements is done for each.
struct Shared {
  std::optional<bool> is_finite;
  Entry in_graph;
  Entry with_weights;
};

/// Copies share their elements at first, but each is packed, trained and saved by itself. A model that is exported
/// before training may well have the same weights in all its layers.
void expect_few_copies(const NamedTensors& weights) {
  constexpr double most_copies = 256;
  constexpr double always_allowed = 64 << 20;
  std::unordered_set<const void*> seen;
  double held = 0;
  double named = 0;
  for (const auto& [name, tensor] : weights) {
    named += static_cast<double>(tensor.bytes());
    if (seen.insert(tensor.address()).second) held += static_cast<double>(tensor.bytes());
  }
  if (named <= std::max(always_allowed, most_copies * held)) return;
  fail(Fault::unsupported, "its {:.0f} bytes of weights are copied to {:.0f}, which is more than the limit of {} times",
       held, named, most_copies);
}

Symbol apply(std::string_view op_type, std::string name, Options attributes, std::vector<Entry> inputs) {
  return Symbol::apply(find_operator(op_type, Domain::onnx), std::move(name), std::move(attributes), std::move(inputs));
}

Entry identity(std::string name, Entry input) {
  return apply("Identity", std::move(name), {}, {std::move(input)}).only_output();
}

Options type_annotations(DType dtype, const std::optional<Shape>& shape) {
  Options attributes = {{"__dtype__", to_string(dtype)}};
  if (!shape) return attributes;
  // Without this mark, no extents would mean that the rank is unknown.
  if (shape->rank() == 0) attributes[std::string(literal_shape_key)] = "1";
  Ints extents = shape->extents();
  std::ranges::replace(extents, unknown, 0);
  attributes["__shape__"] = Spelling<Ints>::print(extents);
  return attributes;
}

bool has_parameter_name(std::string_view name) { return name.ends_with("weight") || name.ends_with("bias"); }

/// A mask of infinities would become NaN at the first step of training.
bool is_finite(const Tensor& tensor) {
  const std::vector<float> values = tensor.to_vector<float>();
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

class Builder {
 public:
  Builder(FlatGraph graph, const ModelProto& model) : graph_(std::move(graph)), model_(model) {
    for (const ValueInfoProto& input : model.graph.inputs) inputs_.emplace(input.name, &input);
    for (const ValueInfoProto& output : model.graph.outputs) uses_[output.name] = {.readers = 1, .is_output = true};
    has_initial_weights_ = std::ranges::any_of(model.graph.initializers, [](const TensorProto& each) {
      return each.tensor && is_floating(each.tensor.dtype()) && each.tensor.count() > 1;
    });
  }

  BuiltGraph run() && {
    separate_copies();
    for (const Step& step : std::views::reverse(graph_.steps)) {
      within([&] { return describe(step.node); }, [&] { note_uses(step); });
    }
    for (const Step& step : graph_.steps) within([&] { return describe(step.node); }, [&] { add(step); });
    std::vector<Entry> outputs;
    outputs.reserve(model_.graph.outputs.size());
    for (const ValueInfoProto& output : model_.graph.outputs) outputs.push_back(entry(output.name));
    expect_few_copies(weights_);
    return {Symbol(std::move(outputs)), std::move(weights_)};
  }

 private:
  /// Exporters store equal weights once, and name the others by Identity nodes. They were separate, and train so.
  void separate_copies() {
    std::erase_if(graph_.steps, [&](const Step& step) {
      const NodeProto& node = step.node;
      if (node.op_type != "Identity" || node.inputs.size() != 1 || node.outputs.size() != 1) return false;
      const auto source = graph_.stored.find(node.inputs[0]);
      if (source == graph_.stored.end() || uses_[node.outputs[0]].is_output) return false;
      graph_.stored[node.outputs[0]] = source->second;
      return true;
    });
  }

  /// Its users have all been noted before it.
  void note_uses(const Step& step) {
    const NodeProto& node = step.node;
    const auto op = create_operator(find_operator(node.op_type, Domain::onnx), node_attributes(node, step.opset));
    const std::vector<InputSlot>& slots = slots_[&step] = op->inputs();
    const auto decides_shape = [&](const std::string& output) { return uses_[output].decides_shape; };
    const bool passes_elements =
        node.op_type != "Shape" && node.op_type != "Size" && std::ranges::any_of(node.outputs, decides_shape);
    for (std::size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index].empty()) continue;
      Use& use = uses_[node.inputs[index]];
      ++use.readers;
      const bool gives_only_dtype = node.op_type == "CastLike" && index == 1;
      use.is_parameter |= slots[index].role == Role::parameter;
      use.decides_shape |=
          (passes_elements && !gives_only_dtype) || dynamic_cast<const OnnxOperator&>(*op).needs_contents(index);
    }
  }

  void add(const Step& step) {
    const NodeProto& node = step.node;
    std::vector<Entry> inputs;
    inputs.reserve(node.inputs.size());
    for (const InputSlot& slot : slots_.at(&step)) inputs.push_back(wire(node.inputs[inputs.size()], slot.role));
    const bool has_one_output = node.outputs.size() == 1;
    const Symbol symbol = apply(node.op_type, has_one_output ? node.outputs[0] : graph_.names.fresh(node.op_type),
                                node_attributes(node, step.opset), std::move(inputs));
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      const std::string& name = node.outputs[index];
      const Entry& output = symbol.outputs()[index];
      if (!name.empty()) entries_[name] = has_one_output ? output : identity(name, output);
    }
  }

  Entry wire(const std::string& name, Role role) {
    if (name.empty()) {
      if (!nothing_.node) nothing_ = apply("Constant", graph_.names.fresh("absent"), {}, {}).only_output();
      return nothing_;
    }
    if (graph_.stored.contains(name)) {
      if (role != Role::auxiliary || tensor(name).count() == 0) return entry(name);
      // Training writes to it, so nothing else may read it.
      return weight(uses_[name].readers == 1 ? name : graph_.names.fresh(name), tensor(name));
    }
    Entry source = entry(name);
    if (role == Role::data || !source.node->is_variable()) return source;
    // In the slot itself, the caller's input would count as a weight that the model lacks.
    return identity(graph_.names.fresh(name), std::move(source));
  }

  Entry entry(const std::string& name) {
    if (const auto found = entries_.find(name); found != entries_.end()) return found->second;
    if (graph_.stored.contains(name)) return entries_[name] = is_learned(name) ? parameter(name) : constant(name);
    const auto input = inputs_.find(name);
    if (input == inputs_.end()) fail("the value {} is read, but nothing gives it", quote(name));
    return entries_[name] = input_variable(*input->second);
  }

  const Tensor& tensor(const std::string& name) const {
    const TensorProto& value = graph_.stored.at(name).value;
    if (!value.tensor) fail(Fault::unsupported, "{} is {}, which mxcore cannot hold", quote(name), value.unreadable);
    return value.tensor;
  }

  Shared& shared(const Tensor& values) { return shared_[{values.address(), values.shape().extents()}]; }

  /// Exporters also write the numbers of formulas as initializers, and some write all weights as Constant nodes.
  bool is_learned(const std::string& name) {
    const Tensor& values = tensor(name);
    const Use& use = uses_[name];
    if (!is_floating(values.dtype()) || values.shape().rank() == 0 || values.count() == 0) return false;
    if (use.decides_shape || (has_initial_weights_ && !graph_.stored.at(name).is_initializer)) return false;
    if (use.is_parameter || has_parameter_name(name)) return true;
    std::optional<bool>& finite = shared(values).is_finite;
    if (!finite) finite = is_finite(values);
    return values.count() > 1 && *finite;
  }

  Entry weight(std::string name, const Tensor& values, Options attributes = {}) {
    if (name == "data") name = graph_.names.fresh(name);  // A model takes that name for its input.
    attributes.merge(type_annotations(values.dtype(), values.shape()));
    weights_.push_back({name, values});
    return Symbol::variable(std::move(name), std::move(attributes)).only_output();
  }

  Entry parameter(const std::string& name) {
    const Tensor& values = tensor(name);
    // By default only MXNet's names decay.
    const bool decays = values.shape().rank() > 1 || name.ends_with(".weight");
    return weight(name, values, decays ? Options{{"__wd_mult__", "1"}} : Options());
  }

  Entry constant(const std::string& name) {
    const Tensor& values = tensor(name);
    const bool is_in_graph = values.count() <= (uses_[name].decides_shape ? largest_known : largest_in_graph);
    Entry& first = is_in_graph ? shared(values).in_graph : shared(values).with_weights;
    if (first.node) return identity(name, first);
    if (is_in_graph) return first = apply("Constant", name, tensor_attributes(values), {}).only_output();
    const Entry stored = weight(graph_.names.fresh(name + "_stored"), values);
    return first = apply("Constant", name, {{"input_count", "1"}}, {stored}).only_output();
  }

  Entry input_variable(const ValueInfoProto& input) const {
    const std::optional<DType> dtype = dtype_from_element_type(input.element_type);
    if (!dtype) {
      fail(Fault::unsupported, "the input {} is a {}, which mxcore cannot hold", quote(input.name),
           input.other_kind.empty() ? "tensor of " + element_type_name(input.element_type) : input.other_kind);
    }
    std::optional<Shape> shape;
    if (input.shape) {
      shape.emplace();
      for (const Dimension& dimension : *input.shape) shape->push_back(dimension.extent);
    }
    Options attributes = type_annotations(*dtype, shape);
    const std::string prefix = text("mxcore.input.{}.", input.name);
    for (const auto& [key, value] : std::ranges::subrange(model_.metadata.lower_bound(prefix), model_.metadata.end())) {
      if (!key.starts_with(prefix)) break;
      if (is_annotation(key.substr(prefix.size()))) attributes.emplace(key.substr(prefix.size()), value);
    }
    return Symbol::variable(input.name, std::move(attributes)).only_output();
  }

  FlatGraph graph_;
  const ModelProto& model_;
  std::unordered_map<std::string, const ValueInfoProto*> inputs_;
  bool has_initial_weights_ = false;
  std::unordered_map<std::string, Use> uses_;
  std::unordered_map<const Step*, std::vector<InputSlot>> slots_;
  std::unordered_map<std::string, Entry> entries_;
  std::map<std::pair<const void*, Ints>, Shared> shared_;
  /// What is wired to an optional input that is left out.
  Entry nothing_;
  NamedTensors weights_;
};

}  // namespace

BuiltGraph build(FlatGraph graph, const ModelProto& model) { return Builder(std::move(graph), model).run(); }

}  // namespace mxcore::onnx::importing
