// The functions of cuDNN 9 that we call, all of which 9.0 has.
#pragma once

#include <cudnn.h>

#include <vector>

#include "core/backends/cuda/plugin/library.h"
#include "core/base/dtype.h"

namespace mxcore::cuda {

/// A problem that cuDNN rejects or does not support gives CORE_CUDA_REFUSED.
template <>
[[noreturn]] void fail_call(const char* function, cudnnStatus_t status);

namespace cudnn {

struct Functions {
  Library library;
  MXCORE_FUNCTION(version, cudnnGetVersion);
  MXCORE_FUNCTION(status_name, cudnnGetErrorString);
  MXCORE_FUNCTION(last_error, cudnnGetLastErrorString);
  MXCORE_FUNCTION(create_handle, cudnnCreate);
  MXCORE_FUNCTION(set_stream, cudnnSetStream);

  MXCORE_FUNCTION(create_descriptor, cudnnBackendCreateDescriptor);
  MXCORE_FUNCTION(destroy_descriptor, cudnnBackendDestroyDescriptor);
  MXCORE_FUNCTION(set_attribute, cudnnBackendSetAttribute);
  MXCORE_FUNCTION(get_attribute, cudnnBackendGetAttribute);
  MXCORE_FUNCTION(finalize, cudnnBackendFinalize);
  MXCORE_FUNCTION(execute, cudnnBackendExecute);

  MXCORE_FUNCTION(create_tensor, cudnnCreateTensorDescriptor);
  MXCORE_FUNCTION(destroy_tensor, cudnnDestroyTensorDescriptor);
  MXCORE_FUNCTION(set_tensor, cudnnSetTensorNdDescriptor);
  MXCORE_FUNCTION(tensor_bytes, cudnnGetTensorSizeInBytes);

  MXCORE_FUNCTION(create_pooling, cudnnCreatePoolingDescriptor);
  MXCORE_FUNCTION(destroy_pooling, cudnnDestroyPoolingDescriptor);
  MXCORE_FUNCTION(set_pooling, cudnnSetPoolingNdDescriptor);
  MXCORE_FUNCTION(pooled_extents, cudnnGetPoolingNdForwardOutputDim);
  MXCORE_FUNCTION(pool, cudnnPoolingForward);
  MXCORE_FUNCTION(pool_gradient, cudnnPoolingBackward);

  MXCORE_FUNCTION(derive_statistics, cudnnDeriveBNTensorDescriptor);
  MXCORE_FUNCTION(normalize_workspace, cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize);
  MXCORE_FUNCTION(normalize_gradient_workspace, cudnnGetBatchNormalizationBackwardExWorkspaceSize);
  MXCORE_FUNCTION(normalize_reserve, cudnnGetBatchNormalizationTrainingExReserveSpaceSize);
  MXCORE_FUNCTION(normalize, cudnnBatchNormalizationForwardTrainingEx);
  MXCORE_FUNCTION(normalize_gradient, cudnnBatchNormalizationBackwardEx);

  MXCORE_FUNCTION(create_dropout, cudnnCreateDropoutDescriptor);
  MXCORE_FUNCTION(destroy_dropout, cudnnDestroyDropoutDescriptor);
  MXCORE_FUNCTION(set_dropout, cudnnSetDropoutDescriptor);
  MXCORE_FUNCTION(create_rnn, cudnnCreateRNNDescriptor);
  MXCORE_FUNCTION(destroy_rnn, cudnnDestroyRNNDescriptor);
  MXCORE_FUNCTION(set_rnn, cudnnSetRNNDescriptor_v8);
  MXCORE_FUNCTION(create_sequences, cudnnCreateRNNDataDescriptor);
  MXCORE_FUNCTION(destroy_sequences, cudnnDestroyRNNDataDescriptor);
  MXCORE_FUNCTION(set_sequences, cudnnSetRNNDataDescriptor);
  MXCORE_FUNCTION(rnn_weight_bytes, cudnnGetRNNWeightSpaceSize);
  MXCORE_FUNCTION(rnn_weight_places, cudnnGetRNNWeightParams);
  MXCORE_FUNCTION(rnn_spaces, cudnnGetRNNTempSpaceSizes);
  MXCORE_FUNCTION(rnn_forward, cudnnRNNForward);
  MXCORE_FUNCTION(rnn_data_gradient, cudnnRNNBackwardData_v8);
  MXCORE_FUNCTION(rnn_weight_gradient, cudnnRNNBackwardWeights_v8);
};

/// The answer never changes, so the two passes of a layer are always made by the same library.
bool is_installed();
const Functions& api();

/// The handle, with the queue's stream as its own. This may be done within a capture.
cudnnHandle_t on_queue(cudnnHandle_t handle, const Queue& queue);

cudnnDataType_t type_of(DType dtype);

/// In cuDNN's order of the axes, which for pictures is [batch, channels, spatial...] whatever the layout.
struct TensorShape {
  /// cuDNN has no pictures of one axis, so these get a second, of extent 1.
  static TensorShape channels_last(std::int64_t batch, std::int64_t channels, const std::int64_t (&spatial)[3],
                                   int rank);

  std::int64_t count() const { return extents[0] * strides[0]; }

  std::vector<std::int64_t> extents;
  std::vector<std::int64_t> strides;
};

/// Refuses what does not fit. Many of cuDNN's kernels have 32-bit indices.
int as_int(std::int64_t number);

/// For the functions that are older than the graph API.
Owned<cudnnTensorDescriptor_t> describe_tensor(DType dtype, const TensorShape& shape);

}  // namespace cudnn
}  // namespace mxcore::cuda
