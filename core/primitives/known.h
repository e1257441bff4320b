// Small values that are known while a program is still being built, such as shapes and what is computed from them.
#pragma once

#include "core/primitives/program.h"

namespace mxcore {

/// The most elements that a known value, or any step towards it, may have.
inline constexpr std::int64_t largest_known = 1 << 20;

/// A small host tensor that nobody will change, as a value. It is known by its elements, and so needs no key.
Value literal(Program& program, const Tensor& tensor);

/// The elements of `value` in host memory, computed now by reference kernels. None if it depends on an input of its
/// program, or is too large, or too much work. The caller must not change them.
Tensor known_contents(Value value);

}  // namespace mxcore
