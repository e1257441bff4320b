#include "core/backends/cpu/thin_matmul.h"

#include <algorithm>

#include "core/backends/cpu/thin_products.h"
#include "core/base/thread_pool.h"
#include "core/primitives/matmul.h"
#include "core/primitives/rewrite.h"

namespace mxcore::cpu_kernels {
namespace {

ThinProduct describe_product(const Scheduler& scheduler, const Instruction& product) {
  const Transposed transposed = product.as<MatMul>()->transposed;
  const StridedView left = matrix_view(scheduler.shape(product.inputs[0]), transposed.left);
  return {.rows = left.shape[0],
          .depth = left.shape[1],
          .width = scheduler.shape(product.outputs[0])[1],
          .left_row_stride = left.strides[0],
          .left_depth_stride = left.strides[1],
          .is_right_transposed = transposed.right};
}

}  // namespace

bool is_thin(const Scheduler& scheduler, const Instruction& product) {
  if (scheduler.shape(product.outputs[0]).rank() != 2) return false;
  const ThinProduct thin = describe_product(scheduler, product);
  // oneDNN packs a constant once, and then gains sooner from each further row.
  const bool is_constant = produced_by<Constant>(scheduler.program(), product.inputs[1]) != nullptr;
  if (thin.is_right_transposed) {
    return thin.rows <= (is_constant ? 4 : 8) && thin.depth >= 16 && thin.left_depth_stride == 1;
  }
  return !is_constant && (thin.rows <= 8 || (thin.depth <= 8 && thin.width >= 16));
}

bool add_thin_matmul(Scheduler& scheduler, const Group& group) {
  const ThinProduct sizes = describe_product(scheduler, *group[0]);
  const std::int64_t strip = sizes.is_right_transposed ? 4 : 64;
  const std::int64_t grain = divide_up(2 * parallel_grain, strip * std::max(sizes.depth, sizes.rows));
  Step step = scheduler.row_major_step(*group[0]);
  step.name += " (thin)";
  step.kernel = [sizes, strip, grain, threads = scheduler.threads()](Addresses reads, Addresses writes) {
    ThinProduct product = sizes;
    product.left = static_cast<const float*>(reads[0]);
    product.right = static_cast<const float*>(reads[1]);
    if (reads.size() == 3) product.bias = static_cast<const float*>(reads[2]);
    product.result = static_cast<float*>(writes[0]);
    parallel_ranges(threads, divide_up(sizes.width, strip), grain, [&](std::int64_t begin, std::int64_t end) {
      multiply_columns(product, begin * strip, std::min(end * strip, sizes.width));
    });
  };
  scheduler.add_step(std::move(step));
  return true;
}

}  // namespace mxcore::cpu_kernels
