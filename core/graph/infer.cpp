#include "core/graph/infer.h"

#include <algorithm>
#include <deque>
#include <string_view>
#include <utility>

#include "core/base/error.h"
#include "core/graph/annotations.h"
#include "core/graph/shape_arithmetic.h"

namespace mxcore {
namespace {

bool is_whole(const PartialType& type) { return type.dtype && type.shape && type.shape->is_known(); }

void check_given_shape(const std::string& name, const Shape& shape) {
  if (shape.rank() > max_rank) {
    fail("variable {} is given {} axes, and at most {} are possible", quote(name), shape.rank(), max_rank);
  }
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < unknown; })) {
    fail("variable {} is given the shape {}, which has a negative extent", quote(name), tuple_text(shape.extents()));
  }
}

/// Runs operators' `infer` until no type changes. A type only ever gains facts, and each gain queues just the
/// operators that touch it, so the work is linear in the size of the graph.
class Solver {
 public:
  explicit Solver(const Symbol& symbol) : symbol_(symbol), nodes_(symbol.nodes()), variables_(symbol.variables()) {
    // The first cells are those of the variables, in order.
    for (const Variable& variable : variables_) {
      variable_cells_.emplace(variable.name, cells_.size());
      cells_.push_back({declared_type(variable.attributes)});
    }
    for (const Node* node : nodes_) add(*node);
  }

  void give(const NamedTypes& given) {
    std::vector<bool> seen(variables_.size());
    for (const auto& [name, type] : given) {
      const std::size_t index = find_variable(name);
      if (seen[index]) fail("the type of variable {} is given twice", quote(name));
      seen[index] = true;
      if (type.dtype) cells_[index].type.dtype = type.dtype;
      if (type.shape) {
        check_given_shape(name, *type.shape);
        cells_[index].type.shape = type.shape;
      }
    }
  }

  void solve() {
    for (std::size_t step = 0; step < steps_.size(); ++step) {
      steps_[step].queued = true;
      queue_.push_back(step);
    }
    spread();
    // One at a time, since an operator may derive one dtype from another, as after a Cast.
    for (const bool data : {true, false}) {
      for (std::size_t index = 0; index < variables_.size(); ++index) {
        if ((variables_[index].role == Role::data) != data || cells_[index].type.dtype) continue;
        cells_[index].type.dtype = DType::float32;
        for (const std::size_t step : cells_[index].steps) enqueue(step);
        spread();
      }
    }
  }

  GraphTypes result() const {
    GraphTypes types;
    types.nodes.reserve(nodes_.size());
    for (const Node* node : nodes_) {
      if (node->is_variable()) types.nodes[node] = {cells_[first_cells_.at(node)].type};
    }
    for (const Step& step : steps_) types.nodes[step.node] = types_of(step.outputs);
    for (std::size_t index = 0; index < variables_.size(); ++index) {
      types.variables.push_back({variables_[index].name, cells_[index].type});
    }
    for (const Entry& output : symbol_.outputs())
      types.outputs.push_back({output.name(), cells_[cell_of(output)].type});
    return types;
  }

 private:
  /// What is known of one variable or output.
  struct Cell {
    PartialType type;
    std::vector<std::size_t> steps;  ///< Those that give or read it.
  };
  /// One operator node, with its inputs and outputs as cells.
  struct Step {
    const Node* node;
    std::vector<InputSlot> slots;
    Strings sources;
    std::vector<std::size_t> inputs;
    std::vector<std::size_t> outputs;
    bool queued = false;
    /// Whether it is in `waiting_`.
    bool waits = false;
  };

  void add(const Node& node) {
    if (node.is_variable()) {
      first_cells_.emplace(&node, variable_cells_.at(node.name));
      return;
    }
    Step step{&node, node.op->inputs()};
    for (const Entry& input : node.inputs) {
      step.sources.push_back(input.output == 0 ? input.node->name : input.name());
      step.inputs.push_back(cell_of(input));
      cells_[step.inputs.back()].steps.push_back(steps_.size());
    }
    first_cells_.emplace(&node, cells_.size());
    for (std::size_t left = node.output_count(); left > 0; --left) {
      step.outputs.push_back(cells_.size());
      cells_.push_back({{}, {steps_.size()}});
    }
    steps_.push_back(std::move(step));
  }

  std::size_t cell_of(const Entry& entry) const { return first_cells_.at(entry.node.get()) + entry.output; }

