#include "core/backends/cuda/plugin/gpu_state.h"

#include <new>
#include <span>
#include <string>

#include "core/backends/cuda/kernels/faults.h"
#include "core/backends/cuda/plugin/cublas.h"
#include "core/backends/cuda/plugin/cudnn_kernels.h"
#include "core/backends/cuda/plugin/runtime.h"

namespace mxcore::cuda {
namespace {

/// Never freed: at exit, the libraries that own the handles may be gone first.
std::span<GpuState> states;

}  // namespace

void GpuState::make_all(int count) {
  if (!states.empty()) return;
  states = {new GpuState[count], static_cast<std::size_t>(count)};
  for (int device = 0; device < count; ++device) {
    states[device].device_ = device;
    states[device].has_tried_peer_.resize(count);
  }
}

GpuState& GpuState::of(int device) {
  if (device < 0 || device >= std::ssize(states)) {
    throw Failure(CORE_CUDA_NO_DEVICE, "none has the number " + std::to_string(device));
  }
  return states[device];
}

FaultSlot* GpuState::faults() {
  const std::scoped_lock lock(mutex_);
  if (faults_ != nullptr) return faults_;
  if (const int capability = capability_of(device_); capability < 80) {
    throw Failure(CORE_CUDA_NO_DEVICE, "none that it can use: GPU " + std::to_string(device_) + " is an sm_" +
                                           std::to_string(capability) + ", and the plug-in needs sm_80 or later");
  }
  // Addresses are unified, so the device uses the host's.
  void* memory = nullptr;
  MXCORE_RUNTIME(cudaHostAlloc, &memory, sizeof(FaultSlot), cudaHostAllocMapped | cudaHostAllocPortable);
  faults_ = new (memory) FaultSlot{};
  return faults_;
}

core_cuda_fault GpuState::take_fault() {
  const std::scoped_lock lock(mutex_);
  return faults_ != nullptr ? cuda::take_fault(*faults_) : core_cuda_fault{};
}

void GpuState::reach(int peer) {
  {
    const std::scoped_lock lock(mutex_);
    if (has_tried_peer_.at(peer)) return;
    has_tried_peer_[peer] = true;
  }
  int can = 0;
  MXCORE_RUNTIME(cudaDeviceCanAccessPeer, &can, device_, peer);
  // This fails if another library has done it, or if there are too many peers. Copies work either way.
  if (can != 0) cudaDeviceEnablePeerAccess(peer, 0);
}

std::unique_ptr<Kernel> GpuState::make_kernel(int kind, const void* description, const core_cuda_options& options) {
  if (options.cudnn_off == 0) {
    if (auto kernel = make_cudnn_kernel(device_, kind, description, options)) return kernel;
  }
  if (auto kernel = make_own_kernel(kind, description)) return kernel;
  if (!cublas_) cublas_ = make_cublas();
  if (auto kernel = make_product_kernel(kind, description, options, *cublas_)) return kernel;
  throw Failure(CORE_CUDA_REFUSED, "there is no kernel of kind " + std::to_string(kind));
}

int capability_of(int device) {
  int major = 0;
  int minor = 0;
  MXCORE_RUNTIME(cudaDeviceGetAttribute, &major, cudaDevAttrComputeCapabilityMajor, device);
  MXCORE_RUNTIME(cudaDeviceGetAttribute, &minor, cudaDevAttrComputeCapabilityMinor, device);
  return (major * 10) + minor;
}

}  // namespace mxcore::cuda
