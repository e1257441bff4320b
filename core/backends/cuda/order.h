// When a GPU runs each instruction. A launch costs as much as the work on a small tensor, so work of one kind on many
// of them is brought together, where one kernel can do it all.
#pragma once

#include <unordered_set>
#include <vector>

#include "core/backends/schedule_builder.h"

namespace mxcore::cuda {

struct StageOrder {
  /// Casts of inputs that no chain would take in: above all, the weights that mixed precision rounds.
  scheduling::Group first;
  /// In the program's order. The last stage also has the element-wise instructions that lead only to updates, such as
  /// those of moving averages. It may write them in place, where an earlier one would leave a copy to do for each.
  scheduling::Group rest;
};

using Instructions = std::unordered_set<const Instruction*>;

/// Leaves out those that are `taken` by another's kernel.
std::vector<StageOrder> order_by_stage(const scheduling::ScheduleBuilder& scheduler, const Instructions& taken);

}  // namespace mxcore::cuda
