#include "core/primitives/normalization.h"

#include <cmath>

#include "core/base/error.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/support.h"

namespace mxcore {
namespace {

/// The type of a vector with an element for each channel, which all of `vectors` must have.
TensorType channel_type(const TensorType& data, std::span<const TensorType> vectors) {
  if (data.shape.rank() < 2) fail("the data is {}, expected a batch axis and a channel axis", data);
  const TensorType type{common_floating_dtype({vectors.begin(), vectors.end()}, 2, 3), {data.shape[1]}};
  if (!is_floating(data.dtype) || type.dtype != working_dtype(data.dtype)) common_floating_dtype({data, type}, 2, 2);
  for (const TensorType& vector : vectors) expect_shape("a vector of channels", vector.shape, type.shape);
  return type;
}

/// The offsets of each channel's elements.
std::vector<std::vector<std::size_t>> channels_of(const Shape& data) {
  std::vector<std::vector<std::size_t>> channels(static_cast<std::size_t>(data[1]));
  const auto pixels = static_cast<std::size_t>(data.count(2, data.rank()));
  const auto count = static_cast<std::size_t>(data.count());
  for (std::size_t at = 0; at < count; ++at) channels[at / pixels % channels.size()].push_back(at);
  return channels;
}

}  // namespace

std::string BatchNorm::describe() const { return text("batch norm {}", epsilon); }

TensorTypes BatchNorm::infer(const TensorTypes& inputs) const {
  ensure(inputs.size() == 3, "BatchNorm gets three inputs");
  const TensorType vector = channel_type(inputs[0], std::span(inputs).subspan(1));
  return {inputs[0], vector, vector};
}

Values BatchNorm::gradient(const Backward& backward) const {
  const Value dy = backward.gradients[0];
  if (!dy) return {};
  return dy.program().apply(std::make_shared<BatchNormGradient>(epsilon),
                            {dy, backward.inputs[0], backward.inputs[1], backward.outputs[1], backward.outputs[2]});
}

void BatchNorm::reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  std::vector<double> x = inputs[0].to_vector<double>();
  const std::vector<double> scale = inputs[1].to_vector<double>();
  const std::vector<double> shift = inputs[2].to_vector<double>();
  std::vector<double> mean(scale.size());
  std::vector<double> variance(scale.size());
  for (std::size_t c = 0; const std::vector<std::size_t>& channel : channels_of(inputs[0].shape())) {
    const auto count = static_cast<double>(channel.size());
    for (const std::size_t at : channel) mean[c] += x[at] / count;
    for (const std::size_t at : channel) variance[c] += (x[at] - mean[c]) * (x[at] - mean[c]) / count;
    for (const std::size_t at : channel)
      x[at] = ((x[at] - mean[c]) / std::sqrt(variance[c] + epsilon) * scale[c]) + shift[c];
    ++c;
  }
  store(outputs[0], x);
  store(outputs[1], mean);
  store(outputs[2], variance);
}

std::string BatchNormGradient::describe() const { return text("batch norm gradient {}", epsilon); }

TensorTypes BatchNormGradient::infer(const TensorTypes& inputs) const {
  ensure(inputs.size() == 5, "BatchNorm's gradient gets five inputs");
  common_floating_dtype({inputs[0], inputs[1]}, 2, 2);
  expect_shape("the output's gradient", inputs[0].shape, inputs[1].shape);
  const TensorType vector = channel_type(inputs[1], std::span(inputs).subspan(2));
  return {inputs[1], vector, vector};
}

void BatchNormGradient::reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const std::vector<double> dy = inputs[0].to_vector<double>();
  const std::vector<double> x = inputs[1].to_vector<double>();
  const std::vector<double> scale = inputs[2].to_vector<double>();
  const std::vector<double> mean = inputs[3].to_vector<double>();
  const std::vector<double> variance = inputs[4].to_vector<double>();
  std::vector<double> dx(x.size());
  std::vector<double> dscale(scale.size());
  std::vector<double> dshift(scale.size());
  for (std::size_t c = 0; const std::vector<std::size_t>& channel : channels_of(inputs[1].shape())) {
    const auto count = static_cast<double>(channel.size());
    const double deviation = std::sqrt(variance[c] + epsilon);
    const auto normalized = [&](std::size_t at) { return (x[at] - mean[c]) / deviation; };
    for (const std::size_t at : channel) {
      dscale[c] += dy[at] * normalized(at);
      dshift[c] += dy[at];
    }
    for (const std::size_t at : channel) {
      dx[at] = scale[c] / deviation * (dy[at] - ((dshift[c] + (normalized(at) * dscale[c])) / count));
    }
    ++c;
  }
  store(outputs[0], dx);
  store(outputs[1], dscale);
  store(outputs[2], dshift);
}

Normalized batch_norm(Value data, Value scale, Value shift, double epsilon) {
  const Values outputs = data.program().apply(std::make_shared<BatchNorm>(epsilon), {data, scale, shift});
  return {outputs[0], outputs[1], outputs[2]};
}

Value scale_and_shift(Value data, Value scale, Value shift, std::int64_t axis) {
  const Value factor = along_axis(scale, axis, data.rank());
  const Value offset = along_axis(shift, axis, data.rank());
  return (data * factor) + offset;
}

}  // namespace mxcore
