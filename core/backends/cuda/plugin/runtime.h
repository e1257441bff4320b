// The CUDA runtime, of which the plug-in has a copy of its own.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "core/backends/cuda/kernels/kernel.h"

namespace mxcore::cuda {

/// Throws the Failure for a status other than success.
void check_runtime(const char* function, cudaError_t status);

#define MXCORE_RUNTIME(function, ...) ::mxcore::cuda::check_runtime(#function, function(__VA_ARGS__))

/// Finds the driver, and counts its GPUs, which are at least one. It makes no context.
int start_runtime();

/// Makes a device current, and then gives the thread back the context that it had, which other libraries rely on.
class OnDevice {
 public:
  explicit OnDevice(int device);
  /// For calls that need a context, whichever it is. One on an unused GPU would take much of its memory.
  OnDevice();
  ~OnDevice();
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  void* previous_ = nullptr;
};

inline cudaStream_t stream_of(const Queue& queue) { return static_cast<cudaStream_t>(queue.stream); }

/// These two are within the current device, and can be captured.
void copy_bytes(const Queue& queue, void* to, const void* from, std::size_t bytes);
void zero_bytes(const Queue& queue, void* memory, std::size_t bytes);

}  // namespace mxcore::cuda
