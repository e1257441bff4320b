// NVIDIA's GPUs as the rest of libcore sees them. The plug-in is loaded by the first call that needs it.
#pragma once

#include <memory>

#include "core/backends/backend.h"
#include "core/backends/cuda/plugin/table.h"
#include "core/tensor/stream_device.h"

namespace mxcore::cuda {

/// 0 if the plug-in, the driver or a library is missing.
int gpu_count();

/// The back end of "gpu:`index`", for `find_device`. Fails with Fault::device and a message that says what is missing.
std::unique_ptr<Backend> make_gpu_backend(int index);

/// Fails in the same way, and in a process that was forked after the first use of a GPU.
const core_cuda& plugin();
/// Turns a status of the table into an Error with the plug-in's words.
void check(int status);

/// `stream` is of a GPU.
core_cuda_stream* handle_of(Stream& stream);
/// Later work on another library's cudaStream_t waits for all that the GPU's main stream has now.
void precede_native_stream(StreamDevice& gpu, void* native_stream);

}  // namespace mxcore::cuda
