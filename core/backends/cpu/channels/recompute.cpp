#include <algorithm>
#include <unordered_map>

#include "core/backends/cpu/channels/channels.h"
#include "core/backends/cpu/channels/passes.h"
#include "core/primitives/pooling.h"
#include "core/primitives/rewrite.h"

namespace mxcore::cpu_kernels {
namespace {

/// A residual block's output is computed from that of the block before. So many in a row are dropped, and then held
/// together for a while.
constexpr int longest_run = 3;

/// Whether a kernel reads an input. The gradient of pooling names the forward pass's tensors, but needs neither.
bool reads(const Instruction& instruction, std::size_t input) {
  return input == 0 || instruction.as<PoolingGradient>() == nullptr;
}

/// Which values a later stage than their own reads.
std::vector<bool> kept_values(const Program& program) {
  std::vector<bool> kept(program.value_count());
  for (const Instruction& instruction : program.instructions()) {
    for (std::size_t index = 0; index < instruction.inputs.size(); ++index) {
      const Instruction* const producer = program.producer(instruction.inputs[index]);
      if (producer != nullptr && producer->stage < instruction.stage && reads(instruction, index)) {
        kept[instruction.inputs[index]] = true;
      }
    }
  }
  return kept;
}

/// For each value that is to be dropped, how many blends in a row bring it back. 0 for the others.
std::vector<int> choose_dropped(const Program& program, const std::vector<bool>& kept) {
  std::vector<bool> is_result(program.value_count());
  for (const Result& result : program.results()) is_result[result.value] = true;
  std::vector<int> runs(program.value_count());
  for (const Instruction& instruction : program.instructions()) {
    const auto* const pass = instruction.as<ChannelPass>();
    const ValueId output = instruction.outputs[0];
    if (pass == nullptr || !pass->is_blend() || !kept[output] || is_result[output]) continue;
    int run = 1;
    for (const ChannelPass::Operand tensor : {ChannelPass::first, ChannelPass::second, ChannelPass::addend}) {
      if (!pass->positions[tensor]) continue;
      const ValueId input = instruction.inputs[*pass->positions[tensor]];
      const bool is_at_hand = kept[input] || program.producer(input) == nullptr;
      run = std::max(run, 1 + (is_at_hand ? runs[input] : longest_run));
    }
    if (run <= longest_run) runs[output] = run;
  }
  return runs;
}

/// The dropped values of the new program.
class Dropped {
 public:
  void add(Value value, int stage) { entries_[value.id()] = {stage, {}}; }

  /// What stands for a value in a stage. The instructions that bring it back are added when it is first needed.
  Value in_stage(Value value, int stage) {
    const auto found = entries_.find(value.id());
    if (found == entries_.end() || found->second.stage >= stage) return value;
    if (!found->second.again) {
      Program& program = value.program();
      const Instruction original = *program.producer(value.id());  // A copy, since the list grows.
      Values inputs;
      for (const ValueId input : original.inputs) inputs.push_back(in_stage({program, input}, stage));
      program.set_label(original.label);
      found->second.again = program.apply(original.primitive, inputs)[0];
    }
    return found->second.again;
  }

 private:
  struct Entry {
    int stage;
    Value again;
  };
  std::unordered_map<ValueId, Entry> entries_;
};

}  // namespace

Program recompute_activations(Program program, std::size_t most_bytes) {
  const std::vector<bool> kept = kept_values(program);
  std::size_t bytes = 0;
  for (ValueId value = 0; value < kept.size(); ++value) bytes += kept[value] ? program.type(value).bytes() : 0;
  if (bytes <= most_bytes) return program;

  const std::vector<int> runs = choose_dropped(program, kept);
  Dropped dropped;
  return rewrite(program, [&](Program& target, const Instruction& instruction, Values inputs) {
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      if (reads(instruction, index)) inputs[index] = dropped.in_stage(inputs[index], instruction.stage);
    }
    target.set_label(instruction.label);
    Values outputs = target.apply(instruction.primitive, inputs);
    if (runs[instruction.outputs[0]] > 0) dropped.add(outputs[0], instruction.stage);
    return outputs;
  });
}

}  // namespace mxcore::cpu_kernels
