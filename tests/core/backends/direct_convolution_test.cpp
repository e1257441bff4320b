// The CPU's direct convolutions: narrow groups, few channels, and expand, depthwise and project as one.
#include <cmath>

#include "core/primitives/elementwise.h"
#include "core/primitives/movement.h"
#include "core/primitives/sources.h"
#include "tests/core/backends/convolution_judge.h"

namespace mxcore::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(DirectConvolution, NarrowGroupsMatchTheReferenceInAllPasses) {
  const Layer layers[] = {
      {{2, 38, 7, 9}, 38, 19, square(3, 1, 1)},
      {{1, 21, 9, 6}, 21, 7, square(3, 2, 1)},
      {{3, 20, 8, 8}, 20, 5, square(3, 2, 1)},
      {{1, 18, 5, 7}, 18, 3, square(5, 1, 2)},
      {{1, 24, 9, 8}, 24, 3, square(3, 1, 2, 2)},
      {{1, 24, 6, 5}, 24, 2, square(3, 2, 0)},
      {{2, 48, 1, 1}, 48, 3, square(3, 1, 1)},
      {{1, 132, 4, 3}, 132, 11, square(3, 1, 1)},
      {{2, 80, 5, 4}, 80, 5, square(3, 2, 1)},
      {{1, 6, 23, 71}, 6, 3, square(3, 1, 1)},                            // Several bands.
      {{1, 4, 37, 66}, 4, 2, square(3, 2, 1)},                            // And a low last one.
      {{2, 8, 11, 10}, 8, 2, square(2, 3, 0)},                            // Some data is never read.
      {{1, 12, 7, 12}, 12, 3, {{2, 4}, {1, 2}, {3, 1}, {0, 3}, {2, 1}}},  // Nothing is symmetric.
      {{2, 12, 19}, 12, 6, {{5}, {2}, {1}, {2}, {2}}},
  };
  for (const Layer& layer : layers) {
    const std::string kernel = text(" (groups of {})", layer.filters / layer.groups);
    expect_layer(layer, {"convolution" + kernel, "data gradient" + kernel, "weight gradient" + kernel});
  }
}

TEST(DirectConvolution, WindowsMayHoldNothingButPadding) {
  const Window window{{3, 3}, {2, 3}, {2, 1}, {3, 2}, {3, 2}};
  expect_layer({{1, 12, 1, 19}, 12, 3, window}, {"convolution (groups of 4)"});
  expect_layer({{1, 6, 1, 19}, 12, 1, window}, {"convolution (few channels)", "data gradient (scattered)"});
}

TEST(DirectConvolution, LargeAndDilatedDepthwiseWindowsMatchTheReference) {
  const auto layer = [](const Window& window) { return Layer{{2, 37, 9, 12}, 37, 37, window}; };
  expect_layer(layer(square(5, 2, 2)), {"weight gradient (depthwise)"});
  expect_layer(layer(square(7, 1, 0)), {"convolution (depthwise)", "weight gradient (depthwise)"});
  expect_layer(layer(square(3, 1, 2, 2)), {"data gradient (depthwise)", "weight gradient (depthwise)"});
  expect_layer(layer(square(3, 2, 3, 3)), {"data gradient (depthwise)", "weight gradient (depthwise)"});
}

TEST(DirectConvolution, FewChannelsMatchTheReference) {
  const Layer layers[] = {
      {{2, 3, 15, 13}, 64, 1, square(7, 2, 3)},      {{3, 1, 12, 11}, 20, 1, square(5, 1, 0)},
      {{1, 3, 33, 41}, 37, 1, square(3, 1, 1)},      {{5, 4, 7, 6}, 10, 1, square(3, 2, 1)},
      {{1, 2, 3, 3}, 71, 1, square(3, 1, 0)},        {{2, 1, 9, 9}, 3, 1, square(5, 1, 0)},
      {{1, 7, 8, 9}, 20, 1, square(7, 1, 2)},        {{1, 3, 9, 14}, 17, 1, {{2, 4}, {1, 2}, {3, 1}, {0, 3}, {2, 1}}},
      {{2, 1, 29}, 9, 1, {{5}, {3}, {1}, {1}, {0}}},
  };
  for (const Layer& layer : layers) {
    expect_layer(layer, {"convolution (few channels)", "weight gradient (few channels)"});
  }
}

