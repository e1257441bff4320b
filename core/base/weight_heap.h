#pragma once

#include <array>
#include <cstddef>
#include <span>

namespace mxcore {

/// Speeds up work that allocates and frees many weights, most of whose time would go to faults on fresh, small pages.
/// While one exists, `allocate_host` on its thread cuts blocks from huge pages, and from blocks that the thread has
/// freed. They outlive it, and any thread may release them. Heaps may nest; the outermost serves.
class WeightHeap {
 public:
  WeightHeap();
  WeightHeap(const WeightHeap&) = delete;
  WeightHeap& operator=(const WeightHeap&) = delete;
  /// Returns what is free to the system.
  ~WeightHeap();

  /// For `allocate_host`: whole pages, or null if they are better had elsewhere.
  void* take(std::size_t bytes);
  /// For `release_host`: whole, mapped pages.
  void give(void* memory, std::size_t bytes) noexcept;

 private:
  using Pages = std::span<std::byte>;

  /// No two are neighbours. An empty one is a vacant place.
  std::array<Pages, 64> freed_;
  Pages untouched_;
  std::size_t asked_bytes_ = 0;
};

}  // namespace mxcore
