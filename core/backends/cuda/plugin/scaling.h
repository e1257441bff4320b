#pragma once

#include "core/base/dtype.h"

namespace mxcore::cuda {

/// The host's address of 1 or 0, as cuBLASLt and cuDNN take a scaling factor: a double for float64 data, and a float
/// for all other, that of 16 bits included.
inline const void* scaling(DType dtype, bool is_one) {
  static constexpr float floats[] = {0, 1};
  static constexpr double doubles[] = {0, 1};
  const int index = is_one ? 1 : 0;
  return dtype == DType::float64 ? static_cast<const void*>(&doubles[index]) : &floats[index];
}

}  // namespace mxcore::cuda
