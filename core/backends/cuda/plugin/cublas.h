#pragma once

#include "core/backends/cuda/kernels/gemm.h"

namespace mxcore::cuda {

/// Loads cuBLASLt, which no plug-in can do without.
std::int64_t cublas_version();

/// For the current device. It outlives its Gemms, and they all serve one thread at a time.
std::unique_ptr<GemmLibrary> make_cublas();

}  // namespace mxcore::cuda
