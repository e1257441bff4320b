#pragma once

#include <cstdint>

namespace mxcore {

/// How many bytes one byte of a deflate stream can stand for: it spends at least two bits on a run of 258.
inline constexpr std::int64_t greatest_inflation = 1032;

}  // namespace mxcore
