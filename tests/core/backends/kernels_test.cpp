#include <gmock/gmock.h>

#include <cmath>

#include "core/backends/backend.h"
#include "core/base/text.h"
#include "core/primitives/convolution.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/indexing.h"
#include "core/primitives/matmul.h"
#include "core/primitives/movement.h"
#include "core/primitives/normalization.h"
#include "core/primitives/ordering.h"
#include "core/primitives/pooling.h"
#include "core/primitives/reduction.h"
#include "core/primitives/sources.h"
#include "tests/core/backends/judge.h"

namespace mxcore::test {
namespace {

using testing::HasSubstr;

/// A tensor given as [batch, spatial..., channels], which the CPU back end then keeps channels-last.
Value channels_first(Value x) { return transpose(x, {0, 3, 1, 2}); }

TEST(Kernels, MatchTheReferenceForwardsAndBackwards) {
  for (const auto& [name, builder, inputs] : differentiable_cases()) {
    SCOPED_TRACE(name);
    expect_like_reference(with_gradients(builder), inputs, 2e-5);
  }
}

TEST(Kernels, MatchTheReferenceInEveryFloatingType) {
  for (const auto& [dtype, tolerance] :
       {std::pair{DType::float64, 1e-12}, {DType::float16, 4e-3}, {DType::bfloat16, 3e-2}}) {
    for (auto [name, builder, inputs] : differentiable_cases()) {
      SCOPED_TRACE(text("{} in {}", name, dtype));
      for (Tensor& input : inputs) input = converted(input, dtype);
      expect_like_reference(with_gradients(builder), inputs, tolerance);
    }
  }
}

TEST(Kernels, MatchTheReferenceOnIntegers) {
  for (const DType dtype : {DType::uint8, DType::int8, DType::int32, DType::int64, DType::uint64, DType::boolean}) {
    SCOPED_TRACE(to_string(dtype));
    const auto builder = [](const Values& x) {
      Values outputs = {sum(x[0], {1}), reduce(Reduction::minimum, x[0], {0}), arg_reduce(Reduction::maximum, x[0], 1),
                        transpose(x[0], {1, 0}), iota(x[0].program(), x[0].dtype(), 100)};
      for (const Function function : {Function::add, Function::subtract, Function::multiply, Function::divide,
                                      Function::modulo, Function::less}) {
        outputs.push_back(map(function, x[0], x[1]));
      }
      outputs.push_back(map(Function::sqrt, map(Function::abs, x[0])));
      return outputs;
    };
    expect_like_reference(builder, {seeded({5, 70}, 1, dtype, 0, 120), seeded({70}, 2, dtype, 0, 9)}, 0);
  }
}

TEST(Kernels, ElementwiseFunctionsAreRightAtEveryMagnitude) {
  const std::vector<double> points = {-INFINITY, -3e38, -200, -88, -20, -1.5, -1, -1e-3, -1e-20, -0.0,     0,  1e-30,
                                      1e-6,      0.5,   1,    3,   20,  88,   89, 200,   3e38,   INFINITY, NAN};
  const auto count = std::ssize(points);
  const Tensors all = {tensor({count, 1}, points), tensor({count}, points), tensor({}, {7})};
  on_each_instruction_set([&] {
    for (std::size_t code = 0; code < function_count; ++code) {
      const auto function = static_cast<Function>(code);
      const Tensors inputs(all.begin(), all.begin() + static_cast<std::ptrdiff_t>(arity(function)));
      const Program program =
          build([&](const Values& x) { return Values{apply_one(Elementwise(function), x)}; }, inputs);
      const std::vector<double> expected = run_reference(program, inputs)[0].to_vector<double>();
      const std::vector<double> actual = run_plan(program, inputs)[0].to_vector<double>();
      for (std::size_t at = 0; at < expected.size(); ++at) {
        const double margin = std::isfinite(expected[at]) ? 1e-37 + (1e-6 * std::abs(expected[at])) : 0;
        EXPECT_THAT(actual[at], testing::NanSensitiveDoubleNear(expected[at], margin))
            << to_string(function) << " at " << at;
      }
    }
  });
}

TEST(Kernels, ErfIsRightBetweenItsFittedPoints) {
  const auto builder = [](const Values& x) { return Values{map(Function::erf, x[0]) / x[0]}; };
  on_each_instruction_set([&] { expect_like_reference(builder, {seeded({20000}, 1, DType::float32, -5, 5)}, 4e-7); });
}

TEST(Kernels, IndexingAndOrderingAreDividedCorrectly) {
  for (const DType dtype : {DType::float32, DType::float16, DType::int8, DType::uint64}) {
    SCOPED_TRACE(to_string(dtype));
    const auto builder = [](const Values& inputs) {
      const Value x = inputs[0];
      Values outputs;
      for (const std::int64_t axis : {0, 1, 2}) {
        const std::int64_t length = x.shape()[axis];
        const Value elements = wrapped(inputs[1], length + 2) - 1;
        const Value rows = slice_axis(reshape(elements, {x.shape().count()}), 0, 0, length);
        outputs.insert(outputs.end(), {gather(x, rows, axis), gather_elements(x, elements, axis),
                                       arg_sort(x, axis, Order::ascending, length),
                                       arg_sort(x, axis, Order::descending, 2), cumulative_sum(x, axis, axis == 1)});
        for (const Update update : {Update::overwrite, Update::add}) {
          outputs.insert(outputs.end(),
                         {scatter(update, x + x, rows, x, axis), scatter_elements(update, x, elements, x, axis)});
        }
      }
      return outputs;
    };
    // Whole numbers, so that there are ties and every sum is exact.
    const Tensor data = seeded({2, 41, 300}, 1, DType::int64, dtype == DType::uint64 ? 0 : -5, 6);
    expect_like_reference(builder, {converted(data, dtype), seeded({2, 41, 300}, 2, DType::int64, 0, 9999)}, 0);
  }
}

TEST(Kernels, SortingIsStableAndPutsNaNAboveEverything) {
  const Tensors inputs = {tensor({7}, {NAN, 0, INFINITY, -0.0, -NAN, -1, 0})};
  const auto builder = [](const Values& x) {
    return Values{arg_sort(x[0], 0, Order::ascending, 7), arg_sort(x[0], 0, Order::descending, 6)};
  };
  const Tensors positions = run_plan(build(builder, inputs), inputs);
  EXPECT_TRUE(is_close(positions[0], tensor({7}, {5, 1, 3, 6, 2, 0, 4})));
  EXPECT_TRUE(is_close(positions[1], tensor({6}, {0, 4, 2, 1, 3, 6})));
  expect_like_reference(builder, inputs, 0);
}

TEST(Kernels, RandomValuesAreThoseOfTheStream) {
  const auto builder = [](const Values& key) {
    return Values{random(key[0], Distribution::uniform, {40003}, 5),
                  random(key[0], Distribution::normal, {3, 7}, 1ULL << 40U)};
  };
  on_each_instruction_set(
      [&] { expect_like_reference(builder, {Tensor::of(std::vector<std::uint64_t>{0xFEDCBA9876543210}, {})}, 0); });
}

TEST(Kernels, LargeTensorsAreDividedCorrectlyInBothLayouts) {
  for (const Shape& shape : {Shape{3, 37, 29, 19}, Shape{2, 5, 3, 1100}, Shape{1, 150, 151, 2}}) {
    SCOPED_TRACE(to_string(shape));
    const auto builder = [](const Values& inputs) {
      Values outputs;
      for (const Value x : {inputs[0], channels_first(inputs[0])}) {
        const Value per_channel = mean(x, {0, 2, 3});
        const Value per_plane = reduce(Reduction::maximum, x, {2, 3});
        const Value per_pixel = mean(x, {1});
        outputs.insert(outputs.end(),
                       {((x - per_channel) * per_plane) + per_pixel, sum_all(x * x),
                        arg_reduce(Reduction::minimum, x, 1), concat({x, per_pixel}, 1), slice_axis(x, 2, 1, 3),
                        transpose(x, {3, 1, 0, 2}), softmax(x, 1), cast(x, DType::float16)});
      }
      return outputs;
    };
    expect_like_reference(builder, {seeded(shape)});
  }
}

TEST(Kernels, WideLayersMatchTheReference) {
  const auto builder = [](const Values& x) {
    const Window window{{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}};
    const Value normalized = batch_norm(convolution(x[0], x[1], {}, {window}), x[2], x[3], 1e-5).output;
    return Values{pool(map(Function::relu, normalized), Pool::mean_of_covered, window),
                  pool(normalized, Pool::maximum, window)};
  };
  expect_like_reference(with_gradients(builder),
                        {seeded({5, 24, 13, 11}, 1), seeded({40, 24, 3, 3}, 2), seeded({40}, 3), seeded({40}, 4)},
                        5e-5);
}

TEST(Kernels, DenseLayersMatchTheReferenceWhetherTinyOrNot) {
  on_each_instruction_set([] {
    for (const std::int64_t rows : {1, 70}) {
      for (const Transposed transposed : {Transposed{false, false}, {false, true}, {true, false}, {true, true}}) {
        const auto builder = [&](const Values& x) {
          const Value scores = matmul(x[0], x[1], transposed, x[2]);
          return Values{softmax(scores, 1), log_softmax(scores, 1)};
        };
        const Shape left = transposed.left ? Shape{21, rows} : Shape{rows, 21};
        const Shape right = transposed.right ? Shape{37, 21} : Shape{21, 37};
        expect_like_reference(with_gradients(builder), {seeded(left, 1), seeded(right, 2), seeded({37}, 3)});
      }
    }
  });
}

TEST(Kernels, TheFirstOfEqualMaximaGetsTheGradient) {
  const auto builder = [](const Values& x) {
    return Values{pool(x[0], Pool::maximum, {{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}})};
  };
  expect_like_reference(with_gradients(builder), {Tensor::zeros({DType::float32, {2, 17, 6, 6}})});
}

TEST(Kernels, ThreadsChangeNoBitOfAReduction) {
  const Tensors inputs = {seeded({100003, 3})};
  const Program program = build([](const Values& x) { return Values{sum(x[0], {0})}; }, inputs);
  EXPECT_TRUE(is_identical(run_plan(program, inputs, cpu(), {.threads = 1})[0],
                           run_plan(program, inputs, cpu(), {.threads = 5})[0]));
}

TEST(Devices, AreFoundByName) {
  EXPECT_EQ(&find_device("cpu"), &cpu());
  EXPECT_EQ(&find_device("cpu:3"), &cpu(3));
  const Device& deferred = deferred_device();
  EXPECT_EQ(&find_device("deferred"), &deferred);
  EXPECT_THAT(error_of([] { find_device("gpu:99"); }), HasSubstr("there is no device \"gpu:99\""));
  EXPECT_THAT(error_of([] { find_device("cpu:x"); }), HasSubstr("expected a name such as"));
  EXPECT_THAT(error_of([] { find_device("cpu:64"); }), HasSubstr("numbered 0 to 63"));
}

TEST(DeferredDevice, CatchesAMissingWaitOrCopy) {
  Device& device = deferred_device();
  const Tensor on_device = tensor({1}, {5}).on(device);
  float seen = 0;
  device.download(&seen, on_device.address(), sizeof(seen));
  EXPECT_EQ(seen, 0);
  device.wait();
  EXPECT_EQ(seen, 5);
  EXPECT_THAT(error_of([&] { device.copy(on_device.address(), &seen, sizeof(seen)); }), HasSubstr("not in its memory"));
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(seen = *static_cast<volatile float*>(on_device.address()), "");
}

}  // namespace
}  // namespace mxcore::test
