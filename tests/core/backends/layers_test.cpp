// The CPU's kernels for what lies between convolutions, against the references of the unfused primitives.
#include <gmock/gmock.h>

#include <cmath>

#include "core/backends/cpu/channels/channels.h"
#include "core/base/text.h"
#include "core/primitives/convolution.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/matmul.h"
#include "core/primitives/normalization.h"
#include "core/primitives/pooling.h"
#include "core/primitives/reduction.h"
#include "tests/core/backends/convolution_judge.h"

namespace mxcore::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Value relu(Value x) { return map(Function::relu, x); }

/// With the gradients in a stage of their own, as an executor has them.
Builder trained(const Builder& builder) {
  return with_gradients([builder](const Values& x) {
    Values outputs = builder(x);
    x[0].program().set_stage(1);
    return outputs;
  });
}

/// The reference kernels run once, and the plans on each instruction set.
void expect_right_everywhere(const Builder& builder, const Tensors& inputs, double tolerance = 1e-5) {
  const Program program = build(builder, inputs);
  const Tensors expected = run_reference(program, inputs);
  on_each_instruction_set([&] {
    const Tensors alone = run_plan(program, inputs, cpu(), {.threads = 1, .reuse_memory = false});
    const Tensors shared = run_plan(program, inputs, cpu(), {.threads = 3});
    for (std::size_t index = 0; index < expected.size(); ++index) {
      EXPECT_TRUE(is_close(shared[index], expected[index], tolerance)) << "output " << index;
      EXPECT_TRUE(is_identical(shared[index], alone[index])) << "output " << index;
    }
  });
}

Tensor with_element(const Tensor& source, std::size_t index, double number) {
  std::vector<double> values = source.to_vector<double>();
  values.at(index) = number;
  return tensor(source.shape(), values);
}

/// Two tensors, a scale and a shift.
Tensors block_inputs(const Shape& shape) {
  return {seeded(shape, 1), seeded(shape, 2), seeded({shape[1]}, 3), seeded({shape[1]}, 4)};
}

Value normalized(Value data, const Values& x) { return batch_norm(data, x[2], x[3], 1e-3).output; }

Value excited(Value y) {
  Ints spatial_axes;
  for (std::int64_t axis = 2; axis < y.rank(); ++axis) spatial_axes.push_back(axis);
  return y * map(Function::sigmoid, mean(y, spatial_axes) * 4);
}

/// Blocks with a projection, an identity and squeeze-excitation.
Values residual_blocks(const Values& x) {
  Value y = relu(normalized(relu(normalized(x[0], x)), x) + normalized(x[1], x));
  y = relu(y + normalized(y * y, x));
  y = relu(excited(normalized(y * x[0], x)) + y);
  return {relu(normalized(y * x[1], x) + excited(normalized(y * y, x)))};
}

Values preactivated_blocks(const Values& x) {
  Value y = x[0] * x[1];
  for (int block = 0; block < 2; ++block) y = y + (relu(normalized(y, x)) * x[1]);
  return {excited(normalized(y, x))};
}

TEST(BatchNormPasses, MatchTheReferenceInEveryKindOfBlock) {
  for (const Shape& shape : {Shape{37, 5}, Shape{3, 1, 7, 3}, Shape{2, 30, 5, 7}, Shape{3, 67, 17},
                             Shape{1, 48, 3, 3, 3}, Shape{2, 131, 19, 15}}) {
    SCOPED_TRACE(to_string(shape));
    expect_right_everywhere(trained(residual_blocks), block_inputs(shape), 3e-5);
    expect_right_everywhere(trained(preactivated_blocks), block_inputs(shape), 3e-5);
  }
}

TEST(BatchNormPasses, TakeTheSumTheReluAndTheExcitation) {
  const std::string listing = listing_of(trained(residual_blocks), block_inputs({2, 32, 4, 4}));
  EXPECT_THAT(listing, AllOf(HasSubstr(" batch norm + relu"), HasSubstr("batch norm + batch norm + relu"),
                             HasSubstr("batch norm + add + relu"), HasSubstr("add + gate + batch norm gradient sums"),
                             HasSubstr("gate + batch norm gradient + add"), Not(HasSubstr("reduce sum (2, 3)"))));
  EXPECT_THAT(listing, Not(testing::ContainsRegex("element-wise[a-z, ]*(relu|gate)")));
}

