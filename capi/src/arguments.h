// Reading the arguments that stand for one of the core's values.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "capi/src/guard.h"
#include "core/base/shape.h"
#include "core/tensor/device.h"

namespace mxcore::capi {

Shape read_shape(const std::int64_t* shape, std::int64_t rank, std::int64_t least_extent);
/// NULL is the CPU.
Device& read_device(const char* name);

inline std::string_view read_bytes(const void* bytes, std::int64_t size) {
  const std::span<const char> elements = read_array(static_cast<const char*>(bytes), size, "bytes");
  return {elements.data(), elements.size()};
}

template <class Settings>
Settings read_settings(const char* const* options) {
  Settings settings;
  configure(settings, read_options(options));
  return settings;
}

}  // namespace mxcore::capi
