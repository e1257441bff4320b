#include <map>
#include <mutex>
#include <string>

#include "core/backends/cuda/plugin/cudnn/layers.h"
#include "core/backends/cuda/plugin/cudnn_kernels.h"

namespace mxcore::cuda {
namespace {

/// One serves all streams of a device, whose work is queued one call at a time. It is never destroyed.
cudnnHandle_t handle_of(int device) {
  static std::mutex mutex;
  static auto& handles = *new std::map<int, cudnnHandle_t>;
  const std::scoped_lock lock(mutex);
  if (const auto found = handles.find(device); found != handles.end()) return found->second;
  cudnnHandle_t handle = nullptr;
  try {
    cudnn::api().create_handle(&handle);
  } catch (const Failure& failure) {
    throw Failure(failure.status == CORE_CUDA_REFUSED ? CORE_CUDA_FAILED : failure.status,
                  std::string(failure.what()) + "; set cudnn_off to do without cuDNN");
  }
  return handles[device] = handle;
}

std::unique_ptr<Kernel> make(cudnnHandle_t handle, int kind, const void* description,
                             const core_cuda_options& options) {
  switch (kind) {
    case CORE_CUDA_CONVOLUTION:
      return cudnn::make_convolution({handle}, *static_cast<const core_cuda_convolution*>(description), options);
    case CORE_CUDA_POOLING:
      return cudnn::make_pooling(handle, *static_cast<const core_cuda_pooling*>(description));
    case CORE_CUDA_BATCH_NORM:
      return cudnn::make_batch_norm(handle, *static_cast<const core_cuda_batch_norm*>(description));
    default:
      return cudnn::make_recurrent(handle, *static_cast<const core_cuda_recurrent*>(description), options.tf32 != 0);
  }
}

}  // namespace

std::int64_t cudnn_version() {
  return cudnn::is_installed() ? static_cast<std::int64_t>(cudnn::api().version.unchecked()) : 0;
}

std::unique_ptr<Kernel> make_cudnn_kernel(int device, int kind, const void* description,
                                          const core_cuda_options& options) {
  const bool is_layer = kind == CORE_CUDA_CONVOLUTION || kind == CORE_CUDA_POOLING || kind == CORE_CUDA_BATCH_NORM ||
                        kind == CORE_CUDA_RECURRENT;
  if (!is_layer || !cudnn::is_installed()) return nullptr;
  try {
    return make(handle_of(device), kind, description, options);
  } catch (const Failure& failure) {
    if (failure.status != CORE_CUDA_REFUSED) throw;
    return nullptr;
  }
}

}  // namespace mxcore::cuda
