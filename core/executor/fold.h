// Passes that move work on constants out of a program.
#pragma once

#include <functional>
#include <vector>

#include "core/primitives/program.h"

namespace mxcore {

/// Folds constant per-channel factors and offsets after a convolution or matmul into its constant weights and bias.
/// That is how BatchNorm disappears from inference. Squeeze-excitation is made to pool the input of the pointwise
/// convolution before it, so that its scales are known when that convolution stores its results.
Program fold_scales(const Program& program);

/// Runs a program that has no inputs.
using Evaluator = std::function<std::vector<Tensor>(const Program&)>;

/// Replaces each value that depends on constants alone by a Constant. Nothing is computed until a back end asks for
/// one, and its key follows from how it is computed, so that another plan of the same model finds it in the pool.
Program fold_constants(Program program, int threads, const Evaluator& evaluator);

}  // namespace mxcore
