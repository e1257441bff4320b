#pragma once

#include <vector>

#include "core/backends/cuda/kernels/kernel.h"

namespace mxcore::cuda {

/// Times kernels of one result on the current device, on zeros of these sizes, and waits for them. One whose workspace
/// cannot be had, or whose launch fails, is passed over. It gives 0 at once if there is only one, or no room for the
/// operands.
std::size_t fastest_of(const std::vector<std::unique_ptr<Kernel>>& kernels, const std::vector<std::int64_t>& read_bytes,
                       std::int64_t result_bytes);

}  // namespace mxcore::cuda
