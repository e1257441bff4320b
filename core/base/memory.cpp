#include "core/base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "core/base/block_reuse.h"
#include "core/base/error.h"

namespace mxcore {
namespace {

/// Blocks from this size up are mapped, so that freeing one returns it to the system. In the C library's heap,
/// arenas of changing sizes would leave holes that keep a server's memory growing.
constexpr std::size_t mapped_from = std::size_t{2} << 20U;

constexpr std::size_t page_bytes = 4096;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

/// It begins at a huge page. Those make for fewer page faults and TLB misses, where the system allows them.
void* map_block(std::size_t bytes) {
  if (bytes > SIZE_MAX / 2) return nullptr;
  const std::size_t used = (bytes + page_bytes - 1) / page_bytes * page_bytes;
  void* const mapped =
      ::mmap(nullptr, used + huge_page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(mapped) % huge_page_bytes;
  std::byte* const memory = static_cast<std::byte*>(mapped) + before;
  if (before > 0) ::munmap(mapped, before);
  ::munmap(memory + used, huge_page_bytes - before);
  ::madvise(memory, used, MADV_HUGEPAGE);
  return memory;
}

/// Of this thread, the outermost.
thread_local BlockReuse* current_reuse = nullptr;

}  // namespace

BlockReuse::BlockReuse() {
  if (current_reuse == nullptr) current_reuse = this;
}

BlockReuse::~BlockReuse() {
  if (current_reuse == this) current_reuse = nullptr;
  for (const Block& block : blocks_) {
    if (!block.empty()) ::munmap(block.data(), block.size());
  }
}

void* BlockReuse::take(std::size_t bytes) {
  const auto found = std::ranges::find(blocks_, bytes, &Block::size);
  return found == blocks_.end() ? nullptr : std::exchange(*found, {}).data();
}

bool BlockReuse::keep(void* memory, std::size_t bytes) noexcept {
  if (bytes > largest_block) return false;
  auto place = std::ranges::find_if(blocks_, &Block::empty);
  if (place == blocks_.end()) {
    place = blocks_.end() - 1;
    ::munmap(place->data(), place->size());
  }
  std::shift_right(blocks_.begin(), place + 1, 1);
  blocks_.front() = Block(static_cast<std::byte*>(memory), bytes);
  return true;
}

void* allocate_host(std::size_t bytes) {
  if (bytes >= mapped_from && current_reuse != nullptr) {
    if (void* const used = current_reuse->take(bytes)) return used;
  }
  void* const memory = bytes >= mapped_from
                           ? map_block(bytes)
                           : std::aligned_alloc(memory_alignment, aligned_size(std::max<std::size_t>(bytes, 1)));
  if (memory == nullptr) fail(Fault::out_of_memory, "out of memory: cannot allocate {} bytes", bytes);
  return memory;
}

void release_host(void* memory, std::size_t bytes) noexcept {
  if (bytes >= mapped_from) {
    if (current_reuse == nullptr || !current_reuse->keep(memory, bytes)) ::munmap(memory, bytes);
  } else {
    std::free(memory);
  }
}

}  // namespace mxcore
