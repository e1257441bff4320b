#include "core/primitives/differentiate.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/sources.h"
#include "core/primitives/sparse.h"

namespace mxcore {
namespace {

/// Which values can change with the sources, and so can pass a gradient back to them.
std::vector<bool> varying_values(const Program& program, const Values& sources) {
  std::vector<bool> varies(program.value_count());
  for (const Value source : sources) varies[source.id()] = is_floating(source.dtype());
  for (const Instruction& instruction : program.instructions()) {
    if (std::ranges::none_of(instruction.inputs, [&](ValueId input) { return varies[input]; })) continue;
    for (const ValueId output : instruction.outputs) varies[output] = is_floating(program.type(output).dtype);
  }
  return varies;
}

/// `x * factor`, which is as sparse as `x`. If either is none, `x`.
Value scaled(Value x, Value factor) {
  if (!x || !factor || !is_floating(x.dtype())) return x;
  const auto multiply = [&](Value values) {
    const DType working = working_dtype(values.dtype());
    return cast(cast(values, working) * cast(factor, working), values.dtype());
  };
  std::optional<SparseValue> sparse = find_sparse(x);
  if (!sparse) return multiply(x);
  sparse->values = multiply(sparse->values);
  return expand(*sparse);
}

}  // namespace

Values differentiate(const Values& heads, const Values& head_gradients, const Values& sources, Value scale) {
  if (sources.empty()) return {};
  Program& program = sources.front().program();
  const std::vector<bool> varies = varying_values(program, sources);
  Values totals(program.value_count());
  std::vector<bool> is_source(program.value_count());
  for (const Value source : sources) is_source[source.id()] = true;
  std::size_t position = program.instructions().size();
  const Value inverse = scale ? 1.0 / scale : Value();
  const auto accumulate = [&](ValueId id, Value gradient) {
    if (!gradient || !varies[id]) return;
    ensure(gradient.type() == program.type(id), "a gradient has the type of its value");
    // Here rather than at the end, so that each source's gradient is finished as early as it can be.
    if (is_source[id]) gradient = scaled(gradient, inverse);
    totals[id] = totals[id] ? totals[id] + gradient : gradient;
  };

  for (std::size_t index = 0; index < heads.size(); ++index) {
    accumulate(heads[index].id(), scaled(head_gradients[index], scale));
  }
  while (position-- > 0) {
    const Instruction instruction = program.instructions()[position];  // A copy, since the list grows.
    if (std::ranges::none_of(instruction.inputs, [&](ValueId input) { return varies[input]; })) continue;
    const bool reached =
        std::ranges::any_of(instruction.outputs, [&](ValueId output) { return static_cast<bool>(totals[output]); });
    // A loss makes a gradient of its own, so a custom rule works on true gradients, and its result is scaled again.
    const bool is_custom = instruction.as<CustomGradient>() != nullptr;
    if (!reached && !is_custom) continue;
    program.set_label(instruction.label);
    Backward backward;
    for (const ValueId input : instruction.inputs) backward.inputs.emplace_back(program, input);
    for (const ValueId output : instruction.outputs) {
      backward.outputs.emplace_back(program, output);
      backward.gradients.push_back(is_custom ? scaled(totals[output], inverse) : totals[output]);
    }
    const Values gradients = within([&] { return "the gradient of node " + quote(instruction.label); },
                                    [&] { return instruction.primitive->gradient(backward); });
    for (std::size_t index = 0; index < gradients.size(); ++index)
      accumulate(instruction.inputs[index], is_custom ? scaled(gradients[index], scale) : gradients[index]);
  }

  program.set_label({});
  Values result;
  for (const Value source : sources)
    result.push_back(totals[source.id()] ? totals[source.id()] : full(program, source.type(), 0));
  return result;
}

Value with_gradient(Value result, Value source, GradientRule rule) {
  return apply_one(CustomGradient(std::move(rule)), {result, source});
}

Value stop_gradient(Value x) { return apply_one(CustomGradient(nullptr), {x}); }

std::string CustomGradient::describe() const { return "custom gradient"; }

TensorTypes CustomGradient::infer(const TensorTypes& inputs) const { return {inputs.at(0)}; }

Values CustomGradient::gradient(const Backward& backward) const {
  if (!rule) return {};
  const Value output = backward.outputs[0];
  return {Value(), rule(backward.gradients[0] ? backward.gradients[0] : full(output.program(), output.type(), 0))};
}

void CustomGradient::reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  outputs[0].copy_from(inputs[0]);
}

}  // namespace mxcore
