#include "core/backends/reference.h"

#include <algorithm>

namespace mxcore {
namespace {

std::vector<Tensor> borrow_all(Addresses addresses, const TensorTypes& types) {
  std::vector<Tensor> tensors;
  tensors.reserve(types.size());
  for (std::size_t index = 0; index < types.size(); ++index)
    tensors.push_back(Tensor::borrow(addresses[index], types[index]));
  return tensors;
}

}  // namespace

Kernel reference_kernel(const Program& program, const Instruction& instruction) {
  TensorTypes inputs;
  for (const ValueId input : instruction.inputs) inputs.push_back(program.type(input));
  // The other extents of an empty tensor cost no memory, so nothing bounds a loop over them.
  const auto is_empty = [&](ValueId output) { return program.type(output).shape.count() == 0; };
  if (std::ranges::all_of(instruction.outputs, is_empty)) return [](Addresses /*reads*/, Addresses /*writes*/) {};
  return [primitive = instruction.primitive, inputs, outputs = instruction.primitive->infer(inputs)](Addresses reads,
                                                                                                     Addresses writes) {
    primitive->reference(borrow_all(reads, inputs), borrow_all(writes, outputs));
  };
}

}  // namespace mxcore
