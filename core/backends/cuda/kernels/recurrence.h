// What the two passes of a recurrence share. Every sequence takes every step, and one that has ended, or in reverse has
// not begun, carries its state through unchanged. So the launches do not depend on the lengths.
#pragma once

#include "core/backends/cuda/kernels/divisor.h"
#include "core/backends/cuda/kernels/products.h"
#include "core/primitives/cell.h"

namespace mxcore::cuda {

/// The places of Recurrence's operands, and of their gradients.
struct RecurrentOperand {
  enum : std::uint8_t { data, input_weight, state_weight, input_bias, state_bias, first_state, first_cell, projection };
};

struct RecurrenceShape {
  explicit RecurrenceShape(const core_cuda_recurrent& recurrent)
      : cell(static_cast<Cell>(recurrent.cell)),
        reverse(recurrent.reverse != 0),
        projects(recurrent.projects != 0),
        has_lengths(recurrent.has_lengths != 0),
        has_bounds(recurrent.has_bounds != 0),
        bounds{recurrent.lowest, recurrent.highest, recurrent.replaces_nan != 0},
        steps(recurrent.steps),
        batch(recurrent.batch),
        features(recurrent.features),
        units(recurrent.units),
        state(recurrent.state),
        gates(units * gate_count(cell)),
        rows(steps * batch) {}

  /// All operands but the lengths.
  std::size_t differentiable_count() const { return cell != Cell::lstm ? 6 : projects ? 8 : 7; }
  /// The step that the forward pass takes in this turn.
  std::int64_t step_of(std::int64_t turn) const { return reverse ? steps - 1 - turn : turn; }
  /// Where a Tape has the state and the cell before and after a step.
  MXCORE_HOST_DEVICE std::int64_t before(std::int64_t step) const { return reverse ? step + 1 : step; }
  MXCORE_HOST_DEVICE std::int64_t after(std::int64_t step) const { return reverse ? step : step + 1; }

  Cell cell;
  bool reverse;
  bool projects;
  bool has_lengths;
  bool has_bounds;
  CellBounds bounds;
  std::int64_t steps;
  std::int64_t batch;
  std::int64_t features;
  std::int64_t units;
  std::int64_t state;
  std::int64_t gates;
  std::int64_t rows;
};

/// What the forward pass leaves for the gradient, which changes none of it.
template <class T>
struct Tape {
  MXCORE_HOST_DEVICE bool is_running(std::int64_t step, std::int64_t sequence) const {
    return lengths == nullptr || step < lengths[sequence];
  }

  /// [batch], or null if all sequences are whole.
  std::int64_t* lengths;
  /// [steps, batch, gates], after their activations.
  T* gates;
  /// [steps + 1, batch, state] and, for an LSTM, [steps + 1, batch, units].
  T* states;
  T* cells;
  /// [steps, batch, units]: an LSTM's state before its projection, or the state's term in a GRU's third gate.
  T* inner;
};

template <class T>
class TapeLayout {
 public:
  explicit TapeLayout(const RecurrenceShape& shape) : has_lengths_(shape.has_lengths) {
    const auto add = [&](std::size_t size) {
      const std::size_t offset = bytes_;
      bytes_ += divide_up(static_cast<std::int64_t>(size), CORE_CUDA_BLOCK_ALIGNMENT) * CORE_CUDA_BLOCK_ALIGNMENT;
      return offset / sizeof(T);
    };
    add(shape.has_lengths ? shape.batch * sizeof(std::int64_t) : 0);
    gates_ = add(shape.rows * shape.gates * sizeof(T));
    states_ = add((shape.rows + shape.batch) * shape.state * sizeof(T));
    cells_ = add(shape.cell == Cell::lstm ? (shape.rows + shape.batch) * shape.units * sizeof(T) : 0);
    inner_ = add(shape.projects || shape.cell == Cell::gru ? shape.rows * shape.units * sizeof(T) : 0);
  }

  std::size_t bytes() const { return bytes_; }

  Tape<T> at(void* memory) const {
    T* const start = static_cast<T*>(memory);
    return {has_lengths_ ? static_cast<std::int64_t*>(memory) : nullptr, start + gates_, start + states_,
            start + cells_, start + inner_};
  }

 private:
  bool has_lengths_;
  std::size_t bytes_ = 0;
  std::size_t gates_;
  std::size_t states_;
  std::size_t cells_;
  std::size_t inner_;
};

/// Copies a state and a cell, of which the second may be empty, in one launch.
template <class T>
struct CopyState {
  void launch(const Queue& queue) const { launch_each(queue, state_count + cell_count, *this); }

  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    if (index < state_count) {
      to_state[index] = state[index];
    } else {
      to_cell[index - state_count] = cell[index - state_count];
    }
  }

  std::int64_t state_count;
  std::int64_t cell_count;
  const T* state;
  const T* cell;
  T* to_state;
  T* to_cell;
};

template <class T>
class RecurrenceKernel : public ProductKernel {
 protected:
  explicit RecurrenceKernel(const core_cuda_recurrent& recurrent)
      : shape_(recurrent), layout_(shape_), units_(shape_.units), state_(shape_.state) {}

  /// Of row-major matrices, which may be the rows of any step. The sizes and flags are those of a matmul.
  const Gemm* plan_product(const ProductSettings& settings, core_cuda_matmul matmul) {
    matmul.dtype = static_cast<std::int32_t>(dtype_of<T>());
    matmul.batch = 1;
    GemmProblem problem = as_gemm(matmul);
    problem.alignment = widest_unit(((shape_.batch * shape_.units) | (shape_.batch * shape_.state)) * sizeof(T));
    return plan(settings, problem);
  }

  void multiply_rows(const Gemm* gemm, const Queue& queue, const core_cuda_operands& operands, const void* left,
                     const void* right, void* product, const void* addend = nullptr) const {
    multiply(gemm, queue, operands, {.a = right, .b = left, .c = addend, .d = product});
  }

  bool has_cell() const { return shape_.cell == Cell::lstm; }

  void copy_state(const Queue& queue, const void* state, const void* cell, void* to_state, void* to_cell) const {
    CopyState<T>{shape_.batch * shape_.state,  has_cell() ? shape_.batch * shape_.units : 0,
                 static_cast<const T*>(state), static_cast<const T*>(cell),
                 static_cast<T*>(to_state),    static_cast<T*>(to_cell)}
        .launch(queue);
  }

  RecurrenceShape shape_;
  TapeLayout<T> layout_;
  Divisor units_;
  Divisor state_;
};

}  // namespace mxcore::cuda
