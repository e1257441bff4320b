#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "tests/core/support/deferred_device.h"
#include "tests/core/support/programs.h"
#include "tests/core/support/tensors.h"

namespace mxcore::test {

/// Checks a program against the reference kernels on each back end, with and without folding and the memory plan.
inline void expect_like_reference(const Builder& builder, const Tensors& inputs, double tolerance = 1e-5) {
  const Program program = build(builder, inputs);
  const Tensors expected = run_reference(program, inputs);
  ConstantPool pool;
  const std::vector<std::pair<Device*, PlanSettings>> ways = {{&cpu(), {.threads = 1, .reuse_memory = false}},
                                                              {&cpu(), {.threads = 3}},
                                                              {&deferred_device(), {.threads = 2, .constants = &pool}}};
  for (const auto& [device, settings] : ways) {
    const Tensors actual = run_plan(program, inputs, *device, settings);
    for (std::size_t index = 0; index < expected.size(); ++index) {
      EXPECT_TRUE(is_close(actual[index], expected[index], tolerance))
          << "output " << index << " with " << settings.threads << " threads of\n"
          << Plan(program, *device, settings).listing();
    }
  }
}

/// Calls `body` with the kernels of each instruction set that this processor has.
inline void on_each_instruction_set(const std::function<void()>& body) {
  for (std::int64_t left = hwy::SupportedTargets(); left != 0; left &= left - 1) {
    const std::int64_t target = left & -left;
    if ((target & (HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_NEON)) == 0) continue;
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
    hwy::SetSupportedTargetsForTest(0);
  }
}

}  // namespace mxcore::test
