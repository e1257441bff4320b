#pragma once

#include "tests/core/support/programs.h"

namespace mxcore::test {

/// A case whose inputs are made only if it runs.
struct KernelCase {
  std::string name;
  std::vector<DType> dtypes;
  std::function<Tensors(DType)> inputs;
  Builder builder;
  /// Whether the results must equal the reference's, with no tolerance.
  bool is_exact = false;
};

inline const std::vector<DType> floating_dtypes = {DType::float32, DType::float64, DType::float16, DType::bfloat16};

/// Sizes, dtypes and values that take the GPU's own kernels down each of their paths: vectors and tails, several
/// blocks, lines that are cut, every pass of a sort, NaN and ties.
std::vector<KernelCase> kernel_cases();

}  // namespace mxcore::test
