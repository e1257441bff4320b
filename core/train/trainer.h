// A graph that ends in losses, its weights and its optimizer, on any number of devices and ranks.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/data/iterator.h"
#include "core/executor/settings.h"
#include "core/graph/model.h"
#include "core/kvstore/compression.h"
#include "core/kvstore/job.h"
#include "core/optimize/initializer.h"
#include "core/optimize/optimizer.h"
#include "core/train/checkpoint.h"
#include "core/train/checkpoint_plan.h"
#include "core/train/data_parallel.h"
#include "core/train/metric.h"
#include "core/train/rank_state.h"
#include "core/train/replica.h"

namespace mxcore {

struct TrainerSettings {
  void declare(Fields& fields);

  /// Its threads are shared out among the devices.
  RunSettings run;
  /// The parameters that are not trained.
  Strings fixed;
  /// If there are any, they take the place of `run.device`.
  Strings devices;
  std::int64_t accumulate = 1;
  std::optional<std::string> kvstore;
  JobSettings job;
  CompressionSettings compression;
  std::int64_t bucket_bytes = default_bucket_bytes;
  std::int64_t meeting_period = 20;
  LossScaleSettings loss_scale;
};

/// A batch is cut into consecutive pieces: by rank unless it is a shard already, then by device, and then into
/// `accumulate` that run in turn. Every rank makes the calls marked "collective", in the same order.
///
/// Unless the store is asynchronous, the weights after any step are a function of the seed, the options, the number of
/// ranks and the batches, whether or not the run was stopped and resumed. One thread at a time may use it.
/// A call that is refused on any rank is refused on all, and leaves the training as it was.
class Trainer {
 public:
  /// Collective. Every variable that is not among `inputs` is stored. It starts as a copy of its tensor in rank 0's
  /// `weights`, where names may have role prefixes, or else is filled by `initializer`, which may be null if none
  /// needs it.
  Trainer(const Symbol& symbol, const BatchTypes& inputs, const NamedTensors& weights, const Initializer* initializer,
          std::shared_ptr<Optimizer> optimizer, TrainerSettings settings = {});

  const Ranks& ranks() const { return parallel_->ranks(); }

  /// Gives later models and checkpoints the preprocessing and class names that `image_input_of` finds, if any.
  void annotate(const Iterator* training, const Iterator* validation);

  /// Collective. Forward, backward, reduce and update, with the mean gradient over the rows that are not padding.
  /// If there is none, the step is counted and changes no weight. The metrics get the rows of all ranks; but with an
  /// asynchronous store each rank steps on its own rows, and measures them alone.
  void step(const Batch& batch, std::span<Metric* const> metrics = {});
  /// Collective. Runs a batch as rank 0's `model` would. It needs labels only if a metric or an output reads them.
  void evaluate(const Batch& batch, std::span<Metric* const> metrics = {});

  /// Copies of those of this rank's rows in the last step or evaluation.
  NamedTensors outputs() const;
  std::int64_t steps() const { return steps_; }
  /// Waits for the device.
  double loss_scale() const { return replicas_.front().executor().loss_scale().to_vector<double>()[0]; }
  /// Its auxiliary states are the means over this rank's devices.
  Model model() const;

  /// Collective; only rank 0 writes. `data`, here and below, may be null. It stands in for a call of `annotate` that
  /// was never made.
  void save(const std::string& prefix, std::int64_t number, const Iterator* data);
  /// Collective; only rank 0 reads. Restores checkpoint `number`, or the last whole one, and returns its number.
  /// Nothing if there is none yet.
  std::optional<std::int64_t> resume(const std::string& prefix, std::optional<std::int64_t> number, Iterator* data);

  /// Collective.
  void plan_checkpoints(const CheckpointPlan& plan);
  /// Any thread may call it at any time, and so may a signal handler.
  void request_stop() const noexcept { clock_.request_stop(); }
  /// The same on every rank between two collective calls. It sends nothing. A stop is reported once.
  Due take_due();

 private:
  /// A batch, ready to run.
  struct Round {
    /// For each replica.
    std::vector<std::vector<Piece>> pieces;
    /// Of all the ranks whose gradients are summed.
    std::int64_t real_rows = 0;
  };

  void make_replicas(const BatchTypes& inputs, const NamedTensors& weights, const Initializer* initializer, int ranks,
                     int threads);
  std::vector<Executor*> executors();
  /// The ranks that take part in every step.
  Ranks ranks_in_step() const { return parallel_->is_asynchronous() ? Ranks() : ranks(); }

  std::vector<std::vector<Piece>> cut(const Batch& own) const;
  void check(const Batch& own, const Round& round, std::span<Metric* const> metrics, bool training);
  /// Cuts and checks this rank's rows, and with one message to each of `peers` learns what they have and wish.
  Round prepare(const Batch& batch, std::span<Metric* const> metrics, bool training, const Ranks& peers);
  void measure(const std::vector<std::vector<Outcome>>& outcomes, std::span<Metric* const> metrics, const Ranks& peers);

  /// The means over this rank's devices.
  NamedTensors own_statistics() const;
  NamedTensors model_weights() const;
  /// The graph with the preprocessing and class names of `annotate`, or else of `data`, which may be null.
  Symbol annotated_symbol(const Iterator* data) const;
  RankState rank_state(const Iterator* data) const;
  void restore(Checkpoint checkpoint, std::string_view own_state, Iterator* data);

  TrainerSettings settings_;
  std::shared_ptr<Optimizer> optimizer_;
  Symbol symbol_;
  /// The names that a batch may have.
  Strings input_names_;
  /// What the replicas run: `symbol_` itself, unless a batch has several pieces.
  PiecewiseGraph graph_;
  std::vector<Replica> replicas_;
  /// The first replica's tensors of the stored variables.
  NamedTensors weights_;
  std::optional<DataParallel> parallel_;
  CheckpointClock clock_;
  std::int64_t steps_ = 0;
  /// Those of the last batch's pieces; none before the first.
  std::vector<Outcome> outcomes_;
  /// Rank 0's `own_statistics`, from the first evaluation until the next step.
  std::optional<NamedTensors> served_statistics_;
  /// What `annotate` or a resume made of `symbol_`.
  std::optional<Symbol> annotated_;
};

}  // namespace mxcore
