#pragma once

#include <string>
#include <string_view>

#include "core/base/options.h"
#include "core/formats/array_file.h"

namespace mxcore::fuzz {

/// The contents of the tests' small image files whose names end so.
inline Strings sample_images(std::string_view ending) {
  Strings files;
  for (const auto& [name, tensor] : load_arrays("tests/data/images/files.npz")) {
    if (name.ends_with(ending)) files.emplace_back(static_cast<const char*>(tensor.address()), tensor.bytes());
  }
  return files;
}

}  // namespace mxcore::fuzz
