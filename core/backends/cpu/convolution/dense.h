// Convolutions of one group as matrix products, which read the data where it lies.
#pragma once

#include "core/backends/cpu/convolution/dense_products.h"
#include "core/backends/cpu/convolution/planar.h"
#include "core/backends/cpu/scheduler.h"

namespace mxcore::cpu_kernels {

bool suits_dense(const Planar& problem, const DenseKernels& kernels);

bool add_dense_convolution(Scheduler& scheduler, const Group& group, const Planar& problem);
bool add_dense_data_gradient(Scheduler& scheduler, const Group& group, const Planar& problem);
bool add_dense_weight_gradient(Scheduler& scheduler, const Group& group, const Planar& problem);

}  // namespace mxcore::cpu_kernels
