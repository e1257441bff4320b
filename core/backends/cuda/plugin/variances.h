// Between variances and 1 / sqrt(variance + epsilon).
#pragma once

#include "core/backends/cuda/kernels/kernel.h"

namespace mxcore::cuda {

void invert_deviations(const Queue& queue, std::int64_t count, double epsilon, const float* variances, float* inverses);
/// The error is that of rounding variance + epsilon, so a variance far below epsilon keeps few digits, which nothing
/// that adds epsilon to it again can notice.
void recover_variances(const Queue& queue, std::int64_t count, double epsilon, const float* inverses, float* variances);

}  // namespace mxcore::cuda
