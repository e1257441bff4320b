#include "core/backends/cpu/post_operations.h"

#include <algorithm>
#include <cmath>

#include "core/backends/cpu/kernels.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/matmul.h"
#include "core/primitives/rewrite.h"

namespace mxcore::cpu_kernels {
namespace {

/// What `follower` does to `value`, which comes from `product`, if a kernel can do it.
std::optional<PostOperation> match(const Scheduler& scheduler, const Instruction& product, ValueId value,
                                   const Instruction& follower) {
  using enum Function;
  using Operand = PostOperation::Operand;
  const auto* const elementwise = follower.as<Elementwise>();
  const Shape& shape = scheduler.shape(value);
  if (elementwise == nullptr || scheduler.shape(follower.outputs[0]) != shape) return std::nullopt;
  const Function function = elementwise->function;
  if (function == relu || function == sigmoid || function == tanh) return PostOperation{function};
  const bool is_linear = function == add || function == multiply || (function == leaky && follower.inputs[0] == value);
  if (!is_linear && function != maximum && function != minimum) return std::nullopt;

  const ValueId other = follower.inputs[follower.inputs[0] == value ? 1 : 0];
  if (const auto* const scalar = produced_by<Scalar>(scheduler.program(), other)) {
    const auto number = static_cast<float>(scalar->value);
    if (!std::isfinite(number)) return std::nullopt;
    return PostOperation{function, Operand::number, number};
  }
  const Shape& operand = scheduler.shape(other);
  if (function == add && operand == shape) return PostOperation{function, Operand::whole, 0, other};
  const std::int64_t axis = channel_axis(product, shape);
  const std::int64_t own_axis = axis - (shape.rank() - operand.rank());
  const bool per_channel = own_axis >= 0 && operand[own_axis] == shape[axis] && operand.count() == shape[axis];
  if (!per_channel || !is_linear) return std::nullopt;
  return PostOperation{function, Operand::per_channel, 0, other};
}

/// The group with `follower`, which may be null, and each sole user after that, as far as a kernel can do them.
Group extended(const Scheduler& scheduler, Group group, const Instruction* follower,
               const std::function<bool(const Instruction*)>& taken) {
  constexpr std::size_t longest = 8;
  const auto is_sum = [](const PostOperation& operation) { return operation.kind == PostOperation::Operand::whole; };
  while (group.size() < longest && follower != nullptr && !taken(follower)) {
    const std::optional<PostOperation> operation = match(scheduler, *group[0], group.back()->outputs[0], *follower);
    if (!operation || (is_sum(*operation) && std::ranges::any_of(post_operations(scheduler, group), is_sum))) break;
    group.push_back(follower);
    follower = scheduler.sole_user(follower->outputs[0]);
  }
  return group;
}

}  // namespace

std::int64_t channel_axis(const Instruction& product, const Shape& output) {
  return product.as<MatMul>() != nullptr ? output.rank() - 1 : 1;
}

std::vector<PostOperation> post_operations(const Scheduler& scheduler, const Group& group) {
  std::vector<PostOperation> operations;
  for (std::size_t index = 1; index < group.size(); ++index) {
    operations.push_back(
        match(scheduler, *group[0], group[index - 1]->outputs[0], *group[index]).value_or(PostOperation()));
  }
  return operations;
}

Group with_epilogue(const Scheduler& scheduler, const Instruction& product,
                    const std::function<bool(const Instruction*)>& taken) {
  return extended(scheduler, {&product}, scheduler.sole_user(product.outputs[0]), taken);
}

Group with_forked_epilogue(const Scheduler& scheduler, const Instruction& convolution,
                           const std::function<bool(const Instruction*)>& taken) {
  Group stem = with_epilogue(scheduler, convolution, taken);
  const auto is_addition = [](const PostOperation& operation) { return operation.function == Function::add; };
  const std::vector<const Instruction*>& users = scheduler.users(stem.back()->outputs[0]);
  if (users.size() < 2 || users[0]->stage != convolution.stage ||
      !std::ranges::all_of(post_operations(scheduler, stem), is_addition)) {
    return stem;
  }
  // The group runs where its last member stands, so all other users must come after that.
  Group forked = extended(scheduler, stem, users[0], taken);
  while (forked.size() > stem.size() && forked.back() >= users[1]) forked.pop_back();
  return forked;
}

std::size_t before_fork(const Scheduler& scheduler, const Group& group) {
  std::size_t count = 1;
  while (count < group.size() && scheduler.sole_user(group[count - 1]->outputs[0]) != nullptr) ++count;
  return count;
}

}  // namespace mxcore::cpu_kernels
