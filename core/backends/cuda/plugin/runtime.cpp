#include "core/backends/cuda/plugin/runtime.h"

#include <atomic>
#include <string>

namespace mxcore::cuda {
namespace {

/// The driver's. The runtime cannot tell a thread without a context from one on device 0, and would make one there.
int (*get_context)(void** context) = nullptr;
int (*set_context)(void* context) = nullptr;

std::atomic<int> latest_device = 0;

core_cuda_status status_for(cudaError_t status) {
  switch (status) {
    case cudaErrorMemoryAllocation:
      return CORE_CUDA_OUT_OF_MEMORY;
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice:
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorUnsupportedPtxVersion:
      return CORE_CUDA_NO_DRIVER;
    case cudaErrorNoDevice:
      return CORE_CUDA_NO_DEVICE;
    default:
      return CORE_CUDA_FAILED;
  }
}

template <class Pointer>
void find_in_driver(const char* name, Pointer& function) {
  void* address = nullptr;
  MXCORE_RUNTIME(cudaGetDriverEntryPointByVersion, name, &address, 12000, cudaEnableDefault, nullptr);
  if (address == nullptr) throw Failure(CORE_CUDA_NO_DRIVER, std::string("it has no ") + name);
  function = reinterpret_cast<Pointer>(address);
}

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

}  // namespace

void check_runtime(const char* function, cudaError_t status) {
  if (status != cudaSuccess) {
    throw Failure(status_for(status), std::string(function) + ": " + cudaGetErrorString(status));
  }
}

int start_runtime() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    // The runtime's own words are the same for a driver that is missing and one that is old.
    int version = 0;
    cudaDriverGetVersion(&version);
    throw Failure(CORE_CUDA_NO_DRIVER, version == 0 ? "libcuda.so.1 cannot be loaded"
                                                    : "it is for CUDA " + version_text(version) +
                                                          ", and the plug-in needs " + version_text(CUDART_VERSION));
  }
  check_runtime("cudaGetDeviceCount", status);
  if (count == 0) throw Failure(CORE_CUDA_NO_DEVICE, "cudaGetDeviceCount gives 0");
  find_in_driver("cuCtxGetCurrent", get_context);
  find_in_driver("cuCtxSetCurrent", set_context);
  return count;
}

OnDevice::OnDevice(int device) {
  get_context(&previous_);
  MXCORE_RUNTIME(cudaSetDevice, device);
  latest_device.store(device, std::memory_order_relaxed);
}

OnDevice::OnDevice() : OnDevice(latest_device.load(std::memory_order_relaxed)) {}

OnDevice::~OnDevice() {
  void* current = nullptr;
  get_context(&current);
  if (current != previous_) set_context(previous_);
}

void copy_bytes(const Queue& queue, void* to, const void* from, std::size_t bytes) {
  MXCORE_RUNTIME(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDeviceToDevice, stream_of(queue));
}

void zero_bytes(const Queue& queue, void* memory, std::size_t bytes) {
  MXCORE_RUNTIME(cudaMemsetAsync, memory, 0, bytes, stream_of(queue));
}

}  // namespace mxcore::cuda
