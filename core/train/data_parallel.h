// The stages of a training step on several replicas, which the trainer and MXNet's Module share.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/executor/executor.h"
#include "core/kvstore/kvstore.h"
#include "core/optimize/optimizer.h"
#include "core/train/loss_scale.h"
#include "core/train/reducer.h"

namespace mxcore {

/// Executors of one graph, one for each device of this process, and so at least one.
using Executors = std::span<Executor* const>;

/// How many of `threads` each of `replicas` gets.
int threads_for_each(int threads, std::size_t replicas);

/// These run their passes at once. `output_gradients` has as many for each executor in turn.
void forward_all(Executors executors, bool training);
void backward_all(Executors executors, std::span<const Tensor> output_gradients);

/// Keeps the weights of replicas in step, within this process and through a store with those of other ranks.
///
/// The first executor's gradients become the sums, its weights are updated, and the others get copies. Synchronous
/// ranks each make the same update. An asynchronous rank pushes its own sum, and pulls the weights.
/// With a distributed store, every rank makes the same calls. One thread at a time may use it.
class DataParallel {
 public:
  struct Settings {
    void declare(Fields& fields);

    /// Null for one process.
    std::shared_ptr<KVStore> store;
    std::int64_t bucket_bytes = default_bucket_bytes;
    /// For all the replicas together; 0 for the default.
    std::int64_t threads = 0;
    LossScaleSettings loss_scale;
  };

  /// Gives every replica of every rank the values that rank 0's first has for `weights`. Those of them with a gradient
  /// are trained. Fails on all ranks unless they have the same graph, weights and kind of optimizer.
  DataParallel(Executors executors, const Strings& weights, std::shared_ptr<Optimizer> optimizer, Settings settings);

  const Ranks& ranks() const { return ranks_; }
  /// Null unless the store is "nccl". Its members are the executors' devices.
  GpuGroup* gpus() const { return gpus_.get(); }
  bool is_asynchronous() const { return store_ && store_->is_asynchronous(); }

  /// Reducer::reduce, on lists of the gradients of the trained weights, in the executors' order.
  void reduce(const std::vector<NamedTensors>& gradients, std::size_t passes, const Pass& pass);
  /// Reduces gradients that are all finished.
  void reduce(Executors executors);
  /// Runs the backward passes of graphs that end in losses, and meanwhile reduces.
  void backward_and_reduce(Executors executors);
  /// Steps along the reduced gradients, multiplied by `scale`. With the precision float16, it changes no weight unless
  /// they are all finite, and adjusts the loss scale.
  void update(Executors executors, double scale);
  /// In place of an update, for a rank with no rows. An asynchronous one counts it, since the others' schedules do.
  void pass_over_update();

  /// Takes up what other ranks have pushed to an asynchronous store since this one's last update.
  void refresh(Executors executors);
  /// After the first executor's weights were overwritten alike on every rank, brings the others and the store in line.
  void adopt_weights(Executors executors);
  /// Any one rank may ask.
  OptimizerState optimizer_state() const;
  void restore_optimizer_state(OptimizerState state);
  /// The tensors in which this rank keeps what two-bit compression has not yet sent.
  NamedTensors residuals() const;

 private:
  std::vector<NamedTensors> gradients_of(Executors executors) const;
  void share_loss_scale(Executors executors) const;
  /// Copies the first executor's tensors of these names to the others.
  void spread(Executors executors, const Strings& names);

  std::shared_ptr<KVStore> store_;
  Ranks ranks_;
  std::shared_ptr<Optimizer> optimizer_;
  int threads_;
  Strings weights_;
  Strings trained_;
  std::shared_ptr<GpuGroup> gpus_;
  Reducer reducer_;
  /// Those of the trained weights whose gradients are dense.
  Strings dense_;
  /// Only with the precision float16.
  std::optional<LossScale> loss_scale_;
};

}  // namespace mxcore
