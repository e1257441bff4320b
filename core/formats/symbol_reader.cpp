#include <algorithm>
#include <set>
#include <utility>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/formats/checkpoint_paths.h"
#include "core/formats/file_fault.h"
#include "core/formats/numpy_shapes.h"
#include "core/formats/stored_graph.h"
#include "core/formats/symbol_json.h"
#include "core/graph/limits.h"
#include "core/operators/annotation_key.h"
#include "core/operators/old_meaning.h"

namespace mxcore {
namespace {

// The first versions whose files need no such upgrade.
constexpr std::int64_t lists_every_input = 900;
constexpr std::int64_t argmax_has_negative_axes = 905;
constexpr std::int64_t squeezes_strictly = 1000;
constexpr std::int64_t marks_annotations = 10901;

/// Annotations that older files spell without their underscores.
constexpr std::string_view bare_annotations[] = {"ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage"};

/// The nodes that the heads reach, inputs before their users.
std::vector<std::size_t> reachable_nodes(const StoredGraph& graph) {
  enum class State : std::uint8_t { unseen, open, done };
  struct Visit {
    std::size_t node;
    std::size_t next_input = 0;
  };
  std::vector<State> states(graph.nodes.size(), State::unseen);
  std::vector<std::size_t> order;
  std::vector<Visit> path;
  const auto enter = [&](std::size_t node) {
    if (states[node] == State::open) {
      fail(Fault::bad_file, "the graph has a cycle: node {} depends on itself", quote(graph.nodes[node].name));
    }
    if (states[node] == State::done) return;
    states[node] = State::open;
    path.push_back({node});
  };
  for (const StoredEntry& head : graph.heads) {
    enter(head.node);
    while (!path.empty()) {
      Visit& visit = path.back();
      const std::vector<StoredEntry>& inputs = graph.nodes[visit.node].inputs;
      if (visit.next_input < inputs.size()) {
        enter(inputs[visit.next_input++].node);
      } else {
        states[visit.node] = State::done;
        order.push_back(visit.node);
        path.pop_back();
      }
    }
  }
  return order;
}

void expect_operators(const StoredGraph& graph, const std::vector<std::size_t>& order) {
  std::set<std::string> missing;
  for (const std::size_t index : order) {
    const StoredNode& node = graph.nodes[index];
    if (!node.is_variable() && lookup_operator(node.op) == nullptr) missing.insert(node.op);
  }
  if (missing.empty()) return;
  // Not quote_all, which cuts a long list short.
  Strings names;
  for (const std::string& name : missing) names.push_back(quote(name));
  fail(Fault::unsupported, "the graph uses {} that mxcore does not have: {}",
       names.size() == 1 ? "an operator" : "operators", join(names, ", "));
}

void mark_bare_annotations(StoredNode& node) {
  for (const std::string_view key : bare_annotations) {
    const auto found = node.attributes.find(key);
    if (found == node.attributes.end()) continue;
    node.attributes[text("__{}__", key)] = found->second;
    node.attributes.erase(found);
  }
}

/// An operator's `weight_lr_mult` becomes `__lr_mult__` on its weight. One for an input that it lacks means nothing.
void move_input_annotations(StoredNode& node, StoredGraph& graph) {
  const std::vector<InputSlot>& slots = find_operator(node.op).inputs;
  for (const std::string_view key : bare_annotations) {
    for (std::size_t index = 0; index < slots.size(); ++index) {
      const auto found = node.attributes.find(text("{}_{}", slots[index].name, key));
      if (found == node.attributes.end()) continue;
      if (index < node.inputs.size()) {
        StoredNode& input = graph.nodes[node.inputs[index].node];
        if (input.is_variable()) input.attributes[text("__{}__", key)] = found->second;
      }
      node.attributes.erase(found);
    }
    // A scope gave its attributes to every node in it, whatever that node's inputs.
    std::erase_if(node.attributes, [&](const auto& each) { return each.first.ends_with("_" + std::string(key)); });
  }
}

/// Options that only NumPy mode writes, on operators that it shares with the rest.
void respell_numpy_options(StoredNode& node) {
  // MXNet 2 spells out every option, and has one more, for adaptive pooling.
  if (const auto size = node.attributes.find("output_size"); node.op == "Pooling" && size != node.attributes.end()) {
    if (size->second == "None") node.attributes.erase(size);
  }
  if (const auto axis = node.attributes.find("axis"); node.op == "_npi_concatenate" && axis != node.attributes.end()) {
    node.attributes["dim"] = axis->second;
    node.attributes.erase(axis);
  }
}

bool exceeds(const StoredNode& node, std::string_view key, std::int64_t limit) {
  const auto found = node.attributes.find(key);
  if (found == node.attributes.end()) return false;
  const Ints values = Spelling<Ints>::parse(found->second).value_or(Ints());
  return std::ranges::any_of(values, [&](std::int64_t value) { return value > limit; });
}

/// Before Pooling had a convention, MXNet 0.7 rounded the number of windows up. So did the first builds that knew
/// global_pool, but later ones rounded down, and their files look the same. Networks made for those show it by padding
/// their strided windows, which halves a size only when rounding down.
void restore_old_pooling(StoredGraph& graph) {
  std::vector<StoredNode*> old;
  for (StoredNode& node : graph.nodes) {
    if (node.op != "Pooling" || !node.lists_every_option || node.attributes.contains("pooling_convention")) continue;
    if (node.attributes.contains("global_pool") && exceeds(node, "stride", 1) && exceeds(node, "pad", 0)) return;
    old.push_back(&node);
  }
  for (StoredNode* const node : old) {
    node->attributes.emplace("pooling_convention", "full");
    node->attributes.emplace(old_meaning_key, "0.7");
  }
}

/// Missing inputs and default initializers need no step here: Symbol supplies them for any graph.
void upgrade(StoredGraph& graph, const std::vector<std::size_t>& order) {
  if (graph.version < lists_every_input) restore_old_pooling(graph);
  for (const std::size_t index : order) {
    StoredNode& node = graph.nodes[index];
    if (graph.version < marks_annotations) mark_bare_annotations(node);
    if (graph.has_numpy_shapes) keep_numpy_shapes(node);
    if (node.is_variable()) continue;
    respell_numpy_options(node);
    if (graph.version < marks_annotations) move_input_annotations(node, graph);
    if (graph.version < argmax_has_negative_axes && (node.op == "argmax" || node.op == "argmin")) {
      std::erase_if(node.attributes, [](const auto& each) { return each.first == "axis" && each.second == "-1"; });
    }
    if (graph.version < squeezes_strictly && node.op == "SliceChannel" && node.attributes.contains("squeeze_axis")) {
      node.attributes.emplace(old_meaning_key, "0.9");
    }
    // MXNet never looks at the attributes of an operator that has no options, so files have all sorts there.
    if (find_operator(node.op).description.options.empty()) {
      std::erase_if(node.attributes, [](const auto& each) { return !is_annotation(each.first); });
    }
  }
}

std::vector<Entry> resolve(const std::vector<StoredEntry>& stored, const std::vector<Symbol>& built) {
  std::vector<Entry> entries;
  for (const auto& [node, output] : stored) {
    const std::vector<Entry>& outputs = built[node].outputs();
    if (output >= outputs.size()) {
      fail("output {} of {} is used, but its outputs are {}", output, *outputs.front().node,
           quote_all(built[node].output_names()));
    }
    entries.push_back(outputs[output]);
  }
  return entries;
}

Symbol build_node(StoredNode stored, const std::vector<Symbol>& built, std::int64_t version) {
  if (stored.is_variable()) return Symbol::variable(std::move(stored.name), std::move(stored.attributes));
  Symbol symbol = Symbol::apply(find_operator(stored.op), std::move(stored.name), std::move(stored.attributes),
                                resolve(stored.inputs, built));
  const Node& node = *symbol.head();
  if (stored.has_control_flow)
    fail(Fault::unsupported, "{}: subgraphs and control dependencies are not supported", node);
  if (version >= lists_every_input && node.inputs.size() != stored.inputs.size()) {
    fail("{}: it has {} inputs, expected {}", node, stored.inputs.size(), node.inputs.size());
  }
  return symbol;
}

Symbol build(StoredGraph graph) {
  const std::vector<std::size_t> order = reachable_nodes(graph);
  expect_operators(graph, order);
  upgrade(graph, order);
  std::vector<Symbol> built(graph.nodes.size());
  GraphSize size;
  for (const std::size_t index : order) {
    built[index] = build_node(std::move(graph.nodes[index]), built, graph.version);
    size.add_operands(built[index].outputs().size() + built[index].outputs().front().node->inputs.size());
  }
  return Symbol(resolve(graph.heads, built));
}

}  // namespace

Symbol symbol_from_json(std::string_view json) {
  try {
    return build(parse_stored_graph(json));
  } catch (const Error& error) {
    throw_error(file_fault(error), error.what());
  }
}

Symbol load_symbol(const std::string& path) {
  const std::string json = read_file(current_symbol_file(path));
  return within([&] { return quote(path); }, [&] { return symbol_from_json(json); });
}

}  // namespace mxcore
