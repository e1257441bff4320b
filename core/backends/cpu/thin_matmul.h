#pragma once

#include "core/backends/cpu/scheduler.h"

namespace mxcore::cpu_kernels {

/// Whether a MatMul has so few rows or so little depth that memory bounds its speed, as a dense layer's three products
/// do on a small batch.
bool is_thin(const Scheduler& scheduler, const Instruction& product);
bool add_thin_matmul(Scheduler& scheduler, const Group& group);

}  // namespace mxcore::cpu_kernels
