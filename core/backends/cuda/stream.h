#pragma once

#include <mutex>

#include "core/backends/cuda/loader.h"

namespace mxcore::cuda {

/// The table takes one call at a time that queues work on a device. This is that device's turn.
class Turns {
 public:
  [[nodiscard]] std::unique_lock<std::recursive_mutex> take() {
    plugin();  // A forked child fails here, and not on a mutex that it may have inherited locked.
    return std::unique_lock(mutex_);
  }

 private:
  std::recursive_mutex mutex_;
};

class GpuStream final : public Stream {
 public:
  GpuStream(int device, bool is_urgent, Turns& turns);

  core_cuda_stream* handle() const { return handle_.get(); }

  std::shared_ptr<const Event> mark() override;
  void follow(const Event& event) override;
  void upload_pinned(void* to, const void* from, std::size_t bytes) override;
  void download_pinned(void* to, const void* from, std::size_t bytes) override;
  void copy(void* to, const void* from, const Device& source, std::size_t bytes) override;

 private:
  Turns& turns_;
  Owned<core_cuda_stream, &core_cuda::destroy_stream> handle_;
};

}  // namespace mxcore::cuda
