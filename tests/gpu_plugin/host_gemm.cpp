#include "tests/gpu_plugin/host_gemm.h"

#include <cstring>
#include <vector>

#include "core/backends/cuda/kernels/products.h"

namespace mxcore::test_gpu {
namespace {

using namespace cuda;

void require(bool holds, const char* complaint) {
  if (!holds) throw Failure(CORE_CUDA_FAILED, complaint);
}

/// One member of a batch of [rows, columns], dense and column-major.
template <class T>
std::vector<T> unpacked(const void* elements, DType dtype, const GemmMatrices& matrices, std::int64_t member,
                        std::int64_t rows, std::int64_t columns) {
  std::vector<T> dense(rows * columns);
  const std::int64_t down = matrices.transposed ? matrices.leading : 1;
  const std::int64_t across = matrices.transposed ? 1 : matrices.leading;
  with_floating_type(dtype, [&](auto stored) {
    const auto* const first = static_cast<const decltype(stored)*>(elements) + (member * matrices.batch_stride);
    for (std::int64_t column = 0; column < columns; ++column) {
      for (std::int64_t row = 0; row < rows; ++row) {
        dense[(column * rows) + row] = converted<T>(first[(row * down) + (column * across)]);
      }
    }
  });
  return dense;
}

/// The fixed length lets the compiler use vectors.
template <class T>
void add_multiple(T* __restrict sums, const T* __restrict terms, T factor, std::int64_t count) {
  constexpr std::int64_t run = 8;
  std::int64_t at = 0;
  for (; at + run <= count; at += run) {
    for (std::int64_t lane = 0; lane < run; ++lane) sums[at + lane] += terms[at + lane] * factor;
  }
  for (; at < count; ++at) sums[at] += terms[at] * factor;
}

class HostGemm final : public Gemm {
 public:
  explicit HostGemm(const GemmProblem& problem) : problem_(problem) { workspace_bytes = problem.k % 2 == 0 ? 0 : 100; }

  void run(const Queue& /*queue*/, const GemmOperands& operands, void* workspace) const override {
    require((operands.c != nullptr) == problem_.adds && (operands.bias != nullptr) == problem_.has_bias,
            "a product has other operands than were planned");
    for (const void* const address :
         {operands.a, operands.b, operands.c, operands.bias, static_cast<const void*>(operands.d)}) {
      require(is_aligned(address, problem_.alignment), "a matrix is less aligned than was promised");
    }
    require(is_aligned(workspace, CORE_CUDA_BLOCK_ALIGNMENT), "a product's workspace is not aligned");
    if (workspace_bytes != 0) std::memset(workspace, 0xFF, workspace_bytes);
    for (std::int64_t member = 0; member < problem_.batch; ++member) {
      problem_.dtype == DType::float64 ? multiply<double>(operands, member) : multiply<float>(operands, member);
    }
  }

 private:
  template <class T>
  void multiply(const GemmOperands& operands, std::int64_t member) const {
    const std::int64_t m = problem_.m;
    const std::int64_t n = problem_.n;
    const std::int64_t k = problem_.k;
    const std::vector<T> a = unpacked<T>(operands.a, problem_.dtype, problem_.a, member, m, k);
    const std::vector<T> b = unpacked<T>(operands.b, problem_.dtype, problem_.b, member, k, n);
    std::vector<T> d(m * n);
    for (std::int64_t column = 0; column < n; ++column) {
      for (std::int64_t at = 0; at < k; ++at) add_multiple(&d[column * m], &a[at * m], b[(column * k) + at], m);
    }
    const auto add = [&](const void* elements, const GemmMatrices& matrices) {
      add_multiple<T>(d.data(), unpacked<T>(elements, problem_.result_dtype, matrices, member, m, n).data(), 1, m * n);
    };
    if (problem_.adds) add(operands.c, problem_.d);
    if (problem_.has_bias) add(operands.bias, {});
    with_floating_type(problem_.result_dtype, [&](auto stored) {
      using Stored = decltype(stored);
      Stored* const first = static_cast<Stored*>(operands.d) + (member * problem_.d.batch_stride);
      for (std::int64_t column = 0; column < n; ++column) {
        for (std::int64_t row = 0; row < m; ++row) {
          first[(column * problem_.d.leading) + row] = converted<Stored>(d[(column * m) + row]);
        }
      }
    });
  }

  GemmProblem problem_;
};

class HostGemmLibrary final : public GemmLibrary {
 public:
  std::unique_ptr<Gemm> plan(const GemmProblem& problem, const core_cuda_options& /*options*/) const override {
    require(problem.m > 0 && problem.n > 0 && problem.k > 0 && problem.batch > 0 && problem.batch <= most_gemm_batch,
            "a product is empty, or its batch is too large");
    require(problem.a.leading >= (problem.a.transposed ? problem.k : problem.m) &&
                problem.b.leading >= (problem.b.transposed ? problem.n : problem.k) && problem.d.leading >= problem.m,
            "a leading dimension is less than the rows of its matrix");
    require(!problem.d.transposed, "a product's result is transposed");
    require(problem.result_dtype == problem.dtype || problem.result_dtype == real_dtype(problem.dtype),
            "a product's result has a dtype that its factors cannot give");
    if (problem.has_bias && problem.m % 2 != 0) return nullptr;
    return std::make_unique<HostGemm>(problem);
  }

  const char* name() const override { return "host"; }
};

}  // namespace

const GemmLibrary& host_gemm() {
  static const HostGemmLibrary library;
  return library;
}

}  // namespace mxcore::test_gpu
