// The layers that cuDNN computes. A `make` function gives null, or fails with CORE_CUDA_REFUSED, to leave its layer to
// our own kernels. The descriptors are apart from the kernels, since they need no GPU.
#pragma once

#include "core/backends/cuda/plugin/cudnn/engines.h"

namespace mxcore::cuda::cudnn {

/// The best first. There is at most one unless the options ask for tuning.
std::vector<std::unique_ptr<Kernel>> make_convolutions(const Target& target, const core_cuda_convolution& convolution,
                                                       const core_cuda_options& options);
std::unique_ptr<Kernel> make_convolution(const Target& target, const core_cuda_convolution& convolution,
                                         const core_cuda_options& options);

struct PoolingDescriptors {
  /// Of a mean. Refuses a window that cuDNN would place otherwise.
  explicit PoolingDescriptors(const core_cuda_pooling& pooling);

  Owned<cudnnPoolingDescriptor_t> window;
  Owned<cudnnTensorDescriptor_t> data;
  Owned<cudnnTensorDescriptor_t> output;
};
std::unique_ptr<Kernel> make_pooling(cudnnHandle_t handle, const core_cuda_pooling& pooling);

struct BatchNormDescriptors {
  explicit BatchNormDescriptors(const core_cuda_batch_norm& norm);

  Owned<cudnnTensorDescriptor_t> data;
  Owned<cudnnTensorDescriptor_t> vector;
};
std::unique_ptr<Kernel> make_batch_norm(cudnnHandle_t handle, const core_cuda_batch_norm& norm);

struct RecurrentDescriptors {
  /// `dropout` is null, or drops nothing.
  RecurrentDescriptors(const core_cuda_recurrent& recurrent, bool tf32, cudnnDropoutDescriptor_t dropout);

  Owned<cudnnRNNDescriptor_t> layer;
  Owned<cudnnRNNDataDescriptor_t> data;
  Owned<cudnnRNNDataDescriptor_t> output;
  Owned<cudnnTensorDescriptor_t> state;
  Owned<cudnnTensorDescriptor_t> cell;
};
std::unique_ptr<Kernel> make_recurrent(cudnnHandle_t handle, const core_cuda_recurrent& recurrent, bool tf32);

}  // namespace mxcore::cuda::cudnn
