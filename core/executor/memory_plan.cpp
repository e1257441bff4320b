#include "core/executor/memory_plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/base/error.h"
#include "core/base/memory.h"

namespace mxcore {
namespace {

constexpr std::size_t no_step = SIZE_MAX;

/// Hands out ranges of an arena, each from the smallest gap that holds it.
class RangeAllocator {
 public:
  std::size_t size() const { return size_; }

  std::size_t allocate(std::size_t bytes) {
    if (bytes == 0) return 0;
    const auto fitting = by_size_.lower_bound({bytes, 0});
    if (fitting != by_size_.end()) {
      const auto [gap, offset] = *fitting;
      remove_gap(offset);
      if (gap > bytes) add_gap(offset + bytes, gap - bytes);
      return offset;
    }
    const std::size_t offset = absorb_gap_before(size_);
    if (bytes > (SIZE_MAX / 2) - offset)
      fail(Fault::out_of_memory, "out of memory: the plan needs more than 2^63 bytes");
    size_ = offset + bytes;
    return offset;
  }

  void release(std::size_t offset, std::size_t bytes) {
    if (bytes == 0) return;
    std::size_t end = offset + bytes;
    if (by_offset_.contains(end)) end += remove_gap(end);
    offset = absorb_gap_before(offset);
    add_gap(offset, end - offset);
  }

