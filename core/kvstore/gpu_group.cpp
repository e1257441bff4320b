#include "core/kvstore/gpu_group.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <tuple>
#include <utility>

#include "core/backends/cuda/gpu.h"
#include "core/base/error.h"
#include "core/base/process.h"
#include "core/base/threads.h"
#include "core/kvstore/sharing.h"

namespace mxcore {
namespace {

constexpr auto watch_period = std::chrono::milliseconds(100);

std::string new_group_id() {
  std::string id(CORE_CUDA_GROUP_ID_SIZE, '\0');
  cuda::check(cuda::plugin().create_group_id(id.data()));
  return id;
}

void expect_different_gpus(const std::vector<Device*>& devices) {
  for (const Device* const device : devices) {
    if (device->kind() != "gpu") {
      fail(R"(the "nccl" store joins GPUs, but is given {}; use "local" or "dist_sync" there)", *device);
    }
    if (std::ranges::count(devices, device) > 1) fail(R"(the "nccl" store is given {} twice)", *device);
  }
}

}  // namespace

void expect_nccl() {
  within([] { return R"(the "nccl" store)"; },
         [] {
           core_cuda_device_facts facts{};
           cuda::check(cuda::plugin().describe_device(0, &facts));
           if (facts.nccl_version == 0) new_group_id();  // It fails in the plug-in's own words.
         });
}

/// NCCL's kernels spin until every peer has come, and so would whoever waits for the GPU. So among several ranks a
/// thread watches each round, and ends the communicators if it fails or takes too long.
class GpuGroup::Communicators {
 public:
  Communicators(const std::vector<Device*>& members, Collective* ranks, double timeout)
      : members_(members), timeout_(timeout), handles_(members.size()) {
    const std::string id = ranks != nullptr ? from_first_rank(*ranks, "NCCL's id", new_group_id) : new_group_id();
    std::vector<int> indices;
    indices.reserve(members.size());
    for (const Device* const member : members) indices.push_back(member->index());
    const auto count = static_cast<int>(members.size());
    const int size = count * (ranks != nullptr ? ranks->size() : 1);
    const int first = count * (ranks != nullptr ? ranks->rank() : 0);
    cuda::check(cuda::plugin().create_communicators(id.data(), size, first, count, indices.data(), handles_.data()));
    if (size > count) *watcher_ = start_thread([this] { watch(); });
  }
  Communicators(const Communicators&) = delete;
  Communicators& operator=(const Communicators&) = delete;

  ~Communicators() {
    if (process_id() != process_) {
      std::ignore = watcher_.release();  // A forked child has neither the thread nor the GPU.
      return;
    }
    try {
      for (const std::shared_ptr<const Event>& event : last_) event->wait();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the device's next wait reports it.
    }
    end(Error(Fault::device, "the group of GPUs has been closed"));
    if (watcher_->joinable()) watcher_->join();
  }

  /// Calls `queue` with the members' communicators, and has NCCL start together all that it queues.
  void use(const std::function<void(std::span<core_cuda_communicator* const>)>& queue) {
    const std::scoped_lock lock(mutex_);
    if (failure_) throw Error(*failure_);
    cuda::check(cuda::plugin().begin_collectives());
    try {
      queue(handles_);
    } catch (...) {
      cuda::plugin().end_collectives();
      throw;
    }
    cuda::check(cuda::plugin().end_collectives());
  }

  /// Tells of work that has just been queued, and is done when these events are.
  void expect(Marks done) {
    const std::scoped_lock lock(mutex_);
    if (watcher_->joinable()) awaited_.push_back(done.front());
    last_ = std::move(done);
  }

  void check() {
    const std::scoped_lock lock(mutex_);
    if (failure_) throw Error(*failure_);
  }

  /// Unless they have ended already, every later use fails with `cause`.
  void end(const Error& cause) {
    const std::scoped_lock lock(mutex_);
    end_held(cause);
  }

 private:
  void end_held(const Error& cause) {
    if (failure_) return;
    failure_ = cause;
    for (core_cuda_communicator* const handle : handles_) cuda::plugin().destroy_communicator(handle);
    ended_.notify_all();
  }

  void watch() {
    std::unique_lock lock(mutex_);
    // In looks and not by the clock, so that time in which this process was suspended is no peer's delay.
    const double most_looks = std::chrono::duration<double>(timeout_) / watch_period;
    for (double looks = 0; !ended_.wait_for(lock, watch_period, [&] { return failure_.has_value(); });) {
      try {
        for (; !awaited_.empty() && awaited_.front()->is_done(); looks = 0) awaited_.pop_front();
        if (awaited_.empty()) continue;
        for (core_cuda_communicator* const handle : handles_) cuda::check(cuda::plugin().check_communicator(handle));
        if (++looks <= most_looks) continue;
        fail(Fault::device,
             "a sum over the ranks' GPUs has not ended within {} seconds, so a rank has died, stopped or been cut off; "
             "the option \"timeout\" or MXCORE_TIMEOUT sets that time",
             timeout_);
      } catch (const Error& error) {
        // First, since the waits that ending lets go must not hand on what the sums have left behind.
        for (Device* const member : members_) cuda::report_fault(*member, error);
        end_held(error);
      }
    }
  }

