// Convolutions of 3x3 and 5x5 at stride 1 by Winograd's method, which takes up to a quarter of the multiplications.
#pragma once

#include "core/backends/cpu/convolution/planar.h"
#include "core/backends/cpu/scheduler.h"

namespace mxcore::cpu_kernels {

bool add_winograd(Scheduler& scheduler, const Group& group, const Planar& problem);
bool add_winograd_data_gradient(Scheduler& scheduler, const Group& group, const Planar& problem);
bool add_winograd_weight_gradient(Scheduler& scheduler, const Group& group, const Planar& problem);

}  // namespace mxcore::cpu_kernels
