#include "core/primitives/pooling.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/base/error.h"
#include "core/primitives/reduction.h"
#include "core/primitives/support.h"

namespace mxcore {
namespace {

/// The offsets within one channel of what the window covers at a position. Its padding, which may be vast, costs
/// nothing.
Ints covered_offsets(const Window& window, const Shape& data, const Shape& positions, std::int64_t position) {
  Ints offsets = {0};
  for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t extent = data[axis + 2];
    const std::int64_t step = window.dilation[axis];
    const std::int64_t place = position / positions.count(axis + 1, window.rank()) % positions[axis];
    const std::int64_t start = (place * window.stride[axis]) - window.pad_before[axis];
    const std::int64_t first = start >= 0 ? start : ((start % step) + step) % step;
    const std::int64_t end = std::min(extent, start + (window.kernel[axis] * step));
    Ints finer;
    for (const std::int64_t offset : offsets) {
      for (std::int64_t at = first; at < end; at += step) finer.push_back((offset * extent) + at);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

/// Calls `body(output, chosen, weight)` for each window: the output is the sum of `x` at the `chosen` offsets, times
/// `weight`. The forward and the backward reference kernel both follow from that.
template <class Body>
void for_each_window(const Pooling& pooling, const Shape& data, const std::vector<double>& x, const Body& body) {
  const Shape positions = pooling.window.output_shape(data, 1).slice(2, data.rank());
  const std::int64_t taps = Shape(pooling.window.kernel).count();
  std::vector<std::size_t> chosen;
  for (std::int64_t position = 0; position < positions.count(); ++position) {
    const Ints covered = covered_offsets(pooling.window, data, positions, position);
    for (std::int64_t plane = 0; plane < data.count(0, 2); ++plane) {
      const std::int64_t first = plane * data.count(2, data.rank());
      chosen.clear();
      for (const std::int64_t offset : covered) chosen.push_back(static_cast<std::size_t>(first + offset));
      if (pooling.kind == Pool::maximum && !chosen.empty()) {
        for (const std::size_t at : chosen) {
          if (is_more_extreme(Reduction::maximum, x[at], x[chosen[0]])) chosen[0] = at;
        }
        chosen.resize(1);
      }
      const std::int64_t divisor = pooling.kind == Pool::mean_of_window ? taps : std::ssize(chosen);
      body(static_cast<std::size_t>((plane * positions.count()) + position), chosen, 1 / static_cast<double>(divisor));
    }
  }
}

}  // namespace

std::string Pooling::describe() const {
  constexpr std::array names = {"maximum", "mean of window", "mean of covered"};
  return text("pooling {}, {}", names.at(static_cast<std::size_t>(kind)), window);
}

TensorTypes Pooling::infer(const TensorTypes& inputs) const {
  const DType dtype = common_floating_dtype(inputs, 1, 1);
  const Shape& data = inputs[0].shape;
  return {{dtype, window.output_shape(data, data.rank() > 1 ? data[1] : 0)}};
}

Values Pooling::gradient(const Backward& backward) const {
  return {apply_one(PoolingGradient(*this), {backward.gradients[0], backward.inputs[0], backward.outputs[0]})};
}

void Pooling::reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const std::vector<double> x = inputs[0].to_vector<double>();
  std::vector<double> y(static_cast<std::size_t>(outputs[0].count()));
  for_each_window(*this, inputs[0].shape(), x, [&](std::size_t output, const auto& chosen, double weight) {
    if (chosen.empty() && kind == Pool::maximum) y[output] = std::numeric_limits<float>::lowest();
    for (const std::size_t at : chosen) y[output] += x[at] * weight;
  });
  store(outputs[0], y);
}

std::string PoolingGradient::describe() const { return "gradient of " + forward.describe(); }

TensorTypes PoolingGradient::infer(const TensorTypes& inputs) const {
  common_floating_dtype(inputs, 3, 3);
  expect_shape("the output's gradient", inputs[0].shape, forward.infer({inputs[1]})[0].shape);
  return {inputs[1]};
}

void PoolingGradient::reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const std::vector<double> dy = inputs[0].to_vector<double>();
  const std::vector<double> x = inputs[1].to_vector<double>();
  std::vector<double> dx(x.size());
  for_each_window(forward, inputs[1].shape(), x, [&](std::size_t output, const auto& chosen, double weight) {
    for (const std::size_t at : chosen) dx[at] += dy[output] * weight;
  });
  store(outputs[0], dx);
}

Value pool(Value data, Pool kind, const Window& window) { return apply_one(Pooling(kind, window), {data}); }

}  // namespace mxcore
