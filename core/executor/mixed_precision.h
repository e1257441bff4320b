#pragma once

#include "core/primitives/program.h"

namespace mxcore {

/// A simplified program with the same inputs and results, in which float32 convolutions, matrix products and
/// recurrences take and give `narrow`, which is float16 or bfloat16. So do the pooling, movement, BatchNorm and simple
/// element-wise functions that lie between two of those. Everything else is in float32 as before: statistics,
/// reductions, softmax, losses, and whatever is computed from weights alone.
Program mix_precision(const Program& program, DType narrow);

}  // namespace mxcore
