#include "core/graph/symbol.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/base/error.h"
#include "core/graph/annotations.h"
#include "core/graph/limits.h"
#include "core/operators/annotation_key.h"

namespace mxcore {
namespace {

using NodePointer = std::shared_ptr<const Node>;

/// What every node is, since only this file makes them.
struct StoredNode : Node {
  /// Of an operator, which builds the whole list each time that it is asked.
  Strings output_names;
  StoredNode* next_to_free = nullptr;
};

const Strings& output_names_of(const Node& node) {
  return static_cast<const StoredNode&>(node).output_names;  // NOLINT(*-static-cast-downcast): see StoredNode.
}

/// The outermost call on a thread frees the nodes one by one, and those that it sets off only hand theirs to it. That
/// takes neither stack nor memory, either of which may have run out.
void free_node(StoredNode* node) noexcept {
  thread_local StoredNode* pending = nullptr;
  thread_local bool is_freeing = false;
  node->next_to_free = std::exchange(pending, node);
  if (std::exchange(is_freeing, true)) return;
  while (pending != nullptr) delete std::exchange(pending, pending->next_to_free);
  is_freeing = false;
}

std::shared_ptr<StoredNode> new_node(std::string name) {
  if (name.size() > longest_name) {
    fail(Fault::unsupported, "the name that begins {} has {} bytes, and the limit is {}", quote(name.substr(0, 40)),
         name.size(), longest_name);
  }
  std::shared_ptr<StoredNode> node(new StoredNode, free_node);
  node->name = std::move(name);
  return node;
}

/// For each node, inputs first, an entry that holds it. Every use of a whole graph passes here, and so meets the
/// limits.
std::vector<const Entry*> post_order(const std::vector<Entry>& outputs) {
  struct Visit {
    const Entry* entry;
    std::size_t next_input = 0;
  };
  std::vector<const Entry*> order;
  std::unordered_set<const Node*> seen;
  std::vector<Visit> path;
  GraphSize size;
  const auto enter = [&](const Entry& entry) {
    if (!seen.insert(entry.node.get()).second) return;
    size.add_nodes(1);
    size.add_operands(entry.node->inputs.size() + entry.node->output_count());
    path.push_back({&entry});
  };
  for (const Entry& output : outputs) {
    enter(output);
    while (!path.empty()) {
      Visit& visit = path.back();
      const std::vector<Entry>& inputs = visit.entry->node->inputs;
      if (visit.next_input < inputs.size()) {
        enter(inputs[visit.next_input++]);
      } else {
        order.push_back(visit.entry);
        path.pop_back();
      }
    }
  }
  return order;
}

Symbol outputs_of(const NodePointer& node) {
  std::vector<Entry> outputs(node->output_count());
  for (std::size_t index = 0; index < outputs.size(); ++index) outputs[index] = {node, index};
  return Symbol(std::move(outputs));
}

void fill_count(const OperatorDefinition& definition, std::size_t given, Options& attributes) {
  const std::string& key = definition.count_attribute;
  const std::string& word = attributes.try_emplace(key, std::to_string(given)).first->second;
  const std::optional<std::int64_t> count = Spelling<std::int64_t>::parse(word);
  if (!count || std::cmp_less_equal(*count, given)) return;
  // UpSampling may count a weight that is yet to be made.
  if (std::cmp_equal(*count, given + 1) &&
      create_operator(definition, attributes)->inputs().back().role == Role::parameter)
    return;
  fail("option {} is {}, but the node has {} inputs", quote(key), *count, given);
}

Entry implicit_variable(const Node& node, const InputSlot& slot) {
  Options attributes;
  for (const auto& [key, value] : node.attributes) {
    if (is_annotation(key)) attributes.emplace(key, value);
  }
  if (!slot.initializer.empty()) attributes.emplace("__init__", slot.initializer);
  return Symbol::variable(node.name + "_" + slot.name, std::move(attributes)).only_output();
}

void fill_inputs(Node& node, bool named) {
  const std::vector<InputSlot> slots = node.op->inputs();
  if (node.inputs.size() > slots.size()) {
    Strings names;
    for (const InputSlot& slot : slots) names.push_back(slot.name);
    fail("it is given {} inputs, but with these options takes {}", node.inputs.size(),
         names.empty() ? "none" : "only " + quote_all(names));
  }
  node.inputs.resize(slots.size());
  for (std::size_t index = 0; index < slots.size(); ++index) {
    Entry& input = node.inputs[index];
    if (!input.node) {
      if (!named) fail("input {} is missing, and the node has no name to call a new variable by", slots[index].name);
      input = implicit_variable(node, slots[index]);
    } else if (input.output > 0 && input.output >= input.node->output_count()) {
      fail("input {} is output {} of {}, which has only {}", slots[index].name, input.output, *input.node,
           input.node->output_count());
    }
  }
}

int strength_of(Role role) {
  switch (role) {
    case Role::label:
      return 0;
    case Role::data:
      return 1;
    case Role::parameter:
      return 2;
    case Role::auxiliary:
      return 3;
  }
  return 0;
}

Strings variable_names(const Symbol& symbol, bool auxiliary) {
  Strings names;
  for (Variable& variable : symbol.variables()) {
    if ((variable.role == Role::auxiliary) == auxiliary) names.push_back(std::move(variable.name));
  }
  return names;
}

/// Copies a graph from the inputs up. `edit` may change the inputs of each operator; nodes that it does not affect
/// are shared with the original.
Symbol rewire(const std::vector<Entry>& outputs, const std::function<void(const Node&, std::vector<Entry>&)>& edit) {
  std::unordered_map<const Node*, NodePointer> copies;
  const auto translate = [&](std::vector<Entry> entries) {
    for (Entry& entry : entries) {
      if (const auto copy = copies.find(entry.node.get()); copy != copies.end()) entry.node = copy->second;
    }
    return entries;
  };
  for (const Entry* entry : post_order(outputs)) {
    const Node& node = *entry->node;
    if (node.is_variable()) continue;
    std::vector<Entry> inputs = translate(node.inputs);
    edit(node, inputs);
    if (inputs == node.inputs) continue;
    auto copy = new_node(node.name);
    copy->definition = node.definition;
    copy->op = node.op;
    copy->output_names = output_names_of(node);
    copy->attributes = node.attributes;
    copy->inputs = std::move(inputs);
    copies.emplace(&node, std::move(copy));
  }
  return Symbol(translate(outputs));
}

}  // namespace

std::string Entry::name() const {
  const std::string suffix = node->is_variable() ? "" : output_names_of(*node)[output];
  return suffix.empty() ? node->name : node->name + "_" + suffix;
}

std::size_t Node::output_count() const { return is_variable() ? 1 : output_names_of(*this).size(); }

std::string to_string(const Node& node) {
  if (node.is_variable()) return text("variable {}", quote(node.name));
  return text("node {} ({})", quote(node.name), node.definition->description.name);
}

Symbol Symbol::variable(std::string name, Options attributes) {
  if (name.empty()) fail("a variable needs a name");
  const auto node = new_node(std::move(name));
  node->attributes = std::move(attributes);
  const PartialType type = within([&] { return to_string(*node); }, [&] { return declared_type(node->attributes); });
  // MXNet reads only the code.
  if (type.dtype) node->attributes["__dtype__"] = std::to_string(static_cast<int>(*type.dtype));
  return outputs_of(node);
}

Symbol Symbol::apply(const OperatorDefinition& definition, std::string name, Options attributes,
                     std::vector<Entry> inputs) {
  const bool named = !name.empty();
  const auto node = new_node(std::move(name));
  if (!named) node->name = definition.description.name;
  node->definition = &definition;
  node->attributes = std::move(attributes);
  node->inputs = std::move(inputs);
  const auto complete = [&] {
    if (!definition.count_attribute.empty()) {
      fill_count(definition, node->inputs.size(), node->attributes);
    }
    node->op = create_operator(definition, node->attributes);
    node->output_names = node->op->outputs();
    fill_inputs(*node, named);
  };
  within([&] { return to_string(*node); }, complete);
  return outputs_of(node);
}

Symbol Symbol::group(std::span<const Symbol> symbols) {
  std::vector<Entry> outputs;
  for (const Symbol& symbol : symbols) outputs.insert(outputs.end(), symbol.outputs_.begin(), symbol.outputs_.end());
  return Symbol(std::move(outputs));
}

const Entry& Symbol::only_output() const {
  if (outputs_.empty()) fail("the symbol has no outputs, expected one");
  if (outputs_.size() > 1) fail("the symbol has the outputs {}; choose one of them", quote_all(output_names()));
  return outputs_.front();
}

const Node* Symbol::head() const {
  if (outputs_.empty()) return nullptr;
  const NodePointer& first = outputs_.front().node;
  return std::ranges::all_of(outputs_, [&](const Entry& each) { return each.node == first; }) ? first.get() : nullptr;
}

Strings Symbol::output_names() const {
  Strings names;
  names.reserve(outputs_.size());
  for (const Entry& output : outputs_) names.push_back(output.name());
  return names;
}

std::vector<const Node*> Symbol::nodes() const {
  std::vector<const Node*> result;
  for (const Entry* entry : post_order(outputs_)) result.push_back(entry->node.get());
  return result;
}

std::vector<Variable> Symbol::variables() const {
  const std::vector<const Node*> order = nodes();
  std::vector<Variable> result;
  std::unordered_map<std::string_view, std::size_t> positions;
  for (const Node* node : order) {
    if (!node->is_variable()) continue;
    const auto [position, is_new] = positions.emplace(node->name, result.size());
    if (is_new) result.push_back({node->name, Role::label, {}});
    result[position->second].attributes.insert(node->attributes.begin(), node->attributes.end());
  }
  const auto wire = [&](const Entry& entry, const InputSlot& slot) {
    if (!entry.node->is_variable()) return;
    Variable& variable = result[positions.at(entry.node->name)];
    if (strength_of(slot.role) > strength_of(variable.role)) variable.role = slot.role;
    if (!slot.initializer.empty()) variable.attributes.emplace("__init__", slot.initializer);
  };
  for (const Node* node : order) {
    if (node->is_variable()) continue;
    const std::vector<InputSlot> slots = node->op->inputs();
    for (std::size_t index = 0; index < slots.size(); ++index) wire(node->inputs[index], slots[index]);
  }
  for (const Entry& output : outputs_) wire(output, {});
  return result;
}

Strings Symbol::argument_names() const { return variable_names(*this, false); }
Strings Symbol::auxiliary_names() const { return variable_names(*this, true); }

Symbol Symbol::internals() const {
  std::vector<Entry> entries;
  std::unordered_set<std::string_view> listed;
  for (const Entry* entry : post_order(outputs_)) {
    if (entry->node->is_variable() && !listed.insert(entry->node->name).second) continue;
    const std::size_t count = entry->node->output_count();
    for (std::size_t output = 0; output < count; ++output) entries.push_back({entry->node, output});
  }
  return Symbol(std::move(entries));
}

Symbol Symbol::children() const {
  std::vector<Entry> entries;
  std::unordered_set<const Node*> seen;
  for (const Entry& output : outputs_) {
    if (!seen.insert(output.node.get()).second) continue;
    entries.insert(entries.end(), output.node->inputs.begin(), output.node->inputs.end());
  }
  return Symbol(std::move(entries));
}

Symbol Symbol::substitute(const std::map<std::string, Entry, std::less<>>& replacements) const {
  Strings names;
  for (const Node* node : nodes()) {
    if (node->is_variable()) names.push_back(node->name);
  }
  const std::unordered_set<std::string_view> known(names.begin(), names.end());
  for (const auto& [name, entry] : replacements) {
    if (!known.contains(name)) fail("the graph has no variable {}{}", quote(name), suggestion(name, names));
  }
  const auto replace = [&](std::vector<Entry>& entries) {
    for (Entry& entry : entries) {
      if (!entry.node->is_variable()) continue;
      if (const auto found = replacements.find(entry.node->name); found != replacements.end()) entry = found->second;
    }
  };
  Symbol result = rewire(outputs_, [&](const Node& /*node*/, std::vector<Entry>& inputs) { replace(inputs); });
  replace(result.outputs_);
  return result;
}

Symbol Symbol::with_attributes(const Options& attributes) const {
  const Node* const node = head();
  if (node == nullptr) fail("attributes belong to one node, but this symbol's outputs are not all of one");
  Options merged = attributes;
  merged.insert(node->attributes.begin(), node->attributes.end());
  const Symbol copy = node->is_variable() ? variable(node->name, std::move(merged))
                                          : apply(*node->definition, node->name, std::move(merged), node->inputs);
  std::vector<Entry> entries;
  for (const Entry& output : outputs_) {
    if (output.output >= copy.outputs_.size()) {
      fail("{}: with these attributes it has no output {}", *node, quote(output.name()));
    }
    entries.push_back(copy.outputs_[output.output]);
  }
  return Symbol(std::move(entries));
}

Symbol Symbol::without_labels() const {
  std::size_t made = 0;
  return rewire(outputs_, [&](const Node& node, std::vector<Entry>& inputs) {
    const std::vector<InputSlot> slots = node.op->inputs();
    for (std::size_t index = 0; index < slots.size(); ++index) {
      if (slots[index].role == Role::label) inputs[index] = variable(text("<unused label {}>", made++)).only_output();
    }
  });
}

}  // namespace mxcore
