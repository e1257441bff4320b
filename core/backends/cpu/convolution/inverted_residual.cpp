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
  const std::optional<Planar> expand = problem_of(scheduler, &first);
  if (!expand || !Bottleneck::can_expand(*expand)) return {};
  Group block;
  const Instruction* next = &first;
  for (const auto is_wanted : {Bottleneck::can_filter, Bottleneck::can_project}) {
    const Group inner = with_epilogue(scheduler, *next, taken);
    const auto is_sum = [](const PostOperation& operation) { return operation.kind == PostOperation::Operand::whole; };
    if (!fits_finish(scheduler, inner) || std::ranges::any_of(post_operations(scheduler, inner), is_sum)) return {};
    block.insert(block.end(), inner.begin(), inner.end());
    next = scheduler.sole_user(inner.back()->outputs[0]);
    const std::optional<Planar> problem = problem_of(scheduler, next);
    if (!problem || next->inputs[0] != inner.back()->outputs[0] || !is_wanted(*problem)) return {};
  }
  if (scheduler.shape(next->outputs[0]).count() == 0) return {};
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
  const auto block = std::make_shared<const Bottleneck>(problems, scheduler.layout(data), scheduler.threads());
  const auto packed = [&](std::size_t layer) {
    const Bottleneck::Packing packing = block->packing(layer);
    return packed_weights(scheduler, groups.at(layer)[0]->inputs[1], packing.format, packing.count, packing.pack);
  };
  Step step{
      .name = "convolution (expand, depthwise, project)",
      .reads = {scheduler.read(data, block->data_layout(scheduler.layout(data))), packed(0), packed(1), packed(2)},
      .writes = {scheduler.scratch(block->scratch_bytes())}};
  for (const Planar& problem : problems) step.flops += problem.flops();
  const std::array finishes = {FinishOperands(scheduler, groups[0], step), FinishOperands(scheduler, groups[1], step),
                               FinishOperands(scheduler, groups[2], step)};
  step.kernel = [block, finishes](Addresses reads, Addresses writes) {
    const auto read = [&](std::size_t index) { return static_cast<const float*>(reads[index]); };
    (*block)({.data = read(0),
              .weights = {read(1), read(2), read(3)},
              .finishes = {finishes[0](reads), finishes[1](reads), finishes[2](reads)},
              .output = static_cast<float*>(writes[0]),
              .scratch = static_cast<float*>(writes[1])});
  };
  finishes[2].add_steps(scheduler, groups[2], std::move(step));
  return true;
}

}  // namespace mxcore::cpu_kernels
