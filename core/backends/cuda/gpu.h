// NVIDIA's GPUs as the rest of libcore sees them. The plug-in is loaded by the first call that needs it.
#pragma once

#include "core/backends/cuda/plugin/table.h"
#include "core/base/error.h"
#include "core/tensor/stream_device.h"

namespace mxcore::cuda {

/// 0 if the plug-in, the driver or a library is missing.
int gpu_count();

/// "gpu:`index`", whose back end is registered on first use. Fails with Fault::device and a message that says what is
/// missing.
Device& find_gpu(int index);

/// Waits for each GPU that this process has used, and then throws the first of their faults. It loads nothing.
void wait_for_used_gpus();
/// Makes the GPU's next wait, or one that is under way, throw `error`. Any thread may call it.
void report_fault(Device& gpu, const Error& error);

/// Fails as `find_gpu` does, and in a process that was forked after the first use of a GPU.
const core_cuda& plugin();
/// Turns a status of the table into an Error with the plug-in's words.
void check(int status);

/// `stream` is of a GPU.
core_cuda_stream* handle_of(Stream& stream);
/// Later work on another library's cudaStream_t waits for all that the GPU's main stream has now.
void precede_native_stream(StreamDevice& gpu, void* native_stream);

}  // namespace mxcore::cuda
