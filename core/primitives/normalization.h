// Batch normalisation with the batch's own statistics, over all axes of [batch, channels, ...] but the second.
#pragma once

#include "core/primitives/program.h"

namespace mxcore {

/// (data, scale, shift) -> (output, mean, biased variance). All but data and output are [channels].
/// They have the data's dtype, or are all float32 beside data of 16 bits.
/// No gradient flows back from the mean and the variance.
struct BatchNorm final : Primitive {
  explicit BatchNorm(double added_to_variance) : epsilon(added_to_variance) {}
  std::string describe() const override;
  TensorTypes infer(const TensorTypes& inputs) const override;
  Values gradient(const Backward& backward) const override;
  void reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  double epsilon;
};

/// (output gradient, data, scale, mean, variance) -> gradients of (data, scale, shift).
struct BatchNormGradient final : Primitive {
  explicit BatchNormGradient(double added_to_variance) : epsilon(added_to_variance) {}
  std::string describe() const override;
  TensorTypes infer(const TensorTypes& inputs) const override;
  void reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  double epsilon;
};

struct Normalized {
  Value output;
  Value mean;
  Value variance;
};
Normalized batch_norm(Value data, Value scale, Value shift, double epsilon);

/// data * scale + shift, with vectors along `axis`. Normalisation by stored statistics is this, and where the vectors
/// are constant the executor folds it into the weights of a convolution or matmul before it.
Value scale_and_shift(Value data, Value scale, Value shift, std::int64_t axis);

}  // namespace mxcore
