#include "core/executor/profiler.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <thread>
#include <utility>

#include "core/base/thread_pool.h"

namespace mxcore {

/// Under `lock_shared_state`.
struct Profiler::Recording {
  Profile profile;
  std::chrono::steady_clock::time_point origin = std::chrono::steady_clock::now();
  /// Where each step is in the profile, by its plan's number and its position there.
  std::map<std::pair<std::uint64_t, std::ptrdiff_t>, std::size_t> step_indices;
  std::map<std::thread::id, std::size_t> thread_numbers;
};

namespace {

std::atomic<bool> any_started = false;

/// Under `lock_shared_state`. Never destroyed, since a host's finalizers may free profilers late.
std::vector<Profiler::Recording*>& started() {
  static auto* const all = new std::vector<Profiler::Recording*>;
  return *all;
}

}  // namespace

Profiler::Profiler() : recording_(std::make_unique<Recording>()) { start(); }

Profiler::Profiler(Profiler&& other) noexcept = default;

Profiler::~Profiler() { stop(); }

void Profiler::start() {
  const auto lock = lock_shared_state();
  if (std::ranges::count(started(), recording_.get()) == 0) started().push_back(recording_.get());
  any_started = true;
}

void Profiler::stop() {
  const auto lock = lock_shared_state();
  std::erase(started(), recording_.get());
  any_started = !started().empty();
}

std::size_t Profiler::step_count() const {
  const auto lock = lock_shared_state();
  return recording_->profile.steps.size();
}

ProfiledStep Profiler::step(std::size_t index) const {
  const auto lock = lock_shared_state();
  return recording_->profile.steps.at(index);
}

std::vector<ProfiledStep> Profiler::steps() const {
  const auto lock = lock_shared_state();
  return recording_->profile.steps;
}

Profile Profiler::profile() const {
  const auto lock = lock_shared_state();
  return recording_->profile;
}

bool is_profiling() { return any_started.load(std::memory_order_relaxed); }

std::uint64_t new_plan_number() {
  static std::atomic<std::uint64_t> next = 0;
  return next++;
}

StepTimer::StepTimer(std::uint64_t plan_number, std::string_view phase, const Schedule& schedule, Device& device)
    : plan_number_(plan_number), phase_(phase), schedule_(schedule), device_(device) {
  timed_.reserve(schedule.steps.size());
}

void StepTimer::run(const Step& step, Addresses reads, Addresses writes) {
  device_.wait();
  const Clock::time_point start = Clock::now();
  step.kernel(reads, writes);
  device_.wait();
  timed_.push_back({&step, start, Clock::now()});
}

void StepTimer::finish() const {
  const std::string device = to_string(device_);
  const auto lock = lock_shared_state();
  for (Profiler::Recording* const recording : started()) {
    auto& [profile, origin, step_indices, thread_numbers] = *recording;
    const std::size_t thread =
        thread_numbers.try_emplace(std::this_thread::get_id(), thread_numbers.size()).first->second;
    for (const auto& [step, start, end] : timed_) {
      const std::pair key(plan_number_, step - schedule_.steps.data());
      auto known = step_indices.find(key);
      if (known == step_indices.end()) {
        profile.steps.push_back({.phase = std::string(step->stage == 0 ? phase_ : "backward"),
                                 .node = step->label,
                                 .kernel = step->name,
                                 .device = device,
                                 .flops = step->flops});
        known = step_indices.emplace(key, profile.steps.size() - 1).first;
      }
      ProfiledStep& total = profile.steps[known->second];
      ++total.calls;
      total.seconds += std::chrono::duration<double>(end - start).count();
      if (profile.calls.size() < Profile::most_calls)
        profile.calls.push_back({known->second, thread, start - origin, end - start});
    }
  }
}

}  // namespace mxcore