TEST(DirectConvolution, AScatteredDataGradientMatchesTheReference) {
  const Layer layers[] = {
      {{2, 3, 15, 13}, 19, 1, square(7, 2, 3)},
      {{1, 3, 23, 27}, 5, 1, square(11, 4, 2)},  // Some data is never read.
      {{3, 20, 12, 11}, 7, 1, square(5, 1, 0)},
      {{7, 9, 3, 3}, 9, 1, square(3, 1, 0)},  // Several images at once.
      {{5, 6, 5, 4}, 9, 1, square(3, 2, 1)},
      {{1, 6, 41, 47}, 70, 1, square(3, 1, 1)},  // Several bands.
      {{1, 7, 11, 14}, 3, 1, {{2, 3}, {3, 4}, {3, 1}, {1, 2}, {2, 0}}},
      {{2, 4, 29}, 9, 1, {{5}, {3}, {1}, {1}, {0}}},
  };
  for (const Layer& layer : layers) expect_layer(layer, {"data gradient (scattered)"});
}

TEST(DirectConvolution, FewChannelsAreReadInEitherLayout) {
  const ConvolutionGeometry geometry{square(3, 2, 1)};
  const Tensor weights = seeded({18, 3, 3, 3}, 2);
  const Builder planes = [&](const Values& x) { return Values{convolution(x[0], x[1], {}, geometry)}; };
  const Builder pixels = [&](const Values& x) { return planes({transpose(x[0], {0, 3, 1, 2}), x[1]}); };
  on_each_instruction_set(
      [&] { expect_like_reference(with_gradients(pixels), {seeded({2, 9, 8, 3}), weights}, 2e-5); });
  EXPECT_THAT(listing_of(planes, {seeded({2, 3, 9, 8}), weights}), Not(HasSubstr("to channels-last")));
  EXPECT_THAT(listing_of(pixels, {seeded({2, 9, 8, 3}), weights}), Not(HasSubstr("to channels-last")));
}

Value weight(Value beside, const std::string& name, const Shape& shape) {
  return constant(beside.program(), name + to_string(shape), seeded(shape, std::hash<std::string>()(name)));
}

Value per_channel(Value x, const std::string& name) { return along_axis(weight(x, name, {x.shape()[1]}), 1, x.rank()); }

using Activation = std::function<Value(Value)>;
const Activation relu6 = [](Value x) { return clamp(x, 0, 6); };
const Activation prelu = [](Value x) { return map(Function::leaky, x, per_channel(x, "slopes")); };

TEST(DirectConvolution, TakesItsEpilogue) {
  for (const Layer& layer :
       {Layer{{2, 20, 5, 9}, 20, 5, square(3, 1, 1)}, Layer{{2, 19, 5, 9}, 19, 19, square(5, 1, 2)},
        Layer{{2, 3, 5, 9}, 21, 1, square(3, 1, 1)}}) {
    Tensors inputs = operands_of(layer);
    inputs.push_back(seeded({2, layer.filters, 5, 9}, 4));
    for (const Activation& activation : {relu6, prelu}) {
      const Builder builder = [&](const Values& x) {
        return Values{activation(convolution(x[0], x[1], x[2], {layer.window, layer.groups}) + x[3])};
      };
      on_each_instruction_set([&] { expect_like_reference(builder, inputs, 2e-5); });
      EXPECT_THAT(listing_of(builder, inputs), HasSubstr("convolution + add + "));
    }
  }
}

