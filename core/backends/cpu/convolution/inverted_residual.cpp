// Finds expand, depthwise and project in a program, and adds them as one step.
#include <algorithm>

#include "core/backends/cpu/convolution/bottleneck.h"
#include "core/backends/cpu/convolution/direct.h"
#include "core/backends/cpu/convolution/steps.h"
#include "core/backends/cpu/kernels.h"
#include "core/backends/cpu/post_operations.h"

namespace mxcore::cpu_kernels {
namespace {

std::optional<Planar> problem_of(const Scheduler& scheduler, const Instruction* instruction) {
  const auto* const convolution = instruction == nullptr ? nullptr : instruction->as<Convolution>();
  if (convolution == nullptr) return std::nullopt;
  return planar_of(scheduler, convolution->geometry, instruction->inputs[0], instruction->outputs[0]);
}

}  // namespace

Group with_inverted_residual(const Scheduler& scheduler, const Instruction& first,
                             const std::function<bool(const Instruction*)>& taken) {
  Group block;
  const Instruction* next = &first;
  const auto is_next = [&](bool (*can_be)(const Planar&)) {
    const std::optional<Planar> problem = problem_of(scheduler, next);
    return problem && scheduler.shape(next->outputs[0]).count() > 0 && can_be(*problem);
  };
  const auto take_inner = [&] {
    const Group inner = with_epilogue(scheduler, *next, taken);
    const auto is_sum = [](const PostOperation& operation) { return operation.kind == PostOperation::Operand::whole; };
    if (!fits_finish(scheduler, inner) || std::ranges::any_of(post_operations(scheduler, inner), is_sum)) return false;
    block.insert(block.end(), inner.begin(), inner.end());
    const ValueId value = inner.back()->outputs[0];
    next = scheduler.sole_user(value);
    return next != nullptr && next->inputs[0] == value && !taken(next);
  };
  const bool is_block = is_next(Bottleneck::can_expand) && take_inner() && is_next(Bottleneck::can_filter) &&
                        take_inner() && is_next(Bottleneck::can_project);
  if (!is_block) return {};
  std::ranges::copy(with_epilogue(scheduler, *next, taken), std::back_inserter(block));
  return block;
}

bool add_inverted_residual(Scheduler& scheduler, const Group& group) {
  std::array<Group, 3> groups;
  std::array<Planar, 3> problems;
  for (std::size_t count = 0; const Instruction* const member : group) {
    if (const std::optional<Planar> problem = problem_of(scheduler, member)) problems.at(count++) = *problem;
    groups.at(count - 1).push_back(member);
  }
  const ValueId data = group[0]->inputs[0];
  const Layout layout = scheduler.layout(data);
  const auto block =
      std::make_shared<const Bottleneck>(problems[0], problems[1], problems[2], layout, scheduler.threads());
  const ThreadScratch slots = scheduler.thread_scratch(block->slot_size());
  Step step{.name = "convolution (expand, depthwise, project)",
            .reads = {scheduler.read(data, block->data_layout(layout))},
            .writes = {slots.buffer, scheduler.scratch(block->slice_sums_bytes())}};
  for (std::size_t layer = 0; layer < groups.size(); ++layer) {
    step.flops += problems[layer].flops();
    step.reads.push_back(block->packing(layer).add(scheduler, groups[layer][0]->inputs[1]));
  }
  const std::array finishes = {FinishOperands(scheduler, groups[0], step), FinishOperands(scheduler, groups[1], step),
                               FinishOperands(scheduler, groups[2], step)};
  step.kernel = [block, finishes, slots](Addresses reads, Addresses writes) {
    const auto read = [&](std::size_t index) { return static_cast<const float*>(reads[index]); };
    (*block)({.data = read(0),
              .weights = {read(1), read(2), read(3)},
              .finishes = {finishes[0](reads, writes), finishes[1](reads, writes), finishes[2](reads, writes)},
              .output = static_cast<float*>(writes[0]),
              .slots = static_cast<float*>(writes[1]),
              .slot_stride = slots.stride,
              .slice_sums = static_cast<float*>(writes[2])});
  };
  finishes[2].add_steps(scheduler, groups[2], std::move(step));
  return true;
}

}  // namespace mxcore::cpu_kernels
