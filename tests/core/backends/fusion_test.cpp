// What the CPU back end fuses, and that it still computes the same.
#include <gmock/gmock.h>

#include <algorithm>

#include "core/primitives/convolution.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/matmul.h"
#include "core/primitives/normalization.h"
#include "core/primitives/pooling.h"
#include "core/primitives/reduction.h"
#include "core/primitives/sources.h"
#include "tests/core/backends/judge.h"

namespace mxcore::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const ConvolutionGeometry same{{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}};

Value weight(Value beside, const char* name, const Shape& shape) {
  return constant(beside.program(), name, seeded(shape, std::hash<std::string>()(name)));
}

std::string checked_listing(const Builder& builder, const Tensors& inputs) {
  expect_like_reference(builder, inputs, 2e-5);
  ConstantPool pool;
  return Plan(build(builder, inputs), cpu(), {.constants = &pool}).listing();
}

TEST(Fusion, AResidualBlockIsTwoConvolutions) {
  const auto block = [](const Values& x) {
    const auto layer = [](Value data, const char* name) {
      const Value product = convolution(data, weight(data, name, {8, 8, 3, 3}), {}, same);
      return scale_and_shift(product, weight(data, "scale", {8}), weight(data, "shift", {8}), 1);
    };
    return Values{map(Function::relu, layer(map(Function::relu, layer(x[0], "first")), "second") + x[0])};
  };
  const std::string listing = checked_listing(block, {seeded({2, 8, 5, 5})});
  EXPECT_THAT(listing, testing::StartsWith("4 steps"));  // With a change of layout at each end.
  EXPECT_THAT(listing, HasSubstr("convolution + relu"));
  EXPECT_THAT(listing, HasSubstr("convolution + add + relu"));
}

TEST(Fusion, AConvolutionMayAddItsOwnInput) {
  const auto builder = [](const Values& x) {
    const Value data = x[0] * 2;
    return Values{convolution(data, x[1], {}, same) + data};
  };
  EXPECT_THAT(checked_listing(builder, {seeded({1, 4, 6, 6}), seeded({4, 4, 3, 3})}), HasSubstr("convolution + add"));
}

TEST(Fusion, EveryEpilogueKeepsItsMeaning) {
  const std::vector<std::function<Value(Value, Value)>> epilogues = {
      [](Value y, Value) { return clamp(y, -0.5, 0.75); },
      [](Value y, Value) { return map(Function::leaky, y, 0.1); },
      [](Value y, Value) { return map(Function::leaky, 0.1, y); },
      [](Value y, Value) { return map(Function::tanh, map(Function::sigmoid, (y * 3) + 1)); },
      [](Value y, Value vector) { return map(Function::relu, scale_and_shift(y, vector, vector, 1)); },
      [](Value y, Value vector) { return y * vector; },
      [](Value y, Value) { return y + y; }};
  for (const auto& epilogue : epilogues) {
    expect_like_reference([&](const Values& x) { return Values{epilogue(convolution(x[0], x[1], x[2], same), x[2])}; },
                          {seeded({2, 3, 4, 5}), seeded({5, 3, 3, 3}), seeded({5})});
    expect_like_reference([&](const Values& x) { return Values{epilogue(matmul(x[0], x[1]), x[2])}; },
                          {seeded({5, 5, 3}), seeded({5, 3, 5}), seeded({5})});
  }
}

TEST(Fusion, AMatMulTakesItsActivationUnlessItIsTiny) {
  const auto layer = [](const Values& x) { return Values{map(Function::relu, matmul(x[0], x[1]))}; };
  EXPECT_THAT(checked_listing(layer, {seeded({30, 40}), seeded({40, 50})}), HasSubstr("matmul NN + relu (oneDNN"));
  EXPECT_THAT(checked_listing(layer, {seeded({2, 40}), seeded({40, 50})}), Not(HasSubstr("oneDNN")));
}

TEST(Fusion, ScalesFoldIntoAMatMulEitherWayRound) {
  for (const bool transposed : {false, true}) {
    const auto builder = [&](const Values& x) {
      const Value product =
          matmul(x[0], weight(x[0], "weights", {6, 6}), {.right = transposed}, weight(x[0], "bias", {6}));
      return Values{scale_and_shift(product, weight(x[0], "scale", {6}), weight(x[0], "shift", {6}), 1)};
    };
    EXPECT_THAT(checked_listing(builder, {seeded({6, 6})}), HasSubstr("1 steps"));
  }
}

