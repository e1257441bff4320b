#include "core/backends/cuda/stream.h"

namespace mxcore::cuda {
namespace {

class GpuEvent final : public Event {
 public:
  explicit GpuEvent(core_cuda_stream* stream) {
    core_cuda_event* event = nullptr;
    check(plugin().record_event(stream, &event));
    handle_.reset(event);
  }

  core_cuda_event* handle() const { return handle_.get(); }

  bool is_done() const override {
    int done = 0;
    check(plugin().query_event(handle(), &done));
    return done != 0;
  }
  void wait() const override { check(plugin().synchronize_event(handle())); }

 private:
  Owned<core_cuda_event, &core_cuda::destroy_event> handle_;
};

core_cuda_event* event_handle(const Event& event) { return dynamic_cast<const GpuEvent&>(event).handle(); }

}  // namespace

GpuStream::GpuStream(int device, bool is_urgent, Turns& turns) : turns_(turns) {
  core_cuda_stream* stream = nullptr;
  check(plugin().create_stream(device, is_urgent ? 1 : 0, &stream));
  handle_.reset(stream);
}

std::shared_ptr<const Event> GpuStream::mark() {
  const auto turn = turns_.take();
  return std::make_shared<const GpuEvent>(handle());
}

void GpuStream::follow(const Event& event) {
  const auto turn = turns_.take();
  check(plugin().follow_event(handle(), event_handle(event)));
}

void GpuStream::upload_pinned(void* to, const void* from, std::size_t bytes) {
  const auto turn = turns_.take();
  if (bytes > 0) check(plugin().upload(handle(), to, from, bytes));
}

void GpuStream::download_pinned(void* to, const void* from, std::size_t bytes) {
  const auto turn = turns_.take();
  if (bytes > 0) check(plugin().download(handle(), to, from, bytes));
}

void GpuStream::copy(void* to, const void* from, const Device& source, std::size_t bytes) {
  const auto turn = turns_.take();
  if (bytes > 0) check(plugin().copy(handle(), to, from, source.index(), bytes));
}

core_cuda_stream* handle_of(Stream& stream) { return dynamic_cast<GpuStream&>(stream).handle(); }

void precede_native_stream(StreamDevice& gpu, void* native_stream) {
  const std::shared_ptr<const Event> event = gpu.main_stream().mark();
  check(plugin().native_stream_follow(native_stream, event_handle(*event)));
}

}  // namespace mxcore::cuda
