#include "core/backends/cuda/order.h"

#include <algorithm>
#include <ranges>

#include "core/primitives/elementwise.h"
#include "core/primitives/kinds.h"

namespace mxcore::cuda {
namespace {

using scheduling::ScheduleBuilder;

bool joins_chains(const Instruction* instruction) { return is_any<Elementwise, Cast>(*instruction); }

bool is_lone_cast_of_input(const ScheduleBuilder& scheduler, const Instruction& instruction) {
  return is_any<Cast>(instruction) && scheduler.program().producer(instruction.inputs[0]) == nullptr &&
         std::ranges::none_of(scheduler.users(instruction.outputs[0]), joins_chains);
}

Instructions leading_only_to_updates(const ScheduleBuilder& scheduler, const Instructions& taken, int last_stage) {
  std::vector<bool> is_awaited(scheduler.program().value_count());
  for (const Result& result : scheduler.program().results()) {
    if (result.updated_input == Result::no_input || result.stage < last_stage) is_awaited[result.value] = true;
  }
  Instructions found;
  const auto is_found = [&](const Instruction* user) { return found.contains(user); };
  for (const Instruction& instruction : std::views::reverse(scheduler.program().instructions())) {
    const ValueId value = instruction.outputs[0];
    if (!joins_chains(&instruction) || taken.contains(&instruction) || is_awaited[value]) continue;
    if (std::ranges::all_of(scheduler.users(value), is_found)) found.insert(&instruction);
  }
  return found;
}

}  // namespace

std::vector<StageOrder> order_by_stage(const ScheduleBuilder& scheduler, const Instructions& taken) {
  int last_stage = 0;
  for (const Result& result : scheduler.program().results()) last_stage = std::max(last_stage, result.stage);
  std::vector<StageOrder> stages(last_stage + 1);
  const Instructions late = leading_only_to_updates(scheduler, taken, last_stage);
  for (const Instruction& instruction : scheduler.program().instructions()) {
    if (taken.contains(&instruction)) continue;
    StageOrder& stage = stages.at(late.contains(&instruction) ? last_stage : instruction.stage);
    (is_lone_cast_of_input(scheduler, instruction) ? stage.first : stage.rest).push_back(&instruction);
  }
  return stages;
}

}  // namespace mxcore::cuda
