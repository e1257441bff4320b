#include "core/backends/cuda/kernels/recipe.h"

#include <algorithm>
#include <array>
#include <span>

#include "core/backends/cuda/kernels/elements.h"
#include "core/primitives/function.h"

namespace mxcore::cuda {
namespace {

std::span<const std::uint8_t> arguments_of(const core_cuda_operation& operation) {
  if (operation.function == CORE_CUDA_CONSTANT) return {};
  if (operation.function == CORE_CUDA_CAST) return {operation.arguments, 1};
  return {operation.arguments, arity(static_cast<Function>(operation.function))};
}

bool fits_a_float(const RecipeStep& step) {
  if (step.dtype == DType::float32) return true;
  return element_bytes(step.dtype) <= 2 && (is_real(step.dtype) || step.action >= load_input);
}

class RecipeWriter {
 public:
  RecipeWriter(const core_cuda_formula& formula, Recipe& recipe) : formula_(formula), recipe_(recipe) {
    slots_.fill(-1);
    for (int index = 0; index < formula.operation_count; ++index) {
      for (const int argument : arguments_of(formula.operations[index])) ++uses_left_[argument];
    }
    for (int index = 0; index < formula.output_count; ++index) ++uses_left_[formula.outputs[index]];
  }

  /// Adds the value's step, unless it has one.
  std::uint8_t slot_of(int value) {
    if (slots_[value] < 0) add_step(value);
    return static_cast<std::uint8_t>(slots_[value]);
  }

  DType dtype_of_value(int value) const {
    return static_cast<DType>(value < formula_.input_count ? formula_.input_dtypes[value] : operation(value).dtype);
  }

 private:
  const core_cuda_operation& operation(int value) const { return formula_.operations[value - formula_.input_count]; }

  void add_step(int value) {
    RecipeStep step{.action = load_input, .dtype = dtype_of_value(value)};
    if (value < formula_.input_count) {
      step.arguments[0] = static_cast<std::uint8_t>(value);
    } else {
      step.action = operation(value).function;
      step.number = operation(value).number;
      const std::span<const std::uint8_t> arguments = arguments_of(operation(value));
      for (std::size_t index = 0; index < 3 && !arguments.empty(); ++index) {
        step.from = dtype_of_value(arguments[0]);
        step.arguments[index] = slot_of(arguments[index < arguments.size() ? index : 0]);
      }
      for (const int argument : arguments) {
        if (--uses_left_[argument] == 0) is_taken_[slots_[argument]] = false;
      }
    }
    slots_[value] = static_cast<int>(std::find(is_taken_.begin(), is_taken_.end(), false) - is_taken_.begin());
    is_taken_[slots_[value]] = true;
    step.slot = static_cast<std::uint8_t>(slots_[value]);
    recipe_.slot_count = std::max(recipe_.slot_count, step.slot + 1);
    recipe_.fits_floats = recipe_.fits_floats && fits_a_float(step);
    recipe_.steps[recipe_.step_count++] = step;
  }

  const core_cuda_formula& formula_;
  Recipe& recipe_;
  std::array<int, most_recipe_steps> slots_{};
  std::array<int, most_recipe_steps> uses_left_{};
  std::array<bool, most_recipe_steps> is_taken_{};
};

}  // namespace

Recipe::Recipe(const core_cuda_formula& formula)
    : input_count(formula.input_count), output_count(formula.output_count) {
  RecipeWriter writer(formula, *this);
  for (int index = 0; index < formula.operation_count; ++index) {
    if (formula.operations[index].function != CORE_CUDA_CONSTANT) writer.slot_of(input_count + index);
  }
  for (int index = 0; index < output_count; ++index) {
    outputs[index] = {writer.slot_of(formula.outputs[index]), writer.dtype_of_value(formula.outputs[index])};
  }
  for (int index = 0; fits_floats && index < step_count; ++index) {
    steps[index].number = rounded_through(steps[index].dtype, steps[index].number);
  }
}

}  // namespace mxcore::cuda
