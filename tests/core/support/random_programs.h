// Seeded programs that mix layouts, fusions, folding and in-place steps in ways that nobody would write by hand.
#pragma once

#include <cstdint>

#include "tests/core/support/programs.h"

namespace mxcore::test {

Tensors random_program_inputs();

/// It has three outputs of the type of the first two inputs.
Builder random_program(std::uint64_t seed);

}  // namespace mxcore::test
