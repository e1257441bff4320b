// One layer and one direction of a recurrent network, over whole sequences.
#pragma once

#include <optional>

#include "core/primitives/cell.h"
#include "core/primitives/program.h"

namespace mxcore {

/// What a recurrence computes, and with that which operands it has. In their shapes, S is the width of the state, which
/// is that of the projection if there is one, and otherwise `units`.
struct Recurrence {
  enum Operand : std::uint8_t {
    data,          ///< [steps, batch, features]
    input_weight,  ///< [gates * units, features]
    state_weight,  ///< [gates * units, S]
    input_bias,    ///< [gates * units]
    state_bias,    ///< [gates * units]
    first_state,   ///< [batch, S]
    first_cell,    ///< [batch, units], only for an LSTM
    projection,    ///< [S, units], only if `projects`
    // Last come the lengths [batch], if `has_lengths`.
  };

  /// Of the operands that have a gradient, which are all but the lengths.
  std::size_t differentiable_count() const { return cell != Cell::lstm ? 6 : projects ? 8 : 7; }
  std::size_t operand_count() const { return differentiable_count() + (has_lengths ? 1 : 0); }
  std::size_t result_count() const { return cell == Cell::lstm ? 3 : 2; }

  Cell cell = Cell::tanh;
  /// Runs from each sequence's last step to its first.
  bool reverse = false;
  /// An LSTM's state is multiplied by one more matrix.
  bool projects = false;
  /// Beyond a sequence's length the output is 0, and the state and the cell stay as they are.
  bool has_lengths = false;
  std::optional<CellBounds> bounds;
};

struct RecurrentSizes {
  RecurrentSizes(const Recurrence& recurrence, const Shape& data, const Shape& state_weight);

  std::int64_t steps;
  std::int64_t batch;
  std::int64_t features;
  /// The width of all gates together.
  std::int64_t gates;
  std::int64_t units;
  std::int64_t state;
};

/// An element of the lengths as a count. Fails unless it is from 0 to `steps`.
std::int64_t sequence_length(double length, std::int64_t steps);

/// The operands of a Recurrence -> (output [steps, batch, S], last state, and for an LSTM the last cell).
struct Recurrent final : Primitive {
  explicit Recurrent(const Recurrence& given) : recurrence(given) {}
  std::string describe() const override;
  TensorTypes infer(const TensorTypes& inputs) const override;
  Values gradient(const Backward& backward) const override;
  void reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  Recurrence recurrence;
};

/// (the operands, the output, the gradient of each result) -> the gradient of each operand but the lengths.
/// The output only tells a back end which forward pass this belongs to.
struct RecurrentGradient final : Primitive {
  explicit RecurrentGradient(const Recurrence& given) : recurrence(given) {}
  std::string describe() const override;
  TensorTypes infer(const TensorTypes& inputs) const override;
  void reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  Recurrence recurrence;
};

Values recur(const Recurrence& recurrence, const Values& operands);

}  // namespace mxcore
