#include "core/executor/staging.h"

#include <cstdint>
#include <cstring>
#include <exception>
#include <utility>

#include "core/executor/invoke.h"

namespace mxcore {
namespace {

/// Less than this crosses the bus in the time that the events and the second copy would take.
constexpr std::size_t least_staged_bytes = std::size_t{1} << 16U;
/// Enough for the host to be a step ahead, with two large inputs in each.
constexpr std::size_t most_slots = 4;

bool shrinks_on_host(const Tensor& target, const Tensor& source) {
  return source.device().is_host() && size_of(source.dtype()) >= size_of(target.dtype());
}

}  // namespace

void copy_converting(const Tensor& target, const Tensor& source) {
  const bool device_converts = !target.device().is_host() && target.dtype() != source.dtype() && !target.is_sparse() &&
                               !source.is_sparse() && !shrinks_on_host(target, source);
  if (!device_converts || source.shape() != target.shape()) {
    target.copy_from(source);
    return;
  }
  const Tensor arrived = source.on(target.device());
  target.copy_from(invoke("Cast", {&arrived, 1}, {{"dtype", to_string(target.dtype())}}).front());
}

Stager::~Stager() {
  try {
    for (const Slot& slot : slots_) {
      if (slot.uploaded) slot.uploaded->wait();
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a device that has failed reads nothing more.
  }
}

bool Stager::pays_for(const Tensor& source) const {
  return with_streams(*device_) != nullptr && source.device().is_host() && !source.is_sparse() &&
         source.bytes() >= least_staged_bytes;
}

Stager::Slot& Stager::free_slot(std::size_t bytes, StreamDevice& device) {
  const auto is_busy = [](const Slot& slot) { return slot.used && !slot.used->is_done(); };
  if (slots_.empty() || (slots_.size() < most_slots && is_busy(slots_.front()))) slots_.emplace_front();
  slots_.push_back(std::move(slots_.front()));
  slots_.pop_front();
  Slot& slot = slots_.back();
  if (slot.uploaded && !slot.uploaded->is_done()) slot.uploaded->wait();
  if (!slot.buffer || slot.buffer.bytes() < bytes) {
    slot = {};
    slot = {.pinned = device.allocate_pinned(bytes),
            .buffer = Tensor::empty({DType::uint8, {static_cast<std::int64_t>(bytes)}}, device),
            .used = device.main_stream().mark()};
  }
  return slot;
}

void Stager::stage(const Tensor& source, const std::function<void(const Tensor&)>& use) {
  if (!pays_for(source)) {
    use(source.on(*device_));
    return;
  }
  StreamDevice& device = *with_streams(*device_);
  if (!stream_) stream_ = device.new_stream(false);
  Slot& slot = free_slot(source.bytes(), device);
  std::memcpy(slot.pinned.get(), source.address(), source.bytes());
  stream_->follow(*slot.used);
  stream_->upload_pinned(slot.buffer.address(), slot.pinned.get(), source.bytes());
  slot.uploaded = stream_->mark();
  device.main_stream().follow(*slot.uploaded);
  use(slot.buffer.view(0, source.type()));
  slot.used = device.main_stream().mark();
}

void Stager::copy(const Tensor& target, const Tensor& source) {
  if (!pays_for(source) || target.is_sparse() ||
      (target.dtype() != source.dtype() && shrinks_on_host(target, source))) {
    copy_converting(target, source);
    return;
  }
  stage(source, [&](const Tensor& staged) { copy_converting(target, staged); });
}

}  // namespace mxcore