  std::size_t find_variable(const std::string& name) const {
    if (const auto found = variable_cells_.find(name); found != variable_cells_.end()) return found->second;
    Strings names;
    Strings inputs;
    for (const Variable& variable : variables_) {
      names.push_back(variable.name);
      if (variable.role == Role::data || variable.role == Role::label) inputs.push_back(variable.name);
    }
    std::string hint = suggestion(name, names);
    if (hint.empty() && !inputs.empty()) hint = "; its inputs are " + quote_all(inputs);
    fail("the graph has no variable {}{}", quote(name), hint);
  }

  std::vector<PartialType> types_of(const std::vector<std::size_t>& cells) const {
    std::vector<PartialType> types;
    types.reserve(cells.size());
    for (const std::size_t cell : cells) types.push_back(cells_[cell].type);
    return types;
  }

  /// A wide step waits for the others, or it would go over all its operands each time that one of them gains a fact.
  void enqueue(std::size_t index) {
    constexpr std::size_t wide = 32;
    Step& step = steps_[index];
    if (std::exchange(step.queued, true)) return;
    (step.inputs.size() + step.outputs.size() > wide ? wide_queue_ : queue_).push_back(index);
  }

  /// First in, first out: the first round goes from the inputs to the outputs, so that a mismatch is reported where
  /// the data meets it.
  void spread() {
    const auto has_work = [&] { return !queue_.empty() || !wide_queue_.empty(); };
    while (has_work()) {
      std::deque<std::size_t>& queue = queue_.empty() ? wide_queue_ : queue_;
      Step& step = steps_[queue.front()];
      queue.pop_front();
      within([&] { return to_string(*step.node); }, [&] { run(step); });
      if (has_work() || !std::exchange(has_learnt_, false)) continue;
      for (const std::size_t waiting : std::exchange(waiting_, {})) {
        steps_[waiting].waits = false;
        enqueue(waiting);
      }
    }
  }

  Tensor contents_for(Step& step, std::size_t input) {
    Tensor contents = arithmetic_.contents(step.node->inputs[input]);
    if (!contents && !std::exchange(step.waits, true)) waiting_.push_back(&step - steps_.data());
    return contents;
  }

  void run(Step& step) {
    // With whole inputs an operator has said all that it can, so its own results need not queue it again.
    const bool final_run = std::ranges::all_of(step.inputs, [&](std::size_t at) { return is_whole(cells_[at].type); });
    step.queued = final_run;
    Inference types(step.slots, step.sources, types_of(step.inputs), types_of(step.outputs));
    types.find_contents_by([&](std::size_t input) { return contents_for(step, input); });
    step.node->op->infer(types);
    for (std::size_t index = 0; index < step.inputs.size(); ++index) {
      if (!learn(step.inputs[index], types.input(index))) {
        fail("{} is read twice, and would have to be both {} and {}", quote(step.sources[index]),
             cells_[step.inputs[index]].type, types.input(index));
      }
    }
    for (std::size_t index = 0; index < step.outputs.size(); ++index) {
      ensure(learn(step.outputs[index], types.output(index)), "an operator only refines its outputs");
    }
    if (final_run) step.queued = false;
  }

  /// False on a contradiction.
  bool learn(std::size_t index, const PartialType& type) {
    Cell& cell = cells_[index];
    if (type == cell.type) return true;
    std::optional<PartialType> merged = merge(cell.type, type);
    if (!merged) return false;
    if (*merged != cell.type) {
      cell.type = std::move(*merged);
      has_learnt_ = true;
      for (const std::size_t step : cell.steps) enqueue(step);
    }
    return true;
  }

  const Symbol& symbol_;
  std::vector<const Node*> nodes_;
  std::vector<Variable> variables_;
  std::unordered_map<std::string_view, std::size_t> variable_cells_;
  std::unordered_map<const Node*, std::size_t> first_cells_;
  std::vector<Cell> cells_;
  std::vector<Step> steps_;
  std::deque<std::size_t> queue_;
  std::deque<std::size_t> wide_queue_;
  ShapeArithmetic arithmetic_{[this](const Node& node, std::size_t output) -> const PartialType& {
    return cells_[first_cells_.at(&node) + output].type;
  }};
  /// The steps that asked for elements which were not known. Any type may be the one that those depend on.
  std::vector<std::size_t> waiting_;
  bool has_learnt_ = false;
};

}  // namespace

GraphTypes infer_types(const Symbol& symbol, const NamedTypes& given) {
  Solver solver(symbol);
  solver.give(given);
  solver.solve();
  return solver.result();
}

}  // namespace mxcore
