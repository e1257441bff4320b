// Matrix products on oneDNN.
#include "core/primitives/matmul.h"

#include "core/backends/cpu/kernels.h"
#include "core/backends/cpu/onednn_epilogue.h"
#include "core/primitives/rewrite.h"

namespace mxcore::cpu_kernels {
namespace {

/// A row-major operand as the matrices that are multiplied, with any batch axes made one.
StridedView matrices(const Shape& operand, bool transposed) {
  const std::int64_t rank = operand.rank();
  return matrix_view(rank == 2 ? operand : Shape{operand.count(0, rank - 2), operand[rank - 2], operand[rank - 1]},
                     transposed);
}

}  // namespace

bool add_matmul(Scheduler& scheduler, const Group& group) {
  const Instruction& product = *group[0];
  const Transposed transposed = product.as<MatMul>()->transposed;
  const StridedView left = matrices(scheduler.shape(product.inputs[0]), transposed.left);
  const StridedView right = matrices(scheduler.shape(product.inputs[1]), transposed.right);
  const Shape output = matrices(scheduler.shape(product.outputs[0]), false).shape;
  Shape row(Ints(output.extents().size(), 1));
  row[row.rank() - 1] = output[row.rank() - 1];

  // Packing pays only for weights that are packed once.
  const bool is_constant = produced_by<Constant>(scheduler.program(), product.inputs[1]) != nullptr;
  const dnnl::matmul::primitive_desc description(
      engine_for(scheduler), describe(left), is_constant ? describe_any(right.shape) : describe(right),
      product.inputs.size() == 3 ? describe(row, Layout::row_major) : Descriptor(), describe(output, Layout::row_major),
      epilogue_attributes(scheduler, group, output), /*allow_empty=*/true);
  if (!is_worth_running(description, group)) return false;
  OneDnnStep step(scheduler, description);
  step.read_weights(product.inputs[1], describe(right));
  finish_product(scheduler, step, group, output, Layout::row_major);
  return true;
}

}  // namespace mxcore::cpu_kernels
