#include "core/primitives/flops.h"

#include "core/primitives/convolution.h"
#include "core/primitives/matmul.h"
#include "core/primitives/recurrent.h"

namespace mxcore {
namespace {

double multiply_adds(const Program& program, const Instruction& instruction) {
  const auto input = [&](std::size_t index) -> const Shape& { return program.type(instruction.inputs[index]).shape; };
  const auto count = [](const Shape& shape) { return static_cast<double>(shape.count()); };
  const auto convolved = [&](const Shape& result, const Shape& weights) {
    return count(result) * static_cast<double>(weights.count(1, weights.rank()));
  };
  const auto recurred = [&](const Recurrence& recurrence) {
    const Shape& data = input(Recurrence::data);
    const double weights = count(input(Recurrence::input_weight)) + count(input(Recurrence::state_weight)) +
                           (recurrence.projects ? count(input(Recurrence::projection)) : 0);
    return static_cast<double>(data.count(0, 2)) * weights;
  };
  const Shape& output = program.type(instruction.outputs[0]).shape;
  if (instruction.as<Convolution>() != nullptr) return convolved(output, input(1));
  if (instruction.as<ConvolutionDataGradient>() != nullptr) return convolved(input(0), input(1));
  if (instruction.as<ConvolutionWeightGradient>() != nullptr) return convolved(input(0), output);
  if (const auto* const product = instruction.as<MatMul>()) {
    return count(output) * static_cast<double>(input(0)[output.rank() - (product->transposed.left ? 2 : 1)]);
  }
  if (const auto* const forward = instruction.as<Recurrent>()) return recurred(forward->recurrence);
  if (const auto* const backward = instruction.as<RecurrentGradient>()) return 2 * recurred(backward->recurrence);
  return 0;
}

}  // namespace

double flops_of(const Program& program, std::span<const Instruction* const> instructions) {
  double total = 0;
  for (const Instruction* const instruction : instructions) total += 2 * multiply_adds(program, *instruction);
  return total;
}

}  // namespace mxcore
