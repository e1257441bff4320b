#pragma once

#include <mutex>
#include <optional>

#include "core/backends/cuda/block_cache.h"
#include "core/backends/cuda/staging.h"
#include "core/backends/cuda/stream.h"

namespace mxcore::cuda {

/// One GPU. All threads share its main stream, so a fault surfaces at the next wait of any of them.
class GpuDevice final : public StreamDevice {
 public:
  explicit GpuDevice(int index);

  bool is_host() const override { return false; }
  void* allocate(std::size_t bytes) override;
  void release(void* memory, std::size_t bytes) noexcept override;
  void upload(void* to, const void* from, std::size_t bytes) override;
  void download(void* to, const void* from, std::size_t bytes) override;
  void copy(void* to, const void* from, std::size_t bytes) override;
  void zero(void* memory, std::size_t bytes) override;
  void wait() override;

  Stream& main_stream() override { return main_; }
  std::unique_ptr<Stream> new_stream(bool is_urgent) override;
  std::shared_ptr<std::byte> allocate_pinned(std::size_t bytes) override;
  std::unique_ptr<Recording> record(const std::function<void()>& work) override;

  Turns& turns() { return turns_; }
  /// On the main stream, or into the recording that this thread is making.
  void launch(core_cuda_kernel* kernel, const core_cuda_operands& operands);
  /// See `report_fault`. The first of several counts.
  void set_outside_fault(const Error& error);

 private:
  /// Ends the recording that this thread is making, if it is.
  void refuse_if_recording();
  void throw_outside_fault();
  core_cuda_stream* target() const { return is_recording_ ? recorder_.handle() : main_.handle(); }

  Turns turns_;
  GpuStream main_;
  /// A recording has the turn throughout, so whoever has the turn and finds this set is making it. It uses a stream of
  /// its own, so that other threads can go on waiting for the main one.
  bool is_recording_ = false;
  GpuStream recorder_;
  BlockCache memory_;
  BlockCache pinned_;
  Staging staging_;
  std::mutex fault_mutex_;
  std::optional<Error> outside_fault_;
};

}  // namespace mxcore::cuda
