// One product for the input of all steps, and then for each step a product for its state and a launch for its gates.
#include "core/backends/cuda/kernels/recurrence.h"

#include <cmath>
#include <string>

#include "core/backends/cuda/kernels/faults.h"

namespace mxcore::cuda {
namespace {

template <class T>
MXCORE_HOST_DEVICE T sigmoid(T x) {
  return 1 / (1 + std::exp(-x));
}

struct ReadLengths {
  MXCORE_HOST_DEVICE void operator()(std::int64_t sequence) const {
    const auto length = load_as<double>(given, dtype, sequence);
    const bool is_valid = length >= 0 && length <= static_cast<double>(steps);
    if (!is_valid) report_fault(faults, {.kind = CORE_CUDA_BAD_SEQUENCE_LENGTH, .number = length, .limit = steps});
    lengths[sequence] = is_valid ? static_cast<std::int64_t>(length) : 0;
  }

  const void* given;
  DType dtype;
  std::int64_t steps;
  std::int64_t* lengths;
  FaultSlot* faults;
};

template <class T>
struct Step {
  /// Element `index` of the step's [batch, state], which is `value` unless the sequence stands still.
  MXCORE_HOST_DEVICE void emit(std::int64_t index, bool is_running, T value) const {
    const std::int64_t count = shape.batch * shape.state;
    output[(step * count) + index] = is_running ? value : 0;
    tape.states[(shape.after(step) * count) + index] =
        is_running ? value : tape.states[(shape.before(step) * count) + index];
  }

  RecurrenceShape shape;
  Tape<T> tape;
  std::int64_t step;
  T* output;
};

/// For each unit of each sequence.
template <class T>
struct Advance : Step<T> {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const Division place = units.divide(index);
    const std::int64_t count = this->shape.batch * units.value();
    const bool is_running = this->tape.is_running(this->step, place.quotient);
    const T value = is_running ? state_of(index, place) : 0;
    if (!is_running && this->shape.cell == Cell::lstm) {
      T* const cells = this->tape.cells + index;
      cells[this->shape.after(this->step) * count] = cells[this->shape.before(this->step) * count];
    }
    if (this->shape.projects) {
      this->tape.inner[(this->step * count) + index] = value;
    } else {
      this->emit(index, is_running, value);
    }
  }

  MXCORE_HOST_DEVICE T state_of(std::int64_t index, const Division& place) const {
    const RecurrenceShape& sizes = this->shape;
    const std::int64_t width = sizes.units;
    const std::int64_t count = sizes.batch * width;
    const std::int64_t own = (place.quotient * sizes.gates) + place.remainder;
    T* const gate = this->tape.gates + (this->step * sizes.batch * sizes.gates) + own;
    const auto of_input = [&](int which) {
      return gate[which * width] + input_bias[place.remainder + (which * width)];
    };
    const auto of_state = [&](int which) {
      return from_state[own + (which * width)] + state_bias[place.remainder + (which * width)];
    };
    const auto total = [&](int which) { return of_input(which) + of_state(which); };
    if (sizes.cell == Cell::lstm) {
      const T in = gate[0] = sigmoid(total(0));
      const T forget = gate[width] = sigmoid(total(1));
      const T candidate = gate[2 * width] = std::tanh(total(2));
      const T out = gate[3 * width] = sigmoid(total(3));
      T cell = (forget * this->tape.cells[(sizes.before(this->step) * count) + index]) + (in * candidate);
      if (sizes.has_bounds) cell = sizes.bounds.clip(cell);
      this->tape.cells[(sizes.after(this->step) * count) + index] = cell;
      return out * std::tanh(cell);
    }
    if (sizes.cell == Cell::gru) {
      const T reset = gate[0] = sigmoid(total(0));
      const T update = gate[width] = sigmoid(total(1));
      const T inner = this->tape.inner[(this->step * count) + index] = of_state(2);
      const T candidate = gate[2 * width] = std::tanh(of_input(2) + (reset * inner));
      return ((1 - update) * candidate) + (update * this->tape.states[(sizes.before(this->step) * count) + index]);
    }
    const T sum = total(0);
    gate[0] = sizes.cell == Cell::tanh ? std::tanh(sum) : sum < 0 ? 0 : sum;
    return gate[0];
  }

