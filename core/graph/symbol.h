// Graphs of operators. Nodes are immutable, so symbols share them freely, also between threads.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/base/options.h"
#include "core/operators/registry.h"

namespace mxcore {

struct Node;

/// One output of a node.
struct Entry {
  std::shared_ptr<const Node> node;
  std::size_t output = 0;

  /// "fc1_output", or a variable's own name.
  std::string name() const;
  bool operator==(const Entry&) const = default;
};

/// Only Symbol makes them. A chain of any length is freed without recursion.
struct Node {
  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  bool is_variable() const { return definition == nullptr; }
  std::size_t output_count() const;

  std::string name;
  /// Null for a variable, as is `op`.
  const OperatorDefinition* definition = nullptr;
  std::shared_ptr<const Operator> op;
  /// As they were spelt, annotations such as `__lr_mult__` included, so that saving loses nothing.
  Options attributes;
  /// One for each of `op->inputs()`.
  std::vector<Entry> inputs;
};

/// A named tensor that a graph reads. Variable nodes of one name are one variable.
struct Variable {
  std::string name;
  /// The strongest role among the slots that it is wired to: auxiliary, then parameter, then data, then label.
  Role role = Role::data;
  /// The node's attributes, with the slot's `__init__` if it has none of its own.
  Options attributes;
};

/// Some outputs of a graph, and with them everything that they depend on.
class Symbol {
 public:
  Symbol() = default;
  explicit Symbol(std::vector<Entry> outputs) : outputs_(std::move(outputs)) {}

  static Symbol variable(std::string name, Options attributes = {});
  /// A new node. An input that is missing, or whose node is null, becomes the variable `<name>_<slot>`, with the
  /// node's annotations. A variadic operator's count attribute may be left out. An empty name stands for the
  /// operator's, and is allowed if no variable has to be made.
  static Symbol apply(const OperatorDefinition& definition, std::string name, Options attributes,
                      std::vector<Entry> inputs);
  /// All the outputs of the symbols, in order.
  static Symbol group(std::span<const Symbol> symbols);

  const std::vector<Entry>& outputs() const { return outputs_; }
  /// The one output. Fails if there are more or none.
  const Entry& only_output() const;
  /// The node that gives all the outputs, or null if there is no one such node.
  const Node* head() const;
  Strings output_names() const;
  /// Every node, inputs before their users: depth first from the outputs, which is the order of MXNet's files.
  std::vector<const Node*> nodes() const;
  /// In the order of `nodes`, auxiliary ones included.
  std::vector<Variable> variables() const;
  /// The names of the variables that are not auxiliary, and of those that are.
  Strings argument_names() const;
  Strings auxiliary_names() const;
  /// Every output of every node.
  Symbol internals() const;
  /// The inputs of the nodes that give the outputs.
  Symbol children() const;

  /// A copy in which each of these entries stands for the variable of that name, which must exist.
  Symbol substitute(const std::map<std::string, Entry, std::less<>>& replacements) const;
  /// A copy in which `head` also has these attributes.
  Symbol with_attributes(const Options& attributes) const;
  /// A copy in which each label slot reads a new variable of its own, so that nothing constrains its type and whatever
  /// fed only labels is gone.
  Symbol without_labels() const;

 private:
  std::vector<Entry> outputs_;
};

/// `node "fc1" (FullyConnected)`, to begin a message.
std::string to_string(const Node& node);

}  // namespace mxcore
