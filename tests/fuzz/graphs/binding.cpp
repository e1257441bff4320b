#include "tests/fuzz/graphs/binding.h"

#include <algorithm>
#include <array>

#include "core/executor/executor.h"
#include "core/executor/lower.h"
#include "core/executor/plan.h"
#include "core/formats/onnx/export/export.h"
#include "core/predict/predictor.h"
#include "core/primitives/differentiate.h"
#include "core/primitives/flops.h"
#include "tests/fuzz/graphs/dice.h"
#include "tests/fuzz/target.h"

namespace mxcore::fuzz {
namespace {

// A graph may rightly ask for any amount of work. These are in elements written and in arithmetic, taken together.
constexpr double most_work_to_run = 1 << 20;
constexpr double most_work_to_compile = 1 << 26;

GraphTypes whole_types(const Symbol& symbol, const NamedTensors& weights) {
  constexpr std::size_t most_chosen = 4;
  NamedTypes given = types_of(weights);
  for (std::size_t chosen = 0;; ++chosen) {
    GraphTypes types = infer_types(symbol, given);
    const auto open = std::ranges::find_if(types.variables, [](const NamedType& each) { return !each.type.whole(); });
    if (open == types.variables.end() || chosen == most_chosen) return types;
    Ints extents = open->type.shape.value_or(Shape{2, 3}).extents();
    std::ranges::replace(extents, unknown, 2);
    given.push_back({open->name, {open->type.dtype, Shape(extents)}});
  }
}

Program program_of(const Symbol& symbol, const GraphTypes& types, bool training) {
  Program program;
  const Value key = program.input(random_key_type);
  Values variables;
  const auto variable = [&](const std::string& name) {
    const PartialType& type = std::ranges::find(types.variables, name, &NamedType::name)->type;
    return variables.emplace_back(program.input(type.whole().value_or(TensorType())));
  };
  const Values outputs = lower(symbol, types, {training, training}, key, variable).outputs;
  Values incoming;
  for (const Value output : outputs) {
    program.output(output);
    incoming.push_back(program.input(output.type()));
  }
  if (!training) return program;
  program.set_stage(1);
  for (const Value gradient : differentiate(outputs, incoming, variables, {})) program.output(gradient);
  return program;
}

double work_of(const Program& program, const GraphTypes& types) {
  constexpr double per_instruction = 256;
  double work = 0;
  for (const NamedType& variable : types.variables) work += static_cast<double>(variable.type.shape->count());
  for (const Instruction& instruction : program.instructions()) {
    work += per_instruction + (flops_of(program, std::array{&instruction}) / 4);
    for (const ValueId output : instruction.outputs) work += static_cast<double>(program.type(output).shape.count());
  }
  return work;
}

/// Mostly zeros and ones, which are good indices, lengths and labels too.
Tensor filled(const TensorType& type, Dice& dice) {
  Reals few(17);
  const bool is_tame = !dice.one_in(4);
  for (double& value : few) value = is_tame ? static_cast<double>(dice.below(2)) : dice.real();
  Reals values(static_cast<std::size_t>(type.shape.count()));
  for (std::size_t index = 0; index < values.size(); ++index) values[index] = few[index % few.size()];
  return Tensor::of(values, type.shape, type.dtype);
}

NamedTensors values_of(const GraphTypes& types, const NamedTensors& weights, Dice& dice) {
  NamedTensors values;
  for (const auto& [name, type] : types.variables) {
    const Tensor* const weight = find_tensor(weights, name);
    values.push_back({name, weight != nullptr ? weight->clone() : filled(type.whole().value_or(TensorType()), dice)});
  }
  return values;
}

void predict(const Symbol& symbol, const NamedTensors& values, const NamedTensors& stored,
             const RunSettings& settings) {
  NamedTensors weights;
  for (std::size_t index = 0; const Variable& variable : symbol.variables()) {
    const NamedTensor& value = values[index++];
    if (variable.role != Role::data || find_tensor(stored, value.name) != nullptr) weights.push_back(value);
  }
  const Model model(symbol, weights);
  NamedTensors inputs;
  for (const std::string& name : model.input_names()) inputs.push_back({name, *find_tensor(values, name)});
  attempt([&] { onnx::export_model(model); });
  Predictor(model, settings).run(inputs);
}

void train(const Symbol& symbol, const NamedTensors& values, const RunSettings& settings) {
  Bindings bindings{.values = values};
  for (const std::string& name : symbol.argument_names()) bindings.requests[name] = GradientRequest::write;
  Executor executor(symbol, bindings, settings);
  executor.forward(true);
  std::vector<Tensor> incoming;
  for (const NamedTensor& output : executor.outputs()) incoming.push_back(output.tensor);
  executor.backward(incoming);
}

}  // namespace

bool bind_and_run(const Symbol& symbol, const NamedTensors& weights, std::uint64_t seed) {
  GraphTypes types;
  if (!attempt([&] { types = whole_types(symbol, weights); })) return false;
  if (!std::ranges::all_of(types.variables, [](const NamedType& each) { return each.type.whole().has_value(); })) {
    return false;
  }
  Dice dice(seed);
  const RunSettings settings{.threads = 1, .precision = dice.one_in(16) ? "bfloat16" : "float32"};
  const auto follow = [&](bool training) {
    const Program program = program_of(symbol, types, training);
    const double work = work_of(program, types);
    if (work > most_work_to_compile) return;
    if (work > most_work_to_run) {
      const Plan plan(program, cpu(), {.threads = 1});
    } else if (training) {
      train(symbol, values_of(types, weights, dice), settings);
    } else {
      predict(symbol, values_of(types, weights, dice), weights, settings);
    }
  };
  attempt([&] { follow(true); });
  return attempt([&] { follow(false); });
}

}  // namespace mxcore::fuzz
