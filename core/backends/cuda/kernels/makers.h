// What `make_own_kernel` chooses among, and what those functions share.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "core/backends/cuda/kernels/kernel.h"

namespace mxcore::cuda {

// The values of the primitives' enumerations. Their own headers bring in more of libcore than a plug-in links.
enum class ReductionCode : std::uint8_t { sum, product, maximum, minimum };
enum class PoolCode : std::uint8_t { maximum, mean_of_window, mean_of_covered };
inline constexpr std::int32_t descending_code = 1;
inline constexpr std::int32_t normal_code = 1;
inline constexpr std::int32_t adding_code = 1;

/// A Kernel that calls `launches(queue, operands)`.
template <class Launches>
std::unique_ptr<Kernel> kernel_of(const char* name, std::size_t workspace_bytes, Launches launches) {
  struct Made final : Kernel {
    explicit Made(Launches given) : call(std::move(given)) {}
    void launch(const Queue& queue, const core_cuda_operands& operands) const override { call(queue, operands); }

    Launches call;
  };
  std::unique_ptr<Kernel> kernel = std::make_unique<Made>(std::move(launches));
  kernel->name = name;
  kernel->workspace_bytes = workspace_bytes;
  return kernel;
}

std::unique_ptr<Kernel> make_chain(const core_cuda_chain& chain);
std::unique_ptr<Kernel> make_multi_chain(const core_cuda_multi_chain& chain);
std::unique_ptr<Kernel> make_copy(const core_cuda_copy& copy);
std::unique_ptr<Kernel> make_iota(const core_cuda_iota& iota);
std::unique_ptr<Kernel> make_random(const core_cuda_random& random);
/// Floating results are divided by `divisor`.
std::unique_ptr<Kernel> make_reduce(const core_cuda_reduce& reduce, std::int64_t divisor = 1);
std::unique_ptr<Kernel> make_arg_reduce(const core_cuda_along_axis& axis);
std::unique_ptr<Kernel> make_softmax(const core_cuda_along_axis& axis);
std::unique_ptr<Kernel> make_cumulative_sum(const core_cuda_along_axis& axis);
std::unique_ptr<Kernel> make_arg_sort(const core_cuda_along_axis& axis);
std::unique_ptr<Kernel> make_gather(const core_cuda_indexing& indexing);
std::unique_ptr<Kernel> make_scatter(const core_cuda_indexing& indexing);
std::unique_ptr<Kernel> make_check_indices(const core_cuda_check_indices& check);
std::unique_ptr<Kernel> make_sparse_product(const core_cuda_sparse_product& product);
std::unique_ptr<Kernel> make_ctc(const core_cuda_ctc& ctc);
std::unique_ptr<Kernel> make_pooling(const core_cuda_pooling& pooling);
std::unique_ptr<Kernel> make_batch_norm(const core_cuda_batch_norm& norm);

}  // namespace mxcore::cuda
