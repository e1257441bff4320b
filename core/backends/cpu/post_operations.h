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

/// One for each instruction but the first of a group that `with_epilogue` made.
std::vector<PostOperation> post_operations(const Scheduler& scheduler, const Group& group);

std::int64_t channel_axis(const Instruction& product, const Shape& output);

}  // namespace mxcore::cpu_kernels
