// cuDNN keeps 1 / sqrt(variance + epsilon) where we keep the variance, so a small launch turns one into the other.
#include "core/backends/cuda/plugin/cudnn/layers.h"
#include "core/backends/cuda/plugin/scaling.h"
#include "core/backends/cuda/plugin/variances.h"

namespace mxcore::cuda::cudnn {
namespace {

/// The mode that has kernels for pictures with their channels last.
constexpr cudnnBatchNormMode_t mode = CUDNN_BATCHNORM_SPATIAL_PERSISTENT;
constexpr cudnnBatchNormOps_t alone = CUDNN_BATCHNORM_OPS_BN;

class BatchNorm final : public Kernel {
 public:
  BatchNorm(cudnnHandle_t handle, const core_cuda_batch_norm& norm) : handle_(handle), norm_(norm), descriptors_(norm) {
    name = "cudnn batch norm";
    auto* const data = descriptors_.data.get();
    auto* const vector = descriptors_.vector.get();
    std::size_t reserve = 0;
    api().normalize_reserve(handle, mode, alone, nullptr, data, &reserve);
    if (reserve != 0) throw Failure(CORE_CUDA_REFUSED, "batch normalisation keeps no reserve");
    if (norm.is_gradient != 0) {
      api().normalize_gradient_workspace(handle, mode, alone, data, data, data, nullptr, data, vector, nullptr,
                                         &cudnn_bytes_);
    } else {
      api().normalize_workspace(handle, mode, alone, data, data, data, vector, nullptr, &cudnn_bytes_);
    }
    inverses_ = add_workspace(norm.channels * sizeof(float));
    cudnn_workspace_ = add_workspace(cudnn_bytes_);
  }

  void launch(const Queue& queue, const core_cuda_operands& operands) const override {
    auto* const data = descriptors_.data.get();
    auto* const vector = descriptors_.vector.get();
    void* const* const reads = operands.reads;
    void* const* const writes = operands.writes;
    auto* const inverses = in_workspace<float>(operands, inverses_);
    void* const workspace = cudnn_bytes_ != 0 ? in_workspace<std::byte>(operands, cudnn_workspace_) : nullptr;
    const void* const one = scaling(DType::float32, true);
    const void* const zero = scaling(DType::float32, false);
    if (norm_.is_gradient != 0) {
      invert_deviations(queue, norm_.channels, norm_.epsilon, static_cast<const float*>(reads[4]), inverses);
      api().normalize_gradient(on_queue(handle_, queue), mode, alone, one, zero, one, zero, data, reads[1],
                               /*yDesc=*/nullptr, /*yData=*/nullptr, data, reads[0], /*dzDesc=*/nullptr,
                               /*dzData=*/nullptr, data, writes[0], vector, reads[2], /*bnBiasData=*/nullptr, writes[1],
                               writes[2], norm_.epsilon, reads[3], inverses, /*activationDesc=*/nullptr, workspace,
                               cudnn_bytes_, /*reserveSpace=*/nullptr, 0);
      return;
    }
    api().normalize(on_queue(handle_, queue), mode, alone, one, zero, data, reads[0], /*zDesc=*/nullptr,
                    /*zData=*/nullptr, data, writes[0], vector, reads[1], reads[2], /*exponentialAverageFactor=*/1,
                    /*resultRunningMean=*/nullptr, /*resultRunningVariance=*/nullptr, norm_.epsilon, writes[1],
                    inverses,
                    /*activationDesc=*/nullptr, workspace, cudnn_bytes_, /*reserveSpace=*/nullptr, 0);
    recover_variances(queue, norm_.channels, norm_.epsilon, inverses, static_cast<float*>(writes[2]));
  }

 private:
  cudnnHandle_t handle_;
  core_cuda_batch_norm norm_;
  BatchNormDescriptors descriptors_;
  std::size_t cudnn_bytes_ = 0;
  std::size_t inverses_ = 0;
  std::size_t cudnn_workspace_ = 0;
};

}  // namespace

BatchNormDescriptors::BatchNormDescriptors(const core_cuda_batch_norm& norm)
    : data(describe_tensor(static_cast<DType>(norm.dtype),
                           TensorShape::channels_last(1, norm.channels, {norm.outer, 1, 1}, 2))),
      vector(created(api().create_tensor, api().destroy_tensor)) {
  api().derive_statistics(vector.get(), data.get(), mode);
}

std::unique_ptr<Kernel> make_batch_norm(cudnnHandle_t handle, const core_cuda_batch_norm& norm) {
  // Our own kernels add and rectify in the same pass for any type, and need no reserve for the gradient.
  if (norm.epilogue.has_addend != 0 || norm.epilogue.has_relu != 0) return nullptr;
  const auto dtype = static_cast<DType>(norm.dtype);
  const bool has_fast_kernel = (dtype == DType::float32 || dtype == DType::float16) && norm.channels % 4 == 0;
  if (!has_fast_kernel || norm.outer == 1 || !(norm.epsilon > 0)) return nullptr;
  return std::make_unique<BatchNorm>(handle, norm);
}

}  // namespace mxcore::cuda::cudnn
