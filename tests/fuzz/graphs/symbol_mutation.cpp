#include <algorithm>

#include "core/base/error.h"
#include "core/formats/stored_graph.h"
#include "core/operators/registry.h"
#include "tests/fuzz/graphs/dice.h"
#include "tests/fuzz/graphs/mutation.h"
#include "tests/fuzz/graphs/seeds.h"

namespace mxcore::fuzz {
namespace {

std::string json_of(std::string_view word) {
  std::string escaped;
  for (const char letter : word) {
    const bool is_plain = letter != '"' && letter != '\\' && static_cast<unsigned char>(letter) >= ' ';
    escaped += is_plain ? std::string(1, letter) : text("\\u{:04x}", int{letter});
  }
  return '"' + escaped + '"';
}

std::string json_of(const std::vector<StoredEntry>& entries) {
  Strings parts;
  for (const auto& [node, output] : entries) parts.push_back(text("[{},{}]", node, output));
  return "[" + join(parts, ",") + "]";
}

std::string json_of(const StoredGraph& graph) {
  Strings nodes;
  for (const StoredNode& node : graph.nodes) {
    Strings pairs;
    for (const auto& [key, value] : node.attributes) pairs.push_back(json_of(key) + ":" + json_of(value));
    nodes.push_back(text(R"({{"op":{},"name":{},"{}":{{{}}},"inputs":{}}})", json_of(node.op), json_of(node.name),
                         node.lists_every_option ? "param" : "attrs", join(pairs, ","), json_of(node.inputs)));
  }
  return text(R"({{"nodes":[{}],"heads":{},"attrs":{{"mxnet_version":["int",{}],"is_np_shape":["int",{:d}]}}}})",
              join(nodes, ",\n"), json_of(graph.heads), graph.version, graph.has_numpy_shapes);
}

/// The numbers in a value, each with its sign, fraction and exponent.
std::vector<std::string_view> numbers_in(std::string_view value) {
  std::vector<std::string_view> numbers;
  for (std::size_t start = 0; (start = value.find_first_of("-0123456789", start)) != std::string_view::npos;) {
    numbers.push_back(value.substr(start, value.find_first_not_of("+-.e0123456789", start) - start));
    start += numbers.back().size();
  }
  return numbers;
}

void replace_part(std::string& value, std::string_view part, const std::string& replacement) {
  value.replace(static_cast<std::size_t>(part.data() - value.data()), part.size(), replacement);
}

class Mutator {
 public:
  Mutator(StoredGraph& graph, Dice& dice) : graph_(graph), dice_(dice) {}

  void change() {
    using M = Mutator;
    static constexpr void (M::* changes[])() = {
        &M::change_number, &M::change_number, &M::change_number,   &M::change_everywhere, &M::change_everywhere,
        &M::change_length, &M::set_option,    &M::set_option,      &M::set_option,        &M::drop_attribute,
        &M::change_dtype,  &M::rewire,        &M::add_head,        &M::append_seed,       &M::append_seed,
        &M::add_to_seed,   &M::add_to_seed,   &M::change_operator, &M::change_file};
    (this->*dice_.among(changes))();
  }

 private:
  StoredNode& any_node() { return dice_.among(graph_.nodes); }

  /// Null if the node that is tried has none.
  std::string* any_value() {
    Options& attributes = any_node().attributes;
    return attributes.empty() ? nullptr : &dice_.among(attributes).second;
  }

  std::string_view any_number(const std::string* value) {
    const auto numbers = numbers_in(value == nullptr ? std::string_view() : *value);
    return numbers.empty() ? std::string_view() : dice_.among(numbers);
  }

  void change_number() {
    std::string* const value = any_value();
    const std::string_view number = any_number(value);
    if (number.empty()) return;
    replace_part(*value, number, parse_integer(number) ? text("{}", dice_.integer()) : text("{}", dice_.real()));
  }

  /// Sizes that have to agree go on agreeing.
  void change_everywhere() {
    const std::string old(any_number(any_value()));
    const std::string replacement = text("{}", dice_.extent());
    for (StoredNode& node : graph_.nodes) {
      for (auto& [key, value] : node.attributes) {
        if (key == "__dtype__" || key == "num_args" || key.ends_with("axis")) continue;
        for (std::vector<std::string_view> numbers = numbers_in(value); !numbers.empty(); numbers.pop_back()) {
          const std::size_t index = numbers.size() - 1;
          if (const std::string_view number = numbers_in(value)[index]; number == old) {
            replace_part(value, number, replacement);
          }
        }
      }
    }
    graph_.has_numpy_shapes = graph_.has_numpy_shapes || replacement == "0";
  }

  void change_length() {
    std::string* const value = any_value();
    if (value == nullptr || !value->starts_with('(')) return;
    Strings elements = Spelling<Strings>::parse(*value).value_or(Strings());
    if (elements.empty() || dice_.one_in(2)) {
      elements.insert(elements.begin() + static_cast<std::ptrdiff_t>(dice_.below(elements.size() + 1)),
                      dice_.one_in(8) ? 28 : 1, dice_.one_in(2) ? "1" : text("{}", dice_.integer()));
    } else {
      elements.erase(elements.begin() + static_cast<std::ptrdiff_t>(dice_.below(elements.size())));
    }
    *value = Spelling<Strings>::print(elements);
  }

