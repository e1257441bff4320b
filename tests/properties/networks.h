// Seeded networks, of the blocks that the back ends fuse, joined in ways that nobody would write by hand.
#pragma once

#include <cstdint>

#include "core/graph/symbol.h"
#include "core/tensor/tensor.h"

namespace mxcore::test {

struct Network {
  Symbol symbol;
  /// Of its one input, "data".
  Shape input;
};

Network random_network(std::uint64_t seed);

/// The input first, and then all the weights, at scales that keep the activations near 1.
NamedTensors random_values(const Network& network, std::uint64_t seed);

}  // namespace mxcore::test
