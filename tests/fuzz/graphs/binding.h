// Does with a graph what its users would.
#pragma once

#include <cstdint>

#include "core/graph/symbol.h"
#include "core/tensor/tensor.h"

namespace mxcore::fuzz {

/// Infers the graph's types, choosing the sizes that it leaves open, and compiles it for prediction and for training.
/// If it is small, it is also exported to ONNX, and run both ways on values that follow from `seed`, or on `weights`
/// where those have any. False if prediction was refused.
bool bind_and_run(const Symbol& symbol, const NamedTensors& weights, std::uint64_t seed);

}  // namespace mxcore::fuzz
