#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "core/tensor/stream_device.h"

namespace mxcore::cuda {

/// Copies between ordinary host memory and a device's main stream by way of pinned blocks, so that the host need not
/// wait. It waits only when it is far ahead of the device. Any thread may call it.
class Staging {
 public:
  explicit Staging(StreamDevice& device) : device_(device) {}

  void upload(void* to, const void* from, std::size_t bytes);
  void download(void* to, const void* from, std::size_t bytes);
  /// Hands over the downloads that the device has finished, and frees their blocks and those of uploads.
  void collect();
  /// Drops those of this thread, which is about to fail and to free the memory that they would go to.
  void forget_downloads();

 private:
  struct Transfer {
    std::shared_ptr<std::byte> block;
    std::size_t bytes;
    /// Null for an upload.
    std::byte* destination;
    std::shared_ptr<const Event> done;
    std::thread::id owner = std::this_thread::get_id();
  };
  std::shared_ptr<std::byte> take_block(std::size_t bytes);
  void add(Transfer transfer);

  StreamDevice& device_;
  std::mutex mutex_;
  /// In the stream's order.
  std::deque<Transfer> transfers_;
  std::size_t load_ = 0;
};

}  // namespace mxcore::cuda
