// Timing the steps of plans.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/backends/schedule.h"
#include "core/tensor/device.h"

namespace mxcore {

/// One step of one plan, over all its recorded calls.
struct ProfiledStep {
  /// "forward", "backward", or another of PlanSettings::phase.
  std::string phase;
  std::string node;
  std::string kernel;
  std::string device;
  std::int64_t calls = 0;
  double seconds = 0;
  /// Of one call.
  double flops = 0;
};

struct ProfiledCall {
  /// An index of Profile::steps.
  std::size_t step = 0;
  /// Threads are numbered from 0, in the order in which they were first seen.
  std::size_t thread = 0;
  /// Since the profiler was made.
  std::chrono::nanoseconds start{};
  std::chrono::nanoseconds duration{};
};

struct Profile {
  /// Beyond this many, calls only add to their steps' totals, so a forgotten profiler takes no more memory for them.
  static constexpr std::size_t most_calls = 1'000'000;

  /// In the order in which they first ran.
  std::vector<ProfiledStep> steps;
  std::vector<ProfiledCall> calls;
};

/// While it is started, it records the steps of every plan that any thread runs. Any thread may call it.
class Profiler {
 public:
  /// It begins started.
  Profiler();
  Profiler(Profiler&& other) noexcept;
  Profiler& operator=(Profiler&&) = delete;
  ~Profiler();

  /// A run of a plan is recorded whole if some profiler was started when it began, and this one is when it ends.
  void start();
  void stop();

  std::size_t step_count() const;
  /// `index` is below `step_count`, which never falls.
  ProfiledStep step(std::size_t index) const;
  std::vector<ProfiledStep> steps() const;
  Profile profile() const;

  struct Recording;

 private:
  std::unique_ptr<Recording> recording_;
};

/// Whether any profiler is started. It costs one load.
bool is_profiling();

/// A number that no other plan of the process has had.
std::uint64_t new_plan_number();

/// Times the steps of one run of a plan. It waits for the device round each, so none overlaps another.
class StepTimer {
 public:
  StepTimer(std::uint64_t plan_number, std::string_view phase, const Schedule& schedule, Device& device);

  /// Calls the kernel of one of the schedule's steps.
  void run(const Step& step, Addresses reads, Addresses writes);
  /// Hands the times to every profiler that is started.
  void finish() const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Timed {
    const Step* step;
    Clock::time_point start;
    Clock::time_point end;
  };

  std::uint64_t plan_number_;
  std::string_view phase_;
  const Schedule& schedule_;
  Device& device_;
  std::vector<Timed> timed_;
};

}  // namespace mxcore
