// The post-operations of a convolution or matmul, in oneDNN's terms.
#pragma once

#include "core/backends/cpu/onednn.h"

namespace mxcore::cpu_kernels {

/// For a group made by `with_epilogue`.
dnnl::primitive_attr epilogue_attributes(const Scheduler& scheduler, const Group& group, const Shape& destination);

/// Gives the step its data, its bias if it has one, the epilogue's operands and its destination, and finishes it.
void finish_product(Scheduler& scheduler, OneDnnStep& step, const Group& group, const Shape& destination,
                    Layout layout);

/// Whether to use a primitive. oneDNN's own reference kernel, which some epilogues bring, is slower than not fusing.
bool is_worth_running(const dnnl::primitive_desc_base& description, const Group& group);

}  // namespace mxcore::cpu_kernels
