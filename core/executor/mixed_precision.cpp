#include "core/executor/mixed_precision.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <ranges>
#include <unordered_map>

#include "core/primitives/convolution.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/kinds.h"
#include "core/primitives/matmul.h"
#include "core/primitives/movement.h"
#include "core/primitives/normalization.h"
#include "core/primitives/pooling.h"
#include "core/primitives/recurrent.h"
#include "core/primitives/rewrite.h"
#include "core/primitives/sources.h"

namespace mxcore {
namespace {

/// Those that cannot leave the range of their operands by much, and round once.
bool is_simple(Function function) {
  using enum Function;
  constexpr Function simple[] = {negate,  abs,     relu,  sigmoid, tanh, add,        subtract, multiply,
                                 maximum, minimum, equal, less,    gate, less_equal, leaky,    select};
  return std::ranges::find(simple, function) != std::end(simple);
}

/// When an instruction runs in 16 bits, and which of its operands then have them.
struct Policy {
  enum class When : std::uint8_t {
    never,
    always,
    /// If the input `deciding` has 16 bits. A layer and its gradient decide by the same value, and so alike.
    after,
    /// If all its inputs have 16 bits or lose nothing by them, and something behind it takes 16 bits.
    between,
  };

  When when = When::never;
  /// How many of the first inputs, and of the first outputs, have 16 bits.
  std::size_t inputs = SIZE_MAX;
  std::size_t outputs = SIZE_MAX;
  std::size_t deciding = 0;
};

Policy policy_of(const Program& program, const Instruction& instruction) {
  using When = Policy::When;
  if (instruction.inputs.empty() || program.type(instruction.inputs[0]).dtype != DType::float32) return {};
  if (is_any<Convolution, ConvolutionDataGradient, ConvolutionWeightGradient, MatMul>(instruction)) {
    return {When::always};
  }
  if (is_any<Recurrent, RecurrentGradient>(instruction)) return {When::always};
  if (is_any<BatchNorm>(instruction)) return {When::after, 1, 1};
  if (is_any<BatchNormGradient>(instruction)) return {When::after, 2, 1, 1};
  if (is_any<PoolingGradient>(instruction)) return {.when = When::after, .deciding = 1};
  if (is_any<Pooling, Reshape, StridedCopy>(instruction)) return {When::after};
  if (is_any<Concat, SliceUpdate>(instruction)) return {When::between};
  const auto* const elementwise = instruction.as<Elementwise>();
  return elementwise != nullptr && is_simple(elementwise->function) ? Policy{When::between} : Policy{};
}

/// Whether an input has 16 bits if its instruction runs in them. The lengths of sequences are counts, and do not.
bool is_narrowed(const Instruction& instruction, const Policy& policy, std::size_t index) {
  const auto* const forward = instruction.as<Recurrent>();
  const auto* const backward = instruction.as<RecurrentGradient>();
  if (forward == nullptr && backward == nullptr) return index < policy.inputs;
  const Recurrence& recurrence = forward != nullptr ? forward->recurrence : backward->recurrence;
  return !recurrence.has_lengths || index != recurrence.differentiable_count();
}

/// For each value, whether it leads to an instruction that always takes 16 bits, through others that can.
std::vector<bool> leads_to_narrow(const Program& program) {
  std::vector<bool> leads(program.value_count());
  for (const Instruction& instruction : std::views::reverse(program.instructions())) {
    const Policy policy = policy_of(program, instruction);
    if (policy.when == Policy::When::never) continue;
    if (policy.when != Policy::When::always && !leads[instruction.outputs[0]]) continue;
    for (std::size_t index = 0; index < instruction.inputs.size(); ++index) {
      if (is_narrowed(instruction, policy, index)) leads[instruction.inputs[index]] = true;
    }
  }
  return leads;
}

/// The rewrite hands on float32 values. Each that was computed in 16 bits is a cast, which goes unused unless it is a
/// result.
class Mixer {
 public:
  Mixer(const Program& source, DType narrow) : source_(source), narrow_(narrow), leads_(leads_to_narrow(source)) {}

