#pragma once

#include "core/backends/cuda/kernels/gemm.h"

namespace mxcore::test_gpu {

/// Stands in for cuBLASLt, and refuses what that would. Like it, it has no bias for some problems, and wants a
/// workspace.
const cuda::GemmLibrary& host_gemm();

}  // namespace mxcore::test_gpu
