#include "core/backends/chains.h"

#include <algorithm>
#include <iterator>

namespace mxcore::scheduling {

void ChainBuilder::add(const Instruction& elementwise) {
  const ValueId output = elementwise.outputs[0];
  Chain joined{{&elementwise}, scheduler_.users(output).size()};
  for (const ValueId input : elementwise.inputs) {
    const auto found = chain_of_.find(input);
    if (found == chain_of_.end()) continue;
    const Chains::iterator chain = found->second;
    Group merged;  // In one vector, so the order of addresses is the program's.
    std::ranges::merge(joined.members, chain->members, std::back_inserter(merged));
    if (scheduler_.shape(input) != scheduler_.shape(output) || !rules_.fits(merged)) {
      close(chain);
      continue;
    }
    joined.members = std::move(merged);
    joined.outside_reads += chain->outside_reads;
    for (const Instruction* const member : chain->members) {
      joined.outside_reads -= static_cast<std::size_t>(std::ranges::count(elementwise.inputs, member->outputs[0]));
      chain_of_.erase(member->outputs[0]);
    }
    open_.erase(chain);
  }
  const auto chain = open_.insert(open_.end(), std::move(joined));
  for (const Instruction* const member : chain->members) chain_of_[member->outputs[0]] = chain;
  if (chain->outside_reads == 0) close(chain);
}

void ChainBuilder::close(ValueId value) {
  if (const auto found = chain_of_.find(value); found != chain_of_.end()) close(found->second);
}

void ChainBuilder::close_all() {
  while (!open_.empty()) close(open_.begin());
}

void ChainBuilder::close(Chains::iterator chain) {
  scheduler_.set_label(chain->members.back()->label);
  rules_.add_steps(chain->members);
  for (const Instruction* const member : chain->members) chain_of_.erase(member->outputs[0]);
  open_.erase(chain);
}

}  // namespace mxcore::scheduling
