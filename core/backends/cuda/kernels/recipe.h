// A chain's formula as steps on a few slots, in the form that its kernels interpret.
#pragma once

#include <cstdint>

#include "core/backends/cuda/plugin/kernels.h"
#include "core/base/dtype.h"

namespace mxcore::cuda {

inline constexpr int most_recipe_steps = int{CORE_CUDA_MAX_INPUTS} + int{CORE_CUDA_MAX_OPERATIONS};
/// In place of a Function.
inline constexpr std::uint8_t load_input = 253;

struct RecipeStep {
  /// A Function, CORE_CUDA_CAST, CORE_CUDA_CONSTANT or `load_input`.
  std::uint8_t action;
  DType dtype;
  /// That of a cast's argument.
  DType from;
  std::uint8_t slot;
  /// Slots, of which those that a Function lacks repeat the first. The result's may be one of them. For a load, the
  /// first is the input's number.
  std::uint8_t arguments[3];
  /// A constant's. Where `fits_floats`, it is rounded to its dtype.
  double number;
};

struct RecipeOutput {
  std::uint8_t slot;
  DType dtype;
};

struct Recipe {
  /// Each input and constant is fetched just before its first use, and a slot is reused after its last.
  explicit Recipe(const core_cuda_formula& formula);

  int input_count;
  int output_count;
  int step_count = 0;
  int slot_count = 0;
  /// Whether a float holds each value exactly, and no arithmetic is on integers.
  bool fits_floats = true;
  RecipeOutput outputs[CORE_CUDA_MAX_OUTPUTS] = {};
  RecipeStep steps[most_recipe_steps] = {};
};

}  // namespace mxcore::cuda
