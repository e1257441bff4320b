// What a back end makes of a program: steps that read and write buffers. The executor decides where those lie.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/backends/constant_pool.h"

namespace mxcore {

using BufferId = std::size_t;

/// A place inside a buffer, in bytes from its start.
struct Within {
  BufferId whole = 0;
  std::size_t offset = 0;
};

/// Bytes on the device, in a layout that only the back end knows. Exactly one step writes each, unless the buffer is an
/// input or a constant. One that no step reads is scratch space.
struct Buffer {
  std::size_t bytes = 0;
  ConstantPool::Entry constant;
  /// Set for a part of another buffer, which has no memory of its own: a slice, or an input of a concatenation.
  std::optional<Within> part_of;
};

/// The addresses of a step's buffers, in the order of its lists.
using Addresses = std::span<void* const>;

/// Does a step's work, or queues it on the device's stream. One thread at a time calls it.
using Kernel = std::function<void(Addresses reads, Addresses writes)>;

struct Step {
  /// The kernel's name, with what was fused into it.
  std::string name;
  std::string label;
  int stage = 0;
  std::vector<BufferId> reads;
  std::vector<BufferId> writes;
  /// Pairs (written, read) of equal size that the kernel allows to be the same memory.
  std::vector<std::pair<BufferId, BufferId>> in_place;
  Kernel kernel;
  /// The floating-point operations that the plain way of computing it takes, for profiles. 0 where nobody counts.
  double flops = 0;
  /// Whether a device with memory of its own leaves this to the CPU, through copies. It waits, and is never recorded.
  bool on_host = false;
};

struct Schedule {
  BufferId add_buffer(std::size_t bytes) {
    buffers.push_back({bytes, nullptr});
    return buffers.size() - 1;
  }
  BufferId add_constant(ConstantPool::Entry constant) {
    buffers.push_back({constant->bytes(), std::move(constant)});
    return buffers.size() - 1;
  }
  /// Where a buffer lies in the one that has the memory, which is itself unless it is a part.
  Within locate(BufferId buffer) const {
    Within place{buffer, 0};
    while (const std::optional<Within>& outer = buffers[place.whole].part_of) {
      place = {outer->whole, place.offset + outer->offset};
    }
    return place;
  }

  std::vector<Buffer> buffers;
  /// In the order in which they run, which never goes back a stage.
  std::vector<Step> steps;
  /// The row-major buffer of each of the program's inputs, and of each of its results.
  std::vector<BufferId> inputs;
  std::vector<BufferId> results;
};

}  // namespace mxcore
