// Getting tensors onto a GPU without making it, or the host, wait.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>

#include "core/tensor/stream_device.h"
#include "core/tensor/tensor.h"

namespace mxcore {

/// Tensor::copy_from, except that a device converts what reaches it, unless the host can make that smaller first.
void copy_converting(const Tensor& target, const Tensor& source);

/// Copies batches from host memory to one device, through pinned memory and on a stream of its own, while the device
/// works on earlier ones. The host waits only if it is several batches ahead, and then for the oldest copy.
/// One thread at a time may use it.
class Stager {
 public:
  explicit Stager(Device& device) : device_(&device) {}
  Stager(const Stager&) = delete;
  Stager& operator=(const Stager&) = delete;
  ~Stager();

  Device& device() const { return *device_; }

  /// Calls `use` with the tensor or a copy of it on the device. It queues all its work on that, and does not keep it.
  /// `source` is free for other use on return.
  void stage(const Tensor& source, const std::function<void(const Tensor&)>& use);
  /// `copy_converting` by way of `stage`.
  void copy(const Tensor& target, const Tensor& source);

 private:
  struct Slot {
    std::shared_ptr<std::byte> pinned;
    Tensor buffer;
    /// From then on `pinned` is free; null if it has never been used.
    std::shared_ptr<const Event> uploaded;
    /// From then on `buffer` is free.
    std::shared_ptr<const Event> used;
  };

  bool pays_for(const Tensor& source) const;
  Slot& free_slot(std::size_t bytes, StreamDevice& device);

  Device* device_;
  std::unique_ptr<Stream> stream_;
  /// The one that was used longest ago comes first.
  std::deque<Slot> slots_;
};

}  // namespace mxcore
