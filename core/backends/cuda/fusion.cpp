// Which neighbours a kernel takes on. The element-wise instructions that are left over become chains.
#include "core/backends/cuda/steps.h"
#include "core/base/text.h"
#include "core/primitives/convolution.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/kinds.h"
#include "core/primitives/matmul.h"
#include "core/primitives/normalization.h"
#include "core/primitives/reduction.h"

namespace mxcore::cuda {
namespace {

bool applies(const Instruction* instruction, Function function) {
  const Elementwise* const elementwise = instruction == nullptr ? nullptr : instruction->as<Elementwise>();
  return elementwise != nullptr && elementwise->function == function;
}

bool broadcasts(const Scheduler& scheduler, const Instruction& binary) {
  return scheduler.shape(binary.inputs[0]) != scheduler.shape(binary.inputs[1]);
}

/// Of two kernels whose outputs are added, the later takes the sum, since by then the other's exists.
void take_sum(const Scheduler& scheduler, Fused& fused) {
  const ValueId output = fused.output();
  const Instruction* const sum = scheduler.sole_user(output);
  if (!applies(sum, Function::add) || broadcasts(scheduler, *sum)) return;
  const ValueId addend = sum->inputs[sum->inputs[0] == output ? 1 : 0];
  const Instruction* const source = scheduler.program().producer(addend);
  if (source != nullptr && source >= fused.principal && source->as<Constant>() == nullptr) return;
  fused.sum = sum;
  fused.addend = addend;
}

void take_relu(const Scheduler& scheduler, Fused& fused) {
  const Instruction* const relu = scheduler.sole_user(fused.output());
  if (applies(relu, Function::relu)) fused.relu = relu;
}

/// The instruction that makes the first input, if it does so for this one alone.
const Instruction* own_source(const Scheduler& scheduler, const Instruction& instruction) {
  const Instruction* const source = scheduler.program().producer(instruction.inputs[0]);
  return source != nullptr && scheduler.sole_user(instruction.inputs[0]) != nullptr ? source : nullptr;
}

bool widens_to_float32(const Scheduler& scheduler, const Instruction* cast) {
  if (cast == nullptr || cast->as<Cast>() == nullptr || cast->as<Cast>()->dtype != DType::float32) return false;
  const DType from = scheduler.type(cast->inputs[0]).dtype;
  return from == DType::float16 || from == DType::bfloat16;
}

}  // namespace

Group Fused::members() const {
  Group group = {before, principal, sum, relu};
  std::erase(group, nullptr);
  return group;
}

std::string Fused::name() const {
  std::vector<std::string> names;
  for (const Instruction* const member : members()) names.push_back(member->primitive->describe());
  return join(names, ", ");
}

Fused fuse(const Scheduler& scheduler, const Instruction& principal) {
  Fused fused{&principal};
  if (is_any<Convolution, MatMul, BatchNorm>(principal)) {
    take_sum(scheduler, fused);
    take_relu(scheduler, fused);
  } else if (principal.as<ConvolutionDataGradient>() != nullptr) {
    take_sum(scheduler, fused);
  } else if (principal.as<ConvolutionWeightGradient>() != nullptr) {
    // What it is added to is row-major, and would have to be converted too.
    if (!scheduling::layout_matters(scheduler.shape(fused.output()))) take_sum(scheduler, fused);
  } else if (principal.as<BatchNormGradient>() != nullptr) {
    const Instruction* const gate = own_source(scheduler, principal);
    if (applies(gate, Function::gate) && !broadcasts(scheduler, *gate)) fused.before = gate;
  } else if (principal.as<Reduce>() != nullptr) {
    const Instruction* const cast = own_source(scheduler, principal);
    if (widens_to_float32(scheduler, cast)) fused.before = cast;
  }
  return fused;
}

}  // namespace mxcore::cuda
