// Marks for code that a GPU's kernels share with the processor.
#pragma once

#ifdef __CUDACC__
/// The function can be called on both sides. It may use the standard library's constexpr functions and <cmath>.
#define MXCORE_HOST_DEVICE __host__ __device__
#else
#define MXCORE_HOST_DEVICE
#endif
