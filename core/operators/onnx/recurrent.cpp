// RNN, GRU and LSTM. The usual forms are the recurrent primitive; the others are written out step by step.
#include "core/primitives/recurrent.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/operators/onnx/signature.h"
#include "core/operators/rules.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/indexing.h"
#include "core/primitives/matmul.h"
#include "core/primitives/movement.h"

namespace mxcore::onnx_operators {
namespace {

enum Input : std::uint8_t { data, input_weight, state_weight, biases, lengths, first_state, first_cell, peepholes };

Value part_of(Value x, std::int64_t axis, std::int64_t index, std::int64_t size) {
  return slice_axis(x, axis, index * size, (index + 1) * size);
}

/// From ONNX's order of the gates, along the first axis, to the primitive's.
Value reorder_gates(Value x, Cell cell, std::int64_t units) {
  const Ints order = cell == Cell::lstm ? Ints{0, 2, 3, 1} : cell == Cell::gru ? Ints{1, 0, 2} : Ints{0};
  Values gates;
  for (const std::int64_t gate : order) gates.push_back(part_of(x, 0, gate, units));
  return concat(gates, 0);
}

/// One step of an LSTM with peepholes, or of a GRU that resets its state before multiplying it. `gates` is the input's
/// share. It gives the next state, and for an LSTM the next cell.
Values unusual_step(const Values& operands, Value peeps, Value gates, const Values& carried) {
  const Value state = carried[0];
  const std::int64_t units = state.shape()[1];
  const auto gate = [&](std::int64_t index, Value seen) {
    return part_of(gates, 1, index, units) + matmul(seen, part_of(operands[Recurrence::state_weight], 0, index, units),
                                                    {.right = true},
                                                    part_of(operands[Recurrence::state_bias], 0, index, units));
  };
  if (!peeps) {
    const Value kept = map(Function::sigmoid, gate(1, state));
    const Value fresh = map(Function::tanh, gate(2, map(Function::sigmoid, gate(0, state)) * state));
    return {((1.0 - kept) * fresh) + (kept * state)};
  }
  const auto opening = [&](std::int64_t index, std::int64_t peep, Value cell) {
    return map(Function::sigmoid, gate(index, state) + (part_of(peeps, 0, peep, units) * cell));
  };
  const Value cell =
      (opening(1, 2, carried[1]) * carried[1]) + (opening(0, 0, carried[1]) * map(Function::tanh, gate(2, state)));
  return {opening(3, 1, cell) * map(Function::tanh, cell), cell};
}

Values recur_by_steps(const Recurrence& recurrence, const Values& operands, Value peeps) {
  Values usual = recur(recurrence, operands);  // For its checks and types; nothing reads it.
  const Value x = operands[Recurrence::data];
  const std::int64_t steps = x.shape()[0];
  constexpr std::int64_t most_steps = 1 << 14;
  if (steps > most_steps) fail(Fault::unsupported, "this form of cell can run for at most {} steps", most_steps);
  if (steps == 0) return usual;
  Values carried(operands.begin() + Recurrence::first_state,
                 operands.begin() + static_cast<std::ptrdiff_t>(recurrence.differentiable_count()));
  const Value ends = recurrence.has_lengths ? checked_from_front(operands.back(), steps + 1) : Value();
  Values outputs(static_cast<std::size_t>(steps));
  for (std::int64_t count = 0; count < steps; ++count) {
    const std::int64_t step = recurrence.reverse ? steps - 1 - count : count;
    const Value gates = matmul(reshape(part_of(x, 0, step, 1), x.shape().slice(1, 3)),
                               operands[Recurrence::input_weight], {.right = true}, operands[Recurrence::input_bias]);
    Values next = unusual_step(operands, peeps, gates, carried);
    Value output = next[0];
    if (ends) {
      const Value runs = along_axis(map(Function::less, static_cast<double>(step), ends), 0, 2);
      output = select(runs, output, scalar_like(output, 0));
      for (std::size_t index = 0; index < next.size(); ++index) next[index] = select(runs, next[index], carried[index]);
    }
    carried = std::move(next);
    outputs[step] = with_leading_axes(output, 1);
  }
  carried.insert(carried.begin(), concat(outputs, 0));
  return carried;
}

/// The cell of one direction. Fails on activations other than the usual ones.
Cell cell_of(const Call& call, Cell kind, std::int64_t direction) {
  const Strings usual = kind == Cell::lstm  ? Strings{"sigmoid", "tanh", "tanh"}
                        : kind == Cell::gru ? Strings{"sigmoid", "tanh"}
                                            : Strings{"tanh"};
  const Strings& given = call.words("activations");
  if (given.empty()) return kind;
  Strings own;
  for (std::size_t at = direction * usual.size(); at < given.size() && own.size() < usual.size(); ++at) {
    own.push_back(lower_case(given[at]));
  }
  if (kind == Cell::tanh && own == Strings{"relu"}) return Cell::relu;
  if (own != usual) fail(Fault::unsupported, "the activations {} are not supported", quote_all(given));
  return kind;
}

/// [steps, batch, units], the last state [batch, units], and for an LSTM the last cell. They are in the working dtype,
/// which unlike float16 holds every length.
Values run_direction(const Call& call, Cell kind, std::int64_t direction, std::int64_t directions, bool reverse) {
  const bool batch_first = call.flag("layout");
  const Value wide = cast(call[data], working_dtype(call[data].dtype()));
  const Value x = batch_first ? transpose(wide, {1, 0, 2}) : wide;
  const std::int64_t units = call[state_weight].shape()[2];
  const std::int64_t width = Shape{gate_count(kind), units}.count();
  const auto own = [&](Input input, const Shape& shape, std::int64_t axis = 0) {
    if (!call[input]) return full(call.program(), {x.dtype(), shape}, 0);
    const Shape expected = with_axis(shape, axis, directions);
    if (call[input].shape() != expected) fail("input {} is {}, expected {}", int{input}, call[input].type(), expected);
    return reshape(part_of(cast(call[input], x.dtype()), axis, direction, 1), shape);
  };
  const Value both_biases = own(biases, {2 * width});
  Values operands = {x, own(input_weight, {width, x.shape()[2]}), own(state_weight, {width, units}),
                     part_of(both_biases, 0, 0, width), part_of(both_biases, 0, 1, width)};
  for (std::size_t index = 1; index < operands.size(); ++index) {
    operands[index] = reorder_gates(operands[index], kind, units);
  }
  operands.push_back(own(first_state, {x.shape()[1], units}, batch_first ? 1 : 0));
  if (kind == Cell::lstm) operands.push_back(own(first_cell, {x.shape()[1], units}, batch_first ? 1 : 0));
  if (call[lengths]) operands.push_back(cast(call[lengths], x.dtype()));

  const Recurrence recurrence{
      .cell = cell_of(call, kind, direction), .reverse = reverse, .has_lengths = static_cast<bool>(call[lengths])};
  if (call[peepholes]) return recur_by_steps(recurrence, operands, own(peepholes, {3 * units}));
  if (kind == Cell::gru && !call.flag("linear_before_reset")) return recur_by_steps(recurrence, operands, {});
  return recur(recurrence, operands);
}

Values run_layer(const Call& call, Cell kind) {
  expect_rank("X", call[data], 3, 3);
  expect_rank("R", call[state_weight], 3, 3);
  if (!is_floating(call[data].dtype())) fail("input X is {}, expected a floating-point type", call[data].type());
  const std::int64_t units = call[state_weight].shape()[2];
  if (const std::int64_t stated = call.optional_integer("hidden_size").value_or(units); stated != units) {
    fail("hidden_size is {}, but R is for {} units", stated, units);
  }
  if (call.optional_real("clip")) fail(Fault::unsupported, "the attribute \"clip\" is not supported");
  if (kind == Cell::lstm && call.flag("input_forget")) fail(Fault::unsupported, "\"input_forget\" is not supported");
  const std::string& order = call.word("direction", {"forward", "reverse", "bidirectional"});
  const std::int64_t directions = order == "bidirectional" ? 2 : 1;
  std::vector<Values> parts(kind == Cell::lstm ? 3 : 2);
  for (std::int64_t direction = 0; direction < directions; ++direction) {
    const Values results = run_direction(call, kind, direction, directions, order == "reverse" || direction == 1);
    for (std::size_t index = 0; index < parts.size(); ++index) {
      parts[index].push_back(reshape(results[index], with_axis(results[index].shape(), index == 0 ? 1 : 0, 1)));
    }
  }
  Values outputs;
  for (const Values& each : parts) {
    const Value joined = cast(concat(each, outputs.empty() ? 1 : 0), call[data].dtype());
    outputs.push_back(call.flag("layout") ? transpose(joined, outputs.empty() ? Ints{2, 0, 1, 3} : Ints{1, 0, 2})
                                          : joined);
  }
  return outputs;
}

Signature layer(std::string name, Cell kind) {
  Attributes attributes = {{"activation_alpha", Reals()},
                           {"activation_beta", Reals()},
                           {"activations", Strings()},
                           {"clip", std::optional<double>()},
                           {"direction", "forward"},
                           {"hidden_size", OptionalInt()},
                           {"layout", 0}};
  if (kind != Cell::tanh) attributes.push_back({kind == Cell::lstm ? "input_forget" : "linear_before_reset", 0});
  const std::string inputs =
      text("X W* R* B?* sequence_lens? initial_h?{}", kind == Cell::lstm ? " initial_c? P?*" : "");
  const auto lower = [kind](const Call& call) { return run_layer(call, kind); };
  return {std::move(name), inputs, std::move(attributes), lower, Sketch::dtype, kind == Cell::lstm ? 3 : 2};
}

}  // namespace

Signatures recurrent() { return {layer("GRU", Cell::gru), layer("LSTM", Cell::lstm), layer("RNN", Cell::tanh)}; }

}  // namespace mxcore::onnx_operators
