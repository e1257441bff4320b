// The two interpreters of a Recipe. All threads take the same steps, so choosing one costs a branch that never
// diverges.
#pragma once

#include "core/backends/cuda/kernels/nest.h"
#include "core/backends/cuda/kernels/recipe.h"
#include "core/primitives/function.h"

namespace mxcore::cuda {

using InputNest = Nest<CORE_CUDA_MAX_INPUTS>;

/// The arrays of one chain. An input that is in neither mask is dense.
struct ChainOperands {
  MXCORE_HOST_DEVICE bool is_scalar(int input) const { return ((scalar_inputs >> input) & 1U) != 0; }
  MXCORE_HOST_DEVICE bool is_strided(int input) const { return ((strided_inputs >> input) & 1U) != 0; }
  MXCORE_HOST_DEVICE std::int64_t offset(int input, std::int64_t index) const {
    return is_strided(input) ? nest->offset(index, input) : is_scalar(input) ? 0 : index;
  }

  /// The inputs, and then the outputs.
  void* const* addresses;
  std::int64_t count;
  std::uint32_t scalar_inputs;
  std::uint32_t strided_inputs;
  const InputNest* nest;
};

template <class T>
[[gnu::noinline]] MXCORE_HOST_DEVICE T evaluate_any(Function function, T a, T b, T c) {
  return evaluate(function, a, b, c);
}

/// For any recipe. A thread takes one element, and computes as the reference kernels do, in 64 bits.
class ExactInterpreter {
 public:
  static constexpr int elements_a_thread = 1;
  static constexpr std::size_t slot_bytes = sizeof(std::uint64_t);

  MXCORE_HOST_DEVICE ExactInterpreter(const ChainOperands& operands, const Block& block, std::int64_t start, int thread)
      : operands_(operands),
        own_(block.shared<std::uint64_t>() + thread),
        threads_(block.threads),
        index_(start + thread) {}

  MXCORE_HOST_DEVICE void run(const Recipe& recipe) const {
    if (index_ >= operands_.count) return;
    for (int turn = 0; turn < recipe.step_count; ++turn) take(recipe.steps[turn]);
    for (int index = 0; index < recipe.output_count; ++index) {
      const RecipeOutput& output = recipe.outputs[index];
      move(slot(output.slot), output.dtype, 0, operands_.addresses[recipe.input_count + index], output.dtype, index_);
    }
  }

 private:
  /// It holds an element of its value's dtype.
  MXCORE_HOST_DEVICE void* slot(int number) const { return own_ + (number * threads_); }

  template <class Visitor>
  MXCORE_HOST_DEVICE static void with_exact_type(DType dtype, const Visitor& visitor) {
    if (is_real(dtype)) return visitor(double{});
    if (dtype == DType::uint64) return visitor(std::uint64_t{});
    return visitor(std::int64_t{});
  }

  MXCORE_HOST_DEVICE static void move(const void* from, DType from_dtype, std::int64_t from_index, void* to,
                                      DType to_dtype, std::int64_t to_index) {
    with_exact_type(from_dtype, [&](auto exact) {
      store_as(to, to_dtype, to_index, load_as<decltype(exact)>(from, from_dtype, from_index));
    });
  }

  MXCORE_HOST_DEVICE void take(const RecipeStep& step) const {
    void* const result = slot(step.slot);
    const int first = step.arguments[0];
    if (step.action == load_input) {
      move(operands_.addresses[first], step.dtype, operands_.offset(first, index_), result, step.dtype, 0);
    } else if (step.action == CORE_CUDA_CONSTANT) {
      store_as(result, step.dtype, 0, step.number);
    } else if (step.action == CORE_CUDA_CAST) {
      move(slot(first), step.from, 0, result, step.dtype, 0);
    } else {
      const auto function = static_cast<Function>(step.action);
      with_exact_type(is_exact_on_integers(function) ? step.dtype : DType::float64, [&](auto exact) {
        const auto argument = [&](int place) {
          return load_as<decltype(exact)>(slot(step.arguments[place]), step.dtype, 0);
        };
        store_as(result, step.dtype, 0, evaluate_any(function, argument(0), argument(1), argument(2)));
      });
    }
  }

