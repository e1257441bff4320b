// The annotations that give a variable's type.
#pragma once

#include <string_view>

#include "core/base/options.h"
#include "core/base/shape.h"

namespace mxcore {

/// Marks a variable whose `__shape__` came from a file in NumPy mode, where extent 0 and rank 0 are real.
inline constexpr std::string_view literal_shape_key = "__is_np_shape__";

/// What a variable's `__shape__` and `__dtype__` say. Fails if one is malformed.
PartialType declared_type(const Options& attributes);

}  // namespace mxcore
