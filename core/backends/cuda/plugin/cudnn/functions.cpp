#include "core/backends/cuda/plugin/cudnn/functions.h"

#include <algorithm>
#include <limits>
#include <string>

#include "core/backends/cuda/plugin/runtime.h"

namespace mxcore::cuda {

template <>
void fail_call(const char* function, cudnnStatus_t status) {
  char details[1024] = {};
  cudnn::api().last_error.unchecked(details, sizeof(details) - 1);
  std::string message = std::string(function) + ": " + cudnn::api().status_name.unchecked(status);
  if (details[0] != '\0') message += std::string(": ") + details;
  const int category = CUDNN_STATUS_CATEGORY(status);
  if (category == CUDNN_STATUS_BAD_PARAM || category == CUDNN_STATUS_NOT_SUPPORTED) {
    throw Failure(CORE_CUDA_REFUSED, message);
  }
  const bool lacks_memory = status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  throw Failure(lacks_memory ? CORE_CUDA_OUT_OF_MEMORY : CORE_CUDA_FAILED, message);
}

namespace cudnn {
namespace {

const std::optional<Library>& library() {
  static const std::optional<Library> loaded = Library::try_to_load("libcudnn.so.9");
  return loaded;
}

}  // namespace

bool is_installed() { return library().has_value(); }

const Functions& api() {
  static const Functions functions{library().value()};
  return functions;
}

cudnnHandle_t on_queue(cudnnHandle_t handle, const Queue& queue) {
  api().set_stream(handle, stream_of(queue));
  return handle;
}

cudnnDataType_t type_of(DType dtype) {
  if (dtype == DType::float64) return CUDNN_DATA_DOUBLE;
  if (dtype == DType::float16) return CUDNN_DATA_HALF;
  if (dtype == DType::bfloat16) return CUDNN_DATA_BFLOAT16;
  if (dtype != DType::float32) throw Failure(CORE_CUDA_REFUSED, "the kernel takes only floating types");
  return CUDNN_DATA_FLOAT;
}

TensorShape TensorShape::channels_last(std::int64_t batch, std::int64_t channels, const std::int64_t (&spatial)[3],
                                       int rank) {
  TensorShape shape{.extents = {batch, channels, spatial[0], spatial[1]}};
  if (rank == 3) shape.extents.push_back(spatial[2]);
  shape.strides.assign(shape.extents.size(), 1);
  std::int64_t stride = channels;
  for (std::size_t axis = shape.extents.size() - 1; axis >= 2; --axis) {
    shape.strides[axis] = stride;
    stride *= shape.extents[axis];
  }
  shape.strides[0] = stride;
  return shape;
}

int as_int(std::int64_t number) {
  if (number > std::numeric_limits<int>::max()) {
    throw Failure(CORE_CUDA_REFUSED, std::to_string(number) + " is too large a size for cuDNN");
  }
  return static_cast<int>(number);
}

Owned<cudnnTensorDescriptor_t> describe_tensor(DType dtype, const TensorShape& shape) {
  as_int(shape.count());
  int extents[CUDNN_DIM_MAX] = {};
  int strides[CUDNN_DIM_MAX] = {};
  std::ranges::transform(shape.extents, extents, as_int);
  std::ranges::transform(shape.strides, strides, as_int);
  auto tensor = created(api().create_tensor, api().destroy_tensor);
  api().set_tensor(tensor.get(), type_of(dtype), as_int(std::ssize(shape.extents)), extents, strides);
  return tensor;
}

}  // namespace cudnn
}  // namespace mxcore::cuda
