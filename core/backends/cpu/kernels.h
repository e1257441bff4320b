// The CPU's kernels, by family. Each `add_` function adds the steps of a group and defines its values, or returns
// false, having added nothing that matters, if it has no kernel for that group. None is given an empty tensor.
#pragma once

#include "core/backends/cpu/scheduler.h"

namespace mxcore::cpu_kernels {

/// A Convolution or MatMul with the element-wise instructions after it that its kernel can apply to each result.
/// `taken` tells those that are in another group.
Group with_epilogue(const Scheduler& scheduler, const Instruction& product,
                    const std::function<bool(const Instruction*)>& taken);

bool add_convolution(Scheduler& scheduler, const Group& group);
bool add_convolution_data_gradient(Scheduler& scheduler, const Group& group);
bool add_convolution_weight_gradient(Scheduler& scheduler, const Group& group);
bool add_matmul(Scheduler& scheduler, const Group& group);
bool add_sparse_product(Scheduler& scheduler, const Group& group);
bool add_pooling(Scheduler& scheduler, const Group& group);
bool add_pooling_gradient(Scheduler& scheduler, const Group& group);
bool add_softmax(Scheduler& scheduler, const Group& group);

/// Whether a MatMul or Softmax is done sooner than oneDNN would have started, which takes it about a microsecond.
bool is_tiny(const Scheduler& scheduler, const Instruction& instruction);
bool add_tiny_matmul(Scheduler& scheduler, const Group& group);
bool add_tiny_softmax(Scheduler& scheduler, const Group& group);

/// Element-wise instructions with outputs of one type, in one pass over memory.
bool add_chain(Scheduler& scheduler, const Group& group);
inline constexpr std::size_t longest_chain = 32;

bool add_cast(Scheduler& scheduler, const Group& group);
bool add_iota(Scheduler& scheduler, const Group& group);
bool add_random(Scheduler& scheduler, const Group& group);
bool add_reduce(Scheduler& scheduler, const Group& group);
bool add_arg_reduce(Scheduler& scheduler, const Group& group);
bool add_reshape(Scheduler& scheduler, const Group& group);
bool add_strided_copy(Scheduler& scheduler, const Group& group);
bool add_slice_update(Scheduler& scheduler, const Group& group);
bool add_concat(Scheduler& scheduler, const Group& group);
bool add_gather(Scheduler& scheduler, const Group& group);
bool add_scatter(Scheduler& scheduler, const Group& group);
bool add_arg_sort(Scheduler& scheduler, const Group& group);
bool add_cumulative_sum(Scheduler& scheduler, const Group& group);

}  // namespace mxcore::cpu_kernels
