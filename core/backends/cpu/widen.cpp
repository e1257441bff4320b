#include "core/backends/cpu/widen.h"

#include "core/primitives/elementwise.h"
#include "core/primitives/indexing.h"
#include "core/primitives/kinds.h"
#include "core/primitives/movement.h"
#include "core/primitives/rewrite.h"
#include "core/primitives/sources.h"

namespace mxcore::cpu_kernels {
namespace {

bool takes_any_dtype(const Instruction& instruction) {
  if (const auto* const scatter = instruction.as<Scatter>()) return scatter->update == Update::overwrite;
  return is_any<Cast, Random, Reshape, StridedCopy, SliceUpdate, Concat, Gather>(instruction);
}

}  // namespace

Program widen(const Program& program) {
  return rewrite(program, [&](Program& target, const Instruction& instruction, Values inputs) -> Values {
    if (inputs.empty() || takes_any_dtype(instruction)) return {};
    const DType narrow = inputs[0].dtype();
    const auto* const elementwise = instruction.as<Elementwise>();
    const DType wide = is_floating(narrow) && narrow != DType::float64
                           ? DType::float32
                           : exact_dtype(elementwise != nullptr ? elementwise->function : Function::add, narrow);
    if (wide == narrow) return {};
    for (Value& input : inputs) {
      if (input.dtype() == narrow) input = cast(input, wide);  // Indices stay as they are.
    }
    Values outputs = target.apply(instruction.primitive, inputs);
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      outputs[index] = cast(outputs[index], program.type(instruction.outputs[index]).dtype);
    }
    return outputs;
  });
}

}  // namespace mxcore::cpu_kernels
