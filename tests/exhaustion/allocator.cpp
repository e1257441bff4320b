#include "tests/exhaustion/allocator.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace allocator {
namespace {

std::atomic<Shortage> current = Shortage::none;
std::atomic<std::int64_t> remaining = 0;
std::atomic<std::int64_t> live = 0;

bool is_refused() {
  const Shortage shortage = current;
  if (shortage == Shortage::none) return false;
  const std::int64_t left = remaining--;
  return shortage == Shortage::passing ? left == 0 : left <= 0;
}

void* take(std::size_t bytes, std::size_t alignment) noexcept {
  void* block = nullptr;
  return posix_memalign(&block, std::max(alignment, alignof(std::max_align_t)), bytes) == 0 ? block : nullptr;
}

void* take_counted(std::size_t bytes, std::align_val_t alignment = {}) noexcept {
  void* const block = take(bytes, static_cast<std::size_t>(alignment));
  if (block != nullptr) ++live;
  return block;
}

void* take_or_throw(std::size_t bytes, std::align_val_t alignment = {}) {
  void* const block = is_refused() ? nullptr : take_counted(bytes, alignment);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void give_back(void* block) noexcept {
  if (block != nullptr) --live;
  std::free(block);
}

}  // namespace

void begin(Shortage shortage, std::int64_t granted) {
  remaining = granted;
  current = shortage;
}

void end() { current = Shortage::none; }

std::int64_t live_blocks() { return live; }

}  // namespace allocator

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the system's headers have reserved names.
extern "C" void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return allocator::is_refused() ? nullptr : allocator::take(bytes, alignment);
}

// A sanitizer has all the forms, so each that makes or frees a single object is replaced. Arrays are then its own.
void* operator new(std::size_t bytes) { return allocator::take_or_throw(bytes); }
void* operator new(std::size_t bytes, std::align_val_t alignment) { return allocator::take_or_throw(bytes, alignment); }
// Whoever asks in this way can do without, so the call would succeed, and its later allocations never be tried.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return allocator::take_counted(bytes); }

void operator delete(void* block) noexcept { allocator::give_back(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { allocator::give_back(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { allocator::give_back(block); }
void operator delete(void* block, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  allocator::give_back(block);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
