// The CPU's convolutions of one group with many channels: by Winograd's method, and as matrix products.
#include <cmath>

#include "core/primitives/elementwise.h"
#include "core/primitives/movement.h"
#include "core/primitives/sources.h"
#include "tests/core/backends/convolution_judge.h"

namespace mxcore::test {
namespace {

using testing::HasSubstr;
using testing::Not;

/// The instruction sets that have these kernels.
constexpr std::int64_t wide = HWY_AVX2 | HWY_AVX3;

void expect_kernel(const Layer& layer, const std::string& kernel, double tolerance) {
  expect_layer(layer, {"convolution (" + kernel, "data gradient (" + kernel, "weight gradient (" + kernel}, wide,
               tolerance);
}

TEST(Winograd, MatchesTheReferenceInAllPasses) {
  const Layer layers[] = {
      {{3, 29, 11, 15}, 27, 1, square(3, 1, 1)},
      {{2, 32, 25, 22}, 32, 1, square(3, 1, 0)},
      {{1, 75, 15, 20}, 77, 1, square(3, 1, 1)},  // Several panels and blocks.
      {{9, 16, 16, 15}, 16, 1, square(3, 1, 1)},  // Many tiles.
      {{2, 31, 15, 16}, 29, 1, square(3, 1, 3)},  // The gradient's padding is negative.
      {{3, 30, 16, 15}, 28, 1, {{3, 3}, {1, 1}, {1, 1}, {0, 2}, {1, 0}}},
  };
  for (const Layer& layer : layers) expect_kernel(layer, "Winograd 4x4", 1e-4);
  expect_kernel({{25, 61, 2, 2}, 60, 1, square(3, 1, 1)}, "Winograd 2x2", 2e-5);
  expect_kernel({{1, 20, 18, 17}, 31, 1, square(5, 1, 0)}, "Winograd 2x2", 1e-4);
  expect_kernel({{4, 29, 7, 8}, 30, 1, square(5, 1, 2)}, "Winograd 2x2", 1e-4);
}

TEST(Winograd, CanBeTurnedOff) {
  const Layer layer{{2, 32, 12, 12}, 32, 1, square(3, 1, 1)};
  const Builder builder =
      with_gradients([&](const Values& x) { return Values{convolution(x[0], x[1], x[2], {layer.window})}; });
  const Tensors inputs = operands_of(layer);
  const PlanSettings settings{.kernels = {.winograd = false}};
  EXPECT_THAT(listing_of(builder, inputs, settings), Not(HasSubstr("Winograd")));
  const Program program = build(builder, inputs);
  const Tensors expected = run_reference(program, inputs);
  const Tensors actual = run_plan(program, inputs, cpu(), settings);
  for (std::size_t index = 0; index < expected.size(); ++index)
    EXPECT_TRUE(is_close(actual[index], expected[index], 2e-5));
}

TEST(DenseConvolution, MatchesTheReferenceInAllPasses) {
  const Layer layers[] = {
      {{2, 19, 5, 7}, 37, 1, square(1, 1, 0)},
      {{1, 64, 1, 1}, 64, 1, square(1, 1, 0)},
      {{3, 17, 25, 23}, 18, 1, square(1, 1, 0)},  // The weights' gradient parts the pixels.
      {{1, 531, 3, 5}, 203, 1, square(1, 1, 0)},  // Blocks of weights.
      {{2, 21, 8, 7}, 70, 1, square(1, 2, 0)},    // Some data is never read.
      {{1, 18, 4, 5}, 19, 1, square(1, 1, 1)},    // Some outputs read only padding.
      {{2, 23, 9, 8}, 33, 1, square(3, 2, 1)},
      {{3, 17, 47, 46}, 17, 1, square(3, 2, 0)},
      {{1, 20, 9, 11}, 24, 1, square(3, 1, 2, 2)},
      {{1, 20, 2, 1}, 24, 1, square(3, 3, 1)},  // The stride is longer than the data.
      {{1, 18, 9, 14}, 21, 1, {{2, 4}, {1, 2}, {3, 1}, {0, 3}, {2, 1}}},
      {{1, 18, 6, 9}, 21, 1, {{1, 7}, {1, 1}, {1, 1}, {0, 3}, {0, 3}}},
      {{2, 22, 19}, 26, 1, {{5}, {3}, {2}, {2}, {1}}},
  };
  for (const Layer& layer : layers) expect_kernel(layer, "dense", 5e-5);
}

/// One of each kernel.
std::vector<Layer> wide_layers() {
  return {{{2, 32, 8, 7}, 45, 1, square(3, 1, 1)}, {{2, 32, 8, 7}, 45, 1, square(1, 1, 0)}};
}

TEST(WideConvolution, TakesItsEpilogue) {
  // Of the product, a residual, and two numbers for each channel.
  using Epilogue = std::function<Value(Value, Value, Value, Value)>;
  const Epilogue epilogues[] = {
      [](Value y, Value other, Value, Value) { return map(Function::relu, y + other); },
      [](Value y, Value, Value a, Value) { return y * a; },
      [](Value y, Value other, Value a, Value) { return (y + other) * a; },
      [](Value y, Value, Value, Value) { return clamp(y, 0, 6); },
      [](Value y, Value other, Value a, Value) { return map(Function::leaky, y, a) + other; },
      [](Value y, Value other, Value a, Value) { return map(Function::relu, (y * a) + other); },
      [](Value y, Value other, Value a, Value b) { return map(Function::relu, ((y + other) * a) + b); },
      [](Value y, Value, Value a, Value b) { return (map(Function::relu, y) * a) + b; },  // More than it can take.
  };
  for (const Layer& layer : wide_layers()) {
    Tensors inputs = operands_of(layer);
    inputs.insert(inputs.end(), {seeded({2, 45, 8, 7}, 4), seeded({45}, 5), seeded({45}, 6)});
    for (const Epilogue& epilogue : epilogues) {
      const Builder builder = [&](const Values& x) {
        const Value product = convolution(x[0], x[1], x[2], {layer.window});
        return Values{epilogue(product, x[3], along_axis(x[4], 1, 4), along_axis(x[5], 1, 4))};
      };
      on_each_instruction_set([&] { expect_like_reference(builder, inputs, 1e-4); });
      EXPECT_THAT(listing_of(builder, inputs), HasSubstr("convolution + "));
    }
  }
}

TEST(WideConvolution, WritesIntoAConcatWithConstantWeights) {
  const std::vector<Layer> layers = wide_layers();
  const Builder builder = [&](const Values& x) {
    Values branches;
    for (const Layer& layer : layers) {
      const Tensor weights = operands_of(layer)[1];
      const Value fixed = constant(x[0].program(), to_string(weights.shape()), weights);
      branches.push_back(map(Function::relu, convolution(x[0], fixed, {}, {layer.window})));
    }
    return Values{concat(branches, 1)};
  };
  on_each_instruction_set([&] { expect_like_reference(builder, {seeded(layers[0].data)}, 1e-4); });
}

TEST(WideConvolution, ANaNStaysInItsImage) {
  for (const Layer& layer : wide_layers()) {
    Tensors inputs = operands_of(layer);
    std::vector<double> data = inputs[0].to_vector<double>();
    data[(data.size() / 2) - 1] = NAN;
    inputs[0] = tensor(layer.data, data);
    const Builder builder = [&](const Values& x) { return Values{convolution(x[0], x[1], x[2], {layer.window})}; };
    const std::vector<double> output = run_plan(build(builder, inputs), inputs)[0].to_vector<double>();
    const std::size_t half = output.size() / 2;
    EXPECT_TRUE(std::isnan(output[half - 1]));
    EXPECT_THAT(std::span(output).subspan(half), testing::Each(Not(testing::IsNan())));
  }
}

}  // namespace
}  // namespace mxcore::test
