#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "core/executor/executor.h"

namespace mxcore {

/// While it lives, each executor reads its loss scale from a copy on its own device.
///
/// A copy between GPUs waits for all that the source has queued. So a pass that fetched the scale itself, while the
/// passes are being queued side by side, could wait for the whole of another GPU's.
class LocalLossScales {
 public:
  explicit LocalLossScales(std::span<Executor* const> executors) : executors_(executors.begin(), executors.end()) {
    for (const Executor* executor : executors_) others_.push_back(executor->loss_scale().on(executor->device()));
    swap();
  }
  LocalLossScales(const LocalLossScales&) = delete;
  LocalLossScales& operator=(const LocalLossScales&) = delete;
  ~LocalLossScales() { swap(); }

 private:
  void swap() {
    for (std::size_t index = 0; index < executors_.size(); ++index) {
      executors_[index]->set_loss_scale(std::exchange(others_[index], executors_[index]->loss_scale()));
    }
  }

  std::vector<Executor*> executors_;
  /// For each executor, the scale that it is not reading now.
  std::vector<Tensor> others_;
};

}  // namespace mxcore
