/** Where the time goes. Everything here is since ABI 1.0. */
#ifndef MXCORE_PROFILER_H
#define MXCORE_PROFILER_H

#include "mxcore/common.h"

#ifdef __cplusplus
extern "C" {
#endif

/** While it is started, it times every step that any thread of the process runs: those of predictors, executors,
 *  trainers, optimizers, metrics and eager calls. Results do not change. A device that queues its work is waited for
 *  round each step, which slows it. Threads may share a profiler, and several may record at once. */
typedef struct core_profiler core_profiler;

/** It begins started. */
CORE_API core_status core_profiler_create(core_profiler** out);
CORE_API void core_profiler_free(core_profiler* profiler);

/** Stops recording, and keeps what has been recorded. Does nothing if it is stopped. */
CORE_API core_status core_profiler_stop(core_profiler* profiler);
/** Goes on recording. Does nothing if it is started. */
CORE_API core_status core_profiler_start(core_profiler* profiler);

/** How many different steps it has seen. They are numbered in the order in which they first ran. */
CORE_API core_status core_profiler_count(const core_profiler* profiler, int64_t* count);
/** @param names    The phase, the node ("" if there is none), the kernel and the device; later versions may add more.
 *                  A phase is "forward", "backward", "reduce", "update", "metric", "eager" or "prepare".
 *  @param seconds  Of all the calls together.
 *  @param flops    Of one call: two for each multiply-add of a convolution, matrix product or recurrence computed the
 *                  plain way. 0 for other steps. */
CORE_API core_status core_profiler_step(const core_profiler* profiler, int64_t index, core_strings** names,
                                        int64_t* calls, double* seconds, double* flops);

/** One string for people to read, with milliseconds and GFLOP/s.
 *  @param options  "by" is what a line sums: "step", "kernel" or "phase". "runs" divides the times and the calls. */
CORE_API core_status core_profiler_table(const core_profiler* profiler, const char* const* options,
                                         core_strings** table);
/** Writes the first million calls as a Chrome trace, for Perfetto or chrome://tracing. */
CORE_API core_status core_profiler_save_trace(const core_profiler* profiler, const char* path);

#ifdef __cplusplus
}
#endif
#endif