  Divisor units;
  const T* from_state;
  const T* input_bias;
  const T* state_bias;
};

template <class T>
struct EmitProjected : Step<T> {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    this->emit(index, this->tape.is_running(this->step, state.divide(index).quotient), projected[index]);
  }

  Divisor state;
  const T* projected;
};

template <class T>
class Recurrence final : public RecurrenceKernel<T> {
 public:
  Recurrence(const core_cuda_recurrent& recurrent, const ProductSettings& settings)
      : RecurrenceKernel<T>(recurrent), lengths_dtype_(static_cast<DType>(recurrent.lengths_dtype)) {
    const RecurrenceShape& shape = this->shape_;
    this->name = std::string(settings.library.name()) + " recurrence";
    const auto plan_layer = [&](std::int64_t rows, std::int64_t inputs, std::int64_t outputs) {
      return this->plan_product(settings, {.right_transposed = 1, .m = rows, .n = outputs, .k = inputs});
    };
    of_input_ = plan_layer(shape.rows, shape.features, shape.gates);
    of_state_ = plan_layer(shape.batch, shape.state, shape.gates);
    if (shape.projects) project_ = plan_layer(shape.batch, shape.units, shape.state);
    if (recurrent.pass == CORE_CUDA_FOR_TRAINING) {
      this->reserve_bytes = this->layout_.bytes();
    } else {
      this->add_workspace(this->layout_.bytes());
    }
    product_ = this->add_workspace(shape.batch * greater(shape.gates, shape.state) * sizeof(T));
    this->add_gemm_workspace();
  }

  void launch(const Queue& queue, const core_cuda_operands& operands) const override {
    using Operand = RecurrentOperand;
    const RecurrenceShape& shape = this->shape_;
    void* const* const reads = operands.reads;
    const Tape<T> tape = this->layout_.at(this->reserve_bytes != 0 ? operands.reserve : operands.workspace);
    T* const product = in_workspace<T>(operands, product_);
    const auto state_at = [&](std::int64_t slot) { return tape.states + (slot * shape.batch * shape.state); };
    const auto cell_at = [&](std::int64_t slot) {
      return this->has_cell() ? tape.cells + (slot * shape.batch * shape.units) : nullptr;
    };

    if (shape.has_lengths) {
      launch_each(
          queue, shape.batch,
          ReadLengths{reads[shape.differentiable_count()], lengths_dtype_, shape.steps, tape.lengths, queue.faults});
    }
    const std::int64_t start = shape.before(shape.step_of(0));
    this->copy_state(queue, reads[Operand::first_state], this->has_cell() ? reads[Operand::first_cell] : nullptr,
                     state_at(start), cell_at(start));
    this->multiply_rows(of_input_, queue, operands, reads[Operand::data], reads[Operand::input_weight], tape.gates);
    for (std::int64_t turn = 0; turn < shape.steps; ++turn) {
      const Step<T> step{shape, tape, shape.step_of(turn), static_cast<T*>(operands.writes[0])};
      this->multiply_rows(of_state_, queue, operands, state_at(shape.before(step.step)), reads[Operand::state_weight],
                          product);
      launch_each(queue, shape.batch * shape.units,
                  Advance<T>{step, this->units_, product, static_cast<const T*>(reads[Operand::input_bias]),
                             static_cast<const T*>(reads[Operand::state_bias])});
      if (!shape.projects) continue;
      this->multiply_rows(project_, queue, operands, tape.inner + (step.step * shape.batch * shape.units),
                          reads[Operand::projection], product);
      launch_each(queue, shape.batch * shape.state, EmitProjected<T>{step, this->state_, product});
    }
    const std::int64_t end = shape.after(shape.step_of(shape.steps - 1));
    this->copy_state(queue, state_at(end), cell_at(end), operands.writes[1],
                     this->has_cell() ? operands.writes[2] : nullptr);
  }

 private:
  DType lengths_dtype_;
  const Gemm* of_input_;
  const Gemm* of_state_;
  const Gemm* project_ = nullptr;
  std::size_t product_;
};

}  // namespace

std::unique_ptr<Kernel> make_recurrence(const core_cuda_recurrent& recurrent, const ProductSettings& settings) {
  if (static_cast<DType>(recurrent.dtype) == DType::float64) {
    return std::make_unique<Recurrence<double>>(recurrent, settings);
  }
  return std::make_unique<Recurrence<float>>(recurrent, settings);
}

}  // namespace mxcore::cuda
