// Back through the steps with a launch and a product for each, and then one product for each operand's gradient. The
// gradients of the state and the cell are carried in those of the first state and cell.
#include <cmath>
#include <string>

#include "core/backends/cuda/kernels/recurrence.h"

namespace mxcore::cuda {
namespace {

template <class T>
struct Step {
  /// Element `index` of the gradient of the step's [batch, state], of which none is left to carry.
  MXCORE_HOST_DEVICE T take_incoming(std::int64_t index) const {
    const T total = carried_state[index] + incoming[(step * shape.batch * shape.state) + index];
    carried_state[index] = 0;
    return total;
  }

  RecurrenceShape shape;
  Tape<T> tape;
  std::int64_t step;
  const T* incoming;
  T* carried_state;
};

template <class T>
struct CollectProjected : Step<T> {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const bool is_running = this->tape.is_running(this->step, state.divide(index).quotient);
    of_projected[index] = is_running ? this->take_incoming(index) : 0;
  }

  Divisor state;
  T* of_projected;
};

/// For each unit of each sequence.
template <class T>
struct Retreat : Step<T> {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const RecurrenceShape& sizes = this->shape;
    const Division place = units.divide(index);
    const std::int64_t width = sizes.units;
    const std::int64_t count = sizes.batch * width;
    const std::int64_t own = (((this->step * sizes.batch) + place.quotient) * sizes.gates) + place.remainder;
    T* const of_input = of_input_terms + own;
    T* const of_state = of_state_terms + own;
    if (!this->tape.is_running(this->step, place.quotient)) {
      for (std::int64_t at = 0; at < sizes.gates; at += width) of_input[at] = of_state[at] = 0;
      return;
    }
    const T* const gate = this->tape.gates + own;
    const T dy = sizes.projects ? of_unprojected[index] : this->take_incoming(index);
    if (sizes.cell == Cell::lstm) {
      const T in = gate[0];
      const T forget = gate[width];
      const T candidate = gate[2 * width];
      const T out = gate[3 * width];
      const T cell = this->tape.cells[(sizes.after(this->step) * count) + index];
      const T squashed = std::tanh(cell);
      T dc = carried_cell[index] + (dy * out * (1 - (squashed * squashed)));
      if (sizes.has_bounds && sizes.bounds.is_reached(cell)) dc = 0;
      of_input[0] = dc * candidate * in * (1 - in);
      of_input[width] = dc * this->tape.cells[(sizes.before(this->step) * count) + index] * forget * (1 - forget);
      of_input[2 * width] = dc * in * (1 - (candidate * candidate));
      of_input[3 * width] = dy * squashed * out * (1 - out);
      carried_cell[index] = dc * forget;
    } else if (sizes.cell == Cell::gru) {
      const T reset = gate[0];
      const T update = gate[width];
      const T candidate = gate[2 * width];
      const T before = this->tape.states[(sizes.before(this->step) * count) + index];
      const T dn = dy * (1 - update) * (1 - (candidate * candidate));
      of_input[0] = of_state[0] = dn * this->tape.inner[(this->step * count) + index] * reset * (1 - reset);
      of_input[width] = of_state[width] = dy * (before - candidate) * update * (1 - update);
      of_input[2 * width] = dn;
      of_state[2 * width] = dn * reset;
      this->carried_state[index] = dy * update;
    } else if (sizes.cell == Cell::tanh) {
      of_input[0] = dy * (1 - (gate[0] * gate[0]));
    } else {
      of_input[0] = gate[0] > 0 ? dy : 0;
    }
  }

  Divisor units;
  const T* of_unprojected;
  T* carried_cell;
  /// [steps, batch, gates]. They are the same memory, but for a GRU.
  T* of_input_terms;
  T* of_state_terms;
};

template <class T>
struct FillWithOnes {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const { ones[index] = 1; }

  T* ones;
};

/// What lies beyond a sequence's end may be NaN, which a gradient of 0 would not cancel.
template <class T>
struct ClearPadding {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const Division place = batch.divide(features.divide(index).quotient);
    cleared[index] = tape.is_running(place.quotient, place.remainder) ? data[index] : 0;
  }

  Tape<T> tape;
  Divisor batch;
  Divisor features;
  const T* data;
  T* cleared;
};

template <class T>
class RecurrenceGradient final : public RecurrenceKernel<T> {
 public:
  RecurrenceGradient(const core_cuda_recurrent& recurrent, const ProductSettings& settings)
      : RecurrenceKernel<T>(recurrent) {
    const RecurrenceShape& shape = this->shape_;
    this->name = std::string(settings.library.name()) + " recurrence gradient";
    this->reserve_bytes = this->layout_.bytes();
    const auto plan_over_rows = [&](std::int64_t outputs, std::int64_t inputs) {
      return this->plan_product(settings, {.left_transposed = 1, .m = outputs, .n = inputs, .k = shape.rows});
    };
    const auto add = [&](std::int64_t count) { return this->add_workspace(count * sizeof(T)); };
    to_state_ = this->plan_product(
        settings, {.m = shape.batch, .n = shape.state, .k = shape.gates, .epilogue = {.has_addend = 1}});
    to_data_ = this->plan_product(settings, {.m = shape.rows, .n = shape.features, .k = shape.gates});
    to_input_weight_ = plan_over_rows(shape.gates, shape.features);
    to_state_weight_ = plan_over_rows(shape.gates, shape.state);
    to_bias_ = this->plan_product(settings, {.m = 1, .n = shape.gates, .k = shape.rows});
    of_input_terms_ = add(shape.rows * shape.gates);
    of_state_terms_ = shape.cell == Cell::gru ? add(shape.rows * shape.gates) : of_input_terms_;
    ones_ = add(shape.rows);
    if (shape.projects) {
      to_unprojected_ = this->plan_product(settings, {.m = shape.batch, .n = shape.units, .k = shape.state});
      to_projection_ = plan_over_rows(shape.state, shape.units);
      of_projected_ = add(shape.rows * shape.state);
      of_unprojected_ = add(shape.batch * shape.units);
    }
    if (shape.has_lengths) cleared_data_ = add(shape.rows * shape.features);
    this->add_gemm_workspace();
  }