 private:
  void add_gap(std::size_t offset, std::size_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  std::size_t remove_gap(std::size_t offset) {
    const std::size_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  /// Removes the gap that ends at `offset`, and returns where it began; `offset` itself if there is none.
  std::size_t absorb_gap_before(std::size_t offset) {
    const auto after = by_offset_.lower_bound(offset);
    if (after == by_offset_.begin()) return offset;
    const auto [begin, bytes] = *std::prev(after);
    return begin + bytes == offset ? offset - remove_gap(begin) : offset;
  }

  std::map<std::size_t, std::size_t> by_offset_;
  std::set<std::pair<std::size_t, std::size_t>> by_size_;
  std::size_t size_ = 0;
};

/// The steps that first write and last use each buffer, its parts included. Parts have no entries of their own.
struct Lifetimes {
  explicit Lifetimes(const Schedule& schedule) : writer(schedule.buffers.size(), no_step), last_use(writer) {
    for (std::size_t step = 0; step < schedule.steps.size(); ++step) {
      for (const BufferId read : schedule.steps[step].reads) last_use[schedule.locate(read).whole] = step;
      for (const BufferId written : schedule.steps[step].writes) {
        const BufferId whole = schedule.locate(written).whole;
        writer[whole] = std::min(writer[whole], step);
        last_use[whole] = step;
      }
    }
  }

  std::vector<std::size_t> writer;
  std::vector<std::size_t> last_use;
};

/// Points each part straight at the buffer that has the memory, since a chain of slices or concatenations nests them as
/// deep as it is long.
void shorten_parts(Schedule& schedule) {
  for (BufferId first = 0; first < schedule.buffers.size(); ++first) {
    Within place = schedule.locate(first);
    for (BufferId buffer = first; std::optional<Within>& part_of = schedule.buffers[buffer].part_of;) {
      const Within outer = std::exchange(*part_of, place);
      place.offset -= outer.offset;
      buffer = outer.whole;
    }
  }
}

/// Kernels take buffers with different numbers to be apart, so none may work in place where parts make that untrue.
void forbid_overlaps(Schedule& schedule) {
  for (Step& step : schedule.steps) {
    std::erase_if(step.in_place, [&](const std::pair<BufferId, BufferId>& pair) {
      const auto is_its_part = [&](BufferId other) {
        return other != pair.second && schedule.locate(other).whole == pair.second;
      };
      return schedule.buffers[pair.first].part_of || schedule.buffers[pair.second].part_of ||
             std::ranges::any_of(step.reads, is_its_part);
    });
  }
}

/// Adds a step, after all others of its stage once the steps are sorted, and returns the buffer that it writes.
BufferId add_copy(Schedule& schedule, BufferId from, int stage, Device& device) {
  const std::size_t bytes = schedule.buffers[from].bytes;
  const BufferId to = schedule.add_buffer(bytes);
  const auto kernel = [&device, bytes](Addresses reads, Addresses writes) { device.copy(writes[0], reads[0], bytes); };
  schedule.steps.push_back({.name = "copy", .stage = stage, .reads = {from}, .writes = {to}, .kernel = kernel});
  return to;
}

/// Makes sure that each result has a buffer to itself, and one that a step writes; for an output, a step of its
/// own stage.
void separate_results(Schedule& schedule, const std::vector<Result>& results, Device& device) {
  const Lifetimes lifetimes(schedule);
  std::set<BufferId> taken;
  for (std::size_t index = 0; index < results.size(); ++index) {
    BufferId& buffer = schedule.results[index];
    const std::size_t writer = lifetimes.writer[buffer];
    const bool is_output = results[index].updated_input == Result::no_input;
    if (writer == no_step || (is_output && schedule.steps[writer].stage < results[index].stage) ||
        !taken.insert(buffer).second) {
      buffer = add_copy(schedule, buffer, results[index].stage, device);
    }
  }
  std::ranges::stable_sort(schedule.steps, {}, &Step::stage);
}

/// An update that would overwrite its input while a step still needs that, or before the last stage, goes by way of
/// the arena.
void delay_early_updates(Schedule& schedule, const std::vector<Result>& results, Device& device) {
  const Lifetimes lifetimes(schedule);
  int last_stage = 0;
  for (const Result& result : results) last_stage = std::max(last_stage, result.stage);
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (results[index].updated_input == Result::no_input) continue;
    BufferId& buffer = schedule.results[index];
    const BufferId input = schedule.inputs[results[index].updated_input];
    const std::size_t written = lifetimes.writer[buffer];
    const std::size_t read = lifetimes.last_use[input];
    const Step& step = schedule.steps[written];
    const bool in_place = std::ranges::find(step.in_place, std::pair(buffer, input)) != step.in_place.end();
    const bool safe = step.stage == last_stage && (read == no_step || read < written || (read == written && in_place));
    if (!safe) buffer = add_copy(schedule, buffer, last_stage, device);
  }
}

std::size_t place_in_arena(const Schedule& schedule, bool reuse, std::vector<Place>& places) {
  const Lifetimes lifetimes(schedule);
  RangeAllocator arena;
  std::vector<bool> holds_range(schedule.buffers.size());
  const auto size = [&](BufferId buffer) { return aligned_size(schedule.buffers[buffer].bytes); };
  const auto needs_range = [&](BufferId buffer) {
    return places[buffer].kind == Place::Kind::arena && !holds_range[buffer];
  };

  for (std::size_t index = 0; index < schedule.steps.size(); ++index) {
    const Step& step = schedule.steps[index];
    const auto ends_here = [&](BufferId buffer) {
      return reuse && holds_range[buffer] && lifetimes.last_use[buffer] == index;
    };
    for (const auto& [written, read] : step.in_place) {
      if (!needs_range(written) || !ends_here(read)) continue;
      places[written] = places[read];
      holds_range[read] = false;
      holds_range[written] = true;
    }
    for (const BufferId named : step.writes) {
      const BufferId written = schedule.locate(named).whole;
      if (!needs_range(written)) continue;
      places[written].index = arena.allocate(size(written));
      holds_range[written] = true;
    }
    for (const std::vector<BufferId>* const buffers : {&step.reads, &step.writes}) {
      for (const BufferId named : *buffers) {
        const BufferId buffer = schedule.locate(named).whole;
        if (!ends_here(buffer)) continue;
        arena.release(places[buffer].index, size(buffer));
        holds_range[buffer] = false;
      }
    }
  }
  return arena.size();
}

}  // namespace

MemoryPlan plan_memory(Schedule& schedule, const std::vector<Result>& results, Device& device, bool reuse) {
  shorten_parts(schedule);
  forbid_overlaps(schedule);
  separate_results(schedule, results, device);
  delay_early_updates(schedule, results, device);

  std::vector<Place> places(schedule.buffers.size());
  for (BufferId buffer = 0; buffer < places.size(); ++buffer) {
    if (schedule.buffers[buffer].constant) places[buffer].kind = Place::Kind::constant;
  }
  for (std::size_t input = 0; input < schedule.inputs.size(); ++input)
    places[schedule.inputs[input]] = {Place::Kind::input, input};
  std::size_t outputs = 0;
  for (std::size_t index = 0; index < results.size(); ++index) {
    const std::size_t updated = results[index].updated_input;
    places[schedule.results[index]] =
        updated == Result::no_input ? Place{Place::Kind::output, outputs++} : Place{Place::Kind::input, updated};
  }
  const std::size_t arena_bytes = place_in_arena(schedule, reuse, places);
  return {std::move(places), arena_bytes};
}

}  // namespace mxcore
