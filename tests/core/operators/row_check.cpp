#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "core/base/error.h"
#include "core/base/random.h"
#include "core/executor/executor.h"
#include "core/executor/invoke.h"
#include "tests/core/operators/row.h"
#include "tests/core/support/tensors.h"

namespace mxcore::table {
namespace {

using test::converted;

Tensor make(const Operand& operand, DType usual, std::uint64_t seed) {
  const DType dtype = operand.dtype.value_or(usual);
  if (operand.values) return test::tensor(operand.shape, *operand.values, dtype);
  return test::seeded(operand.shape, seed, dtype, operand.low, operand.high);
}

void expect_near(const Tensor& actual, const Reals& expected, double tolerance, const std::string& what) {
  EXPECT_TRUE(test::is_close(actual, test::tensor(actual.shape(), expected, DType::float64), tolerance)) << what;
}

Symbol symbol_of(const Row& row) {
  std::vector<Entry> inputs;
  inputs.reserve(row.inputs.size());
  for (std::size_t index = 0; index < row.inputs.size(); ++index) {
    inputs.push_back(Symbol::variable(std::string(1, static_cast<char>('a' + index))).only_output());
  }
  return Symbol::apply(find_operator(row.op), "n", parse_attributes(row.attributes), inputs);
}

/// A tensor for each variable, in order.
NamedTensors values_of(const Row& row, const Symbol& symbol, DType dtype) {
  const std::vector<Variable> variables = symbol.variables();
  NamedTypes given;
  for (std::size_t index = 0; index < row.inputs.size(); ++index) {
    const Operand& input = row.inputs[index];
    // The others follow by inference, since BatchNorm's parameters are wider than narrow data.
    const std::optional<DType> known = variables[index].role == Role::data ? input.dtype.value_or(dtype) : input.dtype;
    given.push_back({variables[index].name, {known, input.shape}});
  }
  NamedTensors values;
  for (const auto& [name, type] : infer_types(symbol, given).variables) {
    const std::size_t index = values.size();
    const Operand operand = index < row.inputs.size() ? row.inputs[index] : seeded(type.shape.value(), 0.25, 1.25);
    values.push_back({name, make(operand, type.dtype.value(), index)});
  }
  return values;
}

/// One node, bound to copies of some values, after a forward and a backward pass.
struct Trial {
  Trial(const Row& row, const Symbol& symbol, const NamedTensors& values)
      : training(row.expectation.training), executor(symbol, bindings(symbol, values)) {
    forward();
    for (const auto& [name, output] : executor.outputs()) {
      // Halves are exact in every floating-point type.
      Reals weights(output.count(), 1);
      for (std::size_t index = 0; !row.expectation.gradient && index < weights.size(); ++index) {
        weights[index] = (static_cast<double>(RandomStream(incoming.size(), 1).below(8, index)) - 3.5);
      }
      incoming.push_back(Tensor::of(weights, output.shape(), output.dtype()));
    }
    if (!executor.gradients().empty()) executor.backward(incoming);
  }

  static Bindings bindings(const Symbol& symbol, const NamedTensors& values) {
    Bindings result;
    for (const auto& [name, tensor] : values) result.values.push_back({name, tensor.clone()});
    for (const std::string& name : symbol.argument_names()) {
      if (is_floating(find_tensor(values, name)->dtype())) result.requests[name] = GradientRequest::write;
    }
    return result;
  }

  /// The sum of the outputs, weighted by the incoming gradients. Random operators draw the same each time.
  double forward() {
    executor.set_random_counter(0);
    executor.forward(training);
    double total = 0;
    for (std::size_t index = 0; index < incoming.size(); ++index) {
      const Reals output = executor.outputs()[index].tensor.to_vector<double>();
      total += std::inner_product(output.begin(), output.end(), incoming[index].to_vector<double>().begin(), 0.0);
    }
    return total;
  }

