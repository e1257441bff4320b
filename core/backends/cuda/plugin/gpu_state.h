// What the plug-in keeps for each GPU, until the process ends.
#pragma once

#include <mutex>
#include <vector>

#include "core/backends/cuda/kernels/gemm.h"

namespace mxcore::cuda {

/// Each part is made at its first use, with the GPU current, so that one that is not used gets no context.
class GpuState {
 public:
  static void make_all(int count);
  static GpuState& of(int device);

  /// Fails if our kernels cannot run on this GPU.
  FaultSlot* faults();
  /// Needs no current device.
  core_cuda_fault take_fault();
  /// Lets copies from another GPU go directly, if they can. Otherwise the driver passes them through the host.
  void reach(int peer);
  /// One thread at a time.
  std::unique_ptr<Kernel> make_kernel(int kind, const void* description, const core_cuda_options& options);

 private:
  int device_ = 0;
  std::mutex mutex_;
  FaultSlot* faults_ = nullptr;
  std::vector<bool> has_tried_peer_;
  std::unique_ptr<GemmLibrary> cublas_;
};

/// 90 for sm_90.
int capability_of(int device);

}  // namespace mxcore::cuda
