#include "core/train/reducer.h"

#include <exception>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/kvstore/sharing.h"

namespace mxcore {
namespace {

/// The gradients at `positions` of each list, or of each that lies on `device`.
std::vector<NamedTensors> parts_of(const std::vector<NamedTensors>& lists, const std::vector<std::size_t>& positions,
                                   const Device* device = nullptr) {
  std::vector<NamedTensors> parts;
  for (const NamedTensors& list : lists) {
    if (device != nullptr && &list.front().tensor.device() != device) continue;
    NamedTensors& part = parts.emplace_back();
    for (const std::size_t position : positions) part.push_back(list.at(position));
  }
  return parts;
}

}  // namespace

void run_concurrently(std::size_t count, const std::function<void(std::size_t)>& body) {
  std::vector<std::exception_ptr> errors(count);
  const auto run = [&](std::size_t index) noexcept {
    try {
      body(index);
    } catch (...) {
      errors[index] = std::current_exception();
    }
  };
  // Not the pool's threads, on which parallel work would run in place. They end with the call, so a fork finds none.
  std::vector<std::thread> threads(count);
  for (std::size_t index = 1; index < count; ++index) threads[index] = start_thread([&run, index] { run(index); });
  for (std::size_t index = 0; index < count; ++index) {
    if (threads[index].joinable()) {
      threads[index].join();
    } else {
      run(index);
    }
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

/// Counts the passes that have finished each bucket, and has one thread at a time start the buckets that are complete,
/// in order.
class Reducer::Progress {
 public:
  Progress(std::size_t buckets, std::size_t passes, std::function<void(std::size_t)> start)
      : start_(std::move(start)), awaited_(buckets, passes) {}

  void finish_one(std::size_t bucket) {
    std::unique_lock lock(mutex_);
    --awaited_[bucket];
    if (std::exchange(is_starting_, true)) return;
    while (next_ < awaited_.size() && awaited_[next_] == 0) {
      lock.unlock();
      start_(next_);  // If it fails, no other thread starts any more.
      lock.lock();
      ++next_;
    }
    is_starting_ = false;
  }

  /// For when the passes are over.
  void start_the_rest() {
    for (; next_ < awaited_.size(); ++next_) start_(next_);
  }

 private:
  std::function<void(std::size_t)> start_;
  std::mutex mutex_;
  std::vector<std::size_t> awaited_;
  std::size_t next_ = 0;
  bool is_starting_ = false;
};

Reducer::Reducer(const NamedTensors& gradients, Ranks ranks, Compression compression, std::int64_t bucket_bytes,
                 int threads, std::shared_ptr<GpuGroup> gpus)
    : ranks_(std::move(ranks)), compression_(compression), threads_(threads), gpus_(std::move(gpus)) {
  std::int64_t room = 0;
  for (std::size_t index = gradients.size(); index-- > 0;) {
    const auto& [name, gradient] = gradients[index];
    if (gradient.count() == 0) continue;
    if (gradient.is_sparse()) {
      sparse_.members.push_back(index);
      continue;
    }
    if (room <= 0) {
      buckets_.emplace_back().own_adders.resize(gpus_ ? gpus_->members().size() : 0);
      room = bucket_bytes;
    }
    room -= static_cast<std::int64_t>(gradient.bytes());
    buckets_.back().members.push_back(index);
    if (ranks_.size() == 1 || compression_.kind != Compression::Kind::two_bit) continue;
    residuals_.push_back({name, Tensor::zeros({DType::float32, gradient.shape()}, gradient.device())});
    buckets_.back().residuals.push_back(residuals_.back().tensor);
  }
}

NamedTensors Reducer::add_up(Bucket& bucket, const std::vector<NamedTensors>& gradients) const {
  std::vector<NamedTensors> lists = parts_of(gradients, bucket.members);
  bucket.adder.add(lists.front(), std::span(lists).subspan(1), threads_);
  return std::move(lists.front());
}

void Reducer::prepare(Bucket& bucket, const std::vector<NamedTensors>& gradients, std::size_t member) const {
  const std::vector<NamedTensors> lists = parts_of(gradients, bucket.members, gpus_->members()[member]);
  bucket.own_adders[member].add(lists.at(0), std::span(lists).subspan(1), threads_);
  bucket.ready[member] = gpus_->mark(member);
}

void Reducer::start_on_gpus(Bucket& bucket, const std::vector<NamedTensors>& gradients) const {
  std::vector<NamedTensors> totals;
  for (const Device* const gpu : gpus_->members()) {
    if (!bucket.ready[totals.size()]) prepare(bucket, gradients, totals.size());
    totals.push_back(parts_of(gradients, bucket.members, gpu).at(0));
  }
  gpus_->start_sum(totals, bucket.ready);
}

void Reducer::start(std::string_view purpose, Bucket& bucket, const std::vector<NamedTensors>& gradients) const {
  if (gpus_) {
    start_on_gpus(bucket, gradients);
    return;
  }
  const NamedTensors totals = add_up(bucket, gradients);
  if (ranks_.size() > 1) ranks_.collective()->start_sum(purpose, totals, compression_, bucket.residuals);
}

void Reducer::run_passes(std::string_view purpose, const std::vector<NamedTensors>& gradients, std::size_t passes,
                         const Pass& pass) {
  for (Bucket& bucket : buckets_) bucket.ready.assign(bucket.own_adders.size(), nullptr);
  Progress progress(buckets_.size(), passes, [&](std::size_t bucket) { start(purpose, buckets_[bucket], gradients); });
  run_concurrently(passes, [&](std::size_t replica) {
    std::unordered_map<const void*, std::size_t> bucket_of;
    std::vector<std::size_t> unfinished;
    for (const Bucket& bucket : buckets_) {
      for (const std::size_t member : bucket.members) {
        bucket_of[gradients[replica].at(member).tensor.address()] = unfinished.size();
      }
      unfinished.push_back(bucket.members.size());
    }
    pass(replica, [&](const Tensor& tensor) {
      if (tensor.count() == 0) return;
      const auto found = bucket_of.extract(tensor.address());
      if (!found || --unfinished[found.mapped()] > 0) return;
      // Now, since this thread may have queued much more of its pass by the time that the others have got here.
      if (gpus_) prepare(buckets_[found.mapped()], gradients, replica);
      progress.finish_one(found.mapped());
    });
  });
  progress.start_the_rest();
}

void Reducer::reduce(std::string_view purpose, const std::vector<NamedTensors>& gradients, std::size_t passes,
                     const Pass& pass) {
  Collective* const others = ranks_.collective();
  if (gradients.size() == 1 && others == nullptr && !gpus_) {
    if (passes > 0) pass(0, {});
    return;
  }
  if (gpus_) gpus_->begin(purpose);
  try {
    run_passes(purpose, gradients, passes, pass);
  } catch (...) {
    // Sums that are under way would write into the next step's gradients.
    if (gpus_) gpus_->abandon();
    if (others != nullptr) others->finish();
    throw;
  }
  if (gpus_) gpus_->finish();
  if (others != nullptr) others->finish();

  const NamedTensors sparse = add_up(sparse_, gradients);
  if (others != nullptr && !sparse.empty()) copy_all(sparse, sum_rows(*others, purpose, sparse, compression_));
}

}  // namespace mxcore
