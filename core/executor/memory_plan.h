// Decides where each buffer of a schedule lies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/backends/schedule.h"
#include "core/primitives/program.h"

namespace mxcore {

struct Place {
  enum class Kind : std::uint8_t { arena, input, output, constant };
  Kind kind = Kind::arena;
  /// The offset in the arena, or the position among the caller's inputs or outputs.
  std::size_t index = 0;
};

struct MemoryPlan {
  /// For each buffer that is no part of another. `Schedule::locate` leads from the others to those.
  std::vector<Place> places;
  std::size_t arena_bytes = 0;
};

/// Has steps write results straight into the caller's tensors where that is safe, and adds steps that copy the others.
/// All else goes into one arena, where with `reuse` buffers whose lifetimes are apart share memory.
MemoryPlan plan_memory(Schedule& schedule, const std::vector<Result>& results, Device& device, bool reuse);

}  // namespace mxcore
