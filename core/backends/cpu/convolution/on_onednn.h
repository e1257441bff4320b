// Any convolution and its gradients on oneDNN, with the data channels-last.
#pragma once

#include "core/backends/cpu/scheduler.h"

namespace mxcore::cpu_kernels {

bool add_onednn_convolution(Scheduler& scheduler, const Group& group);
bool add_onednn_data_gradient(Scheduler& scheduler, const Group& group);
bool add_onednn_weight_gradient(Scheduler& scheduler, const Group& group);

}  // namespace mxcore::cpu_kernels
