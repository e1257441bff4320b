#include "core/backends/cuda/staging.h"

#include <algorithm>
#include <cstring>

namespace mxcore::cuda {
namespace {

/// A large copy goes in pieces, so that the host fills one while the device takes another.
constexpr std::size_t piece_bytes = std::size_t{4} << 20U;
constexpr std::size_t most_load = std::size_t{128} << 20U;

/// Small transfers count for more than their bytes, which bounds the number of events.
std::size_t load_of(std::size_t bytes) { return std::max<std::size_t>(bytes, 16 * 1024); }

}  // namespace

void Staging::upload(void* to, const void* from, std::size_t bytes) {
  for (std::size_t offset = 0; offset < bytes; offset += piece_bytes) {
    const std::size_t size = std::min(piece_bytes, bytes - offset);
    const std::shared_ptr<std::byte> block = take_block(size);
    std::memcpy(block.get(), static_cast<const std::byte*>(from) + offset, size);
    device_.main_stream().upload_pinned(static_cast<std::byte*>(to) + offset, block.get(), size);
    add({block, size, nullptr});
  }
}

void Staging::download(void* to, const void* from, std::size_t bytes) {
  auto* const first = static_cast<std::byte*>(to);
  try {
    for (std::size_t offset = 0; offset < bytes; offset += piece_bytes) {
      const std::size_t size = std::min(piece_bytes, bytes - offset);
      const std::shared_ptr<std::byte> block = take_block(size);
      device_.main_stream().download_pinned(block.get(), static_cast<const std::byte*>(from) + offset, size);
      add({block, size, first + offset});
    }
  } catch (...) {
    forget_downloads();
    throw;
  }
}

void Staging::collect() {
  const std::scoped_lock lock(mutex_);
  for (; !transfers_.empty() && transfers_.front().done->is_done(); transfers_.pop_front()) {
    const Transfer& transfer = transfers_.front();
    if (transfer.destination != nullptr) std::memcpy(transfer.destination, transfer.block.get(), transfer.bytes);
    load_ -= load_of(transfer.bytes);
  }
}

void Staging::forget_downloads() {
  const std::scoped_lock lock(mutex_);
  for (Transfer& transfer : transfers_) {
    if (transfer.owner == std::this_thread::get_id()) transfer.destination = nullptr;
  }
}

std::shared_ptr<std::byte> Staging::take_block(std::size_t bytes) {
  for (;;) {
    collect();
    std::unique_lock lock(mutex_);
    if (load_ < most_load) break;
    const std::shared_ptr<const Event> oldest = transfers_.front().done;
    lock.unlock();
    oldest->wait();
  }
  return device_.allocate_pinned(bytes);
}

void Staging::add(Transfer transfer) {
  const std::scoped_lock lock(mutex_);
  transfer.done = device_.main_stream().mark();
  load_ += load_of(transfer.bytes);
  transfers_.push_back(std::move(transfer));
}

}  // namespace mxcore::cuda
