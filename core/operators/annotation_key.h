#pragma once

#include <string_view>

namespace mxcore {

/// Whether an attribute is spelt `__key__`, and so describes its node and is no option of the operator.
inline bool is_annotation(std::string_view key) {
  return key.size() > 4 && key.starts_with("__") && key.ends_with("__");
}

}  // namespace mxcore
