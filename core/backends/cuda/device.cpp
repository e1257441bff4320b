#include "core/backends/cuda/device.h"

#include <cstdint>
#include <utility>

#include "core/base/error.h"
#include "core/primitives/recurrent.h"
#include "core/tensor/tensor.h"

namespace mxcore::cuda {
namespace {

constexpr std::size_t most_idle_pinned = std::size_t{512} << 20U;

/// Thrown through work that is being recorded and does what a recording cannot hold.
struct NotRecordable : std::exception {};

using Graph = Owned<core_cuda_graph, &core_cuda::destroy_graph>;

class GpuRecording final : public Recording {
 public:
  GpuRecording(GpuDevice& device, Graph graph) : device_(device), graph_(std::move(graph)) {}

  void replay() override {
    const auto turn = device_.turns().take();
    check(plugin().launch_graph(graph_.get(), handle_of(device_.main_stream())));
  }

 private:
  GpuDevice& device_;
  Graph graph_;
};

core_cuda_device_facts facts_of(int device) {
  core_cuda_device_facts facts{};
  check(plugin().describe_device(device, &facts));
  return facts;
}

bool has_room(int status) {
  if (status != CORE_CUDA_OUT_OF_MEMORY) check(status);
  return status == CORE_CUDA_OK;
}

BlockCache::Source device_memory(int device, core_cuda_stream* stream) {
  return {.obtain =
              [device](std::size_t bytes) {
                void* block = nullptr;
                return has_room(plugin().allocate(device, bytes, &block)) ? block : nullptr;
              },
          .settle = [stream] { check(plugin().synchronize_stream(stream)); },
          .give_back = [device](void* block) { plugin().release(device, block); }};
}

BlockCache::Source pinned_memory() {
  return {.obtain =
              [](std::size_t bytes) {
                void* block = nullptr;
                return has_room(plugin().allocate_pinned(bytes, &block)) ? block : nullptr;
              },
          .settle = [] {},  // Its owners wait before they release it.
          .give_back = [](void* block) { plugin().release_pinned(block); }};
}

void report(const core_cuda_fault& fault) {
  switch (fault.kind) {
    case CORE_CUDA_NO_FAULT:
      return;
    case CORE_CUDA_BAD_INDEX:
      fail("index {} is out of range for an axis of extent {}", fault.index, fault.limit);
    case CORE_CUDA_BAD_SEQUENCE_LENGTH:
    case CORE_CUDA_BAD_STEP_COUNT:
      sequence_length(fault.number, fault.limit);
      break;
    case CORE_CUDA_BAD_LABEL_COUNT:
      fail("a sequence has {} labels, expected 0 to {}, which is how many there is room for", fault.number,
           fault.limit);
    case CORE_CUDA_BAD_LABEL:
      fail("a sequence has the label {}, expected a class from 0 to {} other than the blank", fault.number,
           fault.limit - 1);
    default:
      break;
  }
  fail(Fault::device, "a kernel reports a fault of kind {}", fault.kind);
}

}  // namespace

GpuDevice::GpuDevice(int index)
    : StreamDevice("gpu", index),
      main_(index, false, turns_),
      recorder_(index, false, turns_),
      memory_(device_memory(index, main_.handle()), facts_of(index).total_bytes / 4),
      pinned_(pinned_memory(), most_idle_pinned),
      staging_(*this) {}

void* GpuDevice::allocate(std::size_t bytes) {
  refuse_if_recording();
  if (void* const memory = memory_.allocate(bytes)) return memory;
  const core_cuda_device_facts facts = facts_of(index());
  fail(Fault::out_of_memory, "out of memory on gpu:{}: cannot allocate {} bytes, with {} of its {} free", index(),
       bytes, facts.free_bytes, facts.total_bytes);
}

void GpuDevice::release(void* memory, std::size_t bytes) noexcept {
  if (usable_plugin() != nullptr) memory_.release(memory, bytes);
}

void GpuDevice::upload(void* to, const void* from, std::size_t bytes) {
  refuse_if_recording();
  staging_.upload(to, from, bytes);
}

void GpuDevice::download(void* to, const void* from, std::size_t bytes) {
  refuse_if_recording();
  staging_.download(to, from, bytes);
}

void GpuDevice::copy(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0 || to == from) return;
  const auto first = reinterpret_cast<std::uintptr_t>(to);
  const auto second = reinterpret_cast<std::uintptr_t>(from);
  if ((first < second ? second - first : first - second) < bytes) {
    const Tensor between = Tensor::empty({DType::uint8, {static_cast<std::int64_t>(bytes)}}, *this);
    copy(between.address(), from, bytes);
    copy(to, between.address(), bytes);
    return;
  }
  const auto turn = turns_.take();
  check(plugin().copy(target(), to, from, index(), bytes));
}

