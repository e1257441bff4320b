#include "core/backends/cuda/kernels/products.h"

#include <string>

#include "core/backends/cuda/kernels/divisor.h"

namespace mxcore::cuda {
namespace {

template <class Stored, int Lanes>
struct ApplyEpilogue {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    using Elements = Pack<Stored, Lanes>;
    using Sums = Pack<Real<Stored>, Lanes>;
    Sums total = converted_pack<Real<Stored>>(load<Elements>(sums, index));
    const auto add = [&](const void* elements, std::int64_t at) {
      const Sums more = converted_pack<Real<Stored>>(load<Elements>(elements, at));
      MXCORE_UNROLL
      for (int lane = 0; lane < Lanes; ++lane) total[lane] += more[lane];
    };
    if (epilogue.bias != nullptr) add(epilogue.bias, packs_in_row.divide(index).remainder);
    if (epilogue.addend != nullptr) add(epilogue.addend, index);
    MXCORE_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) total[lane] = epilogue.has_relu && total[lane] < 0 ? 0 : total[lane];
    store(output, index, converted_pack<Stored>(total));
  }

  Epilogue epilogue;
  Divisor packs_in_row;
  const void* sums;
  void* output;
};

class MatMul final : public ProductKernel {
 public:
  MatMul(const core_cuda_matmul& matmul, const ProductSettings& settings) : matmul_(matmul), problem_(as_gemm(matmul)) {
    name = std::string(settings.library.name()) + " matmul";
    if (!plan_pieces(settings)) {
      problem_.has_bias = false;
      plan_pieces(settings);
    }
    add_gemm_workspace();
  }

  void launch(const Queue& queue, const core_cuda_operands& operands) const override {
    Epilogue epilogue(matmul_.epilogue, operands);
    void* const output = operands.writes[0];
    const DType dtype = problem_.dtype;
    for (std::int64_t first = 0; first < matmul_.batch; first += piece) {
      multiply(first + piece <= matmul_.batch ? whole_ : last_, queue, operands,
               {.a = advanced(operands.reads[1], dtype, first * problem_.a.batch_stride),
                .b = advanced(operands.reads[0], dtype, first * problem_.b.batch_stride),
                .c = advanced(epilogue.addend, dtype, first * problem_.d.batch_stride),
                .bias = problem_.has_bias ? epilogue.bias : nullptr,
                .d = advanced(output, dtype, first * problem_.d.batch_stride)});
    }
    // The relu is ours, since cuBLASLt does not promise that its own keeps a NaN.
    epilogue.addend = nullptr;
    if (problem_.has_bias) epilogue.bias = nullptr;
    if (epilogue.is_empty()) return;
    apply_epilogue(queue, dtype, matmul_.batch * matmul_.m * matmul_.n, matmul_.n, epilogue, output, output);
  }

 private:
  /// So many members of the batch go together. Each piece is aligned as the first is.
  static constexpr std::int64_t piece = most_gemm_batch / 16 * 16;

  bool plan_pieces(const ProductSettings& settings) {
    const auto plan_for = [&](std::int64_t batch, const Gemm*& gemm) {
      problem_.batch = batch;
      gemm = plan(settings, problem_);
      return gemm != nullptr;
    };
    return (matmul_.batch < piece || plan_for(piece, whole_)) &&
           (matmul_.batch % piece == 0 || plan_for(matmul_.batch % piece, last_));
  }

  core_cuda_matmul matmul_;
  GemmProblem problem_;
  const Gemm* whole_ = nullptr;
  const Gemm* last_ = nullptr;
};

/// Narrow groups would make matrices that fill no tile, out of columns many times the size of the data.
bool suits_direct_kernels(const core_cuda_convolution& convolution) {
  constexpr std::int64_t narrow = 8;
  const std::int64_t groups = convolution.groups;
  return groups > most_gemm_batch ||
         (groups > 1 && convolution.channels <= narrow * groups && convolution.filters <= narrow * groups);
}

}  // namespace

const Gemm* ProductKernel::plan(const ProductSettings& settings, const GemmProblem& problem) {
  std::unique_ptr<Gemm> gemm = settings.library.plan(problem, settings.options);
  if (gemm) return gemms_.emplace_back(std::move(gemm)).get();
  if (problem.has_bias) return nullptr;
  throw Failure(CORE_CUDA_FAILED, std::string(settings.library.name()) + " has no algorithm for a product of " +
                                      std::to_string(problem.m) + " by " + std::to_string(problem.k) + " and " +
                                      std::to_string(problem.k) + " by " + std::to_string(problem.n));
}

void ProductKernel::add_gemm_workspace() {
  std::size_t most = 0;
  for (const std::unique_ptr<Gemm>& gemm : gemms_) most = std::max(most, gemm->workspace_bytes);
  gemm_workspace_ = add_workspace(most);
}

void ProductKernel::multiply(const Gemm* gemm, const Queue& queue, const core_cuda_operands& operands,
                             const GemmOperands& matrices) const {
  gemm->run(queue, matrices, gemm->workspace_bytes == 0 ? nullptr : in_workspace<std::byte>(operands, gemm_workspace_));
}

GemmProblem as_gemm(const core_cuda_matmul& matmul) {
  // Read as column-major, a row-major matrix is its transpose, and (left right)' = right' left'.
  const bool left_transposed = matmul.left_transposed != 0;
  const bool right_transposed = matmul.right_transposed != 0;
  return {.dtype = static_cast<DType>(matmul.dtype),
          .m = matmul.n,
          .n = matmul.m,
          .k = matmul.k,
          .batch = matmul.batch,
          .a = {right_transposed ? matmul.k : matmul.n, matmul.k * matmul.n, right_transposed},
          .b = {left_transposed ? matmul.m : matmul.k, matmul.m * matmul.k, left_transposed},
          .d = {matmul.n, matmul.m * matmul.n},
          .adds = matmul.epilogue.has_addend != 0,
          .has_bias = matmul.epilogue.has_bias != 0};
}

void apply_epilogue(const Queue& queue, DType dtype, std::int64_t count, std::int64_t columns, const Epilogue& epilogue,
                    const void* sums, void* output) {
  const std::int64_t run = epilogue.bias != nullptr ? columns : count;
  with_floating_pack(dtype, run, [&]<class Stored, int Lanes>() {
    launch_each(queue, count / Lanes, ApplyEpilogue<Stored, Lanes>{epilogue, Divisor(run / Lanes), sums, output});
  });
}

std::unique_ptr<Kernel> make_product_kernel(int kind, const void* description, const core_cuda_options& options,
                                            const GemmLibrary& library) {
  const ProductSettings settings{library, options};
  if (kind == CORE_CUDA_MATMUL) {
    return std::make_unique<MatMul>(*static_cast<const core_cuda_matmul*>(description), settings);
  }
  if (kind == CORE_CUDA_CONVOLUTION) {
    const auto& convolution = *static_cast<const core_cuda_convolution*>(description);
    return suits_direct_kernels(convolution) ? make_direct_convolution(convolution)
                                             : make_column_convolution(convolution, settings);
  }
  if (kind != CORE_CUDA_RECURRENT) return nullptr;
  const auto& recurrent = *static_cast<const core_cuda_recurrent*>(description);
  const auto dtype = static_cast<DType>(recurrent.dtype);
  if (dtype != real_dtype(dtype)) throw Failure(CORE_CUDA_REFUSED, "this recurrence has no kernel for 16-bit floats");
  return recurrent.pass == CORE_CUDA_GRADIENT ? make_recurrence_gradient(recurrent, settings)
                                              : make_recurrence(recurrent, settings);
}

}  // namespace mxcore::cuda
