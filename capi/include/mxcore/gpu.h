/** NVIDIA's GPUs, which are the devices "gpu:0", "gpu:1" and so on. Everything here is since ABI 1.0.
 *
 *  A call that computes on a GPU only queues its work, on that GPU's one stream. Whatever reads the result to the host
 *  waits for it, and reports any fault in it. Any thread may call these functions. */
#ifndef MXCORE_GPU_H
#define MXCORE_GPU_H

#include "mxcore/common.h"

#ifdef __cplusplus
extern "C" {
#endif

/** 0 if the plug-in, the driver or one of NVIDIA's libraries is missing. core_device_wait("gpu:0") then says which. */
CORE_API core_status core_gpu_count(int64_t* gpus);
/** core_device_wait() for every GPU that this process has used. */
CORE_API core_status core_gpu_wait_all(void);

/** The GPU's cudaStream_t, as a number. Before a tensor comes in through DLPack, its library must make this stream wait
 *  for its own work on that. */
CORE_API core_status core_gpu_stream(const char* device, uint64_t* stream);
/** Makes later work on another cudaStream_t of that GPU wait for all that is now queued, as a tensor needs that goes
 * out through DLPack. The host does not wait. The receiver's work must be done before it lets go of the tensor. */
CORE_API core_status core_gpu_precede_stream(const char* device, uint64_t stream);

#ifdef __cplusplus
}
#endif
#endif
