#include "core/backends/cuda/edge_cases.h"

#include <algorithm>

#include "core/backends/cuda/plugin/kernels.h"
#include "core/primitives/convolution.h"
#include "core/primitives/indexing.h"
#include "core/primitives/kinds.h"
#include "core/primitives/matmul.h"
#include "core/primitives/normalization.h"
#include "core/primitives/reduction.h"
#include "core/primitives/rewrite.h"
#include "core/primitives/sources.h"
#include "core/primitives/sparse.h"

namespace mxcore::cuda {
namespace {

Values without_empty_input(Program& target, const Instruction& instruction, const Values& inputs,
                           const TensorTypes& outputs) {
  if (is_any<Scatter, SliceUpdate>(instruction)) return {inputs[0]};
  if (is_any<Convolution, MatMul>(instruction) && inputs.size() == 3) {
    const Shape& shape = outputs[0].shape;
    const std::int64_t axis = instruction.as<MatMul>() != nullptr ? shape.rank() - 1 : 1;
    return {broadcast_to(along_axis(inputs[2], axis, shape.rank()), shape)};
  }
  if (!is_any<Reduce, Gather, SparseProduct, MatMul, Convolution, ConvolutionDataGradient, ConvolutionWeightGradient,
              BatchNorm, BatchNormGradient>(instruction)) {
    return {};
  }
  const auto* const reduce = instruction.as<Reduce>();
  const double number = reduce != nullptr && reduce->reduction == Reduction::product ? 1 : 0;
  Values results;
  for (const TensorType& type : outputs) results.push_back(full(target, type, number));
  return results;
}

/// With the axes that are kept around and between them, so many never need more loops than there are.
constexpr std::size_t axes_at_once = (CORE_CUDA_MAX_LOOPS - 1) / 2;

Value in_passes(const Reduce& whole, Value x) {
  for (std::span<const std::int64_t> rest = whole.axes; !rest.empty();) {
    const auto axes = rest.last(std::min(axes_at_once, rest.size()));
    rest = rest.first(rest.size() - axes.size());
    if (std::ranges::all_of(axes, [&](std::int64_t axis) { return x.shape()[axis] == 1; })) continue;
    x = reduce(whole.reduction, x, {axes.begin(), axes.end()});
  }
  return x;
}

}  // namespace

Program remove_edge_cases(const Program& program) {
  return rewrite(program, [&](Program& target, const Instruction& instruction, const Values& inputs) -> Values {
    TensorTypes outputs;
    for (const ValueId output : instruction.outputs) outputs.push_back(program.type(output));
    if (std::ranges::any_of(inputs, [](Value input) { return input.shape().count() == 0; })) {
      return without_empty_input(target, instruction, inputs, outputs);
    }
    const auto* const reduce = instruction.as<Reduce>();
    if (reduce == nullptr) return {};
    if (inputs[0].shape() == outputs[0].shape) return {inputs[0]};
    return inputs[0].rank() > CORE_CUDA_MAX_LOOPS ? Values{in_passes(*reduce, inputs[0])} : Values();
  });
}

}  // namespace mxcore::cuda
