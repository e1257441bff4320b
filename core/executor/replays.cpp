#include "core/executor/replays.h"

#include <algorithm>

namespace mxcore {
namespace {

/// Fewer steps are queued as fast one by one.
constexpr std::size_t fewest_recorded = 4;
/// A report ends a recording, so it waits until there are this many steps in that.
constexpr std::size_t fewest_before_report = 24;

}  // namespace

Replays::Course Replays::plot(std::optional<int> stage, bool reports) const {
  Course course;
  std::vector<bool> is_listed(schedule_.buffers.size());
  bool has_arena = false;
  const auto note = [&](BufferId part) {
    const BufferId buffer = schedule_.locate(part).whole;
    const Place::Kind kind = memory_.places[buffer].kind;
    if (kind == Place::Kind::constant || is_listed[buffer]) return;
    if (kind == Place::Kind::arena && std::exchange(has_arena, true)) return;
    is_listed[buffer] = true;
    course.movable.push_back(buffer);
  };

  bool is_open = false;
  bool owes_report = false;
  for (std::size_t index = 0; index < schedule_.steps.size(); ++index) {
    const Step& step = schedule_.steps[index];
    if (stage && step.stage != *stage) continue;
    std::ranges::for_each(step.reads, note);
    std::ranges::for_each(step.writes, note);
    if (!is_open || step.on_host) {
      course.segments.push_back({index, index});
      owes_report = false;
    }
    Segment& segment = course.segments.back();
    ++segment.last;
    owes_report = owes_report || (reports && !finished_by_[index].empty());
    is_open = !step.on_host && !(owes_report && segment.last - segment.first >= fewest_before_report);
  }
  course.addresses.resize(course.movable.size());
  return course;
}

void Replays::queue(const Run& run) {
  const std::pair key(run.stage, static_cast<bool>(run.report));
  auto found = courses_.find(key);
  if (found == courses_.end()) found = courses_.emplace(key, plot(key.first, key.second)).first;
  Course& course = found->second;
  std::ranges::transform(course.movable, course.addresses.begin(), std::cref(run.address_of));
  Recorded& recorded = course.recorded.get(course.addresses, [] { return Recorded(); });
  recorded.recordings.resize(course.segments.size());
  const bool records = recorded.runs == 1;
  recorded.runs = std::min(recorded.runs + 1, 2);

  for (std::size_t index = 0; index < course.segments.size(); ++index) {
    const Segment segment = course.segments[index];
    const auto queue_steps = [&] {
      for (std::size_t step = segment.first; step < segment.last; ++step) run.queue(step);
    };
    std::unique_ptr<Recording>& recording = recorded.recordings[index];
    if (records && segment.last - segment.first >= fewest_recorded) recording = device_.record(queue_steps);
    recording ? recording->replay() : queue_steps();
    for (std::size_t step = segment.first; run.report && step < segment.last; ++step) run.report(step);
  }
}

}  // namespace mxcore
