// What the kernels that are built on matrix products share.
#pragma once

#include <vector>

#include "core/backends/cuda/kernels/elements.h"
#include "core/backends/cuda/kernels/gemm.h"

namespace mxcore::cuda {

struct ProductSettings {
  const GemmLibrary& library;
  const core_cuda_options& options;
};

/// Owns its Gemms, which take turns in one part of the workspace.
class ProductKernel : public Kernel {
 protected:
  /// Null only for a problem with a bias.
  const Gemm* plan(const ProductSettings& settings, const GemmProblem& problem);
  /// After the last `plan`.
  void add_gemm_workspace();
  void multiply(const Gemm* gemm, const Queue& queue, const core_cuda_operands& operands,
                const GemmOperands& matrices) const;

 private:
  std::vector<std::unique_ptr<Gemm>> gemms_;
  std::size_t gemm_workspace_ = 0;
};

/// A row-major product, but for its relu. Its right operand is A, and its left is B.
GemmProblem as_gemm(const core_cuda_matmul& matmul);

/// The dtype of Real.
constexpr DType real_dtype(DType dtype) { return dtype == DType::float64 ? dtype : DType::float32; }

/// Null stays null.
inline void* advanced(void* elements, DType dtype, std::int64_t count) {
  return elements == nullptr ? nullptr : static_cast<std::byte*>(elements) + (count * element_bytes(dtype));
}

/// The operands of an epilogue. What it lacks is null.
struct Epilogue {
  Epilogue() = default;
  /// They follow the two factors.
  Epilogue(const core_cuda_epilogue& has, const core_cuda_operands& operands)
      : bias(has.has_bias != 0 ? operands.reads[2] : nullptr),
        addend(has.has_addend != 0 ? operands.reads[has.has_bias != 0 ? 3 : 2] : nullptr),
        has_relu(has.has_relu != 0) {}

  bool is_empty() const { return bias == nullptr && addend == nullptr && !has_relu; }

  /// What to store at `index`, which is in `column`.
  template <class Stored>
  MXCORE_HOST_DEVICE Stored applied(Real<Stored> sum, std::int64_t index, std::int64_t column) const {
    if (bias != nullptr) sum += converted<Real<Stored>>(static_cast<const Stored*>(bias)[column]);
    if (addend != nullptr) sum += converted<Real<Stored>>(static_cast<const Stored*>(addend)[index]);
    return converted<Stored>(has_relu && sum < 0 ? 0 : sum);
  }

  void* bias = nullptr;
  void* addend = nullptr;
  bool has_relu = false;
};

/// An epilogue as a pass of its own, over dense [count / columns, columns]. `output` may be `sums` or the addend.
void apply_epilogue(const Queue& queue, DType dtype, std::int64_t count, std::int64_t columns, const Epilogue& epilogue,
                    const void* sums, void* output);

std::unique_ptr<Kernel> make_column_convolution(const core_cuda_convolution& convolution,
                                                const ProductSettings& settings);
std::unique_ptr<Kernel> make_direct_convolution(const core_cuda_convolution& convolution);
/// These two take float32 and float64.
std::unique_ptr<Kernel> make_recurrence(const core_cuda_recurrent& recurrent, const ProductSettings& settings);
std::unique_ptr<Kernel> make_recurrence_gradient(const core_cuda_recurrent& recurrent, const ProductSettings& settings);

}  // namespace mxcore::cuda
