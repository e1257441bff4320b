// Products of batches of matrices.
#pragma once

#include "core/primitives/program.h"

namespace mxcore {

/// The shape of NumPy's `matmul`: batch axes broadcast, and a vector stands for one row or column. Extents may be
/// unknown. Fails if the two do not fit.
Shape broadcast_matmul_shape(const Shape& left, const Shape& right);
Value broadcast_matmul(Value left, Value right);

}  // namespace mxcore
