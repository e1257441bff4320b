// Sums and copies between GPUs through NCCL, within one process or over the ranks of a job.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor/collective.h"
#include "core/tensor/stream_device.h"

namespace mxcore {

/// Fails with Fault::device unless there are a GPU and NCCL, and says what is missing.
void expect_nccl();

/// This process's GPUs, which are its members, together with as many of each other rank.
///
/// The work runs on a stream of its own on each GPU, and the host never waits for it. Calls come in rounds: `begin`,
/// any sums and broadcasts, and `finish` or `abandon`. Every rank makes the same calls, from one thread at a time.
/// If a rank fails within a round, the others give up after the timeout, and the group is of no more use.
class GpuGroup {
 public:
  /// For each member, its tensors. The lists have the same types, and those are dense and floating.
  using Lists = std::span<const NamedTensors>;
  /// For each member, the point in its main stream from which its tensors are ready.
  using Marks = std::vector<std::shared_ptr<const Event>>;

  /// Collective. `ranks` is null for one process. Fails unless the devices are different GPUs.
  GpuGroup(std::vector<Device*> members, std::shared_ptr<Collective> ranks, double timeout);
  GpuGroup(const GpuGroup&) = delete;
  GpuGroup& operator=(const GpuGroup&) = delete;
  /// Waits for the work that is queued.
  ~GpuGroup();

  const std::vector<Device*>& members() const { return members_; }
  /// Where a member's main stream stands now. Any thread may call it.
  std::shared_ptr<const Event> mark(std::size_t member) const;

  /// Ranks that differ in `purpose` all fail here, as for a Collective, since NCCL would hang or overrun memory.
  void begin(std::string_view purpose);
  /// Replaces each tensor by its sum over all the members of all ranks. Leave them alone until `finish`.
  void start_sum(Lists lists, const Marks& ready);
  /// Later work on the main streams waits for the round's.
  void finish();
  /// For a round that this rank cannot go through with.
  void abandon() noexcept;

  /// Whole rounds.
  void sum(std::string_view purpose, Lists lists);
  /// From rank 0's first member.
  void broadcast(std::string_view purpose, Lists lists);

 private:
  class Communicators;

  Marks mark_all() const;
  void start(Lists lists, const Marks& ready, bool is_sum);
  void run_round(std::string_view purpose, Lists lists, bool is_sum);

  std::vector<Device*> members_;
  std::shared_ptr<Collective> ranks_;
  std::vector<std::unique_ptr<Stream>> streams_;
  std::unique_ptr<Communicators> communicators_;
  /// Those of this round, whose memory must not be released before the main streams follow it.
  std::vector<NamedTensors> in_use_;
};

}  // namespace mxcore
