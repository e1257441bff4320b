#pragma once

#include <cstddef>
#include <optional>

#include "core/base/error.h"
#include "core/base/shape.h"

namespace mxcore {

/// The bytes of the tensor that a file's header claims, or nothing if no tensor can have that shape.
inline std::optional<std::size_t> claimed_bytes(const TensorType& type) {
  try {
    return type.bytes();
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace mxcore