  ChainOperands operands_;
  std::uint64_t* own_;
  int threads_;
  std::int64_t index_;
};

/// For a recipe that `fits_floats`. A thread takes two quads of neighbouring elements, so that a warp's accesses are
/// whole and two are in flight. Slots are in shared memory, since registers cannot be chosen at run time.
class FloatInterpreter {
 public:
  static constexpr int lanes = 4;
  static constexpr int quads = 2;
  static constexpr int elements_a_thread = lanes * quads;
  static constexpr std::size_t slot_bytes = sizeof(float) * elements_a_thread;

  MXCORE_HOST_DEVICE FloatInterpreter(const ChainOperands& operands, const Block& block, std::int64_t start, int thread)
      : operands_(operands), own_(block.shared<Quad>() + thread), threads_(block.threads) {
    firsts_[0] = start + (thread * lanes);
    firsts_[1] = firsts_[0] + (threads_ * lanes);
    // Doing one quad twice is cheaper than a second path.
    if (firsts_[1] >= operands.count) firsts_[1] = firsts_[0];
  }

  MXCORE_HOST_DEVICE void run(const Recipe& recipe) const {
    if (firsts_[0] >= operands_.count) return;
    MXCORE_NO_UNROLL
    for (int turn = 0; turn < recipe.step_count; ++turn) {
      const RecipeStep& step = recipe.steps[turn];
      if (step.action == load_input) {
        fetch(step);
      } else if (step.action == CORE_CUDA_CONSTANT) {
        fill(step.slot, static_cast<float>(step.number), static_cast<float>(step.number));
      } else {
        compute(step);
      }
    }
    MXCORE_NO_UNROLL
    for (int index = 0; index < recipe.output_count; ++index) {
      deliver(recipe.outputs[index], operands_.addresses[recipe.input_count + index]);
    }
  }

 private:
  using Quad = Pack<float, lanes>;
  using Offsets = Pack<std::int64_t, quads>;

  MXCORE_HOST_DEVICE Quad& cell(int slot, int quad) const { return own_[((slot * quads) + quad) * threads_]; }
  MXCORE_HOST_DEVICE bool has_whole_quads() const { return firsts_[1] + lanes <= operands_.count; }

  MXCORE_HOST_DEVICE void fill(int slot, float first, float second) const {
    cell(slot, 0) = {{first, first, first, first}};
    cell(slot, 1) = {{second, second, second, second}};
  }

  /// Calls `visitor(slot's element, index)` for those of the thread's elements that exist.
  template <class Visitor>
  MXCORE_HOST_DEVICE void singly(int slot, const Visitor& visitor) const {
    MXCORE_NO_UNROLL
    for (int element = 0; element < elements_a_thread; ++element) {
      const std::int64_t index = (element < lanes ? firsts_[0] : firsts_[1]) + (element % lanes);
      if (index < operands_.count) visitor(cell(slot, element / lanes)[element % lanes], index);
    }
  }

  /// Calls `visitor(first, second)` with pointers to the stored quads at `offsets`, if both are aligned.
  template <class Stored, class Visitor>
  MXCORE_HOST_DEVICE static bool at_once(void* elements, const Offsets& offsets, const Visitor& visitor) {
    Stored* const first = static_cast<Stored*>(elements) + offsets[0];
    Stored* const second = static_cast<Stored*>(elements) + offsets[1];
    if (!is_aligned(first, sizeof(Stored) * lanes) || !is_aligned(second, sizeof(Stored) * lanes)) return false;
    visitor(first, second);
    return true;
  }

  template <class Visitor>
  MXCORE_HOST_DEVICE static bool at_once(DType dtype, void* elements, const Offsets& offsets, const Visitor& visitor) {
    if (dtype == DType::float32) return at_once<float>(elements, offsets, visitor);
    if (dtype == DType::bfloat16) return at_once<BFloat16>(elements, offsets, visitor);
    if (dtype == DType::float16) return at_once<Float16>(elements, offsets, visitor);
    return dtype == DType::uint8 && at_once<std::uint8_t>(elements, offsets, visitor);
  }

