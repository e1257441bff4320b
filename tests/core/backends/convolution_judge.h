#pragma once

#include <gmock/gmock.h>

#include "core/base/text.h"
#include "core/primitives/convolution.h"
#include "tests/core/backends/judge.h"

namespace mxcore::test {

inline Window square(std::int64_t kernel, std::int64_t stride, std::int64_t pad, std::int64_t dilation = 1) {
  return {{kernel, kernel}, {stride, stride}, {dilation, dilation}, {pad, pad}, {pad, pad}};
}

inline std::string listing_of(const Builder& builder, const Tensors& inputs, const PlanSettings& settings = {}) {
  return Plan(build(builder, inputs), cpu(), settings).listing();
}

struct Layer {
  Shape data;
  std::int64_t filters;
  std::int64_t groups;
  Window window;
};

/// Data, weights and bias.
inline Tensors operands_of(const Layer& layer) {
  Shape weights{layer.filters, layer.data[1] / layer.groups};
  for (const std::int64_t extent : layer.window.kernel) weights.push_back(extent);
  return {seeded(layer.data, 1), seeded(weights, 2), seeded({layer.filters}, 3)};
}

/// Checks all three passes on each instruction set. On those among `targets`, the plan must have these steps.
inline void expect_layer(const Layer& layer, const std::vector<std::string>& steps, std::int64_t targets = -1,
                         double tolerance = 2e-5) {
  SCOPED_TRACE(text("{} to {} in {} groups, {}", layer.data, layer.filters, layer.groups, layer.window));
  const Builder builder = with_gradients(
      [&](const Values& x) { return Values{convolution(x[0], x[1], x[2], {layer.window, layer.groups})}; });
  const Tensors inputs = operands_of(layer);
  on_each_instruction_set([&] {
    expect_like_reference(builder, inputs, tolerance);
    if ((hwy::SupportedTargets() & targets) == 0) return;
    const std::string listing = listing_of(builder, inputs);
    for (const std::string& step : steps) EXPECT_THAT(listing, testing::HasSubstr(step));
  });
}

}  // namespace mxcore::test
