// Matrix products by cuBLASLt. A Gemm keeps one algorithm and brings its own workspace, so it repeats its bits.
#include "core/backends/cuda/plugin/cublas.h"

#include <cublasLt.h>

#include <algorithm>
#include <string>

#include "core/backends/cuda/kernels/elements.h"
#include "core/backends/cuda/plugin/library.h"
#include "core/backends/cuda/plugin/runtime.h"
#include "core/backends/cuda/plugin/scaling.h"

namespace mxcore::cuda {

template <>
[[noreturn]] void fail_call(const char* function, cublasStatus_t status);

namespace {

struct Cublas {
  Library library;
  MXCORE_FUNCTION(version, cublasLtGetVersion);
  MXCORE_FUNCTION(status_name, cublasLtGetStatusName);
  MXCORE_FUNCTION(create, cublasLtCreate);
  MXCORE_FUNCTION(destroy, cublasLtDestroy);
  MXCORE_FUNCTION(create_layout, cublasLtMatrixLayoutCreate);
  MXCORE_FUNCTION(destroy_layout, cublasLtMatrixLayoutDestroy);
  MXCORE_FUNCTION(set_layout, cublasLtMatrixLayoutSetAttribute);
  MXCORE_FUNCTION(create_product, cublasLtMatmulDescCreate);
  MXCORE_FUNCTION(destroy_product, cublasLtMatmulDescDestroy);
  MXCORE_FUNCTION(set_product, cublasLtMatmulDescSetAttribute);
  MXCORE_FUNCTION(create_preference, cublasLtMatmulPreferenceCreate);
  MXCORE_FUNCTION(destroy_preference, cublasLtMatmulPreferenceDestroy);
  MXCORE_FUNCTION(set_preference, cublasLtMatmulPreferenceSetAttribute);
  MXCORE_FUNCTION(suggest, cublasLtMatmulAlgoGetHeuristic);
  MXCORE_FUNCTION(capability, cublasLtMatmulAlgoCapGetAttribute);
  MXCORE_FUNCTION(multiply, cublasLtMatmul);
};

const Cublas& cublas() {
  static const Cublas functions{Library::load("libcublasLt.so.13")};
  return functions;
}

/// What NVIDIA recommends for sm_90. More would not be used.
constexpr std::uint64_t most_workspace = 32 << 20;

/// The library checks the size, so `T` is named at each call.
template <class T, class Setter, class Handle, class Attribute>
void set(const Setter& setter, const Handle& handle, Attribute attribute, std::type_identity_t<T> value) {
  setter(handle.get(), attribute, static_cast<const void*>(&value), sizeof(T));
}

cudaDataType_t type_of(DType dtype) {
  if (dtype == DType::float64) return CUDA_R_64F;
  if (dtype == DType::float16) return CUDA_R_16F;
  if (dtype == DType::bfloat16) return CUDA_R_16BF;
  if (dtype != DType::float32) throw Failure(CORE_CUDA_REFUSED, "a product takes only floating types");
  return CUDA_R_32F;
}

/// Of matrices that are [rows, columns] after any transposition. A layout describes them as they are stored.
Owned<cublasLtMatrixLayout_t> layout_of(const GemmMatrices& matrices, DType dtype, std::int64_t rows,
                                        std::int64_t columns, std::int64_t batch) {
  const Cublas& api = cublas();
  if (matrices.transposed) std::swap(rows, columns);
  auto layout = created(api.create_layout, api.destroy_layout, type_of(dtype), rows, columns, matrices.leading);
  if (batch > 1) {
    set<std::int32_t>(api.set_layout, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(batch));
    set<std::int64_t>(api.set_layout, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrices.batch_stride);
  }
  return layout;
}

Owned<cublasLtMatmulDesc_t> product_of(const GemmProblem& problem, bool tf32) {
  const Cublas& api = cublas();
  const bool is_double = problem.dtype == DType::float64;
  const cublasComputeType_t single =
      tf32 && problem.dtype == DType::float32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  auto product = created(api.create_product, api.destroy_product, is_double ? CUBLAS_COMPUTE_64F : single,
                         is_double ? CUDA_R_64F : CUDA_R_32F);
  const auto operation = [](const GemmMatrices& matrices) { return matrices.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  set<std::int32_t>(api.set_product, product, CUBLASLT_MATMUL_DESC_TRANSA, operation(problem.a));
  set<std::int32_t>(api.set_product, product, CUBLASLT_MATMUL_DESC_TRANSB, operation(problem.b));
  if (problem.has_bias) {
    set<std::uint32_t>(api.set_product, product, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    // The heuristic learns the bias's alignment from this address, which nothing reads.
    set<std::uintptr_t>(api.set_product, product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, problem.alignment);
  }
  return product;
}

Owned<cublasLtMatmulPreference_t> preference_of(const GemmProblem& problem, std::uint64_t workspace_limit) {
  const Cublas& api = cublas();
  auto preference = created(api.create_preference, api.destroy_preference);
  set<std::uint64_t>(api.set_preference, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                     std::min(workspace_limit, most_workspace));
  // The other ways to split a sum round its parts to the result's type.
  set<std::uint32_t>(api.set_preference, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                     CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  const auto align = [&](cublasLtMatmulPreferenceAttributes_t attribute, const GemmMatrices& matrices, DType dtype) {
    const std::int64_t between = problem.batch > 1 ? matrices.batch_stride : 0;
    const std::int64_t bytes = widest_unit(problem.alignment | ((matrices.leading | between) * element_bytes(dtype)));
    set<std::uint32_t>(api.set_preference, preference, attribute, static_cast<std::uint32_t>(bytes));
  };
  align(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, problem.a, problem.dtype);
  align(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, problem.b, problem.dtype);
  align(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, problem.d, problem.result_dtype);
  align(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, problem.d, problem.result_dtype);
  return preference;
}

/// Whether C may be other memory than D. The heuristic is told no addresses, so it may suggest either kind.
bool adds_out_of_place(const cublasLtMatmulAlgo_t& algorithm) {
  std::int32_t does = 0;
  std::size_t written = 0;
  const cublasStatus_t status = cublas().capability.unchecked(&algorithm, CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT,
                                                              &does, sizeof(does), &written);
  return status == CUBLAS_STATUS_SUCCESS && does != 0;
}

class CublasGemm final : public Gemm {
 public:
  CublasGemm(cublasLtHandle_t handle, const GemmProblem& problem, bool tf32)
      : handle_(handle),
        problem_(problem),
        product_(product_of(problem, tf32)),
        a_(layout_of(problem.a, problem.dtype, problem.m, problem.k, problem.batch)),
        b_(layout_of(problem.b, problem.dtype, problem.k, problem.n, problem.batch)),
        d_(layout_of(problem.d, problem.result_dtype, problem.m, problem.n, problem.batch)) {}

  /// False if there is no algorithm.
  bool choose(std::uint64_t workspace_limit) {
    cublasLtMatmulHeuristicResult_t best{};
    int count = 0;
    const cublasStatus_t status =
        cublas().suggest.unchecked(handle_, product_.get(), a_.get(), b_.get(), d_.get(), d_.get(),
                                   preference_of(problem_, workspace_limit).get(), 1, &best, &count);
    // Either can be the answer to an epilogue that these types or this batch lack.
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || (status == CUBLAS_STATUS_INVALID_VALUE && problem_.has_bias)) {
      return false;
    }
    if (status != CUBLAS_STATUS_SUCCESS) fail_call("cublasLtMatmulAlgoGetHeuristic", status);
    if (count != 1 || best.state != CUBLAS_STATUS_SUCCESS) return false;
    algorithm_ = best.algo;
    workspace_bytes = best.workspaceSize;
    adds_out_of_place_ = adds_out_of_place(algorithm_);
    return true;
  }

  void run(const Queue& queue, const GemmOperands& operands, void* workspace) const override {
    const Cublas& api = cublas();
    if (problem_.has_bias)
      set<const void*>(api.set_product, product_, CUBLASLT_MATMUL_DESC_BIAS_POINTER, operands.bias);
    // C is not read when its factor is 0, but it must be given.
    const void* const addend = problem_.adds && adds_out_of_place_ ? operands.c : operands.d;
    if (problem_.adds && addend != operands.c) {
      copy_bytes(queue, operands.d, operands.c,
                 problem_.batch * problem_.m * problem_.n * element_bytes(problem_.result_dtype));
    }
    api.multiply(handle_, product_.get(), scaling(problem_.dtype, true), operands.a, a_.get(), operands.b, b_.get(),
                 scaling(problem_.dtype, problem_.adds), addend, d_.get(), operands.d, d_.get(), &algorithm_, workspace,
                 workspace_bytes, stream_of(queue));
  }

 private:
  cublasLtHandle_t handle_;
  GemmProblem problem_;
  Owned<cublasLtMatmulDesc_t> product_;
  Owned<cublasLtMatrixLayout_t> a_;
  Owned<cublasLtMatrixLayout_t> b_;
  Owned<cublasLtMatrixLayout_t> d_;
  cublasLtMatmulAlgo_t algorithm_{};
  bool adds_out_of_place_ = false;
};

class CublasLibrary final : public GemmLibrary {
 public:
  std::unique_ptr<Gemm> plan(const GemmProblem& problem, const core_cuda_options& options) const override {
    auto gemm = std::make_unique<CublasGemm>(handle_.get(), problem, options.tf32 != 0);
    const bool may_need_more = !problem.has_bias && options.workspace_limit < most_workspace;
    if (gemm->choose(options.workspace_limit) || (may_need_more && gemm->choose(most_workspace))) return gemm;
    return nullptr;
  }

  const char* name() const override { return "cublas"; }

 private:
  Owned<cublasLtHandle_t> handle_ = created(cublas().create, cublas().destroy);
};

}  // namespace

template <>
void fail_call(const char* function, cublasStatus_t status) {
  throw Failure(status == CUBLAS_STATUS_ALLOC_FAILED ? CORE_CUDA_OUT_OF_MEMORY : CORE_CUDA_FAILED,
                std::string(function) + ": " + cublas().status_name.unchecked(status));
}

std::int64_t cublas_version() { return static_cast<std::int64_t>(cublas().version.unchecked()); }

std::unique_ptr<GemmLibrary> make_cublas() { return std::make_unique<CublasLibrary>(); }

}  // namespace mxcore::cuda