  bool training;
  Executor executor;
  std::vector<Tensor> incoming;
};

void check_expectation(const Expectation& expected, const Executor& executor) {
  constexpr double tolerance = 1e-6;  // Tables give about seven digits.
  ASSERT_EQ(executor.outputs().size(), expected.outputs.size());
  for (std::size_t index = 0; index < expected.outputs.size(); ++index) {
    const auto& [name, output] = executor.outputs()[index];
    const Operand& wanted = expected.outputs[index];
    EXPECT_EQ(to_string(output.type()), to_string(TensorType{wanted.dtype.value_or(DType::float64), wanted.shape}));
    if (wanted.values) expect_near(output, *wanted.values, tolerance, name);
  }
  if (expected.gradient) expect_near(executor.gradients().at(0).tensor, *expected.gradient, tolerance, "the gradient");
  const Strings states = executor.symbol().auxiliary_names();
  for (std::size_t index = 0; index < expected.states.size(); ++index) {
    expect_near(*find_tensor(executor.values(), states.at(index)), expected.states[index], tolerance, states[index]);
  }
}

void check_finite_differences(Trial& trial) {
  constexpr double step = 1e-6;
  for (const auto& [name, gradient] : trial.executor.gradients()) {
    Reals slopes;
    for (double& element : find_tensor(trial.executor.values(), name)->elements<double>()) {
      const double original = element;
      element = original + step;
      const double above = trial.forward();
      element = original - step;
      slopes.push_back((above - trial.forward()) / (2 * step));
      element = original;
    }
    expect_near(gradient, slopes, 1e-6, "the gradient of " + name);
  }
}

void check_narrow_type(const Row& row, const Symbol& symbol, DType dtype, double tolerance) {
  SCOPED_TRACE(to_string(dtype));
  NamedTensors values = values_of(row, symbol, dtype);
  const Trial narrow(row, symbol, values);
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (index < row.inputs.size() && row.inputs[index].dtype) continue;
    values[index].tensor = converted(values[index].tensor, DType::float64);
  }
  const Trial wide(row, symbol, values);
  for (const auto results : {&Executor::outputs, &Executor::gradients}) {
    for (const auto& [name, actual] : (narrow.executor.*results)()) {
      const Tensor expected = converted(*find_tensor((wide.executor.*results)(), name), actual.dtype());
      expect_near(actual, expected.to_vector<double>(), tolerance, name);
    }
  }
}

void check_invoke(const Row& row, const Symbol& symbol, const NamedTensors& values) {
  Executor executor(symbol, {.values = values});
  executor.forward(false);
  std::vector<Tensor> inputs;
  for (const auto& [name, tensor] : values) inputs.push_back(tensor);
  const std::vector<Tensor> outputs = invoke(row.op, inputs, parse_attributes(row.attributes));
  ASSERT_EQ(outputs.size(), executor.outputs().size());
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const Tensor& expected = executor.outputs()[index].tensor;
    EXPECT_EQ(outputs[index].type(), expected.type());
    expect_near(outputs[index], expected.to_vector<double>(), 0, "invoke");
  }
}

void check_partial_inference(const Executor& whole) {
  NamedTypes given;
  for (const auto& [name, tensor] : whole.values()) given.push_back({name, tensor.type()});
  for (NamedType& input : given) {
    for (std::int64_t axis = 0; axis < input.type.shape->rank(); ++axis) {
      const std::int64_t extent = std::exchange((*input.type.shape)[axis], unknown);
      const GraphTypes types = infer_types(whole.symbol(), given);
      for (const auto& [name, type] : types.outputs) {
        EXPECT_TRUE(merge(type, find_tensor(whole.outputs(), name)->type()))
            << name << " is inferred as " << to_string(type) << " from " << to_string(input.type);
      }
      (*input.type.shape)[axis] = extent;
    }
  }
}

void run(const Row& row) {
  const Symbol symbol = symbol_of(row);
  const NamedTensors values = values_of(row, symbol, DType::float64);
  Trial trial(row, symbol, values);
  ASSERT_EQ(row.expectation.message, "") << "nothing failed";
  check_expectation(row.expectation, trial.executor);
  check_invoke(row, symbol, values);
  check_partial_inference(trial.executor);
  if (!row.expectation.gradient &&
      std::ranges::none_of(row.inputs, [](const Operand& input) { return input.values.has_value(); })) {
    check_finite_differences(trial);
  }
  if (std::ranges::all_of(row.inputs, [](const Operand& input) { return input.dtype.has_value(); })) return;
  check_narrow_type(row, symbol, DType::float32, 1e-5);
  check_narrow_type(row, symbol, DType::float16, 1e-2);
  check_narrow_type(row, symbol, DType::bfloat16, 8e-2);
}

}  // namespace

void check(const Row& row) {
  SCOPED_TRACE(row.op + ": " + row.purpose);
  try {
    run(row);
  } catch (const Error& error) {
    ASSERT_NE(row.expectation.message, "") << error.what();
    EXPECT_THAT(error.what(), testing::HasSubstr(row.expectation.message));
    EXPECT_EQ(error.fault(), Fault::invalid_argument);
  }
}

}  // namespace mxcore::table
