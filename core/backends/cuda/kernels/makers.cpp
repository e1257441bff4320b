#include "core/backends/cuda/kernels/makers.h"

namespace mxcore::cuda {

std::unique_ptr<Kernel> make_own_kernel(int kind, const void* description) {
  const auto made_by = [&]<class Description>(std::unique_ptr<Kernel> (*make)(const Description&)) {
    return make(*static_cast<const Description*>(description));
  };
  switch (kind) {
    case CORE_CUDA_CHAIN:
      return made_by(make_chain);
    case CORE_CUDA_MULTI_CHAIN:
      return made_by(make_multi_chain);
    case CORE_CUDA_COPY:
      return made_by(make_copy);
    case CORE_CUDA_IOTA:
      return made_by(make_iota);
    case CORE_CUDA_RANDOM:
      return made_by(make_random);
    case CORE_CUDA_REDUCE:
      return make_reduce(*static_cast<const core_cuda_reduce*>(description));
    case CORE_CUDA_ARG_REDUCE:
      return made_by(make_arg_reduce);
    case CORE_CUDA_SOFTMAX:
      return made_by(make_softmax);
    case CORE_CUDA_CUMULATIVE_SUM:
      return made_by(make_cumulative_sum);
    case CORE_CUDA_ARG_SORT:
      return made_by(make_arg_sort);
    case CORE_CUDA_GATHER:
      return made_by(make_gather);
    case CORE_CUDA_SCATTER:
      return made_by(make_scatter);
    case CORE_CUDA_CHECK_INDICES:
      return made_by(make_check_indices);
    case CORE_CUDA_SPARSE_PRODUCT:
      return made_by(make_sparse_product);
    case CORE_CUDA_CTC:
      return made_by(make_ctc);
    case CORE_CUDA_POOLING:
      return made_by(make_pooling);
    case CORE_CUDA_BATCH_NORM:
      return made_by(make_batch_norm);
    default:
      return nullptr;
  }
}

}  // namespace mxcore::cuda