TEST(DirectConvolution, ANaNStaysInItsGroup) {
  const Layer layer{{1, 12, 3, 3}, 12, 4, square(3, 1, 1)};
  Tensors inputs = operands_of(layer);
  std::vector<double> data = inputs[0].to_vector<double>();
  data[4 * 9] = NAN;
  inputs[0] = tensor(layer.data, data);
  const Builder builder = [&](const Values& x) {
    return Values{map(Function::relu, convolution(x[0], x[1], x[2], {layer.window, layer.groups}))};
  };
  on_each_instruction_set([&] { expect_like_reference(builder, inputs); });
}

struct Bottleneck {
  Shape data;
  std::int64_t hidden;
  std::int64_t filters;
  Window depthwise;
  Activation activation = relu6;
  Window expand = square(1, 1, 0);

  /// With the hidden value, and with the data added where it fits.
  Values operator()(Value x) const {
    const auto layer = [](Value from, const std::string& name, std::int64_t count,
                          const ConvolutionGeometry& geometry) {
      const Ints& kernel = geometry.window.kernel;
      const Value weights = weight(from, name, {count, from.shape()[1] / geometry.groups, kernel[0], kernel[1]});
      return convolution(from, weights, weight(from, name + " bias", {count}), geometry);
    };
    const Value wide = activation(layer(x, "expand", hidden, {expand}));
    const Value filtered = activation(layer(wide, "depthwise", hidden, {depthwise, hidden}));
    const Value projected = layer(filtered, "project", filters, {square(1, 1, 0)});
    return {projected.shape() == x.shape() ? projected + x : activation(projected), wide};
  }
};

TEST(DirectConvolution, AnInvertedResidualIsOneStep) {
  const Bottleneck blocks[] = {
      {{1, 17, 7, 7}, 151, 17, square(3, 1, 1)},  // Threads take slices of the channels.
      {{1, 9, 27, 13}, 54, 9, square(3, 1, 1)},   // And here bands of rows.
      {{2, 8, 9, 10}, 100, 70, square(3, 2, 1)},
      {{1, 11, 10, 8}, 101, 24, square(5, 2, 2), prelu},
      {{4, 10, 6, 10}, 17, 5, square(3, 2, 0), prelu},
      {{1, 8, 1, 4}, 50, 8, square(3, 1, 1)},
      {{1, 8, 4, 5}, 420, 8, square(5, 1, 2)},    // Several stages.
      {{1, 8, 19, 61}, 212, 8, square(3, 1, 1)},  // Several bands, which go round the rings.
      {{1, 9, 37, 57}, 200, 12, square(3, 2, 1)},
      {{1, 8, 9, 12}, 24, 8, {{2, 3}, {2, 1}, {1, 1}, {1, 0}, {0, 2}}},
      {{1, 3, 41, 223}, 64, 16, square(3, 1, 1), relu6, square(3, 2, 1)},
      {{1, 3, 9, 9}, 57, 11, square(3, 2, 1), prelu, square(3, 1, 1)},
  };
  for (const Bottleneck& block : blocks) {
    SCOPED_TRACE(text("{} through {} to {}", block.data, block.hidden, block.filters));
    const Builder builder = [&](const Values& x) { return Values{block(x[0])[0]}; };
    on_each_instruction_set([&] { expect_like_reference(builder, {seeded(block.data)}, 2e-5); });
    EXPECT_THAT(listing_of(builder, {seeded(block.data)}), HasSubstr("(expand, depthwise, project)"));
  }
}

TEST(DirectConvolution, AnInvertedResidualStaysApartIfItsInsideIsNeededOrHasNoKernel) {
  Bottleneck block{{1, 8, 5, 5}, 24, 8, square(3, 1, 1)};
  const auto expect_apart = [&](const Builder& builder) {
    expect_like_reference(builder, {seeded(block.data)}, 2e-5);
    EXPECT_THAT(listing_of(builder, {seeded(block.data)}), Not(HasSubstr("(expand, depthwise, project)")));
  };
  expect_apart([&](const Values& x) { return block(x[0]); });
  block.activation = [](Value x) { return map(Function::tanh, x); };
  expect_apart([&](const Values& x) { return Values{block(x[0])[0]}; });
}

}  // namespace
}  // namespace mxcore::test
