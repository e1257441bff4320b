#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <set>
#include <utility>

namespace mxcore::cuda {

/// Keeps freed blocks for later requests of about their size, since the driver is slow to give memory and waits for the
/// device to take it back. Any thread may call it.
class BlockCache {
 public:
  struct Source {
    /// Null if there is no room.
    std::function<void*(std::size_t bytes)> obtain;
    /// Returns when no queued work uses a block that has been released.
    std::function<void()> settle;
    std::function<void(void* block)> give_back;
  };

  /// The idle blocks are given back when none of them suits a request, and either they add up to more than `most_idle`
  /// bytes or the source has no room.
  BlockCache(Source source, std::size_t most_idle) : source_(std::move(source)), most_idle_(most_idle) {}

  /// Null if there is no room.
  void* allocate(std::size_t bytes);
  void release(void* block, std::size_t bytes);

 private:
  /// By size and then address. Taking the lowest makes a loop's addresses repeat, which recorded plans depend on.
  using Blocks = std::set<std::pair<std::size_t, void*>>;
  void give_back_idle();

  Source source_;
  std::size_t most_idle_;
  std::mutex mutex_;
  Blocks idle_;
  std::size_t idle_bytes_ = 0;
};

}  // namespace mxcore::cuda
