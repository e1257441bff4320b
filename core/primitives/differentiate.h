// Reverse-mode differentiation, and ways to overrule it.
#pragma once

#include <functional>

#include "core/primitives/program.h"

namespace mxcore {

/// Adds the gradients of `sources` to their program, given the gradient of each of `heads` (none for zero).
/// A source that no gradient reaches gets zeros. If there is a scalar `scale`, the gradients on the way are that many
/// times as large, and those of the sources as they would be without it.
Values differentiate(const Values& heads, const Values& head_gradients, const Values& sources, Value scale = {});

/// Builds the gradient of `source` from the incoming one. It is called within `differentiate`.
using GradientRule = std::function<Value(Value incoming)>;

/// `result`, whose gradient goes by `rule` straight to `source` instead of back through whatever computed it.
/// The rule runs even where no gradient comes in, with zeros: a loss is a loss wherever it stands in the graph.
Value with_gradient(Value result, Value source, GradientRule rule);

/// `x`, through which no gradient flows.
Value stop_gradient(Value x);

/// What the two functions above add: the identity of its first input. No back end sees it.
struct CustomGradient final : Primitive {
  explicit CustomGradient(GradientRule given) : rule(std::move(given)) {}
  std::string describe() const override;
  TensorTypes infer(const TensorTypes& inputs) const override;
  Values gradient(const Backward& backward) const override;
  void reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  GradientRule rule;
};

}  // namespace mxcore