  Values replace(Program& target, const Instruction& instruction, Values inputs) {
    const Policy policy = policy_of(source_, instruction);
    const bool is_narrow = runs_narrow(instruction, policy, inputs);
    const bool rounds = !is_narrow && rounds_result(instruction, policy, inputs);
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      Value& input = inputs[index];
      input = is_narrow && is_narrowed(instruction, policy, index) ? narrowed(input) : widened(input);
    }
    Values outputs = target.apply(instruction.primitive, inputs);
    if (!is_narrow && !rounds) return outputs;
    for (std::size_t index = 0; index < std::min(outputs.size(), policy.outputs); ++index) {
      const Value computed = rounds ? cast(outputs[index], narrow_) : outputs[index];
      outputs[index] = cast(computed, DType::float32);
      computed_[outputs[index].id()] = computed;
    }
    return outputs;
  }

 private:
  bool is_computed_narrow(Value value) const { return computed_.contains(value.id()); }

  /// The number that every element of `value` is, if it is one that both types of 16 bits hold exactly.
  static const Scalar* exact_number(Value value) {
    if (produced_by<Broadcast>(value.program(), value.id()) != nullptr) value = operand(value, 0);
    const auto* const number = produced_by<Scalar>(value.program(), value.id());
    if (number == nullptr) return nullptr;
    const double sixteenths = number->value * 16;
    return std::abs(sixteenths) <= 256 && sixteenths == std::trunc(sixteenths) ? number : nullptr;
  }

  bool runs_narrow(const Instruction& instruction, const Policy& policy, const Values& inputs) const {
    if (policy.when == Policy::When::after) return is_computed_narrow(inputs[policy.deciding]);
    if (policy.when != Policy::When::between) return policy.when == Policy::When::always;
    const auto is_computed = [&](Value input) { return is_computed_narrow(input); };
    const auto loses_nothing = [&](Value input) { return is_computed(input) || exact_number(input) != nullptr; };
    return leads_[instruction.outputs[0]] && std::ranges::any_of(inputs, is_computed) &&
           std::ranges::all_of(inputs, loses_nothing);
  }

  /// In a backward pass, a sum or gate of 16 bits and of float32 that is broadcast, as the gradient of a mean is, is
  /// computed in float32 but gives 16 bits. Otherwise a network's last pooling would widen the sums along its
  /// shortcuts.
  bool rounds_result(const Instruction& instruction, const Policy& policy, const Values& inputs) const {
    const auto* const step = instruction.as<Elementwise>();
    if (instruction.stage == 0 || policy.when != Policy::When::between || step == nullptr) return false;
    if (step->function != Function::add && step->function != Function::gate) return false;
    const std::int64_t count = source_.type(instruction.outputs[0]).shape.count();
    const auto is_whole = [&](Value input) {
      return input.shape().count() == count && produced_by<Broadcast>(input.program(), input.id()) == nullptr;
    };
    bool has_whole = false;
    for (const Value input : inputs | std::views::filter(is_whole)) {
      if (!is_computed_narrow(input)) return false;
      has_whole = true;
    }
    return has_whole && leads_[instruction.outputs[0]];
  }

  /// One cast serves all who need it, so the backward pass finds the weights that the forward pass has rounded.
  Value narrowed(Value value) {
    if (const auto found = computed_.find(value.id()); found != computed_.end()) return found->second;
    if (const Scalar* const number = exact_number(value)) {
      return broadcast_to(scalar(value.program(), narrow_, number->value), value.shape());
    }
    Value& rounded = rounded_[value.id()];
    if (!rounded) rounded = cast(value, narrow_);
    return rounded;
  }

  /// Each reader gets a cast of its own, which a back end can fuse into it, so that only 16 bits are kept meanwhile.
  Value widened(Value value) const {
    const auto found = computed_.find(value.id());
    return found == computed_.end() ? value : cast(found->second, DType::float32);
  }

  const Program& source_;
  DType narrow_;
  std::vector<bool> leads_;
  /// By the id of a float32 value of the new program: what it is a cast of, and what it has been cast to.
  std::unordered_map<ValueId, Value> computed_;
  std::unordered_map<ValueId, Value> rounded_;
};

}  // namespace

Program mix_precision(const Program& program, DType narrow) {
  Mixer mixer(program, narrow);
  return rewrite(program, [&](Program& target, const Instruction& instruction, const Values& inputs) {
    return mixer.replace(target, instruction, inputs);
  });
}

}  // namespace mxcore
