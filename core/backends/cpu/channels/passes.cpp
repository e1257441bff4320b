#include "core/backends/cpu/channels/passes.h"

#include "core/base/error.h"

namespace mxcore::cpu_kernels {
namespace {

using Kind = ChannelPass::Kind;

/// The operands are in the order of ChannelPass::Operand.
Values apply_pass(Kind kind, const std::array<Value, ChannelPass::operand_count>& operands) {
  const auto pass = std::make_shared<ChannelPass>();
  pass->kind = kind;
  Values inputs;
  for (std::size_t index = 0; index < operands.size(); ++index) {
    if (!operands[index]) continue;
    pass->positions[index] = inputs.size();
    inputs.push_back(operands[index]);
  }
  return inputs[0].program().apply(pass, inputs);
}

}  // namespace

bool follows_planes(const Shape& data) { return data.count(2, data.rank()) >= 16 && data.count(1, data.rank()) >= 512; }

Moments moments_of(Value data) {
  const Values outputs = apply_pass(Kind::moments, {data});
  return {outputs[0], outputs[1], outputs[2]};
}

Blended compute(const Blend& blend) {
  const Values outputs = apply_pass(blend.relu ? Kind::blend_with_relu : Kind::blend,
                                    {blend.first.data, blend.second.data, blend.addend, blend.gate, blend.first.center,
                                     blend.first.factor, blend.offset, blend.second.center, blend.second.factor});
  return {outputs[0], outputs[1]};
}

GradientSums sums_of(const GatedGradient& gradient, Value data, Value center, bool for_each_plane) {
  const Values outputs = apply_pass(for_each_plane ? Kind::plane_sums : Kind::channel_sums,
                                    {data, gradient.gradient, gradient.addend, gradient.gate, center});
  return {outputs[0], outputs[1], outputs[2]};
}

std::string ChannelPass::describe() const {
  if (kind == Kind::moments) return "batch norm statistics";
  const auto with = [&](Operand operand, const char* words) { return std::string(positions[operand] ? words : ""); };
  if (!is_blend()) return with(addend, "add + ") + with(gate, "gate + ") + "batch norm gradient sums";
  const bool is_gradient = positions[second] && !positions[second_center];
  return with(gate, "gate + ") + (is_gradient ? "batch norm gradient" : "batch norm") +
         with(second_center, " + batch norm") + with(addend, " + add") + (kind == Kind::blend ? "" : " + relu");
}

TensorTypes ChannelPass::infer(const TensorTypes& inputs) const {
  const TensorType& data = inputs.at(0);
  const TensorType channels{data.dtype, {data.shape[1]}};
  const TensorType planes{data.dtype, {data.shape[0], data.shape[1]}};
  if (kind == Kind::moments) return {channels, channels, planes};
  if (is_blend()) return {data, {DType::uint8, {}}};
  const TensorType& sums = kind == Kind::plane_sums ? planes : channels;
  return {data, sums, sums};
}

void ChannelPass::reference(std::span<const Tensor> /*inputs*/, std::span<const Tensor> /*outputs*/) const {
  fail(Fault::internal, "only the CPU back end can run {}", describe());
}

}  // namespace mxcore::cpu_kernels