TEST(Fusion, SqueezeExcitationScalesInTheConvolutionBeforeIt) {
  const ConvolutionGeometry pointwise{{{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}};
  for (const std::int64_t batch : {1, 3}) {
    for (const int form : {0, 1, 2}) {
      const auto block = [&](const Values& x) {
        Value y = convolution(x[0], weight(x[0], "expand", {40, 18, 1, 1}), {}, pointwise);
        y = scale_and_shift(y, weight(y, "scale", {40}), weight(y, "shift", {40}), 1);
        const Value pooled = mean(y, {2, 3});
        const Value bias = weight(y, "bias", {5});
        const Value squeezed =
            form == 0
                ? reshape(convolution(pooled, weight(y, "squeeze", {5, 40, 1, 1}), bias, pointwise), {batch, 5})
                : matmul(reshape(pooled, {batch, 40}), weight(y, "squeeze", form == 1 ? Shape{5, 40} : Shape{40, 5}),
                         {.right = form == 1}, bias);
        const Value scales =
            map(Function::sigmoid, matmul(map(Function::relu, squeezed), weight(y, "excite", {5, 40})));
        return Values{map(Function::relu, (y * reshape(scales, {batch, 40, 1, 1})) + x[1])};
      };
      const std::string listing = checked_listing(block, {seeded({batch, 18, 5, 7}), seeded({batch, 40, 5, 7}, 1)});
      if (batch == 1) {
        EXPECT_THAT(listing, HasSubstr("convolution + multiply + add + relu"));
      }
    }
  }
}

TEST(Fusion, AdjacentElementsAreSlicedAndJoinedWithoutACopy) {
  const auto builder = [](const Values& x) {
    const Value doubled = x[0] * 2;
    const Value joined =
        concat({slice_axis(doubled, 0, 3, 5) + 1, concat({-x[0], slice_axis(x[0], 0, 1, 2) * 3}, 0)}, 0);
    return Values{joined};
  };
  EXPECT_THAT(checked_listing(builder, {seeded({5, 7})}),
              testing::AllOf(Not(HasSubstr("slice")), Not(HasSubstr("concat")), Not(HasSubstr("copy"))));
}

TEST(Fusion, APartIsNotOverwrittenWhileItIsRead) {
  const auto builder = [](const Values& x) {
    const Value whole = reshape(x[0] * 2, {50, 300});
    const Value shifted = reshape(whole - slice_axis(whole, 0, 0, 1), {15000});
    const Value joined = concat({shifted, shifted, x[0]}, 0);
    return Values{sum_all(joined * joined), slice_axis(joined, 0, 7, 20000), shifted};
  };
  expect_like_reference(builder, {seeded({15000})});
}

TEST(Fusion, PoolingWritesIntoAConcatenationOfChannels) {
  const auto builder = [](const Values& x) {
    return Values{concat({pool(x[0], Pool::maximum, same.window), pool(x[1], Pool::mean_of_window, same.window)}, 1)};
  };
  const Tensors inputs = {seeded({2, 19, 4, 5}), seeded({2, 3, 4, 5}, 1)};
  EXPECT_THAT(checked_listing(builder, inputs), Not(HasSubstr("concat")));
  expect_like_reference(
      [&](const Values& x) { return Values{concat({x[1], pool(x[0], Pool::maximum, same.window), x[0]}, 1)}; }, inputs);
}

TEST(Fusion, ElementwiseChainsAreOnePass) {
  const auto builder = [](const Values& x) {
    const Value first = (x[0] * 0.9) + x[1];
    return Values{first, map(Function::sqrt, map(Function::abs, first)) - (x[1] * x[2])};
  };
  EXPECT_THAT(checked_listing(builder, {seeded({70, 9}), seeded({70, 9}, 1), seeded({9}, 2)}),
              testing::StartsWith("1 steps"));
}

TEST(Fusion, LongChainsAreCut) {
  const auto builder = [](const Values& x) {
    Value y = x[0];
    for (int step = 0; step < 100; ++step) y = select(y, (y * 0.5) + x[1], x[0]);
    return Values{y};
  };
  EXPECT_THAT(checked_listing(builder, {seeded({300}), seeded({300}, 1)}), Not(testing::StartsWith("1 steps")));
}

}  // namespace
}  // namespace mxcore::test
