#include <array>

#include "tests/capi/owned.h"

namespace owned {
namespace {

using testing::ElementsAre;
using Executor = Owned<core_executor, core_executor_free>;
using TensorsInC = NoLeaks;

constexpr std::array<int64_t, 2> two_by_two = {2, 2};

std::vector<double> contents(const core_tensors* list, int64_t index, int64_t count) {
  Tensor tensor;
  std::vector<double> values(static_cast<std::size_t>(count));
  EXPECT_TRUE(ok(core_tensors_get(list, index, tensor.out())));
  EXPECT_TRUE(ok(core_tensor_read(tensor, values.data(), CORE_FLOAT64, count)));
  return values;
}

TEST_F(TensorsInC, WrappedMemoryIsReleasedOnceAfterItsLastView) {
  std::array<float, 4> memory = {1, 2, 3, 4};
  int releases = 0;
  const auto release = [](void* count) { ++*static_cast<int*>(count); };
  Tensor whole;
  Tensor row;
  EXPECT_TRUE(
      refused(core_tensor_wrap(memory.data(), 99, two_by_two.data(), 2, release, &releases, whole.out()), "dtype"));
  ASSERT_TRUE(ok(core_tensor_wrap(memory.data(), CORE_FLOAT32, two_by_two.data(), 2, release, &releases, whole.out())));
  ASSERT_TRUE(ok(core_tensor_rows(whole, 1, 2, row.out())));
  whole.reset();
  EXPECT_TRUE(ok(core_tensor_write(row, two_by_two.data(), CORE_INT64, 2)));
  EXPECT_THAT(memory, ElementsAre(1, 2, 2, 2));
  EXPECT_EQ(releases, 0);
  row.reset();
  EXPECT_EQ(releases, 1);
}

TEST_F(TensorsInC, BadArgumentsAreNamed) {
  Tensor tensor;
  Tensors list;
  const int64_t negative = -1;
  const int64_t huge = int64_t{1} << 55U;
  int64_t count = 0;
  EXPECT_TRUE(refused(core_tensor_create(CORE_FLOAT32, nullptr, 2, nullptr, tensor.out()), R"("shape" is NULL)"));
  EXPECT_TRUE(refused(core_tensor_create(CORE_FLOAT32, &negative, 1, nullptr, tensor.out()), "negative extent"));
  EXPECT_TRUE(
      refused(core_tensor_create(CORE_FLOAT32, &huge, 1, nullptr, tensor.out()), "out of memory", CORE_OUT_OF_MEMORY));
  EXPECT_TRUE(
      refused(core_tensor_create(CORE_FLOAT32, nullptr, 0, "gpu:99", tensor.out()), "no device", CORE_DEVICE_ERROR));
  EXPECT_TRUE(refused(core_tensor_create(CORE_FLOAT32, nullptr, 0, nullptr, nullptr), R"("out" is NULL)"));
  EXPECT_TRUE(refused(core_tensor_copy(nullptr, nullptr), "is NULL"));
  EXPECT_TRUE(refused(core_tensors_count(nullptr, &count), R"("tensors" is NULL)"));
  ASSERT_TRUE(ok(core_tensors_create(list.out())));
  EXPECT_TRUE(refused(core_tensors_get(list, 0, tensor.out()), "index 0 is out of range"));
  const std::array<const char*, 2> no_value = {"threads", nullptr};
  EXPECT_TRUE(
      refused(core_invoke("_ones", nullptr, nullptr, no_value.data(), list.out()), R"("threads" has no value)"));
  EXPECT_TRUE(refused(core_executor_forward(nullptr, 0), R"("executor" is NULL)"));
}

TEST_F(TensorsInC, AnExecutorOutlivesWhatItWasMadeFrom) {
  std::array<float, 4> memory = {1, 2, 3, 4};
  Executor executor;
  {
    Tensor x;
    Tensors values;
    Symbol variable;
    Symbol square;
    ASSERT_TRUE(ok(core_tensor_wrap(memory.data(), CORE_FLOAT32, two_by_two.data(), 2, nullptr, nullptr, x.out())));
    ASSERT_TRUE(ok(core_tensors_create(values.out())));
    ASSERT_TRUE(ok(core_tensors_append(values, "x", x)));
    ASSERT_TRUE(ok(core_symbol_variable("x", nullptr, variable.out())));
    const core_symbol* const input = variable;
    ASSERT_TRUE(ok(core_symbol_apply("square", nullptr, &input, 1, nullptr, square.out())));
    const std::array<const char*, 3> requests = {"x", "write", nullptr};
    ASSERT_TRUE(ok(core_executor_create(square, values, nullptr, requests.data(), nullptr, nullptr, executor.out())));
  }
  Tensors outputs;
  Tensors gradients;
  Tensors roots;
  ASSERT_TRUE(ok(core_executor_forward(executor, 1)));
  ASSERT_TRUE(ok(core_executor_outputs(executor, outputs.out())));
  ASSERT_TRUE(ok(core_executor_backward(executor, outputs)));
  ASSERT_TRUE(ok(core_executor_gradients(executor, gradients.out())));
  EXPECT_THAT(contents(gradients, 0, 4), ElementsAre(2, 16, 54, 128));
  ASSERT_TRUE(ok(core_invoke("sqrt", outputs, nullptr, nullptr, roots.out())));
  EXPECT_THAT(contents(roots, 0, 4), ElementsAre(1, 2, 3, 4));
}

}  // namespace
}  // namespace owned
