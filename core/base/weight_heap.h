#pragma once

#include <array>
#include <cstddef>
#include <span>

namespace mxcore {

/// While one exists, the last few large blocks that its thread has freed serve that thread's next allocations of the
/// same size, which spares the system from mapping and clearing them again. They may nest.
class BlockReuse {
 public:
  BlockReuse();
  BlockReuse(const BlockReuse&) = delete;
  BlockReuse& operator=(const BlockReuse&) = delete;
  /// Returns the blocks to the system.
  ~BlockReuse();

  /// For `allocate_host`. Null if it has none of that size.
  void* take(std::size_t bytes);
  /// For `release_host`. False if the block is too large to keep.
  bool keep(void* memory, std::size_t bytes) noexcept;

 private:
  using Block = std::span<std::byte>;
  static constexpr std::size_t largest_block = std::size_t{16} << 20U;

  /// The latest first.
  std::array<Block, 4> blocks_;
};

}  // namespace mxcore
