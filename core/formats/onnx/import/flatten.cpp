// Expands the file's functions, gathers its tensors, and orders the nodes that the outputs need.
#include <algorithm>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "core/base/error.h"
#include "core/formats/onnx/import/rewriting.h"
#include "core/graph/limits.h"
#include "core/operators/registry.h"

namespace mxcore::onnx::importing {
namespace {

/// Each call copies the names and attributes of its function's body.
constexpr std::size_t most_expanded_bytes = 1 << 28;
constexpr int deepest_calls = 100;

std::optional<std::int64_t> standard_opset(const std::vector<OperatorSet>& sets) {
  const auto found = std::ranges::find(sets, std::string(), &OperatorSet::domain);
  return found == sets.end() ? std::nullopt : std::optional(found->version);
}

bool is_standard(const NodeProto& node, std::string_view op_type) {
  return node.domain.empty() && node.op_type == op_type;
}

/// What a copy takes. Copies of a tensor share its elements.
std::size_t bytes_of(const AttributeProto& attribute) {
  std::size_t bytes = sizeof(AttributeProto) + attribute.name.size() + (attribute.reals.size() * sizeof(float)) +
                      (attribute.integers.size() * sizeof(std::int64_t));
  for (const std::string& each : attribute.strings) bytes += sizeof(std::string) + each.size();
  for (const TensorProto& each : attribute.tensors) bytes += sizeof(TensorProto) + each.name.size();
  return bytes;
}

class Flattener {
 public:
  explicit Flattener(const ModelProto& model) : model_(model), graph_{.names = Names(model.graph)} {
    for (const FunctionProto& function : model.functions) {
      functions_[{function.domain, function.name, function.overload}] = &function;
    }
  }

  FlatGraph run() && {
    GraphSize size;
    for (const NodeProto& node : model_.graph.nodes) size.add_nodes(expansion_of(node, 1).nodes);
    for (const TensorProto& each : model_.graph.initializers) keep(each.name, {each, true});
    const std::optional<std::int64_t> opset = standard_opset(model_.operator_sets);
    for (const NodeProto& node : model_.graph.nodes) add(node, opset.value_or(0));
    keep_needed_in_order();
    expect_operators();
    return std::move(graph_);
  }

 private:
  /// What a node comes to once its function, if it calls one, is expanded.
  struct Expansion {
    /// Calls count too.
    std::size_t nodes = 1;
    int depth = 0;
  };

  const FunctionProto* callee_of(const NodeProto& node) const {
    const auto found = functions_.find({node.domain, node.op_type, node.overload});
    return found == functions_.end() ? nullptr : found->second;
  }

  /// Measures each function once, since those that each call the next one twice would expand to all of memory.
  /// `depth` is that which a call would have here.
  Expansion expansion_of(const NodeProto& node, int depth) {
    const FunctionProto* const function = callee_of(node);
    if (function == nullptr) return {};
    const auto known = expansions_.find(function);
    if (depth + (known == expansions_.end() ? 0 : known->second.depth - 1) > deepest_calls) {
      fail("the function {} calls itself, or its calls nest more than {} deep", quote(function->name), deepest_calls);
    }
    if (known != expansions_.end()) return known->second;
    Expansion whole{.depth = 1};
    GraphSize size;
    for (const NodeProto& inner : function->nodes) {
      const Expansion part = expansion_of(inner, depth + 1);
      size.add_nodes(part.nodes);
      whole = {whole.nodes + part.nodes, std::max(whole.depth, part.depth + 1)};
    }
    return expansions_[function] = whole;
  }

  void keep(const std::string& name, Stored tensor) {
    if (!graph_.stored.emplace(name, std::move(tensor)).second) fail("two values are called {}", quote(name));
  }

  void add(NodeProto node, std::int64_t opset) {
    if (const FunctionProto* const function = callee_of(node)) {
      expand(node, *function, standard_opset(function->operator_sets).value_or(opset));
      return;
    }
    if (node.domain.empty() && opset < 1) fail("it does not say which opset its operators are of");
    const std::string place = describe(node);
    within([&]() -> const std::string& { return place; },
           [&] {
             if (!is_standard(node, "Constant")) return append_upgraded({std::move(node), opset}, graph_);
             if (node.attributes.size() != 1 || node.outputs.size() != 1) fail("it needs one attribute and one output");
             keep(node.outputs[0], {as_tensor(node.attributes[0])});
           });
  }

