#pragma once

#include "core/primitives/program.h"

namespace mxcore {

/// Whether the instruction's primitive is one of `Kinds`.
template <class... Kinds>
bool is_any(const Instruction& instruction) {
  return (... || (instruction.as<Kinds>() != nullptr));
}

}  // namespace mxcore
