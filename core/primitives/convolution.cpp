#include "core/primitives/convolution.h"

#include "core/base/error.h"
#include "core/primitives/reduction.h"
#include "core/primitives/support.h"

namespace mxcore {
namespace {

std::string describe_as(std::string_view name, const ConvolutionGeometry& geometry) {
  return text("{}, {}, {} groups", name, geometry.window, geometry.groups);
}

Shape weight_shape(const ConvolutionGeometry& geometry, std::int64_t channels, std::int64_t filters) {
  if (geometry.groups < 1 || channels % geometry.groups != 0 || filters % geometry.groups != 0) {
    fail("{} channels and {} filters do not divide into {} groups", channels, filters, geometry.groups);
  }
  Shape shape{filters, channels / geometry.groups};
  for (const std::int64_t extent : geometry.window.kernel) shape.push_back(extent);
  return shape;
}

/// The output's shape, after checking the weights'.
Shape output_shape(const ConvolutionGeometry& geometry, const Shape& data, const Shape& weights) {
  const Shape output = geometry.window.output_shape(data, weights.rank() > 0 ? weights[0] : 0);
  expect_shape("the weights", weights, weight_shape(geometry, data[1], output[1]));
  return output;
}

/// Calls `term(data, weight, output)` with the offsets of each product in a convolution. All three reference kernels
/// are sums over these same terms.
template <class Term>
void for_each_term(const ConvolutionGeometry& geometry, const Shape& data, const Shape& output, const Term& term) {
  if (data.count() == 0 || output.count() == 0) return;
  const Ints tap_offsets = geometry.window.tap_offsets(data);
  const std::int64_t taps = Shape(geometry.window.kernel).count();
  const std::int64_t pixels = data.count(2, data.rank());
  const std::int64_t positions = output.count(2, output.rank());
  const std::int64_t group_channels = data[1] / geometry.groups;
  for (std::int64_t plane = 0; plane < output.count(0, 2); ++plane) {
    const std::int64_t filter = plane % output[1];
    const std::int64_t group = filter / (output[1] / geometry.groups);
    const std::int64_t first_channel = (plane / output[1] * data[1]) + (group * group_channels);
    for (std::int64_t channel = 0; channel < group_channels; ++channel) {
      auto offset = tap_offsets.begin();
      for (std::int64_t position = 0; position < positions; ++position) {
        for (std::int64_t tap = 0; tap < taps; ++tap, ++offset) {
          if (*offset < 0) continue;
          term(static_cast<std::size_t>(((first_channel + channel) * pixels) + *offset),
               static_cast<std::size_t>((((filter * group_channels) + channel) * taps) + tap),
               static_cast<std::size_t>((plane * positions) + position));
        }
      }
    }
  }
}

}  // namespace

std::string Convolution::describe() const { return describe_as("convolution", geometry); }

TensorTypes Convolution::infer(const TensorTypes& inputs) const {
  const DType dtype = common_floating_dtype(inputs, 2, 3);
  const Shape output = output_shape(geometry, inputs[0].shape, inputs[1].shape);
  if (inputs.size() == 3) expect_shape("the bias", inputs[2].shape, {output[1]});
  return {{dtype, output}};
}

Values Convolution::gradient(const Backward& backward) const {
  const Value data = backward.inputs[0];
  const Value dy = backward.gradients[0];
  // The data's gradient comes last, so that the data can be freed before that is allocated.
  Values gradients(backward.inputs.size());
  if (gradients.size() == 3) {
    const Value bias = backward.inputs[2];
    gradients[2] = reshape(sum_to(dy, along_axis(bias, 1, dy.rank()).shape()), bias.shape());
  }
  gradients[1] = apply_one(ConvolutionWeightGradient(geometry), {dy, data});
  gradients[0] = apply_one(ConvolutionDataGradient(geometry, data.shape()), {dy, backward.inputs[1]});
  return gradients;
}

void Convolution::reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const Shape& shape = outputs[0].shape();
  const std::vector<double> x = inputs[0].to_vector<double>();
  const std::vector<double> w = inputs[1].to_vector<double>();
  std::vector<double> y(static_cast<std::size_t>(shape.count()));
  if (inputs.size() == 3) {
    const std::vector<double> bias = inputs[2].to_vector<double>();
    const auto positions = static_cast<std::size_t>(shape.count(2, shape.rank()));
    for (std::size_t at = 0; at < y.size(); ++at) y[at] = bias[at / positions % bias.size()];
  }
  for_each_term(geometry, inputs[0].shape(), shape,
                [&](auto data, auto weight, auto output) { y[output] += x[data] * w[weight]; });
  store(outputs[0], y);
}

std::string ConvolutionDataGradient::describe() const {
  return describe_as(text("convolution data gradient {}", shape), geometry);
}

TensorTypes ConvolutionDataGradient::infer(const TensorTypes& inputs) const {
  const DType dtype = common_floating_dtype(inputs, 2, 2);
  expect_shape("the output's gradient", inputs[0].shape, output_shape(geometry, shape, inputs[1].shape));
  return {{dtype, shape}};
}

Values ConvolutionDataGradient::gradient(const Backward& backward) const {
  const Value incoming = backward.gradients[0];
  const Value of_weights = apply_one(ConvolutionWeightGradient(geometry), {backward.inputs[0], incoming});
  return {convolution(incoming, backward.inputs[1], {}, geometry), of_weights};
}

void ConvolutionDataGradient::reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const std::vector<double> dy = inputs[0].to_vector<double>();
  const std::vector<double> w = inputs[1].to_vector<double>();
  std::vector<double> dx(static_cast<std::size_t>(shape.count()));
  for_each_term(geometry, shape, inputs[0].shape(),
                [&](auto data, auto weight, auto output) { dx[data] += dy[output] * w[weight]; });
  store(outputs[0], dx);
}

std::string ConvolutionWeightGradient::describe() const { return describe_as("convolution weight gradient", geometry); }

TensorTypes ConvolutionWeightGradient::infer(const TensorTypes& inputs) const {
  const DType dtype = common_floating_dtype(inputs, 2, 2);
  const Shape& dy = inputs[0].shape;
  const Shape& data = inputs[1].shape;
  expect_shape("the output's gradient", dy, geometry.window.output_shape(data, dy.rank() > 1 ? dy[1] : 0));
  return {{dtype, weight_shape(geometry, data[1], dy[1])}};
}

void ConvolutionWeightGradient::reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const std::vector<double> dy = inputs[0].to_vector<double>();
  const std::vector<double> x = inputs[1].to_vector<double>();
  std::vector<double> dw(static_cast<std::size_t>(outputs[0].count()));
  for_each_term(geometry, inputs[1].shape(), inputs[0].shape(),
                [&](auto data, auto weight, auto output) { dw[weight] += dy[output] * x[data]; });
  store(outputs[0], dw);
}

Value convolution(Value data, Value weights, Value bias, const ConvolutionGeometry& geometry) {
  return apply_one(Convolution(geometry), bias ? Values{data, weights, bias} : Values{data, weights});
}

}  // namespace mxcore