TEST(BatchNormPasses, HaveAccurateStatisticsFarFromZeroAndWithOutliers) {
  const auto builder = [](const Values& x) {
    const auto [output, average, variance] = batch_norm(x[0], x[2], x[3], 1e-5);
    return Values{average, map(Function::log, variance + 1e-9)};
  };
  Tensors inputs = block_inputs({20000, 1});
  for (const Tensor& data :
       {seeded({20000, 1}, 1, DType::float32, 9999, 10001), seeded({20000, 1}, 1, DType::float32, 0.1, 0.1),
        with_element(inputs[1], 3000, 1e6)}) {  // That element goes into the guess of the mean.
    inputs[0] = data;
    expect_right_everywhere(builder, inputs, 3e-6);
  }
}

TEST(BatchNormPasses, KeepNaN) {
  Tensors inputs = block_inputs({2, 19, 5, 7});
  inputs[0] = with_element(inputs[0], 40, NAN);
  inputs[1] = with_element(inputs[1], 200, NAN);
  expect_right_everywhere(trained([](const Values& x) { return Values{relu(normalized(x[0], x) + x[1])}; }), inputs);
}

TEST(BatchNormPasses, RecomputingSavesMemoryAndChangesNoBit) {
  const auto builder = [](const Values& x) {
    const auto layer = [&](Value y) {
      return normalized(convolution(y, x[1], {}, {{{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}}), x);
    };
    Value y = x[0];
    for (int block = 0; block < 8; ++block) y = relu(layer(relu(layer(y))) + y);
    return Values{y};
  };
  Tensors inputs = block_inputs({4, 16, 16, 16});
  inputs[1] = seeded({16, 16, 1, 1}, 2);
  const Program kept = cpu_kernels::fuse_batch_norms(build(trained(builder), inputs));
  const Program dropped = cpu_kernels::recompute_activations(kept, 0);
  // Of the four tensors that a block keeps, one goes, and three of every four of another.
  EXPECT_LT(Plan(dropped, cpu()).arena_bytes() + (8 * inputs[0].bytes()), Plan(kept, cpu()).arena_bytes());
  const Tensors expected = run_plan(kept, inputs);
  const Tensors actual = run_plan(dropped, inputs);
  for (std::size_t index = 0; index < expected.size(); ++index)
    EXPECT_TRUE(is_identical(actual[index], expected[index]));
}

TEST(PreActivation, IsASecondOutputOfTheConvolutionBeforeIt) {
  for (const Layer& layer :
       {Layer{{2, 19, 9, 7}, 21, 1, square(3, 1, 1)}, Layer{{1, 19, 5, 7}, 32, 1, square(1, 1, 0)},
        Layer{{2, 3, 40, 37}, 19, 1, square(3, 2, 1)}, Layer{{2, 24, 11, 9}, 24, 6, square(3, 1, 1)},
        Layer{{1, 5, 3, 4, 3}, 7, 1, {{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {0, 0, 0}, {0, 0, 0}}}}) {
    SCOPED_TRACE(to_string(layer.data));
    Tensors inputs = operands_of(layer);
    inputs.push_back(seeded(layer.window.output_shape(layer.data, layer.filters), 4));
    const auto product = [&](const Values& x) { return convolution(x[0], x[1], {}, {layer.window, layer.groups}); };
    const Builder block = [&](const Values& x) {
      const Value scale = x[2] * 2;
      const Value sum = product(x) + (x[3] * 2);
      return Values{relu(scale_and_shift(sum, scale, x[2], 1)) * sum};
    };
    on_each_instruction_set([&] { expect_like_reference(block, inputs, 2e-5); });
    if (layer.window.rank() == 2 && (hwy::SupportedTargets() & HWY_AVX2) != 0) {
      EXPECT_THAT(listing_of(block, inputs), HasSubstr("convolution + add + multiply + add + relu"));
    }
    // What follows the fork is no bias, and a function that the kernel lacks runs after it.
    const auto shifted = [&](const Values& x) {
      const Value y = product(x);
      return Values{map(Function::tanh, y + along_axis(x[2], 1, y.rank()) + x[3]) - y};
    };
    on_each_instruction_set([&] { expect_like_reference(shifted, inputs, 1e-4); });
  }
}

TEST(PoolingKernels, MatchTheReference) {
  const std::vector<std::pair<Ints, Window>> cases = {
      {{9, 11}, {{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}},
      {{23, 21}, {{2, 2}, {2, 2}, {1, 1}, {0, 0}, {1, 0}}},
      {{7, 8}, {{2, 5}, {3, 1}, {1, 1}, {3, 0}, {4, 2}}},  // With windows that are all padding, and gaps between.
      {{13}, {{3}, {1}, {1}, {1}, {1}}},
      {{4, 5, 3}, {{2, 3, 3}, {1, 2, 1}, {1, 1, 1}, {1, 1, 0}, {0, 1, 1}}}};
  for (const auto& each : cases) {
    const Window& window = each.second;
    for (const std::int64_t channels : {3, 37}) {
      Shape shape{2, channels};
      for (const std::int64_t extent : each.first) shape.push_back(extent);
      SCOPED_TRACE(text("{} {}", shape, window));
      const auto builder = [&](const Values& x) {
        return Values{map(Function::maximum, pool(x[0], Pool::maximum, window), -9),
                      pool(x[0], Pool::mean_of_window, window), pool(x[0], Pool::mean_of_covered, window)};
      };
      const Tensors inputs = {with_element(seeded(shape), 17, NAN)};
      expect_right_everywhere(builder, inputs);
      expect_right_everywhere(trained(builder), inputs);
    }
  }
}

TEST(PoolingKernels, ReluAndBiasGetTheirGradientsFromThePooledTensor) {
  for (const std::int64_t pad : {0, 1, 3}) {
    const Builder builder = trained([pad](const Values& x) {
      const Value y = relu(x[0] + along_axis(x[1], 1, 4));
      return Values{relu(pool(y, Pool::maximum, {{3, 3}, {2, 2}, {1, 1}, {pad, pad}, {pad, pad}}) - 0.1)};
    });
    const Tensors inputs = {seeded({3, 20, 9, 8}, 1, DType::float32, -3, 0.5), seeded({20}, 2)};
    expect_right_everywhere(builder, inputs);
    const std::string listing = listing_of(builder, inputs);
    EXPECT_EQ(listing.rfind("gate") < listing.find("gradient of pooling"), pad < 3) << listing;
  }
}

TEST(ThinProducts, MatchTheReference) {
  for (const auto& [rows, depth, width] : {std::array<std::int64_t, 3>{1, 531, 203}, {2, 70, 131}, {7, 300, 259}}) {
    const Builder builder = trained([](const Values& x) { return Values{matmul(x[0], x[1], {.right = true}, x[2])}; });
    const Tensors inputs = {seeded({rows, depth}, 1), seeded({width, depth}, 2), seeded({width}, 3)};
    expect_right_everywhere(builder, inputs);
    EXPECT_THAT(listing_of(builder, inputs),
                AllOf(HasSubstr("NT (thin)"), HasSubstr("NN (thin)"), HasSubstr("TN (thin)")));
  }
}

TEST(Chains, GiveInRegistersTheBitsThatEachFunctionGivesAlone) {
  using enum Function;
  const Tensors inputs = {with_element(seeded({3, 331}, 1), 5, NAN), with_element(seeded({331}, 2), 9, 0)};
  const auto alone = [](Function function, const Tensors& operands) {
    const auto builder = [&](const Values& x) { return Values{apply_one(Elementwise(function), x)}; };
    const Tensors used(operands.begin(), operands.begin() + static_cast<std::ptrdiff_t>(arity(function)));
    return run_plan(build(builder, used), used)[0];
  };
  on_each_instruction_set([&] {
    const Tensor product = alone(multiply, inputs);
    for (const Function function : {negate, abs, Function::relu, sqrt, tanh, add, subtract, multiply, divide, maximum,
                                    minimum, gate, leaky, less}) {
      // The product is the first operand, the second, or both.
      for (const std::size_t way : {0U, 1U, 2U}) {
        const std::size_t first = way == 1 ? 1 : 0;
        const std::size_t second = way == 0 ? 1 : 0;
        const auto builder = [&](const Values& x) {
          const Values choice = {x[0] * x[1], x[0]};
          Values operands = {choice[first], choice[second]};
          operands.resize(arity(function));
          return Values{apply_one(Elementwise(function), operands) + choice[second]};
        };
        const Tensors choice = {product, inputs[0]};
        const Tensor expected = alone(add, {alone(function, {choice[first], choice[second]}), choice[second]});
        EXPECT_TRUE(is_close(run_plan(build(builder, inputs), inputs)[0], expected, 0))
            << to_string(function) << " of " << first << " and " << second;
      }
    }
  });
}

TEST(Transposes, MoveEveryElementForAnyNumberOfChannels) {
  const auto builder = [](const Values& x) { return Values{transpose(x[0], {0, 2, 1}), transpose(x[1], {0, 2, 1})}; };
  for (const std::int64_t channels : {2, 3, 4, 7, 70}) {
    expect_right_everywhere(builder, {seeded({2, channels, 133}), seeded({2, 133, channels})}, 0);
  }
}

TEST(Softmax, OfFewChannelsMatchesTheReference) {
  const auto builder = [](const Values& x) { return Values{softmax(x[0], 1), log_softmax(x[0], 1)}; };
  for (const std::int64_t channels : {1, 2, 5}) {
    expect_right_everywhere(builder, {with_element(seeded({2, channels, 41, 43}, 1, DType::float32, -99, 99), 5, NAN)});
  }
}

}  // namespace
}  // namespace mxcore::test
