// What cudnn/ offers, or no_cudnn.cpp in its place.
#pragma once

#include "core/backends/cuda/kernels/kernel.h"

namespace mxcore::cuda {

/// 0 without the library.
std::int64_t cudnn_version();

/// For the current device, which is `device`. Null where one of our own kernels is to do the work: without the library,
/// where it lacks the meaning or the options rule out all that it has, and where ours saves a pass over the data.
std::unique_ptr<Kernel> make_cudnn_kernel(int device, int kind, const void* description,
                                          const core_cuda_options& options);

}  // namespace mxcore::cuda
