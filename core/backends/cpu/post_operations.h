// The element-wise instructions that a convolution or matmul applies to each result before it is stored.
#pragma once

#include "core/backends/cpu/scheduler.h"
#include "core/primitives/function.h"

namespace mxcore::cpu_kernels {

/// `function(result, operand)`, in which the order matters only for `leaky`.
struct PostOperation {
  enum class Operand : std::uint8_t { none, number, per_channel, whole };
  Function function = Function::relu;
  Operand kind = Operand::none;
  float number = 0;
  ValueId operand = 0;
};

/// `with_epilogue` for a convolution, which may go on past one value that others need too. So a pre-activation block's
/// last convolution gives both its residual sum and the BatchNorm and relu of that.
Group with_forked_epilogue(const Scheduler& scheduler, const Instruction& convolution,
                           const std::function<bool(const Instruction*)>& taken);
/// How many of a group's instructions it takes to compute that value; all, if there is none.
std::size_t before_fork(const Scheduler& scheduler, const Group& group);

/// One for each instruction but the first of a group that `with_epilogue` or `with_forked_epilogue` made.
std::vector<PostOperation> post_operations(const Scheduler& scheduler, const Group& group);

std::int64_t channel_axis(const Instruction& product, const Shape& output);

}  // namespace mxcore::cpu_kernels
