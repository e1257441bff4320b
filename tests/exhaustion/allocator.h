// Makes chosen allocations of this process fail, on whichever thread: those of `new`, and those of tensors.
#pragma once

#include <cstdint>

namespace allocator {

enum class Shortage : std::uint8_t {
  none,
  passing,  ///< One allocation fails.
  lasting,  ///< So do all after it, also those that unwinding makes.
};

/// The shortage begins once `granted` more allocations have been made.
void begin(Shortage shortage, std::int64_t granted);
void end();

/// How many blocks of `new` have not been deleted.
std::int64_t live_blocks();

}  // namespace allocator
