// One device's copy of a trainer's graph, and the pieces of a batch that it runs.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "core/data/batch.h"
#include "core/executor/executor.h"
#include "core/train/class_labels.h"
#include "core/train/loss_shares.h"
#include "core/train/metric.h"
#include "core/train/reducer.h"

namespace mxcore {

/// The rows of a batch that go through one forward pass.
struct Piece {
  std::int64_t real_rows() const { return batch.rows() - batch.padding; }

  Batch batch;
  std::uint64_t random_counter = 0;
  /// Its share of the whole batch's rows.
  double weight = 1;
  /// The value of each LossShare.
  Reals shares;
};

/// What a piece gives to metrics.
struct Outcome {
  NamedTensors labels;
  NamedTensors outputs;
  std::int64_t padding = 0;
  double weight = 1;
};

/// One thread at a time may use it.
class Replica {
 public:
  /// `inputs` are the variables that a batch fills, and `shares` those that a piece's shares do.
  Replica(const Symbol& symbol, const Bindings& bindings, const RunSettings& settings, std::vector<Variable> inputs,
          Strings shares);

  Executor& executor() { return executor_; }
  const Executor& executor() const { return executor_; }
  /// Its auxiliary states, which no other replica shares.
  const NamedTensors& statistics() const { return statistics_; }
  /// An executor over the same tensors that draws from another seed, for `adopt`.
  Executor reseeded(std::uint64_t seed) const;
  void adopt(Executor executor) { executor_ = std::move(executor); }

  /// Takes on the shapes of a piece, or fails if the graph cannot run it.
  void fit(const Batch& piece, bool training);
  /// Fails on a label that is no class of the graph as it was last fitted.
  void check_labels(const Batch& batch) const;

  /// Runs the pieces in turn, of which those with real rows come first. The last of these leaves its gradients in the
  /// executor, and tells `finished` of each; the sum of the others' is then in `accumulated`.
  std::vector<Outcome> train(std::span<const Piece> pieces, const Finished& finished);
  const NamedTensors& accumulated();
  /// Unless `statistics` is empty, they stand in for its own meanwhile.
  std::vector<Outcome> evaluate(std::span<const Piece> pieces, const NamedTensors& statistics);

 private:
  /// The batch's tensors that the graph reads.
  NamedTensors graph_inputs(const Batch& batch, bool training) const;
  void feed(const Piece& piece, bool training);
  Outcome train_on(const Piece& piece, const Finished& finished);

  std::vector<Variable> inputs_;
  Strings shares_;
  Executor executor_;
  NamedTensors statistics_;
  std::vector<ClassInput> class_inputs_;
  NamedTensors accumulated_;
  Adder adder_;
};

/// Each output of all the outcomes, joined along its axis, as new tensors.
NamedTensors joined_outputs(std::span<const Outcome> outcomes, const Ints& batch_axes);

}  // namespace mxcore
