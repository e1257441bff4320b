#include "core/operators/operator.h"

#include "core/base/error.h"

namespace mxcore {
namespace {

/// `wanted`, with its gaps filled from `found` where they can be, so that a message shows two comparable types.
PartialType completed(PartialType wanted, const PartialType& found) {
  if (!wanted.dtype) wanted.dtype = found.dtype;
  if (!wanted.shape) wanted.shape = found.shape;
  return wanted;
}

/// Every type that an operator sees has passed this, so sums of extents and of bounded attributes cannot overflow.
void expect_possible(const PartialType& type, std::string_view what) {
  if (!type.shape) return;
  if (type.shape->rank() > max_rank) {
    fail("{} would have {} axes, and a tensor may have at most {}", what, type.shape->rank(), max_rank);
  }
  type.shape->count();
}

}  // namespace

Inference::Inference(std::span<const InputSlot> slots, Strings sources, std::vector<PartialType> inputs,
                     std::vector<PartialType> outputs)
    : slots_(slots), sources_(std::move(sources)), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {
  ensure(slots_.size() == inputs_.size(), "an operator has a type for each input");
  sources_.resize(inputs_.size());
  for (const PartialType& input : inputs_) expect_possible(input, "an input");
}

void Inference::expect_input(std::size_t index, const PartialType& expected, std::string_view reason) {
  std::optional<PartialType> merged = merge(inputs_[index], expected);
  if (!merged) fail("input {}, expected {}, {}", describe_input(index), completed(expected, inputs_[index]), reason);
  expect_possible(*merged, "an input");
  inputs_[index] = std::move(*merged);
}

void Inference::set_output(std::size_t index, const PartialType& type) {
  std::optional<PartialType> merged = merge(outputs_[index], type);
  if (!merged) {
    fail("{} is {}, but the nodes that read it need {}", outputs_.size() == 1 ? "the output" : text("output {}", index),
         completed(type, outputs_[index]), completed(outputs_[index], type));
  }
  expect_possible(*merged, "the output");
  outputs_[index] = std::move(*merged);
}

std::string Inference::describe_input(std::size_t index) const {
  const std::string source = sources_[index].empty() ? "" : text(" ({})", quote(sources_[index]));
  return text("{}{} is {}", slots_[index].name, source, inputs_[index]);
}

}  // namespace mxcore
