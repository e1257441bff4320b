// A small graph for every operator, from the tables of tests/core/operators.
#pragma once

#include "core/base/options.h"

namespace mxcore::fuzz {

/// Each variable has the shape of its row in `__shape__`.
Strings symbol_seeds();
/// Those graphs exported, and the small files of tests/data/onnx.
Strings onnx_seeds();

}  // namespace mxcore::fuzz
