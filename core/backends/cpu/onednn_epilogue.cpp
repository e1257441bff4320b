#include "core/backends/cpu/onednn_epilogue.h"

#include <limits>

#include "core/backends/cpu/post_operations.h"

namespace mxcore::cpu_kernels {
namespace {

using Operand = PostOperation::Operand;

void append_activation(dnnl::post_ops& list, Function function, float number) {
  using enum dnnl::algorithm;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  if (function == Function::relu || function == Function::leaky) list.append_eltwise(eltwise_relu, number, 0);
  if (function == Function::sigmoid) list.append_eltwise(eltwise_logistic, 0, 0);
  if (function == Function::tanh) list.append_eltwise(eltwise_tanh, 0, 0);
  if (function == Function::maximum) list.append_eltwise(eltwise_clip, number, infinity);
  if (function == Function::minimum) list.append_eltwise(eltwise_clip, -infinity, number);
  if (function == Function::multiply) list.append_eltwise(eltwise_linear, number, 0);
  if (function == Function::add) list.append_eltwise(eltwise_linear, 1, number);
}

Descriptor describe_channels(const Instruction& product, const Shape& destination) {
  const std::int64_t axis = channel_axis(product, destination);
  Shape shape(Ints(destination.extents().size(), 1));
  shape[axis] = destination[axis];
  return describe(shape, Layout::row_major);
}

}  // namespace

dnnl::primitive_attr epilogue_attributes(const Scheduler& scheduler, const Group& group, const Shape& destination) {
  dnnl::post_ops list;
  for (const auto& [function, kind, number, operand] : post_operations(scheduler, group)) {
    if (kind == Operand::whole) {
      list.append_sum();
    } else if (kind != Operand::per_channel) {
      append_activation(list, function, number);
    } else if (function == Function::leaky) {
      list.append_prelu(1 << channel_axis(*group[0], destination));
    } else {
      list.append_binary(function == Function::add ? dnnl::algorithm::binary_add : dnnl::algorithm::binary_mul,
                         describe_channels(*group[0], destination));
    }
  }
  dnnl::primitive_attr attributes = default_attributes();
  attributes.set_post_ops(list);
  return attributes;
}

void finish_product(Scheduler& scheduler, OneDnnStep& step, const Group& group, const Shape& destination,
                    Layout layout) {
  const Instruction& product = *group[0];
  step.read(DNNL_ARG_SRC, scheduler.read(product.inputs[0], layout));
  if (product.inputs.size() == 3) step.read(DNNL_ARG_BIAS, scheduler.read(product.inputs[2]));
  for (int position = 0; const PostOperation& operation : post_operations(scheduler, group)) {
    if (operation.kind == Operand::whole) {
      step.accumulate_onto(scheduler.read(operation.operand, layout), scheduler.type(operation.operand).bytes());
    } else if (operation.kind == Operand::per_channel) {
      const int role = operation.function == Function::leaky ? DNNL_ARG_WEIGHTS : DNNL_ARG_SRC_1;
      step.read(DNNL_ARG_ATTR_MULTIPLE_POST_OP(position) | role, scheduler.read(operation.operand),
                describe_channels(product, destination));
    }
    ++position;
  }
  step.write(DNNL_ARG_DST, scheduler.define(group.back()->outputs[0], layout));
  step.finish(group);
}

bool is_worth_running(const dnnl::primitive_desc_base& description, const Group& group) {
  if (!description) return false;
  const std::string_view kernel = description.impl_info_str();
  // oneDNN 3.13's depthwise kernel for SSE4.1 faults on a fused sum unless the channels are a multiple of 4.
  return group.size() == 1 || (!kernel.starts_with("ref") && kernel.find("sse41") == std::string_view::npos);
}

}  // namespace mxcore::cpu_kernels
