#include "tests/gpu_plugin/streams.h"

#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include "core/backends/cuda/kernels/kernel.h"

namespace mxcore::test_gpu {
namespace {

/// A GPU's queue is finite too.
constexpr std::size_t longest_queue = 20000;

std::uint64_t work_done = 0;

/// Those with awaited work.
std::vector<std::shared_ptr<Stream>>& awaited_streams() {
  static auto* const streams = new std::vector<std::shared_ptr<Stream>>;
  return *streams;
}

/// Two times in three, so that neither a loop of one event nor one of two sees only one order.
bool next_runs_on() {
  static std::uint64_t turn = 0;
  return ++turn % 3 != 0;
}

}  // namespace

std::mutex& plugin_mutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

void let_others_work() {
  plugin_mutex().unlock();
  std::this_thread::sleep_for(std::chrono::microseconds(500));
  plugin_mutex().lock();
}

bool Mark::is_reached() const { return stream->done_ >= count; }

bool Mark::approach() const {
  while (true) {
    const std::uint64_t before = work_done;
    if (stream->run_until(count)) return true;
    Stream::serve_all_awaited();
    if (work_done == before) return false;
  }
}

void Mark::reach() const {
  using Clock = std::chrono::steady_clock;
  std::uint64_t seen = work_done;
  Clock::time_point since = Clock::now();
  while (!approach()) {
    if (std::exchange(seen, work_done) != work_done) since = Clock::now();
    if (Clock::now() - since > std::chrono::minutes(1)) {
      throw cuda::Failure(CORE_CUDA_FAILED, "a GPU would hang here: a member of a collective never came");
    }
    let_others_work();
  }
}

std::shared_ptr<Stream> Stream::create(int device) { return std::shared_ptr<Stream>(new Stream(device)); }

void Stream::push(Work work) {
  pending_.push_back(std::move(work));
  if (pending_.size() > longest_queue) run_until(done_ + (longest_queue / 2));
}

void Stream::push_awaited(Work work) {
  std::erase_if(awaited_streams(), [&](const std::shared_ptr<Stream>& stream) {
    return stream.get() == this || stream->done_ >= stream->last_awaited_;
  });
  awaited_streams().push_back(shared_from_this());
  last_awaited_ = end().count + 1;
  push(std::move(work));
}

void Stream::follow(const Mark& mark) {
  if (mark.is_reached() || mark.stream.get() == this) return;
  push([mark] {
    if (!mark.stream->run_until(mark.count)) return false;
    if (next_runs_on()) mark.stream->run_until(mark.stream->end().count);
    return true;
  });
}

void Stream::serve_all_awaited() {
  for (const std::shared_ptr<Stream>& stream : awaited_streams()) stream->run_until(stream->last_awaited_);
}

bool Stream::run_until(std::uint64_t count) {
  if (is_running_) return done_ >= count;
  is_running_ = true;
  try {
    for (; done_ < count && pending_.front()(); ++done_, ++work_done) pending_.pop_front();
  } catch (...) {
    pending_.pop_front();
    ++done_;
    is_running_ = false;
    throw;
  }
  is_running_ = false;
  return done_ >= count;
}

}  // namespace mxcore::test_gpu
