#pragma once

#include "core/backends/cpu/scheduler.h"

namespace mxcore::cpu_kernels {

/// A BatchNorm with the relu after it, or a BatchNormGradient with the gradient of that relu before it.
Group with_relu(const Scheduler& scheduler, const Instruction& normalization);

bool add_batch_norm(Scheduler& scheduler, const Group& group);
bool add_batch_norm_gradient(Scheduler& scheduler, const Group& group);

}  // namespace mxcore::cpu_kernels
