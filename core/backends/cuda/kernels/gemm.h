// Matrix products in cuBLAS's own terms, so that the host's stand-in in the tests gets the very numbers that it gets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/backends/cuda/kernels/kernel.h"
#include "core/base/dtype.h"

namespace mxcore::cuda {

/// Column-major matrices, one for each member of a batch. Distances count elements.
struct GemmMatrices {
  /// Between columns, as they are stored.
  std::int64_t leading = 0;
  std::int64_t batch_stride = 0;
  bool transposed = false;
};

/// D [m, n] = A [m, k] B [k, n], plus C if `adds`, plus a bias [m] in each column if `has_bias`. C is laid out like D,
/// and either is D or has no gaps in its batch. Sums are float64 for float64, and otherwise float32.
struct GemmProblem {
  DType dtype = DType::float32;
  /// That of C, D and the bias: `dtype`, or float32 for a 16-bit one.
  DType result_dtype = dtype;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  /// At most `most_gemm_batch`.
  std::int64_t batch = 1;
  GemmMatrices a;
  GemmMatrices b;
  GemmMatrices d;
  bool adds = false;
  bool has_bias = false;
  /// Of each address, in bytes.
  std::int64_t alignment = CORE_CUDA_OPERAND_ALIGNMENT;
};

/// What a grid has along its third axis.
inline constexpr std::int64_t most_gemm_batch = 65535;

struct GemmOperands {
  const void* a = nullptr;
  const void* b = nullptr;
  const void* c = nullptr;
  const void* bias = nullptr;
  void* d = nullptr;
};

class Gemm {
 public:
  virtual ~Gemm() = default;

  /// Gives the same bits in every run. The workspace is aligned as a block is.
  virtual void run(const Queue& queue, const GemmOperands& operands, void* workspace) const = 0;

  std::size_t workspace_bytes = 0;
};

class GemmLibrary {
 public:
  virtual ~GemmLibrary() = default;

  /// Null if it has no algorithm, which is to be expected only with a bias.
  virtual std::unique_ptr<Gemm> plan(const GemmProblem& problem, const core_cuda_options& options) const = 0;
  virtual const char* name() const = 0;
};

/// A kernel of CORE_CUDA_MATMUL, CORE_CUDA_CONVOLUTION or CORE_CUDA_RECURRENT that needs no library but this one. Null
/// for any other kind.
std::unique_ptr<Kernel> make_product_kernel(int kind, const void* description, const core_cuda_options& options,
                                            const GemmLibrary& library);

}  // namespace mxcore::cuda
