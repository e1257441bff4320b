#include "core/backends/cpu/convolution/on_onednn.h"

#include "core/backends/cpu/onednn_epilogue.h"
#include "core/primitives/convolution.h"

namespace mxcore::cpu_kernels {
namespace {

constexpr Layout layout = Layout::channels_last;
constexpr dnnl::algorithm direct = dnnl::algorithm::convolution_direct;
constexpr bool allow_refusal = true;

/// One convolution in oneDNN's terms.
struct Problem {
  Problem(const Scheduler& scheduler, const ConvolutionGeometry& geometry, ValueId data_value, ValueId weights,
          ValueId output_value)
      : engine(engine_for(scheduler)),
        window(geometry.window),
        gaps(window.dilation),
        data(describe(scheduler.shape(data_value), layout)),
        output(describe(scheduler.shape(output_value), layout)),
        flops(2.0 * static_cast<double>(scheduler.shape(output_value).count()) *
              static_cast<double>(scheduler.shape(weights).count(1, window.rank() + 2))) {
    for (std::int64_t& gap : gaps) --gap;
    Ints extents = scheduler.shape(weights).extents();
    if (geometry.groups > 1) {
      extents[0] /= geometry.groups;
      extents.insert(extents.begin(), geometry.groups);
    }
    plain_weights = describe(Shape(extents), Layout::row_major);
    any_weights = describe_any(Shape(extents));
  }

  dnnl::convolution_forward::primitive_desc forward(dnnl::prop_kind kind, const Descriptor& bias,
                                                    const dnnl::primitive_attr& attributes) const {
    return {engine,
            kind,
            direct,
            data,
            any_weights,
            bias,
            output,
            window.stride,
            gaps,
            window.pad_before,
            window.pad_after,
            attributes,
            allow_refusal};
  }

  /// Either of the two gradients, whose descriptions take the same arguments.
  template <class Gradient>
  Gradient::primitive_desc backward() const {
    const auto hint = forward(dnnl::prop_kind::forward_training, {}, default_attributes());
    if (!hint) return {};
    return {engine,
            direct,
            data,
            any_weights,
            output,
            window.stride,
            gaps,
            window.pad_before,
            window.pad_after,
            hint,
            default_attributes(),
            allow_refusal};
  }

  const dnnl::engine& engine;
  const Window& window;
  Ints gaps;
  Descriptor data;
  Descriptor output;
  double flops;
  Descriptor plain_weights;
  Descriptor any_weights;
};

}  // namespace

bool add_onednn_convolution(Scheduler& scheduler, const Group& group) {
  const Instruction& product = *group[0];
  const Problem problem(scheduler, product.as<Convolution>()->geometry, product.inputs[0], product.inputs[1],
                        product.outputs[0]);
  const Shape& output = scheduler.shape(product.outputs[0]);
  const Descriptor bias = product.inputs.size() == 3 ? describe({output[1]}, Layout::row_major) : Descriptor();
  const auto description =
      problem.forward(dnnl::prop_kind::forward_inference, bias, epilogue_attributes(scheduler, group, output));
  if (!is_worth_running(description, group)) return false;
  OneDnnStep step(scheduler, description);
  step.read_weights(product.inputs[1], problem.plain_weights);
  finish_product(scheduler, step, group, output, layout);
  scheduler.last_step().flops = problem.flops;
  return true;
}

bool add_onednn_data_gradient(Scheduler& scheduler, const Group& group) {
  if (group.size() > 1) return false;
  const Instruction& gradient = *group[0];
  const Problem problem(scheduler, gradient.as<ConvolutionDataGradient>()->geometry, gradient.outputs[0],
                        gradient.inputs[1], gradient.inputs[0]);
  const auto description = problem.backward<dnnl::convolution_backward_data>();
  if (!description) return false;
  OneDnnStep step(scheduler, description);
  step.read_weights(gradient.inputs[1], problem.plain_weights);
  step.read(DNNL_ARG_DIFF_DST, scheduler.read(gradient.inputs[0], layout));
  step.write(DNNL_ARG_DIFF_SRC, scheduler.define(gradient.outputs[0], layout));
  step.finish(group);
  scheduler.last_step().flops = problem.flops;
  return true;
}

bool add_onednn_weight_gradient(Scheduler& scheduler, const Group& group) {
  const Instruction& gradient = *group[0];
  const Problem problem(scheduler, gradient.as<ConvolutionWeightGradient>()->geometry, gradient.inputs[1],
                        gradient.outputs[0], gradient.inputs[0]);
  const auto description = problem.backward<dnnl::convolution_backward_weights>();
  if (!description) return false;
  OneDnnStep step(scheduler, description);
  step.read(DNNL_ARG_DIFF_DST, scheduler.read(gradient.inputs[0], layout));
  step.read(DNNL_ARG_SRC, scheduler.read(gradient.inputs[1], layout));
  const BufferId packed = scheduler.scratch(description.diff_weights_desc().get_size());
  step.write(DNNL_ARG_DIFF_WEIGHTS, packed);
  step.finish(group);
  scheduler.last_step().flops = problem.flops;
  scheduler.alias(gradient.outputs[0],
                  add_reorder(scheduler, packed, description.diff_weights_desc(), problem.plain_weights),
                  Layout::row_major);
  return true;
}

}  // namespace mxcore::cpu_kernels