void GpuDevice::zero(void* memory, std::size_t bytes) {
  const auto turn = turns_.take();
  if (bytes > 0) check(plugin().zero(target(), memory, bytes));
}

void GpuDevice::wait() {
  refuse_if_recording();
  try {
    check(plugin().synchronize_stream(main_.handle()));
    staging_.collect();
  } catch (const Error&) {
    staging_.forget_downloads();
    throw_outside_fault();  // It is the cause.
    throw;
  }
  throw_outside_fault();
  core_cuda_fault fault{};
  plugin().take_fault(index(), &fault);
  report(fault);
}

std::unique_ptr<Stream> GpuDevice::new_stream(bool is_urgent) {
  return std::make_unique<GpuStream>(index(), is_urgent, turns_);
}

std::shared_ptr<std::byte> GpuDevice::allocate_pinned(std::size_t bytes) {
  refuse_if_recording();
  void* const memory = pinned_.allocate(bytes);
  if (memory == nullptr) fail(Fault::out_of_memory, "out of memory: cannot pin {} bytes for gpu:{}", bytes, index());
  return {static_cast<std::byte*>(memory), [this, bytes](std::byte* block) {
            if (usable_plugin() != nullptr) pinned_.release(block, bytes);
          }};
}

std::unique_ptr<Recording> GpuDevice::record(const std::function<void()>& work) {
  const auto turn = turns_.take();
  refuse_if_recording();
  if (plugin().begin_capture(recorder_.handle()) != CORE_CUDA_OK) return nullptr;
  is_recording_ = true;
  bool is_whole = true;
  try {
    work();
  } catch (const std::exception&) {
    is_whole = false;  // A fault that is not the recording's comes again when the caller runs the work itself.
  }
  is_recording_ = false;
  core_cuda_graph* handle = nullptr;
  if (plugin().end_capture(recorder_.handle(), &handle) != CORE_CUDA_OK) return nullptr;
  Graph graph(handle);
  return is_whole ? std::make_unique<GpuRecording>(*this, std::move(graph)) : nullptr;
}

void GpuDevice::launch(core_cuda_kernel* kernel, const core_cuda_operands& operands) {
  const auto turn = turns_.take();
  check(plugin().launch(kernel, target(), &operands));
}

void GpuDevice::set_outside_fault(const Error& error) {
  const std::scoped_lock lock(fault_mutex_);
  if (!outside_fault_) outside_fault_ = error;
}

void GpuDevice::throw_outside_fault() {
  const std::scoped_lock lock(fault_mutex_);
  if (const std::optional<Error> error = std::exchange(outside_fault_, {})) throw_error(error->fault(), error->what());
}

void GpuDevice::refuse_if_recording() {
  const auto turn = turns_.take();
  if (is_recording_) throw NotRecordable();
}

void report_fault(Device& gpu, const Error& error) { dynamic_cast<GpuDevice&>(gpu).set_outside_fault(error); }

}  // namespace mxcore::cuda
