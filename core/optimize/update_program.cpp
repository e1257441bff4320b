#include "core/optimize/update_program.h"

#include <vector>

#include "core/primitives/elementwise.h"
#include "core/primitives/indexing.h"
#include "core/primitives/reduction.h"

namespace mxcore {
namespace {

/// The program's inputs for one tensor.
struct Operands {
  Value weight;
  Value gradient;
  /// The gradient's entries: all that its norm depends on.
  Value entries;
  /// For a lazy update, the ids of the only rows that change.
  Value rows;
  Values state;
  Value master;
  Value rescale;
  Values coefficients;
};

Operands add_inputs(Program& program, const UpdateRule& rule, const TensorType& weight, const StoredType& gradient) {
  const TensorType working{working_dtype(weight.dtype), weight.shape};
  const TensorType number{working.dtype, {}};
  Operands operands;
  operands.weight = program.input(weight);
  operands.entries = operands.gradient = add_input(program, gradient);
  if (const std::optional<SparseValue> sparse = find_sparse(operands.gradient)) {
    operands.entries = sparse->values;
    if (sparse->storage == Storage::row_sparse && rule.is_lazy()) operands.rows = sparse->indices;
  }
  operands.state.resize(rule.state_names().size());
  for (Value& state : operands.state) state = program.input(working);
  if (has_master_copy(rule, weight.dtype)) operands.master = program.input(working);
  operands.rescale = program.input(number);
  operands.coefficients.resize(rule.coefficients(0, 0, 1).size());
  for (Value& coefficient : operands.coefficients) coefficient = program.input(number);
  return operands;
}

/// Shrinks each rescaling factor so that the joint norm of the rescaled gradients is at most `bound`.
void clip_by_global_norm(std::vector<Operands>& tensors, double bound) {
  Value squares;
  for (const Operands& each : tensors) {
    const Value rescaled = cast(each.entries, each.rescale.dtype()) * each.rescale;
    const Value own = cast(sum_all(rescaled * rescaled), DType::float64);
    squares = squares ? squares + own : own;
  }
  const Value shrink = bound / map(Function::maximum, map(Function::sqrt, squares), bound);
  for (Operands& each : tensors) each.rescale = each.rescale * cast(shrink, each.rescale.dtype());
}

/// A master copy counts only where it still rounds to the weight. So it needs no first value, and a weight that the
/// caller has written to is not undone.
Value working_weight(const Operands& operands) {
  const Value weight = cast(operands.weight, operands.rescale.dtype());
  if (!operands.master) return weight;
  const Value rounded = cast(cast(operands.master, operands.weight.dtype()), weight.dtype());
  return select(map(Function::equal, rounded, weight), operands.master, weight);
}

/// The operands cut down to the rows of a lazy update.
Operands changing_rows(Operands operands) {
  if (!operands.rows) return operands;
  operands.gradient = operands.entries;
  operands.weight = gather(operands.weight, operands.rows, 0);
  if (operands.master) operands.master = gather(operands.master, operands.rows, 0);
  for (Value& state : operands.state) state = gather(state, operands.rows, 0);
  return operands;
}

void add_update(Program& program, const UpdateRule& rule, const Operands& operands, Value condition) {
  if (operands.rows && operands.entries.shape().count() == 0) return;
  const Operands part = changing_rows(operands);
  UpdateStep step{working_weight(part), cast(part.gradient, part.rescale.dtype()) * part.rescale, part.state,
                  part.coefficients};
  const Value next = rule.apply(step);
  const auto write = [&](Value whole, Value before, Value changed) {
    if (condition) changed = select(condition, changed, before);
    program.update(whole, operands.rows ? scatter(Update::overwrite, whole, operands.rows, changed, 0) : changed);
  };
  for (std::size_t index = 0; index < step.state.size(); ++index) {
    write(operands.state[index], part.state[index], step.state[index]);
  }
  if (operands.master) write(operands.master, part.master, next);
  write(operands.weight, part.weight, cast(next, operands.weight.dtype()));
}

}  // namespace

bool has_master_copy(const UpdateRule& rule, DType weight) {
  return rule.settings.multi_precision && working_dtype(weight) != weight;
}

Program update_program(const UpdateRule& rule, const std::vector<StoredType>& types, bool is_conditional) {
  Program program;
  std::vector<Operands> tensors;
  for (std::size_t index = 0; index < types.size(); index += 2) {
    tensors.push_back(add_inputs(program, rule, types[index].type, types[index + 1]));
  }
  if (rule.settings.clip_global_norm) clip_by_global_norm(tensors, *rule.settings.clip_global_norm);
  const Value condition = is_conditional ? program.input({DType::float32, {}}) : Value();
  for (const Operands& operands : tensors) add_update(program, rule, operands, condition);
  return program;
}

}  // namespace mxcore
