#pragma once

#include <cstdint>

namespace mxcore::cpu_kernels {

/// to[row * to_stride + column] = from[column * from_stride + row], for elements of any type of 4 bytes.
void transpose_words(void* to, std::int64_t to_stride, const void* from, std::int64_t from_stride, std::int64_t rows,
                     std::int64_t columns);

}  // namespace mxcore::cpu_kernels
