#include "core/base/threads.h"

#include <pthread.h>

#include <array>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <exception>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/exhaustion.h"
#include "core/base/exit.h"
#include "core/base/process.h"

namespace mxcore {

std::thread start_thread(std::function<void()> body) noexcept {
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);  // The new thread inherits the mask.
  std::thread thread;
  try {
    thread = std::thread([work = std::move(body)] {
      prepare_to_throw();
      work();
    });
    pthread_setname_np(thread.native_handle(), "mxcore");
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller sees a thread that is not joinable.
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return thread;
}

namespace {

/// Guards every Background and ForkDelay of one process.
struct Gate {
  /// Returns when nothing is running. Nothing begins meanwhile, or busy threads could overlap for ever.
  void drain(std::unique_lock<std::mutex>& lock) {
    ++draining;
    changed.wait(lock, [&] { return running == 0; });
    --draining;
  }

  std::mutex mutex;
  std::condition_variable changed;
  int running = 0;
  int draining = 0;
  bool exiting = false;
};

/// Never destroyed, since threads may wait at it until the process ends. A forked child has a new one.
Gate* current_gate = nullptr;

void before_exit(int /*status*/) {
  std::unique_lock lock(current_gate->mutex);
  current_gate->exiting = true;
  current_gate->drain(lock);
  current_gate->changed.notify_all();
}

Gate& gate() {
  static const bool installed = [] {
    // Not on the heap, since the first to come here may be a destructor, when memory has run out.
    alignas(Gate) static std::array<std::byte, sizeof(Gate)> first;
    current_gate = new (first.data()) Gate;
    const auto before_fork = [] {
      std::unique_lock lock(current_gate->mutex);
      current_gate->drain(lock);
      lock.release();
    };
    const auto in_parent = [] {
      current_gate->mutex.unlock();
      current_gate->changed.notify_all();
    };
    call_at_exit(before_exit);
    return pthread_atfork(before_fork, in_parent, [] { current_gate = new Gate; }) == 0;
  }();
  ensure(installed, "the handlers of fork are installed");
  return *current_gate;
}

thread_local int fork_delays = 0;

}  // namespace

bool is_exiting() {
  Gate& own = gate();
  const std::scoped_lock lock(own.mutex);
  return own.exiting;
}

void renew_exit_handler() {
  if (!is_exiting()) call_at_exit(before_exit);
}

ForkDelay::ForkDelay() {
  Gate& own = gate();
  if (fork_delays++ > 0) return;
  std::unique_lock lock(own.mutex);
  own.changed.wait(lock, [&] { return own.draining == 0; });
  ++own.running;
}

ForkDelay::~ForkDelay() {
  if (--fork_delays > 0) return;
  Gate& own = gate();
  const std::scoped_lock lock(own.mutex);
  --own.running;
  if (own.draining > 0) own.changed.notify_all();
}

struct Background::Job {
  std::function<void(std::int64_t)> body;
  std::int64_t items = 0;
  std::int64_t begun = 0;
  std::int64_t done = 0;
  std::exception_ptr error;
  std::int64_t failed_item = 0;
};

class Background::Crew {
 public:
  explicit Crew(int size) : size_(static_cast<std::size_t>(size)) {}

  void submit(const std::shared_ptr<Job>& job) {
    const auto lock = enter();
    hire();
    if (job->items > 0) queue_.push_back(job);
    gate_->changed.notify_all();
  }

  void wait(const Job& job) {
    auto lock = enter();
    hire();
    while (job.done < job.items) {
      const bool alone = threads_->empty() || gate_->exiting;
      if (alone && may_begin()) {
        run_item(lock);
      } else {
        gate_->changed.wait(lock);
      }
    }
  }

  void cancel() {
    auto lock = enter();
    queue_.clear();
    gate_->changed.wait(lock, [&] { return running_ == 0; });
  }

  void dismiss() {
    auto lock = enter();
    dismissed_ = true;
    gate_->changed.notify_all();
    lock.unlock();
    for (std::thread& thread : *threads_) thread.join();
  }

 private:
  using Threads = std::vector<std::thread>;

  std::unique_lock<std::mutex> enter() {
    if (gate_ != &gate()) {
      // These threads are the parent's, so a child may neither join nor destroy them.
      [[maybe_unused]] const Threads* const abandoned = threads_.release();
      threads_ = std::make_unique<Threads>();
      gate_ = &gate();
    }
    return std::unique_lock(gate_->mutex);
  }

  void hire() {
    threads_->reserve(size_);
    while (threads_->size() < size_ && !gate_->exiting) {
      std::thread thread = start_thread([this] { serve(); });
      if (!thread.joinable()) return;
      threads_->push_back(std::move(thread));
    }
  }

  bool may_begin() const { return !queue_.empty() && gate_->draining == 0; }

  void serve() {
    std::unique_lock lock(gate_->mutex);
    for (;;) {
      gate_->changed.wait(lock, [&] { return dismissed_ || (may_begin() && !gate_->exiting); });
      if (dismissed_) return;
      run_item(lock);
    }
  }

  void run_item(std::unique_lock<std::mutex>& lock) noexcept {
    const std::shared_ptr<Job> job = queue_.front();
    const std::int64_t item = job->begun++;
    if (job->begun == job->items) queue_.pop_front();
    ++running_;
    ++gate_->running;
    lock.unlock();
    std::exception_ptr error;
    try {
      job->body(item);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (error && (!job->error || item < job->failed_item)) {
      job->error = error;
      job->failed_item = item;
    }
    --running_;
    --gate_->running;
    const bool awaited = queue_.empty() || gate_->draining > 0 || gate_->exiting;
    if (++job->done == job->items || awaited) gate_->changed.notify_all();
  }

  std::size_t size_;
  Gate* gate_ = &gate();
  std::unique_ptr<Threads> threads_ = std::make_unique<Threads>();
  std::deque<std::shared_ptr<Job>> queue_;
  int running_ = 0;
  bool dismissed_ = false;
};

Background::Background(int threads) : crew_(std::make_unique<Crew>(threads)) {}

Background::~Background() { crew_->dismiss(); }

std::shared_ptr<Background::Job> Background::submit(std::int64_t items, std::function<void(std::int64_t)> body) {
  auto job = std::make_shared<Job>();
  job->body = std::move(body);
  job->items = items;
  crew_->submit(job);
  return job;
}

void Background::wait(const Job& job) {
  crew_->wait(job);
  if (job.error) std::rethrow_exception(job.error);
}

void Background::cancel() { crew_->cancel(); }

}  // namespace mxcore
