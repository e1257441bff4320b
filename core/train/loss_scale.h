// Dynamic loss scaling for float16, which decides everything on the device.
#pragma once

#include <cstdint>

#include "core/base/lru_cache.h"
#include "core/executor/plan.h"
#include "core/tensor/tensor.h"

namespace mxcore {

struct LossScaleSettings {
  void declare(Fields& fields);

  /// Lower than is usual for a mean loss, since MXNet's losses are sums over the batch.
  double first = 1024;
  std::int64_t period = 500;
};

/// One thread at a time may use it.
class LossScale {
 public:
  /// `state` is an optimizer's loss scale.
  LossScale(Tensor state, std::int64_t period);

  /// The scalar for Executor::set_loss_scale.
  Tensor factor() const { return state_.rows(0, 1).reshaped({}); }

  /// Gives a float32 scalar that is 1 if all the gradients are finite, and else 0. It halves the factor if they are
  /// not, and doubles it after `period` calls in a row in which they were. The gradients are on the state's device.
  const Tensor& judge(const NamedTensors& gradients, int threads);

 private:
  Tensor state_;
  std::int64_t period_;
  Tensor are_finite_;
  LruCache<TensorTypes, Plan> plans_{4};
  Arena arena_;
};

}  // namespace mxcore
