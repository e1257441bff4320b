// The program that updates all the tensors of one call.
#pragma once

#include <cstddef>
#include <vector>

#include "core/optimize/update_rule.h"
#include "core/primitives/program.h"
#include "core/primitives/sparse.h"

namespace mxcore {

/// Whether the rule keeps a master copy of a weight of this dtype.
bool has_master_copy(const UpdateRule& rule, DType weight);

/// `types` has each weight's type, and then its gradient's. For each such pair, the program's inputs are the weight,
/// the gradient or its parts, the rule's state, any master copy, and then as scalars of the working dtype the factor
/// that rescales the gradient, and the rule's coefficients. It has no outputs.
/// If it `is_conditional`, a last input, a float32 scalar, leaves everything as it was if it is 0.
Program update_program(const UpdateRule& rule, const std::vector<StoredType>& types, bool is_conditional = false);

}  // namespace mxcore
