#pragma once

#include "core/primitives/program.h"

namespace mxcore::cpu_kernels {

/// Max pooling hands each gradient to one element. So the gradient of a relu before it, and the sum for a bias before
/// that, can be taken on the pooled tensor, which is several times smaller.
Program shrink_pooling_gradients(Program program);

}  // namespace mxcore::cpu_kernels
