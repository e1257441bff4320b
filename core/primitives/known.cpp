#include "core/primitives/known.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <unordered_map>

#include "core/base/digest.h"
#include "core/primitives/boxes.h"
#include "core/primitives/ctc.h"
#include "core/primitives/flops.h"
#include "core/primitives/kinds.h"
#include "core/primitives/movement.h"
#include "core/primitives/pooling.h"
#include "core/primitives/regions.h"
#include "core/primitives/sources.h"

namespace mxcore {
namespace {

/// For all the steps to one value together, in elements that are read or written and in arithmetic. Values are found
/// while a model is loaded, so a few bytes of a file must not be able to ask for more.
constexpr double most_work = 1 << 24;

/// Shapes and pads have no more elements than this, and the program remembers those.
constexpr std::int64_t largest_remembered = 2 * max_rank;

double work_of(const Program& program, const Instruction& instruction) {
  // These compare or combine far more pairs than their operands have elements, and no shape comes from them.
  if (is_any<Pooling, RegionPooling, Suppression, GreedyMatching, AnchorMatching, Ctc>(instruction)) return HUGE_VAL;
  double work = flops_of(program, std::array{&instruction});
  for (const auto* const values : {&instruction.inputs, &instruction.outputs}) {
    for (const ValueId value : *values) {
      const std::int64_t count = program.type(value).shape.count();
      if (count > largest_known) return HUGE_VAL;
      work += static_cast<double>(count);
    }
  }
  return work;
}

}  // namespace

Value literal(Program& program, const Tensor& tensor) {
  if (tensor.count() == 1) {
    // Back ends fuse a Scalar where they would not fuse a tensor.
    const double number = tensor.to_vector<double>()[0];
    constexpr double largest_exact_integer = 0x1p53;
    if (is_floating(tensor.dtype()) || std::abs(number) < largest_exact_integer) {
      return reshape(scalar(program, tensor.dtype(), number), tensor.shape());
    }
  }
  const std::string_view bytes(static_cast<const char*>(tensor.address()), tensor.bytes());
  return constant(program, text("{} {}", tensor.type(), digest(bytes)), tensor);
}

Tensor known_contents(Value value) {
  Program& program = value.program();
  std::unordered_map<ValueId, Tensor> tensors;
  std::set<const Instruction*> needed;  // In one vector, so the order of addresses is the program's.
  double work = 0;
  for (std::vector<ValueId> pending = {value.id()}; !pending.empty();) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (const auto known = program.known_.find(id); known != program.known_.end()) {
      tensors.insert(*known);
      continue;
    }
    const Instruction* const producer = program.producer(id);
    if (producer == nullptr) return {};
    if (!needed.insert(producer).second) continue;
    work += work_of(program, *producer);
    if (work > most_work) return {};
    pending.insert(pending.end(), producer->inputs.begin(), producer->inputs.end());
  }
  for (const Instruction* const instruction : needed) {
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    inputs.reserve(instruction->inputs.size());
    outputs.reserve(instruction->outputs.size());
    for (const ValueId input : instruction->inputs) inputs.push_back(tensors.at(input));
    for (const ValueId output : instruction->outputs) {
      outputs.push_back(tensors[output] = Tensor::empty(program.type(output)));
    }
    const auto has_elements = [](const Tensor& output) { return output.count() > 0; };
    if (std::ranges::any_of(outputs, has_elements)) instruction->primitive->reference(inputs, outputs);
  }
  for (const auto& entry : tensors) {
    if (entry.second.count() <= largest_remembered) program.known_.insert(entry);
  }
  return tensors.at(value.id());
}

}  // namespace mxcore
