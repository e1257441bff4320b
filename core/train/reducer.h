// Summing gradients over replicas and ranks, bucket by bucket, while the backward passes go on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "core/kvstore/gpu_group.h"
#include "core/train/adder.h"
#include "core/train/ranks.h"

namespace mxcore {

/// Told of a tensor that a backward pass will not touch again. It may be empty.
using Finished = std::function<void(const Tensor&)>;
/// The work of one replica, which hands `finished` to its last backward pass.
using Pass = std::function<void(std::size_t replica, const Finished& finished)>;

/// Calls `body(0)` to `body(count - 1)` at once, the first on this thread, and returns when all are done. Each may
/// use the thread pool. Rethrows the error of the lowest that failed.
void run_concurrently(std::size_t count, const std::function<void(std::size_t)>& body);

inline constexpr std::int64_t default_bucket_bytes = std::int64_t{4} << 20U;

/// Addends are taken in the order given, and ranks in theirs, so timing and the size of buckets change no bit. With
/// a group of GPUs, NCCL chooses the order instead. One thread at a time may use it.
class Reducer {
 public:
  /// `gradients` shows the names, types and storages of every list that will be reduced.
  /// `gpus`, which may be null, then sums the dense ones.
  Reducer(const NamedTensors& gradients, Ranks ranks, Compression compression, std::int64_t bucket_bytes, int threads,
          std::shared_ptr<GpuGroup> gpus = nullptr);

  /// Runs `passes` passes at once, and leaves in `gradients[0]` the sum of all the lists of all ranks.
  /// Pass i writes list i. A gradient of any further list must be final once every pass has finished that gradient.
  /// With a group of GPUs, each has a list, and its first one is overwritten too. A further list is then final once the
  /// pass on its own GPU, if any, has finished that gradient.
  void reduce(std::string_view purpose, const std::vector<NamedTensors>& gradients, std::size_t passes,
              const Pass& pass);

  /// What two-bit compression has not yet sent of each dense gradient; otherwise nothing.
  const NamedTensors& residuals() const { return residuals_; }

 private:
  struct Bucket {
    /// Positions in a list of gradients.
    std::vector<std::size_t> members;
    std::vector<Tensor> residuals;
    Adder adder;
    /// For each member of a group of GPUs: what adds up its own lists, and when in this round that is done.
    std::deque<Adder> own_adders;
    GpuGroup::Marks ready;
  };
  class Progress;

  /// Sums over the replicas, and returns the totals.
  NamedTensors add_up(Bucket& bucket, const std::vector<NamedTensors>& gradients) const;
  /// Sums the lists that lie on one GPU of the group, and marks them as ready.
  void prepare(Bucket& bucket, const std::vector<NamedTensors>& gradients, std::size_t member) const;
  void start_on_gpus(Bucket& bucket, const std::vector<NamedTensors>& gradients) const;
  void run_passes(std::string_view purpose, const std::vector<NamedTensors>& gradients, std::size_t passes,
                  const Pass& pass);
  void start(std::string_view purpose, Bucket& bucket, const std::vector<NamedTensors>& gradients) const;

  Ranks ranks_;
  Compression compression_;
  int threads_;
  std::shared_ptr<GpuGroup> gpus_;
  /// In the order in which a backward pass is likely to finish them, which every rank keeps to.
  std::deque<Bucket> buckets_;
  /// The row-sparse gradients, whose sizes are known only after the passes.
  Bucket sparse_;
  NamedTensors residuals_;
};

}  // namespace mxcore