  void expand(const NodeProto& call, const FunctionProto& function, std::int64_t opset) {
    if (call.inputs.size() > function.inputs.size() || call.outputs.size() > function.outputs.size()) {
      fail("{} has more inputs or outputs than its function", describe(call));
    }
    std::unordered_map<std::string, std::string> outer = {{"", ""}};
    for (std::size_t index = 0; index < function.inputs.size(); ++index) {
      outer[function.inputs[index]] = index < call.inputs.size() ? call.inputs[index] : "";
      spend(sizeof(std::string) + function.inputs[index].size());
    }
    for (std::size_t index = 0; index < call.outputs.size(); ++index) {
      if (call.outputs[index].empty()) continue;
      const auto [bound, is_new] = outer.emplace(function.outputs[index], call.outputs[index]);
      if (is_new) continue;
      spend(sizeof(Step) + bound->second.size() + call.outputs[index].size());
      graph_.steps.push_back({{.op_type = "Identity", .inputs = {bound->second}, .outputs = {call.outputs[index]}}});
    }
    for (const NodeProto& original : function.nodes) {
      NodeProto node{original.name,     original.op_type, original.domain,
                     original.overload, original.inputs,  original.outputs};
      for (Strings* const names : {&node.inputs, &node.outputs}) {
        for (std::string& name : *names) {
          if (!outer.contains(name)) outer[name] = graph_.names.fresh(function.name + "/" + name);
          name = outer[name];
          spend(sizeof(std::string) + name.size());
        }
      }
      spend(node.name.size() + node.op_type.size() + node.domain.size() + node.overload.size());
      node.attributes = resolved_attributes(original, call, function);
      add(std::move(node), opset);
    }
  }

  /// Takes the attributes that a node of a function's body refers to from the call, or else from the defaults.
  std::vector<AttributeProto> resolved_attributes(const NodeProto& node, const NodeProto& call,
                                                  const FunctionProto& function) {
    std::vector<AttributeProto> resolved;
    for (const AttributeProto& attribute : node.attributes) {
      const AttributeProto* given = &attribute;
      if (!attribute.reference.empty()) {
        spend(1 + call.attributes.size() +
              function.attribute_defaults.size());  // The searches, which may find nothing.
        given = find_attribute(call, attribute.reference);
        const auto usual = std::ranges::find(function.attribute_defaults, attribute.reference, &AttributeProto::name);
        if (given == nullptr && usual != function.attribute_defaults.end()) given = &*usual;
      }
      if (given == nullptr) continue;
      // Without its graphs, which no operator of ours takes.
      resolved.push_back({attribute.name,
                          given->type,
                          given->reals,
                          given->integers,
                          given->strings,
                          given->tensors,
                          {},
                          given->reference});
      spend(bytes_of(resolved.back()));
    }
    return resolved;
  }

  void spend(std::size_t bytes) {
    expanded_bytes_ += bytes;
    if (expanded_bytes_ > most_expanded_bytes) fail("its functions expand to more than {} bytes", most_expanded_bytes);
  }

  std::unordered_map<std::string, std::size_t> producers() const {
    std::unordered_map<std::string, std::size_t> steps;
    for (std::size_t index = 0; index < graph_.steps.size(); ++index) {
      for (const std::string& output : graph_.steps[index].node.outputs) {
        if (output.empty()) continue;
        if (graph_.stored.contains(output) || !steps.emplace(output, index).second) {
          fail("two values are called {}", quote(output));
        }
      }
    }
    return steps;
  }

  void keep_needed_in_order() {
    enum class State : std::uint8_t { unseen, open, done };
    const std::unordered_map<std::string, std::size_t> producer = producers();
    std::vector<State> states(graph_.steps.size(), State::unseen);
    std::vector<Step> order;
    std::vector<std::pair<std::size_t, std::size_t>> path;  // A step, and its next input.
    const auto enter = [&](const std::string& value) {
      const auto found = producer.find(value);
      if (found == producer.end() || states[found->second] == State::done) return;
      if (states[found->second] == State::open) fail("the graph has a cycle: {} depends on itself", quote(value));
      states[found->second] = State::open;
      path.emplace_back(found->second, 0);
    };
    for (const ValueInfoProto& output : model_.graph.outputs) {
      enter(output.name);
      while (!path.empty()) {
        auto& [index, next_input] = path.back();
        Step& step = graph_.steps[index];
        if (next_input < step.node.inputs.size()) {
          enter(step.node.inputs[next_input++]);
        } else {
          states[index] = State::done;
          order.push_back(std::move(step));
          path.pop_back();
        }
      }
    }
    graph_.steps = std::move(order);
  }

  void expect_operators() const {
    std::set<std::string> missing;
    for (const auto& [node, opset] : graph_.steps) {
      if (!node.domain.empty()) {
        missing.insert(quote(node.domain + "." + node.op_type));
      } else if (lookup_operator(node.op_type, Domain::onnx) == nullptr) {
        missing.insert(quote(node.op_type));
      }
    }
    if (missing.empty()) return;
    fail(Fault::unsupported, "the graph uses {} that mxcore does not have: {}",
         missing.size() == 1 ? "an operator" : "operators", join(Strings(missing.begin(), missing.end()), ", "));
  }

  const ModelProto& model_;
  std::map<std::tuple<std::string, std::string, std::string>, const FunctionProto*> functions_;
  std::unordered_map<const FunctionProto*, Expansion> expansions_;
  std::size_t expanded_bytes_ = 0;
  FlatGraph graph_;
};

}  // namespace

FlatGraph flatten(const ModelProto& model) { return Flattener(model).run(); }

}  // namespace mxcore::onnx::importing
