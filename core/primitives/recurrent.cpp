#include "core/primitives/recurrent.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "core/base/error.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/partition.h"
#include "core/primitives/support.h"

namespace mxcore {
namespace {

using enum Recurrence::Operand;
using Vector = std::vector<double>;
using Row = std::span<double>;

std::string description_of(const Recurrence& recurrence, std::string_view suffix) {
  constexpr std::array names = {"relu", "tanh", "lstm", "gru"};
  std::string words = text("recurrent {}{}{}{}{}", names.at(static_cast<std::size_t>(recurrence.cell)), suffix,
                           recurrence.reverse ? ", reverse" : "", recurrence.projects ? ", projected" : "",
                           recurrence.has_lengths ? ", with lengths" : "");
  if (const auto& bounds = recurrence.bounds) {
    words += text(", from {} to {}{}", bounds->lowest, bounds->highest, bounds->replaces_nan ? " without NaN" : "");
  }
  return words;
}

TensorTypes result_types(const Recurrence& recurrence, const TensorTypes& operands) {
  ensure(operands.size() == recurrence.operand_count(), "a recurrence has its operands");
  // 16 bits cannot count far, so the lengths may have 32 beside them.
  const bool has_own_dtype = recurrence.has_lengths && operands.back().dtype == working_dtype(operands[data].dtype);
  const TensorTypes alike(operands.begin(), operands.end() - (has_own_dtype ? 1 : 0));
  const DType dtype = common_floating_dtype(alike, alike.size(), alike.size());
  ensure(operands[data].shape.rank() == 3 && operands[state_weight].shape.rank() == 2, "a recurrence has its axes");
  const RecurrentSizes sizes(recurrence, operands[data].shape, operands[state_weight].shape);
  const std::int64_t gates = sizes.units * gate_count(recurrence.cell);
  const std::int64_t state = recurrence.projects ? sizes.state : sizes.units;
  std::vector<Shape> expected = {
      operands[data].shape, {gates, sizes.features},    {gates, state},      {gates}, {gates},
      {sizes.batch, state}, {sizes.batch, sizes.units}, {state, sizes.units}};
  expected.resize(recurrence.differentiable_count());
  if (recurrence.has_lengths) expected.push_back({sizes.batch});
  for (std::size_t index = 0; index < expected.size(); ++index) {
    expect_shape("an operand of a recurrence", operands[index].shape, expected[index]);
  }
  TensorTypes results = {{dtype, {sizes.steps, sizes.batch, state}}, operands[first_state]};
  if (recurrence.cell == Cell::lstm) results.push_back(operands[first_cell]);
  return results;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

Row row_of(Vector& matrix, std::int64_t index, std::int64_t width) { return Row(matrix).subspan(index * width, width); }

Vector copy_of(Row row) { return {row.begin(), row.end()}; }

/// sum + matrix x
Vector add_product(Vector sum, const Vector& matrix, Row x) {
  for (std::size_t at = 0; at < matrix.size(); ++at) sum[at / x.size()] += matrix[at] * x[at % x.size()];
  return sum;
}

/// Adds to the gradients of both factors of `matrix x`, given that of the product.
void differentiate_product(const Vector& dy, const Vector& matrix, Row x, Vector& dmatrix, Row dx) {
  for (std::size_t at = 0; at < matrix.size(); ++at) {
    dmatrix[at] += dy[at / x.size()] * x[at % x.size()];
    dx[at % x.size()] += dy[at / x.size()] * matrix[at];
  }
}

/// The reference kernels' way: one sequence at a time, and one step of it at a time.
class Unrolling {
 public:
  struct Step {
    std::int64_t row = 0;  ///< Of the data, as a matrix [steps * batch, features].
    Vector state_before;
    Vector cell_before;
    Vector from_state;  ///< The state's product with its weight.
    Vector gates;       ///< After their activations.
    Vector cell;
    Vector unprojected;
    Vector state;
  };

  Unrolling(const Recurrence& recurrence, std::span<const Tensor> tensors)
      : sizes(recurrence, tensors[data].shape(), tensors[state_weight].shape()), recurrence_(recurrence) {
    for (const Tensor& tensor : tensors.first(recurrence.operand_count()))
      operands.push_back(tensor.to_vector<double>());
  }

  /// The steps of a sequence, in the order in which they run.
  std::vector<Step> run(std::int64_t sequence) {
    const std::int64_t length =
        recurrence_.has_lengths ? sequence_length(operands.back()[sequence], sizes.steps) : sizes.steps;
    Step step{.state = copy_of(row_of(operands[first_state], sequence, sizes.state))};
    if (recurrence_.cell == Cell::lstm) step.cell = copy_of(row_of(operands[first_cell], sequence, sizes.units));
    std::vector<Step> steps;
    for (std::int64_t done = 0; done < length; ++done) {
      step.row = ((recurrence_.reverse ? length - 1 - done : done) * sizes.batch) + sequence;
      advance(step);
      steps.push_back(step);
    }
    return steps;
  }

  /// Turns the gradients of the state and the cell after a step into those before it, and adds to the operands'.
  void retreat(Step& step, Row dstate, Row dcell, std::vector<Vector>& gradients) {
    Vector dy = copy_of(dstate);
    if (recurrence_.projects) {
      dy.assign(sizes.units, 0);
      differentiate_product(copy_of(dstate), operands[projection], step.unprojected, gradients[projection], dy);
    }
    std::ranges::fill(dstate, 0);
    const std::int64_t units = sizes.units;
    Vector dgates(sizes.gates);
    for (std::int64_t unit = 0; unit < units; ++unit) {
      const double* const gate = &step.gates[unit];
      double* const dgate = &dgates[unit];
      if (recurrence_.cell == Cell::lstm) {
        const auto [in, forget, candidate, out] = std::array{gate[0], gate[units], gate[2 * units], gate[3 * units]};
        const double squashed = std::tanh(step.cell[unit]);
        double dc = dcell[unit] + (dy[unit] * out * (1 - (squashed * squashed)));
        if (recurrence_.bounds && recurrence_.bounds->is_reached(step.cell[unit])) dc = 0;
        dgate[0] = dc * candidate * in * (1 - in);
        dgate[units] = dc * step.cell_before[unit] * forget * (1 - forget);
        dgate[2 * units] = dc * in * (1 - (candidate * candidate));
        dgate[3 * units] = dy[unit] * squashed * out * (1 - out);
        dcell[unit] = dc * forget;
      } else if (recurrence_.cell == Cell::gru) {
        const auto [reset, update, candidate] = std::array{gate[0], gate[units], gate[2 * units]};
        dgate[2 * units] = dy[unit] * (1 - update) * (1 - (candidate * candidate));
        dgate[units] = dy[unit] * (step.state_before[unit] - candidate) * update * (1 - update);
        dgate[0] = dgate[2 * units] * step.from_state[(2 * units) + unit] * reset * (1 - reset);
        dstate[unit] = dy[unit] * update;
      } else if (recurrence_.cell == Cell::tanh) {
        dgate[0] = dy[unit] * (1 - (gate[0] * gate[0]));
      } else if (gate[0] > 0) {
        dgate[0] = dy[unit];
      }
    }
    const auto distribute = [&](std::size_t weight, std::size_t bias, Row x, Row dx) {
      differentiate_product(dgates, operands[weight], x, gradients[weight], dx);
      std::ranges::transform(gradients[bias], dgates, gradients[bias].begin(), std::plus());
    };
    distribute(input_weight, input_bias, row_of(operands[data], step.row, sizes.features),
               row_of(gradients[data], step.row, sizes.features));
    if (recurrence_.cell == Cell::gru) {
      for (std::int64_t unit = 0; unit < units; ++unit) dgates[(2 * units) + unit] *= step.gates[unit];
    }
    distribute(state_weight, state_bias, step.state_before, dstate);
  }

  RecurrentSizes sizes;
  std::vector<Vector> operands;

 private:
  void advance(Step& step) {
    const std::int64_t units = sizes.units;
    step.state_before = step.state;
    step.cell_before = step.cell;
    step.from_state = add_product(operands[state_bias], operands[state_weight], step.state);
    step.gates =
        add_product(operands[input_bias], operands[input_weight], row_of(operands[data], step.row, sizes.features));
    step.unprojected.resize(units);
    for (std::int64_t unit = 0; unit < units; ++unit) {
      double* const gate = &step.gates[unit];
      const double* const from_state = &step.from_state[unit];
      const auto total = [&](std::int64_t index) { return gate[index * units] + from_state[index * units]; };
      double& y = step.unprojected[unit];
      if (recurrence_.cell == Cell::lstm) {
        for (const std::int64_t index : {0, 1, 3}) gate[index * units] = sigmoid(total(index));
        gate[2 * units] = std::tanh(total(2));
        double& cell = step.cell[unit];
        cell = (gate[units] * cell) + (gate[0] * gate[2 * units]);
        if (recurrence_.bounds) cell = recurrence_.bounds->clip(cell);
        y = gate[3 * units] * std::tanh(cell);
      } else if (recurrence_.cell == Cell::gru) {
        for (const std::int64_t index : {0, 1}) gate[index * units] = sigmoid(total(index));
        gate[2 * units] = std::tanh(gate[2 * units] + (gate[0] * from_state[2 * units]));
        y = ((1 - gate[units]) * gate[2 * units]) + (gate[units] * step.state[unit]);
      } else {
        y = gate[0] = recurrence_.cell == Cell::tanh ? std::tanh(total(0)) : std::max(total(0), 0.0);
      }
    }
    step.state = recurrence_.projects ? add_product(Vector(sizes.state), operands[projection], step.unprojected)
                                      : step.unprojected;
  }

  const Recurrence& recurrence_;
};

}  // namespace

RecurrentSizes::RecurrentSizes(const Recurrence& recurrence, const Shape& data, const Shape& state_weight)
    : steps(data[0]),
      batch(data[1]),
      features(data[2]),
      gates(state_weight[0]),
      units(gates / gate_count(recurrence.cell)),
      state(state_weight[1]) {}

std::int64_t sequence_length(double length, std::int64_t steps) {
  if (!(length >= 0 && length <= static_cast<double>(steps))) {
    fail("a sequence has the length {}, expected 0 to {}, which is how many steps the data has", length, steps);
  }
  return static_cast<std::int64_t>(length);
}

std::string Recurrent::describe() const { return description_of(recurrence, ""); }

TensorTypes Recurrent::infer(const TensorTypes& inputs) const { return result_types(recurrence, inputs); }

Values Recurrent::gradient(const Backward& backward) const {
  Values inputs = backward.inputs;
  inputs.push_back(backward.outputs[0]);
  for (std::size_t index = 0; index < backward.outputs.size(); ++index) {
    inputs.push_back(gradient_or_zeros(backward, index));
  }
  return inputs[0].program().apply(std::make_shared<RecurrentGradient>(recurrence), inputs);
}

void Recurrent::reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  Unrolling unrolling(recurrence, inputs);
  const RecurrentSizes& sizes = unrolling.sizes;
  Vector output(outputs[0].count());
  Vector states = unrolling.operands[first_state];
  Vector cells = recurrence.cell == Cell::lstm ? unrolling.operands[first_cell] : Vector();
  for (std::int64_t sequence = 0; sequence < sizes.batch; ++sequence) {
    for (const Unrolling::Step& step : unrolling.run(sequence)) {
      std::ranges::copy(step.state, output.begin() + (step.row * sizes.state));
      std::ranges::copy(step.state, states.begin() + (sequence * sizes.state));
      std::ranges::copy(step.cell, cells.begin() + (sequence * std::ssize(step.cell)));
    }
  }
  store(outputs[0], output);
  store(outputs[1], states);
  if (recurrence.cell == Cell::lstm) store(outputs[2], cells);
}

std::string RecurrentGradient::describe() const { return description_of(recurrence, " gradient"); }

TensorTypes RecurrentGradient::infer(const TensorTypes& inputs) const {
  const auto count = static_cast<std::ptrdiff_t>(recurrence.operand_count());
  ensure(std::ssize(inputs) > count, "a recurrence's gradient has its operands");
  TensorTypes operands(inputs.begin(), inputs.begin() + count);
  ensure(std::ranges::equal(result_types(recurrence, operands), std::span(inputs).subspan(count + 1)),
         "a gradient has the type of its value");
  operands.resize(recurrence.differentiable_count());
  return operands;
}

void RecurrentGradient::reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  Unrolling unrolling(recurrence, inputs);
  const RecurrentSizes& sizes = unrolling.sizes;
  const std::span<const Tensor> incoming = inputs.last(recurrence.result_count());
  const bool has_cell = recurrence.cell == Cell::lstm;
  Vector doutput = incoming[0].to_vector<double>();
  std::vector<Vector> gradients;
  for (const Tensor& output : outputs) gradients.emplace_back(output.count());
  gradients[first_state] = incoming[1].to_vector<double>();
  if (has_cell) gradients[first_cell] = incoming[2].to_vector<double>();
  for (std::int64_t sequence = 0; sequence < sizes.batch; ++sequence) {
    const Row dstate = row_of(gradients[first_state], sequence, sizes.state);
    const Row dcell = has_cell ? row_of(gradients[first_cell], sequence, sizes.units) : Row();
    std::vector<Unrolling::Step> steps = unrolling.run(sequence);
    for (Unrolling::Step& step : std::views::reverse(steps)) {
      std::ranges::transform(dstate, row_of(doutput, step.row, sizes.state), dstate.begin(), std::plus());
      unrolling.retreat(step, dstate, dcell, gradients);
    }
  }
  for (std::size_t index = 0; index < outputs.size(); ++index) store(outputs[index], gradients[index]);
}

Values recur(const Recurrence& recurrence, const Values& operands) {
  return operands.front().program().apply(std::make_shared<Recurrent>(recurrence), operands);
}

}  // namespace mxcore
