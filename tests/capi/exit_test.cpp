// The library in a process that is exiting. Each test starts a process of its own, in which nothing has used it yet.
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "tests/capi/owned.h"

namespace owned {
namespace {

/// An operator on a matrix and itself. From 40 rows on, "dot" is oneDNN's.
core_status square(const char* op, int64_t rows) {
  const std::array shape = {rows, rows};
  Tensor matrix;
  Tensors inputs;
  Tensors outputs;
  core_tensor_create(CORE_FLOAT32, shape.data(), 2, "cpu", matrix.out());
  core_tensors_create(inputs.out());
  for (int side = 0; side < 2; ++side) core_tensors_append(inputs, "", matrix);
  return core_invoke(op, inputs, nullptr, nullptr, outputs.out());
}

void insist(const testing::AssertionResult& result) {
  if (result) return;
  std::fputs(result.message(), stderr);
  _exit(1);
}

/// The handler is older than all that the library and oneDNN make on first use, and so runs after their destructors.
[[noreturn]] void exit_through(void (*handler)(), void (*before)()) {
  alarm(100);
  std::atexit(handler);
  before();
  std::exit(2);
}

void use_the_library() {
  insist(ok(square("elemwise_add", 40)));
  insist(ok(square("dot", 40)));
  insist(refused(square("an_operator_that_nobody_has", 40), "unknown operator", CORE_UNSUPPORTED));
}

void use_it_again() {
  use_the_library();
  insist(ok(square("elemwise_mul", 41)));
  insist(refused(square("dot", 41), "the process is exiting", CORE_UNSUPPORTED));
  _exit(0);
}

TEST(ExitDeathTest, AHandlerCanCallTheLibrary) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_through(use_it_again, use_the_library), testing::ExitedWithCode(0), "");
}

std::atomic<int64_t> calls = 0;

void await_calls() {
  for (const int64_t wanted = calls + 12; calls < wanted;) usleep(1000);
}

void start_making_plans() {
  const auto make_plans = [] {
    for (;;) {
      const core_status status = square("dot", 40 + (calls++ % 200));
      if (status != CORE_OK) insist(refused(status, "the process is exiting", CORE_UNSUPPORTED));
    }
  };
  use_the_library();
  for (int thread = 0; thread < 3; ++thread) std::thread(make_plans).detach();
  await_calls();
}

void outlast_some_calls() {
  await_calls();
  _exit(0);
}

TEST(ExitDeathTest, OtherThreadsMayBeMakingPlans) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_through(outlast_some_calls, start_making_plans), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace owned
