#include "core/base/threads.h"

#include <gmock/gmock.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/processors.h"
#include "core/base/thread_pool.h"
#include "tests/core/support/scratch_folder.h"
#include "tests/core/support/tensors.h"

namespace mxcore::test {
namespace {

bool covers_everything_once(int threads) {
  std::vector<int> visits(10007);
  parallel_ranges(threads, std::ssize(visits), 10, [&](std::int64_t begin, std::int64_t end) {
    parallel_shares(threads, end - begin,
                    [&](std::int64_t offset) { ++visits[static_cast<std::size_t>(begin + offset)]; });
  });
  return std::ranges::count(visits, 1) == std::ssize(visits);
}

/// Each share waits for the other to start, which only a second thread can do.
bool holds_on_two_threads(const std::function<bool()>& check) {
  std::atomic<int> started = 0;
  std::atomic<int> met = 0;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  parallel_shares(2, 2, [&](std::int64_t /*share*/) {
    for (++started; started < 2 && std::chrono::steady_clock::now() < deadline;) std::this_thread::yield();
    met += started == 2 && check() ? 1 : 0;
  });
  return met == 2;
}

bool runs_two_shares_at_once() {
  return holds_on_two_threads([] { return true; });
}

bool pin_this_thread() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
  return sched_setaffinity(0, sizeof(one), &one) == 0;
}

bool holds_in_a_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) _exit(check() ? 0 : 1);
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST(ThreadPool, ServesManyCallersAtOnce) {
  std::atomic<int> failures = 0;
  std::vector<std::jthread> callers;
  for (int threads = 1; threads <= 8; ++threads) {
    callers.emplace_back([&, threads] {
      for (int round = 0; round < 200; ++round) failures += covers_everything_once(threads) ? 0 : 1;
    });
  }
  callers.clear();
  EXPECT_EQ(failures, 0);
}

TEST(ThreadPool, PassesOnAnErrorAndGoesOn) {
  EXPECT_EQ(error_of([] { parallel_shares(2, 8, [](std::int64_t /*share*/) { fail("no"); }); }), "no");
  EXPECT_TRUE(covers_everything_once(2));
}

TEST(ThreadPool, WakesAfterSleepAndAfterFork) {
  if (available_processors() < 2) GTEST_SKIP() << "one processor";
  EXPECT_TRUE(runs_two_shares_at_once());
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_TRUE(runs_two_shares_at_once());
  EXPECT_TRUE(holds_in_a_child(runs_two_shares_at_once));
}

TEST(ThreadPool, FollowsTheAllowedProcessors) {
  EXPECT_TRUE(holds_in_a_child([] {
    unsetenv("MXCORE_THREADS");
    const bool follows = pin_this_thread() && default_threads() == 1 && covers_everything_once(4);
    return follows && setenv("MXCORE_THREADS", "3", 1) == 0 && default_threads() == 3;
  }));
}

TEST(ThreadPool, IsNotPinnedWithItsFirstCaller) {
  if (available_processors() < 2) GTEST_SKIP() << "one processor";
  EXPECT_TRUE(holds_in_a_child([] {
    std::thread([] { std::ignore = pin_this_thread() && runs_two_shares_at_once(); }).join();
    return holds_on_two_threads([] {
      cpu_set_t allowed;
      return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 && CPU_COUNT(&allowed) > 1;
    });
  }));
}

TEST(ThreadPool, RoundsAsItsCallerDoes) {
  if (available_processors() < 2) GTEST_SKIP() << "one processor";
  for (const int direction : {FE_UPWARD, FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(direction);
    EXPECT_TRUE(holds_on_two_threads([&] {
      const volatile float one = 1;
      return (one + 0x1p-30F > 1) == (direction == FE_UPWARD);
    }));
  }
}

/// Exits while two threads take turns to delay that, each until the other has begun or has been kept from it.
[[noreturn]] void exit_between_delays() {
  alarm(60);
  std::atexit([] { _exit(0); });  // It runs after the library's handler, and before the threads can meet any other.
  static std::atomic<int> turns = 0;
  const auto take_turns = [] {
    for (;;) {
      const ForkDelay delay;
      const int own = ++turns;
      for (int naps = 0; turns == own && naps < 200; ++naps) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  };
  for (int thread = 0; thread < 2; ++thread) std::thread(take_turns).detach();
  while (turns < 4) std::this_thread::yield();
  std::exit(1);
}

TEST(ForkDelay, BusyThreadsDoNotPutOffExitForEver) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_between_delays(), testing::ExitedWithCode(0), "");
}

TEST(Processors, TheTightestCgroupQuotaCounts) {
  const ScratchFolder root;
  std::filesystem::create_directories(root / "pod/job");
  std::filesystem::create_directories(root / "cpu");
  write_file(root / "pod/job/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_quota("0::/pod/job\n", root.path()), std::nullopt);
  write_file(root / "pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(cgroup_quota("0::/pod/job\n", root.path()), 3);
  write_file(root / "cpu/cpu.cfs_quota_us", "50000\n");
  write_file(root / "cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_quota("5:memory:/x\n3:cpu,cpuacct:/docker/1\n", root.path()), 1);
}

}  // namespace
}  // namespace mxcore::test
