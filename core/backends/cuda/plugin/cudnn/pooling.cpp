#include <algorithm>

#include "core/backends/cuda/kernels/makers.h"
#include "core/backends/cuda/plugin/cudnn/layers.h"
#include "core/backends/cuda/plugin/scaling.h"

namespace mxcore::cuda::cudnn {
namespace {

cudnnPoolingMode_t mode_of(PoolCode kind) {
  return kind == PoolCode::mean_of_window ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                                          : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
}

class Pooling final : public Kernel {
 public:
  Pooling(cudnnHandle_t handle, const core_cuda_pooling& pooling)
      : handle_(handle),
        dtype_(static_cast<DType>(pooling.dtype)),
        is_gradient_(pooling.pass == CORE_CUDA_GRADIENT),
        descriptors_(pooling) {
    name = "cudnn pooling";
  }

  void launch(const Queue& queue, const core_cuda_operands& operands) const override {
    const auto& [window, data, output] = descriptors_;
    void* const* const reads = operands.reads;
    const void* const one = scaling(dtype_, true);
    const void* const zero = scaling(dtype_, false);
    if (is_gradient_) {
      api().pool_gradient(on_queue(handle_, queue), window.get(), one, output.get(), reads[2], output.get(), reads[0],
                          data.get(), reads[1], zero, data.get(), operands.writes[0]);
    } else {
      api().pool(on_queue(handle_, queue), window.get(), one, data.get(), reads[0], zero, output.get(),
                 operands.writes[0]);
    }
  }

 private:
  cudnnHandle_t handle_;
  DType dtype_;
  bool is_gradient_;
  PoolingDescriptors descriptors_;
};

}  // namespace

PoolingDescriptors::PoolingDescriptors(const core_cuda_pooling& pooling)
    : window(created(api().create_pooling, api().destroy_pooling)) {
  const core_cuda_window& ours = pooling.window;
  const auto dtype = static_cast<DType>(pooling.dtype);
  const int rank = std::max(ours.rank, 2);
  const TensorShape pooled = TensorShape::channels_last(pooling.batch, pooling.channels, ours.output, rank);
  data = describe_tensor(dtype, TensorShape::channels_last(pooling.batch, pooling.channels, ours.input, rank));
  output = describe_tensor(dtype, pooled);
  int kernel[3];
  int padding[3];
  int stride[3];
  for (int axis = 0; axis < 3; ++axis) {
    kernel[axis] = as_int(ours.kernel[axis]);
    padding[axis] = as_int(ours.pad_before[axis]);
    stride[axis] = as_int(ours.stride[axis]);
    if (padding[axis] >= kernel[axis]) throw Failure(CORE_CUDA_REFUSED, "a window holds nothing but padding");
  }
  api().set_pooling(window.get(), mode_of(static_cast<PoolCode>(pooling.kind)), CUDNN_PROPAGATE_NAN, rank, kernel,
                    padding, stride);
  // cuDNN pads both ends alike. With as many windows as ours, they are the same windows.
  int extents[5] = {};
  api().pooled_extents(window.get(), data.get(), rank + 2, extents);
  if (!std::equal(pooled.extents.begin(), pooled.extents.end(), extents)) {
    throw Failure(CORE_CUDA_REFUSED, "cuDNN's pooling has another number of windows");
  }
}

std::unique_ptr<Kernel> make_pooling(cudnnHandle_t handle, const core_cuda_pooling& pooling) {
  // cuDNN's maximum starts from the lowest finite number, and it does not say which of equal ones gets the gradient.
  if (static_cast<PoolCode>(pooling.kind) == PoolCode::maximum) return nullptr;
  // Our own kernel shares a window over the whole picture among many threads, as a reduction.
  if (pooling.window.output[0] == 1 && pooling.window.output[1] == 1) return nullptr;
  // There is no query of support, so it gets only what is common: pictures, in numbers that fit any axis of a grid.
  constexpr std::int64_t most = 65535;
  if (pooling.window.rank != 2 || pooling.batch > most || pooling.channels > most) return nullptr;
  return std::make_unique<Pooling>(handle, pooling);
}

}  // namespace mxcore::cuda::cudnn
