#pragma once

#include <span>

#include "core/primitives/program.h"

namespace mxcore {

/// Two for each multiply-add that the convolutions, matrix products and recurrences among `instructions` take when
/// computed the plain way, padding included. Other primitives count nothing, since memory bounds their speed.
double flops_of(const Program& program, std::span<const Instruction* const> instructions);

}  // namespace mxcore
