// What a plug-in makes of a description. The code of this folder is compiled twice: by nvcc for a GPU, and as plain C++
// for the tests' plug-in, where a launch does its work at once on the calling thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

#include "core/backends/cuda/plugin/table.h"

namespace mxcore::cuda {

/// The exception of a plug-in's code. The table's functions turn it into a status and a message.
class Failure : public std::runtime_error {
 public:
  Failure(core_cuda_status cause, const std::string& message) : std::runtime_error(message), status(cause) {}

  core_cuda_status status;
};

/// Where a device's kernels leave their first fault: zeroed host memory that the device can reach. See faults.h.
struct FaultSlot {
  std::int32_t is_claimed;
  core_cuda_fault fault;
};

/// Where launches go.
struct Queue {
  /// A cudaStream_t of the current device. Unused on the host.
  void* stream = nullptr;
  FaultSlot* faults = nullptr;
};

class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Allocates nothing on the device, and never waits.
  virtual void launch(const Queue& queue, const core_cuda_operands& operands) const = 0;

  std::string name;
  std::size_t workspace_bytes = 0;
  std::size_t reserve_bytes = 0;

 protected:
  /// Adds an aligned part to the workspace, and returns its offset.
  std::size_t add_workspace(std::size_t bytes) {
    constexpr std::size_t alignment = CORE_CUDA_BLOCK_ALIGNMENT;
    const std::size_t offset = workspace_bytes;
    workspace_bytes += (bytes + alignment - 1) / alignment * alignment;
    return offset;
  }
};

template <class T>
T* in_workspace(const core_cuda_operands& operands, std::size_t offset) {
  void* const part = static_cast<std::byte*>(operands.workspace) + offset;
  return static_cast<T*>(part);
}

/// Any kind of kernel but convolution, matmul and recurrence, for which it gives null. None has a reserve.
std::unique_ptr<Kernel> make_own_kernel(int kind, const void* description);

}  // namespace mxcore::cuda
