// What the steps of our own convolution kernels share.
#pragma once

#include <array>
#include <atomic>

#include "core/backends/cpu/convolution/finish.h"
#include "core/backends/cpu/scheduler.h"
#include "core/base/thread_pool.h"

namespace mxcore::cpu_kernels {

/// Writes every element of `packed`. It may use the plan's threads.
using Packer = std::function<void(const float* plain, float* packed)>;

/// Row-major weights as `count` floats in a kernel's own format, whose name must tell it from every other, that of
/// another vector width included. A constant is packed once, and anything else by a step of each run.
/// With `unpack`, which gives back every bit, a model need not keep the plain weights.
BufferId packed_weights(Scheduler& scheduler, ValueId weights, const std::string& format, std::int64_t count,
                        const Packer& pack, const Packer& unpack = {});

/// Whether a `Finish` can hold all the post-operations of a group.
bool fits_finish(const Scheduler& scheduler, const Group& group);

/// The bias of a group's convolution, and as many of its post-operations as a `Finish` can hold.
class FinishOperands {
 public:
  /// Appends the buffers to those that the step reads.
  FinishOperands(Scheduler& scheduler, const Group& group, Step& step);

  Finish operator()(Addresses reads, Addresses writes) const;

  /// For a kernel that can leave gaps between the output's pixels: returns the elements from one pixel to the next.
  std::int64_t allow_gaps(Scheduler& scheduler, const Group& group);
  /// Adds the step, with the channels-last output put before the other buffers that it writes, and then a step for any
  /// post-operations that are left. Those that are fused join its name.
  void add_steps(Scheduler& scheduler, const Group& group, Step step) const;

 private:
  Finish numbers_;
  std::vector<std::pair<const float* Finish::*, std::size_t>> positions_;
  std::optional<BufferId> residual_;
  std::optional<BufferId> output_;
  /// The value that goes to `Finish::fork`. Its buffer is the last that the step writes.
  std::optional<ValueId> fork_;
  /// How many of the group's instructions the kernel does.
  std::size_t done_ = 1;
};

/// Completes a weight gradient's step. It reads its inputs channels-last, and writes its result and then the scratch.
void add_weight_gradient_step(Scheduler& scheduler, const Group& group, Step step, std::size_t scratch_bytes);

/// Calls `body(slot, item)` for each item in [0, count). No two threads hold the same slot in [0, threads) at once, so
/// a slot can own scratch space. Each goes through neighbouring items, whose operands it can therefore fetch early, and
/// then takes what the others have left.
template <class Body>
void parallel_items(int threads, std::int64_t count, const Body& body) {
  struct alignas(64) Queue {
    std::atomic<std::int64_t> taken = 0;
  };
  std::array<Queue, 32> all;
  const std::int64_t slots = std::min<std::int64_t>(threads, count);
  const std::int64_t queues = std::min(slots, std::ssize(all));
  parallel_shares(threads, slots, [&](std::int64_t slot) {
    for (std::int64_t turn = 0; turn < queues; ++turn) {
      const std::int64_t queue = (slot + turn) % queues;
      std::atomic<std::int64_t>& taken = all[static_cast<std::size_t>(queue)].taken;
      const std::int64_t first = count * queue / queues;
      const std::int64_t end = count * (queue + 1) / queues;
      for (std::int64_t item = first + taken++; item < end; item = first + taken++) body(slot, item);
    }
  });
}

}  // namespace mxcore::cpu_kernels
