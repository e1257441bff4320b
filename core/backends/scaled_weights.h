// Weights with a factor folded into each row, from which the weights themselves can be had back.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/primitives/sources.h"

namespace mxcore {

/// `weights`, which are float32 and not empty, times a factor for each position along their first axis. When a pool
/// keeps the product, `weights.on_kept` learns how to undo it, for which one more bit of each element is stored.
/// One thread at a time may use the result.
std::shared_ptr<Constant> scaled_weights(std::string key, const Constant& weights, std::function<Tensor()> factors,
                                         int threads);

}  // namespace mxcore