  void launch(const Queue& queue, const core_cuda_operands& operands) const override {
    const Tape<T> tape = this->layout_.at(operands.reserve);
    go_back(queue, operands, tape);
    distribute(queue, operands, tape);
  }

 private:
  using Operand = RecurrentOperand;

  void go_back(const Queue& queue, const core_cuda_operands& operands, const Tape<T>& tape) const {
    const RecurrenceShape& shape = this->shape_;
    void* const* const incoming = operands.reads + operands.read_count - (this->has_cell() ? 3 : 2);
    auto* const state = static_cast<T*>(operands.writes[Operand::first_state]);
    auto* const cell = this->has_cell() ? static_cast<T*>(operands.writes[Operand::first_cell]) : nullptr;
    T* const of_state_terms = in_workspace<T>(operands, of_state_terms_);
    T* const of_unprojected = in_workspace<T>(operands, of_unprojected_);
    this->copy_state(queue, incoming[1], this->has_cell() ? incoming[2] : nullptr, state, cell);
    for (std::int64_t turn = shape.steps - 1; turn >= 0; --turn) {
      const Step<T> step{shape, tape, shape.step_of(turn), static_cast<const T*>(incoming[0]), state};
      if (shape.projects) {
        T* const of_projected = in_workspace<T>(operands, of_projected_) + (step.step * shape.batch * shape.state);
        launch_each(queue, shape.batch * shape.state, CollectProjected<T>{step, this->state_, of_projected});
        this->multiply_rows(to_unprojected_, queue, operands, of_projected, operands.reads[Operand::projection],
                            of_unprojected);
      }
      launch_each(queue, shape.batch * shape.units,
                  Retreat<T>{step, this->units_, of_unprojected, cell, in_workspace<T>(operands, of_input_terms_),
                             of_state_terms});
      this->multiply_rows(to_state_, queue, operands, of_state_terms + (step.step * shape.batch * shape.gates),
                          operands.reads[Operand::state_weight], state, state);
    }
  }

  void distribute(const Queue& queue, const core_cuda_operands& operands, const Tape<T>& tape) const {
    const RecurrenceShape& shape = this->shape_;
    const auto write = [&](std::size_t operand, const Gemm* gemm, const void* left, const void* right) {
      this->multiply_rows(gemm, queue, operands, left, right, operands.writes[operand]);
    };
    const T* const of_input_terms = in_workspace<T>(operands, of_input_terms_);
    const T* const of_state_terms = in_workspace<T>(operands, of_state_terms_);
    T* const ones = in_workspace<T>(operands, ones_);
    const T* data = static_cast<const T*>(operands.reads[Operand::data]);
    launch_each(queue, shape.rows, FillWithOnes<T>{ones});
    if (shape.has_lengths) {
      T* const cleared = in_workspace<T>(operands, cleared_data_);
      launch_each(queue, shape.rows * shape.features,
                  ClearPadding<T>{tape, Divisor(shape.batch), Divisor(shape.features), data, cleared});
      data = cleared;
    }
    write(Operand::data, to_data_, of_input_terms, operands.reads[Operand::input_weight]);
    write(Operand::input_weight, to_input_weight_, of_input_terms, data);
    write(Operand::state_weight, to_state_weight_, of_state_terms,
          tape.states + (shape.before(0) * shape.batch * shape.state));
    write(Operand::input_bias, to_bias_, ones, of_input_terms);
    write(Operand::state_bias, to_bias_, ones, of_state_terms);
    if (shape.projects)
      write(Operand::projection, to_projection_, in_workspace<T>(operands, of_projected_), tape.inner);
  }

  const Gemm* to_state_;
  const Gemm* to_data_;
  const Gemm* to_input_weight_;
  const Gemm* to_state_weight_;
  const Gemm* to_bias_;
  const Gemm* to_unprojected_ = nullptr;
  const Gemm* to_projection_ = nullptr;
  /// Offsets in the workspace. `of_x` is the gradient of x.
  std::size_t of_input_terms_;
  std::size_t of_state_terms_;
  std::size_t of_projected_ = 0;
  std::size_t of_unprojected_ = 0;
  std::size_t ones_;
  std::size_t cleared_data_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_recurrence_gradient(const core_cuda_recurrent& recurrent,
                                                 const ProductSettings& settings) {
  if (static_cast<DType>(recurrent.dtype) == DType::float64) {
    return std::make_unique<RecurrenceGradient<double>>(recurrent, settings);
  }
  return std::make_unique<RecurrenceGradient<float>>(recurrent, settings);
}

}  // namespace mxcore::cuda
