// Queuing a plan's steps from recordings, such as CUDA graphs, where the host would otherwise be slower than the
// device.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/lru_cache.h"
#include "core/executor/memory_plan.h"
#include "core/tensor/stream_device.h"

namespace mxcore {

/// A recording holds addresses, so there is one for each set of tensors and arena, made when that set comes a second
/// time. The last few are kept.
class Replays {
 public:
  /// One run, or one stage of it. Steps go by their positions.
  struct Run {
    std::optional<int> stage;
    /// Of a buffer that is no part of another.
    std::function<void*(BufferId)> address_of;
    std::function<void(std::size_t step)> queue;
    /// If given, it is called for each step soon after that is queued.
    std::function<void(std::size_t step)> report;
  };

  /// `finished_by` has what each step has to report. All the arguments outlive this.
  Replays(StreamDevice& device, const Schedule& schedule, const MemoryPlan& memory,
          const std::vector<std::vector<Place>>& finished_by)
      : device_(device), schedule_(schedule), memory_(memory), finished_by_(finished_by) {}

  void queue(const Run& run);

 private:
  /// The steps [first, last).
  struct Segment {
    std::size_t first;
    std::size_t last;
  };
  struct Recorded {
    int runs = 0;
    /// For each segment; null where its steps are queued one by one.
    std::vector<std::unique_ptr<Recording>> recordings;
  };
  struct Course {
    std::vector<Segment> segments;
    /// The caller's tensors that the steps touch, and one buffer that stands for the arena.
    std::vector<BufferId> movable;
    std::vector<void*> addresses;
    LruCache<std::vector<void*>, Recorded> recorded{8};
  };
  Course plot(std::optional<int> stage, bool reports) const;

  StreamDevice& device_;
  const Schedule& schedule_;
  const MemoryPlan& memory_;
  const std::vector<std::vector<Place>>& finished_by_;
  std::map<std::pair<std::optional<int>, bool>, Course> courses_;
};

}  // namespace mxcore
