#include "core/base/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <system_error>
#include <thread>

#include "core/base/error.h"
#include "core/base/process.h"
#include "core/base/processors.h"
#include "core/base/threads.h"

namespace mxcore {
namespace {

thread_local bool inside_share = false;

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

/// Spins until `ready()`, for at most about a millisecond: longer than the gaps between the kernels of a plan, and
/// short enough that an idle library leaves the processors to others.
template <class Ready>
bool spin_until(const Ready& ready) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
  do {
    for (int turn = 0; turn < 64; ++turn) {
      if (ready()) return true;
      relax();
    }
    std::this_thread::yield();  // The thread that we wait for may need this very processor.
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

/// A new thread has the processors of the one that started it, which a host may have pinned to one.
void allow_on_all_processors(std::thread& thread) {
  cpu_set_t allowed;
  if (::sched_getaffinity(::getpid(), sizeof(allowed), &allowed) != 0) return;
  ::pthread_setaffinity_np(thread.native_handle(), sizeof(allowed), &allowed);
}

/// One call of run_shares. It lives on the caller's stack.
struct Job {
  Job(std::int64_t share_count, ShareBody share_body) : shares(share_count), body(share_body) {
    ::fegetmode(&arithmetic);
  }

  void work() noexcept {
    inside_share = true;
    for (std::int64_t share = next++; share < shares; share = next++) {
      try {
        body.call(body.state, share);
      } catch (...) {
        if (!failed.test_and_set()) error = std::current_exception();
      }
    }
    inside_share = false;
  }

  std::int64_t shares;
  ShareBody body;
  /// How the caller rounds, and whether it flushes subnormal numbers to zero. Workers do the same, since results would
  /// otherwise depend on which thread took a share.
  femode_t arithmetic{};
  std::atomic<std::int64_t> next = 0;
  std::atomic_flag failed;
  std::exception_ptr error;
};

/// A thread that serves one caller at a time.
class alignas(64) Worker {
 public:
  /// Offers the job, unless another caller has this worker.
  bool offer(Job& job) {
    Job* none = nullptr;
    if (!job_.compare_exchange_strong(none, &job)) return false;
    if (!started_) started_ = start();
    set(Phase::offered);
    return true;
  }

  /// Returns once the worker will not touch the job again. An offer that it has not yet taken is withdrawn, so a
  /// caller never waits for a thread that the system has not scheduled.
  void dismiss(const Job& job) {
    if (job_ != &job) return;
    Phase offered = Phase::offered;
    if (!phase_.compare_exchange_strong(offered, Phase::idle)) await(Phase::idle);
    job_ = nullptr;
  }

 private:
  enum class Phase : std::uint8_t { idle, offered, working };

  /// If the system has no thread to give, callers do the work themselves.
  bool start() noexcept {
    std::thread thread = start_thread([this] { serve(); });
    if (!thread.joinable()) return false;
    allow_on_all_processors(thread);
    thread.detach();
    return true;
  }

  [[noreturn]] void serve() {
    for (;;) {
      await(Phase::offered);
      Phase offered = Phase::offered;
      if (!phase_.compare_exchange_strong(offered, Phase::working)) continue;
      Job& job = *job_;
      ::fesetmode(&job.arithmetic);
      job.work();
      set(Phase::idle);
    }
  }

  void set(Phase phase) {
    phase_ = phase;
    if (sleepers_ == 0) return;
    const std::scoped_lock lock(mutex_);
    changed_.notify_all();
  }

  void await(Phase phase) {
    const auto reached = [&] { return phase_ == phase; };
    while (!spin_until(reached)) {
      std::unique_lock lock(mutex_);
      ++sleepers_;
      // Any wake leads back to spinning, even if the offer is gone by then: more are likely to follow.
      if (!reached()) changed_.wait(lock);
      --sleepers_;
    }
  }

  std::atomic<Job*> job_ = nullptr;
  std::atomic<Phase> phase_ = Phase::idle;
  std::atomic<int> sleepers_ = 0;
  bool started_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
};

struct Pool {
  int processors = available_processors();
  std::vector<Worker> workers = std::vector<Worker>(static_cast<std::size_t>(processors - 1));
};

std::mutex shared_state;
/// Never destroyed: its threads may outlive static destructors, and in a forked child they do not exist.
std::atomic<Pool*> current_pool = nullptr;

const int fork_handlers = pthread_atfork([] { shared_state.lock(); }, [] { shared_state.unlock(); },
                                         [] {
                                           current_pool = nullptr;
                                           shared_state.unlock();
                                         });

Pool& pool() {
  if (current_pool == nullptr) {
    const auto lock = lock_shared_state();
    if (current_pool == nullptr) current_pool = new Pool;
  }
  return *current_pool;
}

}  // namespace

int default_threads() {
  const std::optional<std::string> setting = environment_variable("MXCORE_THREADS");
  if (!setting) return std::min(pool().processors, max_threads);
  const std::int64_t threads = parse_integer(*setting).value_or(0);
  if (threads < 1 || threads > max_threads) {
    fail("MXCORE_THREADS is {}, expected a number from 1 to {}", quote(*setting), max_threads);
  }
  return static_cast<int>(threads);
}

bool in_parallel_region() { return inside_share; }

void run_shares(int threads, std::int64_t shares, ShareBody body) {
  if (inside_share || shares == 1) {
    for (std::int64_t share = 0; share < shares; ++share) body.call(body.state, share);
    return;
  }
  Job job(shares, body);
  std::vector<Worker>& workers = pool().workers;
  std::size_t asked = 0;
  for (std::int64_t wanted = std::min<std::int64_t>(threads, shares) - 1; wanted > 0 && asked < workers.size();) {
    if (workers[asked++].offer(job)) --wanted;
  }
  job.work();
  for (std::size_t index = 0; index < asked; ++index) workers[index].dismiss(job);
  if (job.error) std::rethrow_exception(job.error);
}

std::unique_lock<std::mutex> lock_shared_state() {
  ensure(fork_handlers == 0, "the fork handlers are installed");
  return std::unique_lock(shared_state);
}

}  // namespace mxcore