  const int process_ = process_id();
  std::vector<Device*> members_;
  double timeout_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::vector<core_cuda_communicator*> handles_;
  /// For the first member, the end of each piece of work that may not be done, in order.
  std::deque<std::shared_ptr<const Event>> awaited_;
  Marks last_;
  std::optional<Error> failure_;
  std::unique_ptr<std::thread> watcher_ = std::make_unique<std::thread>();
};

GpuGroup::GpuGroup(std::vector<Device*> members, std::shared_ptr<Collective> ranks, double timeout)
    : members_(std::move(members)), ranks_(ranks && ranks->size() > 1 ? std::move(ranks) : nullptr) {
  const auto prepare = [&] {
    expect_different_gpus(members_);
    for (Device* const member : members_) streams_.push_back(with_streams(*member)->new_stream(true));
  };
  if (ranks_) {
    check_together(*ranks_, prepare);
    ranks_->barrier(text("the joining of {} of its GPUs by NCCL", members_.size()));
  } else {
    prepare();
  }
  communicators_ = std::make_unique<Communicators>(members_, ranks_.get(), timeout);
}

GpuGroup::~GpuGroup() = default;

std::shared_ptr<const Event> GpuGroup::mark(std::size_t member) const {
  return with_streams(*members_[member])->main_stream().mark();
}

GpuGroup::Marks GpuGroup::mark_all() const {
  Marks marks;
  for (std::size_t member = 0; member < members_.size(); ++member) marks.push_back(mark(member));
  return marks;
}

void GpuGroup::begin(std::string_view purpose) {
  communicators_->check();
  if (ranks_) ranks_->barrier(text("NCCL's part in {}", purpose));
}

void GpuGroup::start(Lists lists, const Marks& ready, bool is_sum) {
  in_use_.insert(in_use_.end(), lists.begin(), lists.end());
  for (std::size_t member = 0; member < members_.size(); ++member) streams_[member]->follow(*ready[member]);
  communicators_->use([&](std::span<core_cuda_communicator* const> handles) {
    const core_cuda& nccl = cuda::plugin();
    for (std::size_t index = 0; index < lists.front().size(); ++index) {
      for (std::size_t member = 0; member < members_.size(); ++member) {
        const Tensor& tensor = lists[member][index].tensor;
        ensure(&tensor.device() == members_[member] && tensor.type() == lists.front()[index].tensor.type(),
               "the members of a group give tensors of the same types on their own GPUs");
        if (tensor.count() == 0) continue;
        core_cuda_stream* const stream = cuda::handle_of(*streams_[member]);
        cuda::check(is_sum ? nccl.all_reduce(handles[member], stream, tensor.address(),
                                             static_cast<std::size_t>(tensor.count()), static_cast<int>(tensor.dtype()))
                           : nccl.broadcast(handles[member], stream, tensor.address(), tensor.bytes(), 0));
      }
    }
  });
  Marks done;
  for (const std::unique_ptr<Stream>& stream : streams_) done.push_back(stream->mark());
  communicators_->expect(std::move(done));
}

void GpuGroup::start_sum(Lists lists, const Marks& ready) { start(lists, ready, true); }

void GpuGroup::finish() {
  for (std::size_t member = 0; member < members_.size(); ++member) {
    with_streams(*members_[member])->main_stream().follow(*streams_[member]->mark());
  }
  in_use_.clear();
}

void GpuGroup::abandon() noexcept {
  try {
    // The peers have queued the whole round, so this rank's next sums would be paired with the wrong ones of theirs.
    if (ranks_) communicators_->end(Error(Fault::device, "this rank has left a sum over the ranks' GPUs unfinished"));
    finish();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller has an error that says more.
  }
}

void GpuGroup::run_round(std::string_view purpose, Lists lists, bool is_sum) {
  begin(std::string(purpose) + listing(lists.front()));
  try {
    start(lists, mark_all(), is_sum);
  } catch (...) {
    abandon();
    throw;
  }
  finish();
}

void GpuGroup::sum(std::string_view purpose, Lists lists) { run_round(purpose, lists, true); }
void GpuGroup::broadcast(std::string_view purpose, Lists lists) { run_round(purpose, lists, false); }

}  // namespace mxcore