  MXCORE_HOST_DEVICE void fetch(const RecipeStep& step) const {
    const int input = step.arguments[0];
    void* const elements = operands_.addresses[input];
    const bool is_strided = operands_.is_strided(input);
    const bool quads_are_in_rows = !is_strided || operands_.nest->extents[0].value() % lanes == 0;
    if (has_whole_quads() && quads_are_in_rows) {
      const Offsets offsets{{operands_.offset(input, firsts_[0]), operands_.offset(input, firsts_[1])}};
      const std::int64_t stride = is_strided ? operands_.nest->strides[input][0] : operands_.is_scalar(input) ? 0 : 1;
      if (stride == 0) {
        fill(step.slot, read_as<float>(elements, step.dtype, offsets[0]),
             read_as<float>(elements, step.dtype, offsets[1]));
        return;
      }
      const auto take = [&](auto* first, auto* second) {
        using Stored = Pack<std::remove_pointer_t<decltype(first)>, lanes>;
        const Stored both[] = {load<Stored>(first), load<Stored>(second)};
        cell(step.slot, 0) = converted_pack<float>(both[0]);
        cell(step.slot, 1) = converted_pack<float>(both[1]);
      };
      if (stride == 1 && at_once(step.dtype, elements, offsets, take)) return;
    }
    singly(step.slot, [&](float& value, std::int64_t index) {
      value = read_as<float>(elements, step.dtype, operands_.offset(input, index));
    });
  }

  MXCORE_HOST_DEVICE void deliver(const RecipeOutput& output, void* elements) const {
    const auto give = [&](auto* first, auto* second) {
      using Stored = std::remove_pointer_t<decltype(first)>;
      store(first, 0, converted_pack<Stored>(Quad(cell(output.slot, 0))));
      store(second, 0, converted_pack<Stored>(Quad(cell(output.slot, 1))));
    };
    if (has_whole_quads() && at_once(output.dtype, elements, firsts_, give)) return;
    singly(output.slot, [&](float value, std::int64_t index) { write_as(elements, output.dtype, index, value); });
  }

  template <class Map>
  MXCORE_HOST_DEVICE static void transform(Quad (&values)[quads], const Map& map) {
    MXCORE_UNROLL
    for (int element = 0; element < elements_a_thread; ++element) {
      float& value = values[element / lanes][element % lanes];
      value = map(value, element / lanes, element % lanes);
    }
  }

  /// Gives false unless the step's function is this one. `values` holds the first argument, and gets the result.
  template <Function Known>
  MXCORE_HOST_DEVICE bool apply(const RecipeStep& step, Quad (&values)[quads]) const {
    if (step.action != static_cast<std::uint8_t>(Known)) return false;
    // The compiler drops the loads of arguments that the function lacks.
    const Quad b[] = {cell(step.arguments[1], 0), cell(step.arguments[1], 1)};
    const Quad c[] = {cell(step.arguments[2], 0), cell(step.arguments[2], 1)};
    transform(values, [&](float a, int quad, int lane) { return evaluate(Known, a, b[quad][lane], c[quad][lane]); });
    return true;
  }

  template <Function... Known>
  MXCORE_HOST_DEVICE bool apply_one_of(const RecipeStep& step, Quad (&values)[quads]) const {
    return (apply<Known>(step, values) || ...);
  }

  MXCORE_HOST_DEVICE void compute(const RecipeStep& step) const {
    using F = Function;
    Quad values[] = {cell(step.arguments[0], 0), cell(step.arguments[0], 1)};
    // What networks and optimizers are made of has code of its own.
    const bool is_done = step.action == CORE_CUDA_CAST ||
                         apply_one_of<F::multiply, F::add, F::subtract, F::relu, F::gate, F::select, F::divide, F::sqrt,
                                      F::maximum, F::minimum, F::less, F::less_equal, F::equal, F::negate, F::abs,
                                      F::leaky, F::sigmoid, F::exp, F::tanh>(step, values);
    if (!is_done) {
      transform(values, [&](float a, int quad, int lane) {
        return evaluate_any(static_cast<Function>(step.action), a, cell(step.arguments[1], quad)[lane], 0.0F);
      });
    }
    if (step.dtype == DType::bfloat16) {
      transform(values, [](float a, int, int) { return converted<float>(converted<BFloat16>(a)); });
    } else if (step.dtype == DType::float16) {
      transform(values, [](float a, int, int) { return converted<float>(converted<Float16>(a)); });
    } else if (step.dtype != DType::float32) {
      transform(values, [&](float a, int, int) { return rounded_through(step.dtype, a); });
    }
    cell(step.slot, 0) = values[0];
    cell(step.slot, 1) = values[1];
  }

  ChainOperands operands_;
  Quad* own_;
  int threads_;
  Offsets firsts_;
};

}  // namespace mxcore::cuda
