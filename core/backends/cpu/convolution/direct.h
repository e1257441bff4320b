// Direct convolutions, for the shapes whose channels are too few to make a good matrix product.
#pragma once

#include "core/backends/cpu/convolution/planar.h"
#include "core/backends/cpu/scheduler.h"
#include "core/primitives/convolution.h"

namespace mxcore::cpu_kernels {

/// None for a convolution over three axes.
std::optional<Planar> planar_of(const Scheduler& scheduler, const ConvolutionGeometry& geometry, ValueId data_value,
                                ValueId output_value);

/// Groups of 1 to 16 channels, each with as many filters.
bool add_narrow_convolution(Scheduler& scheduler, const Group& group, const Planar& problem);
bool add_narrow_data_gradient(Scheduler& scheduler, const Group& group, const Planar& problem);
bool add_narrow_weight_gradient(Scheduler& scheduler, const Group& group, const Planar& problem);

/// One group of a few channels, as pictures have. The data is read in the layout that it has.
bool add_stem_convolution(Scheduler& scheduler, const Group& group, const Planar& problem);
bool add_stem_weight_gradient(Scheduler& scheduler, const Group& group, const Planar& problem);

/// One group of a few channels, or an output that is much smaller than the data at a stride of 1.
bool add_scattered_data_gradient(Scheduler& scheduler, const Group& group, const Planar& problem);

/// A convolution, a depthwise one and a pointwise one, each with its epilogue, that are better run as one.
/// Empty if no such block begins with `first`. `taken` is as for `with_epilogue`.
Group with_inverted_residual(const Scheduler& scheduler, const Instruction& first,
                             const std::function<bool(const Instruction*)>& taken);
bool add_inverted_residual(Scheduler& scheduler, const Group& group);

}  // namespace mxcore::cpu_kernels