  void set_option() {
    const std::size_t index = dice_.one_in(2) ? graph_.heads.front().node : dice_.below(graph_.nodes.size());
    StoredNode& node = graph_.nodes[index];
    const OperatorDefinition* const definition = lookup_operator(node.op);
    if (definition == nullptr || definition->description.options.empty()) return;
    const FieldInfo& field = dice_.among(definition->description.options);
    node.attributes[field.name] = dice_.value_for(field);
    fit_inputs(index);
  }

  void drop_attribute() {
    Options& attributes = any_node().attributes;
    if (!attributes.empty()) attributes.erase(std::string(dice_.among(attributes).first));
  }

  void change_dtype() {
    const std::string dtype = to_string(dice_.dtype());
    const StoredNode* const only = dice_.one_in(2) ? &any_node() : nullptr;
    for (StoredNode& node : graph_.nodes) {
      if (node.is_variable() && (only == nullptr || only == &node)) node.attributes["__dtype__"] = dtype;
    }
  }

  StoredEntry any_entry() { return {dice_.below(graph_.nodes.size()), dice_.one_in(8) ? 1U : 0U}; }

  void rewire() {
    std::vector<StoredEntry>& inputs = any_node().inputs;
    if (!inputs.empty()) dice_.among(inputs) = any_entry();
  }

  void add_head() {
    if (dice_.one_in(2)) graph_.heads.pop_back();
    graph_.heads.push_back(any_entry());
  }

  /// Adds the nodes of a seed, mostly without their shapes, and gives its output. If `is_fed`, one of them is replaced
  /// by this graph's output.
  StoredEntry add_seed(bool is_fed) {
    static const Strings seeds = symbol_seeds();
    StoredGraph other = parse_stored_graph(dice_.among(seeds));
    const std::size_t offset = graph_.nodes.size();
    const std::size_t replaced = dice_.one_in(4) ? dice_.below(other.nodes.size()) : 0;
    const auto moved = [&](const StoredEntry& entry) {
      return is_fed && entry.node == replaced ? graph_.heads.front() : StoredEntry{entry.node + offset, entry.output};
    };
    for (StoredNode& node : other.nodes) {
      node.name += std::to_string(offset);
      if (!dice_.one_in(4)) node.attributes.erase("__shape__");
      std::ranges::transform(node.inputs, node.inputs.begin(), moved);
      graph_.nodes.push_back(std::move(node));
    }
    return moved(dice_.among(other.heads));
  }

  void append_seed() { graph_.heads = {add_seed(true)}; }

  /// The sum tells another operator its output's type, from which that infers backwards.
  void add_to_seed() {
    const std::vector<StoredEntry> terms = {any_entry(), add_seed(false)};
    graph_.heads = {{graph_.nodes.size()}};
    graph_.nodes.push_back({"elemwise_add", "sum", {}, terms});
  }

  void change_operator() {
    static const Strings names[] = {operator_names(), operator_names(), operator_names(Domain::onnx)};
    const std::size_t index = dice_.below(graph_.nodes.size());
    StoredNode& node = graph_.nodes[index];
    const Description& description = find_operator(dice_.among(dice_.among(names))).description;
    Options kept;
    for (const FieldInfo& field : description.options) {
      if (node.attributes.contains(field.name)) kept[field.name] = node.attributes[field.name];
      if (!field.default_value) kept.emplace(field.name, dice_.value_for(field));
    }
    node.op = description.name;
    node.attributes = kept;
    fit_inputs(index);
  }

  void change_file() {
    static constexpr std::int64_t versions[] = {800, 904, 905, 1200, 10901, 20000};
    static constexpr const char* annotations[] = {"__storage_type__", "__is_np_shape__", "lr_mult", "weight_lr_mult"};
    graph_.version = dice_.among(versions);
    graph_.has_numpy_shapes = dice_.one_in(2);
    any_node().lists_every_option = true;
    if (dice_.one_in(2)) any_node().attributes[dice_.among(annotations)] = std::to_string(dice_.below(3));
    if (dice_.one_in(8)) any_node().name = dice_.one_in(2) ? "data" : std::string(any_node().name);
  }

  /// Gives a node as many inputs as its options ask for.
  void fit_inputs(std::size_t index) {
    constexpr std::size_t most_inputs = 16;
    const StoredNode node = graph_.nodes[index];
    const std::size_t count = create_operator(find_operator(node.op), node.attributes)->inputs().size();
    std::vector<StoredEntry> inputs = node.inputs;
    while (inputs.size() < std::min(count, most_inputs)) {
      inputs.push_back({graph_.nodes.size()});
      graph_.nodes.push_back({"null", text("v{}", graph_.nodes.size())});
    }
    inputs.resize(std::min(count, inputs.size()));
    graph_.nodes[index].inputs = inputs;
  }

  StoredGraph& graph_;
  Dice& dice_;
};

}  // namespace

std::string mutated_symbol(std::string_view input, std::uint32_t seed) {
  // Most changes find nothing to change, or make options that are refused, and so are tried again.
  constexpr int tries = 8;
  Dice dice(seed);
  for (int tried = 0; tried < tries; ++tried) {
    try {
      StoredGraph graph = parse_stored_graph(input);
      if (graph.heads.empty()) break;
      const std::string before = json_of(graph);
      for (std::size_t left = 1 + dice.below(3); left > 0; --left) Mutator(graph, dice).change();
      if (std::string after = json_of(graph); after != before) return after;
    } catch (const Error& error) {
      if (error.fault() == Fault::bad_file) break;
    }
  }
  return {};
}

}  // namespace mxcore::fuzz
