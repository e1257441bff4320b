// Which kernel runs a convolution or its gradient: the first of our own that takes it, or else oneDNN.
#include <algorithm>

#include "core/backends/cpu/convolution/dense.h"
#include "core/backends/cpu/convolution/direct.h"
#include "core/backends/cpu/convolution/on_onednn.h"
#include "core/backends/cpu/convolution/winograd.h"
#include "core/backends/cpu/kernels.h"
#include "core/backends/cpu/post_operations.h"
#include "core/primitives/convolution.h"

namespace mxcore::cpu_kernels {
namespace {

/// Returns false, having added nothing, for sizes at which it is not the best.
using OwnKernel = bool (*)(Scheduler&, const Group&, const Planar&);

bool add_first(std::initializer_list<OwnKernel> kernels, Scheduler& scheduler, const Group& group,
               const ConvolutionGeometry& geometry, ValueId data_value, ValueId output_value) {
  const std::optional<Planar> problem = planar_of(scheduler, geometry, data_value, output_value);
  return problem && std::ranges::any_of(kernels, [&](OwnKernel add) { return add(scheduler, group, *problem); });
}

}  // namespace

std::optional<Planar> planar_of(const Scheduler& scheduler, const ConvolutionGeometry& geometry, ValueId data_value,
                                ValueId output_value) {
  const Window& window = geometry.window;
  if (window.rank() > 2) return std::nullopt;
  const Shape& data = scheduler.shape(data_value);
  const Shape& output = scheduler.shape(output_value);
  const auto slide = [&](std::int64_t axis) {
    if (axis < 0) return Slide();
    const auto at = static_cast<std::size_t>(axis);
    return Slide{data[2 + axis],    output[2 + axis],    window.kernel[at],
                 window.stride[at], window.dilation[at], window.pad_before[at]};
  };
  return Planar{data[0], data[1], output[1], geometry.groups, slide(window.rank() - 2), slide(window.rank() - 1)};
}

bool add_convolution(Scheduler& scheduler, const Group& group) {
  const Instruction& product = *group[0];
  const std::initializer_list<OwnKernel> own = {add_narrow_convolution, add_stem_convolution, add_winograd,
                                                add_dense_convolution};
  if (add_first(own, scheduler, group, product.as<Convolution>()->geometry, product.inputs[0], product.outputs[0])) {
    return true;
  }
  // oneDNN has only one output.
  const auto rest = group.begin() + static_cast<std::ptrdiff_t>(before_fork(scheduler, group));
  return add_onednn_convolution(scheduler, Group(group.begin(), rest)) &&
         (rest == group.end() || add_chain(scheduler, Group(rest, group.end())));
}

bool add_convolution_data_gradient(Scheduler& scheduler, const Group& group) {
  const Instruction& gradient = *group[0];
  const std::initializer_list<OwnKernel> own = {add_narrow_data_gradient, add_scattered_data_gradient,
                                                add_winograd_data_gradient, add_dense_data_gradient};
  return add_first(own, scheduler, group, gradient.as<ConvolutionDataGradient>()->geometry, gradient.outputs[0],
                   gradient.inputs[0]) ||
         add_onednn_data_gradient(scheduler, group);
}

bool add_convolution_weight_gradient(Scheduler& scheduler, const Group& group) {
  const Instruction& gradient = *group[0];
  const std::initializer_list<OwnKernel> own = {add_narrow_weight_gradient, add_stem_weight_gradient,
                                                add_winograd_weight_gradient, add_dense_weight_gradient};
  return add_first(own, scheduler, group, gradient.as<ConvolutionWeightGradient>()->geometry, gradient.inputs[1],
                   gradient.inputs[0]) ||
         add_onednn_weight_gradient(scheduler, group);
}

}  // namespace mxcore::cpu_kernels
