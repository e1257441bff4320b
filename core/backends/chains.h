// Gathers element-wise instructions into chains, as a program is walked in order.
#pragma once

#include <functional>
#include <list>
#include <unordered_map>
#include <utility>

#include "core/backends/schedule_builder.h"

namespace mxcore::scheduling {

/// An instruction joins the open chains that compute its inputs, if they have its shape. A chain stays open until
/// something else needs one of its values, or nothing more can join it. Open chains never depend on each other.
class ChainBuilder {
 public:
  struct Rules {
    /// Whether one kernel can run these instructions. It always can a single one.
    std::function<bool(const Group&)> fits;
    std::function<void(const Group&)> add_steps;
  };
  ChainBuilder(ScheduleBuilder& scheduler, Rules rules) : scheduler_(scheduler), rules_(std::move(rules)) {}

  void add(const Instruction& elementwise);
  /// Adds the steps of the chain that computes `value`, if that is open.
  void close(ValueId value);
  void close_all();

 private:
  struct Chain {
    Group members;
    /// How many reads of the chain's values are by instructions outside it.
    std::size_t outside_reads = 0;
  };
  using Chains = std::list<Chain>;
  void close(Chains::iterator chain);

  ScheduleBuilder& scheduler_;
  Rules rules_;
  Chains open_;
  std::unordered_map<ValueId, Chains::iterator> chain_of_;
};

}  // namespace mxcore::scheduling
