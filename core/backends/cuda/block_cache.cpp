#include "core/backends/cuda/block_cache.h"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace mxcore::cuda {
namespace {

/// Eight sizes for each power of two, and closer ones among the largest, where an eighth would be much to waste.
std::size_t block_size(std::size_t bytes) {
  const std::size_t step = std::clamp<std::size_t>(std::bit_floor(bytes) / 8, 512, std::size_t{16} << 20U);
  return std::max(step, (bytes + step - 1) / step * step);
}

}  // namespace

void* BlockCache::allocate(std::size_t bytes) {
  if (bytes > SIZE_MAX / 2) return nullptr;
  const std::size_t size = block_size(bytes);
  bool is_hoarding = false;
  {
    const std::scoped_lock lock(mutex_);
    const auto found = idle_.lower_bound({size, nullptr});
    if (found != idle_.end() && found->first == size) {
      idle_bytes_ -= size;
      return idle_.extract(found).value().second;
    }
    is_hoarding = idle_bytes_ > most_idle_;
  }
  if (void* const block = is_hoarding ? nullptr : source_.obtain(size)) return block;
  give_back_idle();
  return source_.obtain(size);
}

void BlockCache::release(void* block, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  idle_.emplace(block_size(bytes), block);
  idle_bytes_ += block_size(bytes);
}

void BlockCache::give_back_idle() {
  Blocks blocks;
  {
    const std::scoped_lock lock(mutex_);
    blocks.swap(idle_);
    idle_bytes_ = 0;
  }
  if (!blocks.empty()) source_.settle();
  for (const auto& [size, block] : blocks) source_.give_back(block);
}

}  // namespace mxcore::cuda
