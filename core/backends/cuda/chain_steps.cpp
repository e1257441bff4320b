// Element-wise instructions and casts as one formula, in one pass over memory.
#include <algorithm>
#include <unordered_map>

#include "core/backends/cuda/steps.h"
#include "core/base/text.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/rewrite.h"

namespace mxcore::cuda {
namespace {

/// The values at the border of a chain.
struct Border {
  Border(const Scheduler& scheduler, const Group& group) {
    const auto is_outside = [&](const Instruction* other) { return !std::ranges::binary_search(group, other); };
    for (const Instruction* const member : group) {
      for (const ValueId input : member->inputs) {
        std::vector<ValueId>& list = produced_by<Scalar>(scheduler.program(), input) != nullptr ? scalars : inputs;
        if (is_outside(scheduler.program().producer(input)) && std::ranges::count(list, input) == 0) {
          list.push_back(input);
        }
      }
      const ValueId output = member->outputs[0];
      if (scheduler.is_result(output) || std::ranges::any_of(scheduler.users(output), is_outside)) {
        outputs.push_back(output);
      }
    }
  }

  std::vector<ValueId> inputs;
  std::vector<ValueId> scalars;
  std::vector<ValueId> outputs;
};

core_cuda_formula formula_of(const Scheduler& scheduler, const Group& group, const Border& border) {
  core_cuda_formula formula{};
  std::unordered_map<ValueId, std::uint8_t> numbers;
  const auto note = [&](ValueId value) {
    numbers.emplace(value, static_cast<std::uint8_t>(numbers.size()));
    return static_cast<std::uint8_t>(scheduler.type(value).dtype);
  };
  for (const ValueId input : border.inputs) formula.input_dtypes[formula.input_count++] = note(input);
  for (const ValueId scalar : border.scalars) {
    formula.operations[formula.operation_count++] = {.function = CORE_CUDA_CONSTANT,
                                                     .dtype = note(scalar),
                                                     .number = produced_by<Scalar>(scheduler.program(), scalar)->value};
  }
  for (const Instruction* const member : group) {
    core_cuda_operation& operation = formula.operations[formula.operation_count++];
    operation.function = CORE_CUDA_CAST;
    if (const auto* const elementwise = member->as<Elementwise>()) {
      operation.function = static_cast<std::uint8_t>(elementwise->function);
    }
    for (std::size_t index = 0; index < member->inputs.size(); ++index) {
      operation.arguments[index] = numbers.at(member->inputs[index]);
    }
    operation.dtype = note(member->outputs[0]);
  }
  for (const ValueId output : border.outputs) formula.outputs[formula.output_count++] = numbers.at(output);
  return formula;
}

/// An output may overwrite an input of its width that is only read in step with it.
void allow_in_place(const Scheduler& scheduler, const Border& border, ChainStep& chain) {
  const std::vector<BufferId>& reads = chain.step.reads;
  const auto is_in_step = [&](BufferId buffer) {
    for (std::size_t input = 0; input < reads.size(); ++input) {
      if (reads[input] == buffer && chain.loops.strides[input] != chain.loops.strides.back()) return false;
    }
    return true;
  };
  for (std::size_t input = 0; input < reads.size(); ++input) {
    if (!is_in_step(reads[input])) continue;
    for (std::size_t output = 0; output < border.outputs.size(); ++output) {
      if (scheduler.type(border.outputs[output]).bytes() == scheduler.type(border.inputs[input]).bytes()) {
        chain.step.in_place.emplace_back(chain.step.writes[output], reads[input]);
      }
    }
  }
}

/// What the arena must keep until the chain has run.
std::size_t intermediate_bytes(const Scheduler& scheduler, const Border& border) {
  std::size_t bytes = 0;
  for (const ValueId input : border.inputs) {
    if (scheduler.program().producer(input) != nullptr) bytes += scheduler.type(input).bytes();
  }
  return bytes;
}

/// Single numbers, and what is made of inputs or for the caller, such as casts of weights and of their gradients and
/// an optimizer's updates: many small chains, which nothing soon waits for.
bool is_worth_deferring(const Scheduler& scheduler, const Border& border, const ChainStep& chain) {
  const auto is_flat = [](const Ints& strides) { return strides[0] == 0 || strides[0] == 1; };
  if (chain.loops.extents.size() > 1 || !std::ranges::all_of(chain.loops.strides, is_flat)) return false;
  const auto is_result = [&](ValueId output) { return scheduler.is_result(output); };
  return scheduler.shape(border.outputs[0]).rank() == 0 || std::ranges::all_of(border.outputs, is_result) ||
         intermediate_bytes(scheduler, border) == 0;
}

/// Channels-last if any input is, unless the outputs would only have to be converted back at a greater cost.
Layout layout_of(const Scheduler& scheduler, const Border& border) {
  const auto is_channels_last = [&](ValueId input) {
    return scheduler.shape(input) == scheduler.shape(border.outputs[0]) &&
           scheduler.layout(input) == Layout::channels_last;
  };
  const auto is_only_result = [&](ValueId output) { return scheduler.users(output).empty(); };
  const std::ptrdiff_t worth_converting =
      std::ranges::all_of(border.outputs, is_only_result) ? std::ssize(border.outputs) : 0;
  return std::ranges::count_if(border.inputs, is_channels_last) > worth_converting ? Layout::channels_last
                                                                                   : Layout::row_major;
}

}  // namespace

bool fits_in_chain(const Scheduler& scheduler, const Group& group) {
  const Border border(scheduler, group);
  return border.inputs.size() <= CORE_CUDA_MAX_INPUTS && border.outputs.size() <= CORE_CUDA_MAX_OUTPUTS &&
         border.scalars.size() + group.size() <= CORE_CUDA_MAX_OPERATIONS;
}

void add_chain(Scheduler& scheduler, const Group& group) {
  const Border border(scheduler, group);
  const Shape& shape = scheduler.shape(group[0]->outputs[0]);
  const auto is_whole = [&](ValueId input) { return scheduler.shape(input) == shape; };
  const Layout layout = layout_of(scheduler, border);
  const Ints dense = scheduling::strides_of(shape, layout);

  std::vector<std::string> names;
  for (const Instruction* const member : group) names.push_back(member->primitive->describe());
  ChainStep chain{.step = {.name = "element-wise " + join(names, ", ")},
                  .formula = formula_of(scheduler, group, border)};
  std::vector<Ints> strides;
  for (const ValueId input : border.inputs) {
    chain.step.reads.push_back(is_whole(input) ? scheduler.read(input, layout) : scheduler.read(input));
    strides.push_back(
        is_whole(input) ? dense : Broadcast(shape).view(scheduler.shape(input), scheduler.view(input).strides).strides);
  }
  for (const ValueId output : border.outputs) {
    chain.step.writes.push_back(scheduler.define(output, layout));
    strides.push_back(dense);
  }
  chain.loops = scheduling::coalesce(shape, scheduling::axis_order(shape.rank(), layout), strides);
  if (shape.count() == 1) std::ranges::fill(chain.loops.strides, Ints{1});
  allow_in_place(scheduler, border, chain);

  if (is_worth_deferring(scheduler, border, chain)) {
    scheduler.defer_chain(std::move(chain), intermediate_bytes(scheduler, border));
  } else {
    scheduler.add_chain(std::move(chain));
  }
  for (const ValueId output : border.outputs) scheduler.publish(output);
}

}  // namespace mxcore::cuda
