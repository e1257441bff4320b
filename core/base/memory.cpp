#include "core/base/memory.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "core/base/error.h"
#include "core/base/weight_heap.h"

namespace mxcore {
namespace {

constexpr std::size_t megabyte = std::size_t{1} << 20U;
constexpr std::size_t page_bytes = 4096;
constexpr std::size_t huge_page_bytes = 2 * megabyte;

/// Blocks from this size up are mapped, so that freeing one returns it to the system. In the C library's heap,
/// arenas of changing sizes would leave holes that keep a server's memory growing.
constexpr std::size_t mapped_from = 2 * megabyte;
/// Blocks from this size up may be a WeightHeap's. They are mapped if, and only if, they begin at a page.
constexpr std::size_t maybe_mapped_from = 16 * page_bytes;

/// A sanitizer knows where a block ends, and that it is freed, only if the C library gave exactly that block.
#ifdef MXCORE_SANITIZED
constexpr bool only_plain_blocks = true;
#else
constexpr bool only_plain_blocks = false;
#endif

/// Of this thread, the outermost.
thread_local WeightHeap* current_heap = nullptr;

std::size_t in_pages(std::size_t bytes) { return (bytes + page_bytes - 1) / page_bytes * page_bytes; }

void unmap(std::span<std::byte> pages) {
  if (!pages.empty()) ::munmap(pages.data(), pages.size());
}

/// They begin at a huge page. Those make for fewer page faults and TLB misses, where the system allows them.
std::span<std::byte> map_pages(std::size_t bytes) {
  const std::size_t padded = bytes + huge_page_bytes;
  void* const mapped = ::mmap(nullptr, padded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return {};
  const std::span all(static_cast<std::byte*>(mapped), padded);
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(mapped) % huge_page_bytes;
  unmap(all.first(before));
  unmap(all.subspan(before + bytes));
  ::madvise(&all[before], bytes, MADV_HUGEPAGE);
  return all.subspan(before, bytes);
}

void* try_allocate(std::size_t bytes) {
  if (only_plain_blocks || bytes < maybe_mapped_from) {
    void* block = nullptr;
    return ::posix_memalign(&block, memory_alignment, std::max<std::size_t>(bytes, 1)) == 0 ? block : nullptr;
  }
  if (bytes > SIZE_MAX / 2) return nullptr;
  if (void* const pages = current_heap != nullptr ? current_heap->take(in_pages(bytes)) : nullptr) return pages;
  if (bytes >= mapped_from) return map_pages(in_pages(bytes)).data();
  // It begins at an odd line, and so at no page.
  constexpr std::size_t two_lines = 2 * memory_alignment;
  void* const lines = std::aligned_alloc(two_lines, ((bytes / two_lines) + 2) * two_lines);
  return lines == nullptr ? nullptr : static_cast<std::byte*>(lines) + memory_alignment;
}

}  // namespace

WeightHeap::WeightHeap() {
  if (current_heap == nullptr) current_heap = this;
}

WeightHeap::~WeightHeap() {
  if (current_heap == this) current_heap = nullptr;
  std::ranges::for_each(freed_, unmap);
  unmap(untouched_);
}

void* WeightHeap::take(std::size_t bytes) {
  constexpr std::size_t region_bytes = 64 * megabyte;
  const auto spare = [&](Pages pages) { return pages.size() < bytes ? SIZE_MAX : pages.size() - bytes; };
  Pages* source = &*std::ranges::min_element(freed_, {}, spare);
  if (source->size() < bytes) {
    // A small model is not worth a huge page, nor a large block the rest of a region.
    asked_bytes_ += std::min(bytes, region_bytes);
    if (asked_bytes_ < 2 * huge_page_bytes || bytes > region_bytes / 4) return nullptr;
    if (untouched_.size() < bytes) unmap(std::exchange(untouched_, map_pages(region_bytes)));
    if (untouched_.empty()) return nullptr;
    source = &untouched_;
  }
  return std::exchange(*source, source->subspan(bytes)).data();
}

void WeightHeap::give(void* memory, std::size_t bytes) noexcept {
  constexpr std::size_t most_freed = 32 * megabyte;
  Pages pages(static_cast<std::byte*>(memory), bytes);
  std::size_t total = bytes;
  for (Pages& other : freed_) {
    total += other.size();
    if (other.empty()) continue;
    if (other.data() + other.size() != pages.data() && pages.data() + pages.size() != other.data()) continue;
    pages = Pages(std::min(other.data(), pages.data()), other.size() + pages.size());
    other = {};
  }
  Pages& smallest = *std::ranges::min_element(freed_, {}, &Pages::size);
  unmap(total > most_freed ? pages : std::exchange(smallest, pages));
}

void* allocate_host(std::size_t bytes) {
  void* const memory = try_allocate(bytes);
  if (memory == nullptr) fail(Fault::out_of_memory, "out of memory: cannot allocate {} bytes", bytes);
  return memory;
}

void release_host(void* memory, std::size_t bytes) noexcept {
  if (only_plain_blocks || bytes < maybe_mapped_from) {
    std::free(memory);
  } else if (reinterpret_cast<std::uintptr_t>(memory) % page_bytes != 0) {
    std::free(static_cast<std::byte*>(memory) - memory_alignment);
  } else if (current_heap != nullptr) {
    current_heap->give(memory, in_pages(bytes));
  } else {
    ::munmap(memory, bytes);
  }
}

std::size_t machine_memory_bytes() {
  struct sysinfo machine{};
  return ::sysinfo(&machine) == 0 ? (machine.totalram + machine.totalswap) * machine.mem_unit : SIZE_MAX;
}

}  // namespace mxcore
