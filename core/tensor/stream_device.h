// What a device with memory of its own may offer beyond Device: more streams, events, pinned memory and recordings.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "core/tensor/device.h"

namespace mxcore {

/// A point in a stream's work. Any thread may call it.
class Event {
 public:
  virtual ~Event() = default;

  virtual bool is_done() const = 0;
  /// Blocks the host. A fault of the work so far may surface here, and otherwise does at the device's next `wait`.
  virtual void wait() const = 0;
};

/// An ordered queue of work that waits for no other unless told to. Any thread may call it.
///
/// A device's memory is allocated and released in the order of its main stream. So before another stream touches a
/// tensor, it follows an event of the main stream from after the allocation, and before the tensor is released, the
/// main stream follows an event from after the last touch.
class Stream {
 public:
  virtual ~Stream() = default;

  /// Done when all that is now queued is.
  virtual std::shared_ptr<const Event> mark() = 0;
  /// Later work waits for the event, which may be of another device of this kind. The host does not.
  virtual void follow(const Event& event) = 0;

  /// The host's side is pinned memory, which must be kept and left alone until a later event is done.
  virtual void upload_pinned(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download_pinned(void* to, const void* from, std::size_t bytes) = 0;
  /// To this stream's device, from it or another of its kind. The ranges do not overlap.
  virtual void copy(void* to, const void* from, const Device& source, std::size_t bytes) = 0;
};

/// Work on fixed addresses that can be queued again at little cost to the host.
class Recording {
 public:
  virtual ~Recording() = default;

  /// On the main stream.
  virtual void replay() = 0;
};

class StreamDevice : public Device {
 public:
  using Device::Device;

  /// The stream of Device's own functions, and of plans.
  virtual Stream& main_stream() = 0;
  /// An urgent stream's work goes first where it competes with the main stream's.
  virtual std::unique_ptr<Stream> new_stream(bool is_urgent) = 0;

  /// Host memory that streams copy to and from while the host goes on. It is released with its last owner.
  virtual std::shared_ptr<std::byte> allocate_pinned(std::size_t bytes) = 0;

  /// Notes the kernels, zeros and copies within the device that `work` queues from this thread, and runs none of them.
  /// Null if the work did anything else, or cannot be recorded for another reason.
  virtual std::unique_ptr<Recording> record(const std::function<void()>& work) = 0;
};

/// Null for a device that has only one stream.
inline StreamDevice* with_streams(Device& device) { return dynamic_cast<StreamDevice*>(&device); }

}  // namespace mxcore
