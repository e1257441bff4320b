// Batch normalisation and softmax on oneDNN.
#include "core/primitives/normalization.h"

#include "core/backends/cpu/kernels.h"
#include "core/backends/cpu/normalization.h"
#include "core/backends/cpu/onednn.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/reduction.h"
#include "core/primitives/rewrite.h"

namespace mxcore::cpu_kernels {
namespace {

constexpr Layout layout = Layout::channels_last;

bool applies(const Instruction* instruction, Function function) {
  return instruction != nullptr && instruction->as<Elementwise>() != nullptr &&
         instruction->as<Elementwise>()->function == function;
}

/// The relu that alone reads a BatchNorm's output, or null.
const Instruction* relu_after(const Scheduler& scheduler, const Instruction& batch_norm) {
  const Instruction* const user = scheduler.sole_user(batch_norm.outputs[0]);
  return applies(user, Function::relu) ? user : nullptr;
}

dnnl::normalization_flags flags_of(const Group& group) {
  const auto flags = dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
  return group.size() > 1 ? flags | dnnl::normalization_flags::fuse_norm_relu : flags;
}

dnnl::batch_normalization_forward::primitive_desc describe_forward(const Scheduler& scheduler, const Group& group,
                                                                   const Shape& shape, double epsilon) {
  const Descriptor data = describe({shape[0], shape[1], 1, shape.count(2, shape.rank())}, layout);
  return {engine_for(scheduler),
          dnnl::prop_kind::forward_training,
          data,
          data,
          static_cast<float>(epsilon),
          flags_of(group),
          default_attributes(),
          /*allow_empty=*/true};
}

}  // namespace

Group with_relu(const Scheduler& scheduler, const Instruction& normalization) {
  const Program& program = scheduler.program();
  if (normalization.as<BatchNorm>() != nullptr) {
    const Instruction* const relu = relu_after(scheduler, normalization);
    return relu != nullptr ? Group{&normalization, relu} : Group{&normalization};
  }
  const ValueId gradient = normalization.inputs[0];
  const Instruction* const gate = program.producer(gradient);
  if (!applies(gate, Function::gate) || scheduler.sole_user(gradient) != &normalization ||
      scheduler.shape(gate->inputs[0]) != scheduler.shape(gradient) ||
      produced_by<BatchNorm>(program, normalization.inputs[3]) == nullptr) {
    return {&normalization};
  }
  const Instruction* const relu = relu_after(scheduler, *program.producer(normalization.inputs[3]));
  return relu != nullptr && gate->inputs[1] == relu->outputs[0] ? Group{gate, &normalization} : Group{&normalization};
}

bool add_batch_norm(Scheduler& scheduler, const Group& group) {
  const Instruction& norm = *group[0];
  const ValueId output = group.back()->outputs[0];
  const auto description = describe_forward(scheduler, group, scheduler.shape(output), norm.as<BatchNorm>()->epsilon);
  if (!description) return false;
  OneDnnStep step(scheduler, description);
  step.read(DNNL_ARG_SRC, scheduler.read(norm.inputs[0], layout));
  step.read(DNNL_ARG_SCALE, scheduler.read(norm.inputs[1]));
  step.read(DNNL_ARG_SHIFT, scheduler.read(norm.inputs[2]));
  step.write(DNNL_ARG_DST, scheduler.define(output, layout));
  step.write(DNNL_ARG_MEAN, scheduler.define(norm.outputs[1], Layout::row_major));
  step.write(DNNL_ARG_VARIANCE, scheduler.define(norm.outputs[2], Layout::row_major));
  if (group.size() > 1)
    step.write(DNNL_ARG_WORKSPACE,
               scheduler.workspaces()[output] = scheduler.scratch(description.workspace_desc().get_size()));
  step.finish(group);
  return true;
}

bool add_batch_norm_gradient(Scheduler& scheduler, const Group& group) {
  const Instruction& norm = *group.back();
  const bool gated = group.size() > 1;
  if (gated && !scheduler.workspaces().contains(group[0]->inputs[1])) return false;
  const double epsilon = norm.as<BatchNormGradient>()->epsilon;
  const auto forward = describe_forward(scheduler, group, scheduler.shape(norm.inputs[1]), epsilon);
  if (!forward) return false;
  const Descriptor data = forward.src_desc();
  const dnnl::batch_normalization_backward::primitive_desc description(
      engine_for(scheduler), dnnl::prop_kind::backward, data, data, data, static_cast<float>(epsilon), flags_of(group),
      forward, default_attributes(), /*allow_empty=*/true);
  if (!description) return false;

  const BufferId incoming = scheduler.read(group[0]->inputs[0], layout);
  const BufferId source = scheduler.read(norm.inputs[1], layout);
  const BufferId outgoing = scheduler.define(norm.outputs[0], layout);
  OneDnnStep step(scheduler, description);
  step.read(DNNL_ARG_DIFF_DST, incoming);
  step.read(DNNL_ARG_SRC, source);
  step.read(DNNL_ARG_SCALE, scheduler.read(norm.inputs[2]));
  step.read(DNNL_ARG_MEAN, scheduler.read(norm.inputs[3]));
  step.read(DNNL_ARG_VARIANCE, scheduler.read(norm.inputs[4]));
  if (gated) step.read(DNNL_ARG_WORKSPACE, scheduler.workspaces().at(group[0]->inputs[1]));
  step.write(DNNL_ARG_DIFF_SRC, outgoing);
  step.write(DNNL_ARG_DIFF_SCALE, scheduler.define(norm.outputs[1], Layout::row_major));
  step.write(DNNL_ARG_DIFF_SHIFT, scheduler.define(norm.outputs[2], Layout::row_major));
  if (incoming != source) step.allow_in_place(outgoing, incoming);
  step.finish(group);
  return true;
}

bool add_softmax(Scheduler& scheduler, const Group& group) {
  const Softmax& softmax = *group[0]->as<Softmax>();
  const ValueId input = group[0]->inputs[0];
  // oneDNN is fast along the innermost axis.
  const Layout chosen = softmax.axis == 1 ? Layout::channels_last : Layout::row_major;
  const auto [outer, length, inner] = sections_around(scheduler.shape(input), chosen, softmax.axis);
  const Descriptor data = describe(inner == 1 ? Shape{outer, length} : Shape{outer, length, inner}, Layout::row_major);
  const dnnl::softmax_forward::primitive_desc description(
      engine_for(scheduler), dnnl::prop_kind::forward_inference,
      softmax.logarithm ? dnnl::algorithm::softmax_log : dnnl::algorithm::softmax_accurate, data, data, 1,
      default_attributes(), /*allow_empty=*/true);
  if (!description) return false;
  OneDnnStep step(scheduler, description);
  step.read(DNNL_ARG_SRC, scheduler.read(input, chosen));
  step.write(DNNL_ARG_DST, scheduler.define(group[0]->outputs[0], chosen));
  step.finish(group);
  return true;
}

}  // namespace mxcore::cpu_kernels
