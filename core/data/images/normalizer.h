// Samples that cross to a GPU as bytes, and become float32 there.
#pragma once

#include "core/base/lru_cache.h"
#include "core/executor/plan.h"
#include "core/executor/staging.h"
#include "core/tensor/tensor.h"

namespace mxcore {

/// Finishes what Preprocessor::run_unnormalized began, with the bits that Preprocessor::run gives.
/// One thread at a time may use it.
class Normalizer {
 public:
  explicit Normalizer(Device& device) : stager_(device) {}

  Device& device() const { return stager_.device(); }
  /// A new float32 tensor on the device. It does not wait for that.
  Tensor run(const Tensor& levels, const Tensor& factors);

 private:
  Stager stager_;
  LruCache<Shape, Plan> plans_{4};
  Arena arena_;
};

}  // namespace mxcore
