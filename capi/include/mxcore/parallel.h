/** The stages of a data-parallel step, for programs that bind executors themselves, and what ranks tell each other.
 *  A trainer does all this by itself. Everything here is since ABI 1.0.
 *
 *  `executors` are of one graph, with one for each device of this process.
 *  Every rank makes the calls marked "collective", in the same order, from one thread at a time. */
#ifndef MXCORE_PARALLEL_H
#define MXCORE_PARALLEL_H

#include "mxcore/common.h"
#include "mxcore/executor.h"
#include "mxcore/kvstore.h"
#include "mxcore/optimize.h"
#include "mxcore/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The option "threads" for each of `replicas` executors that run at once.
 *  @param threads  For all of them together; 0 for the default. */
CORE_API core_status core_executors_threads(int64_t threads, int64_t replicas, int64_t* each);
/** core_executor_forward() on all of them at once. */
CORE_API core_status core_executors_forward(core_executor* const* executors, int64_t count, int32_t training);
/** core_executor_backward() on all of them at once.
 *  @param output_gradients  Those of each executor in turn, as many for each; or NULL. */
CORE_API core_status core_executors_backward(core_executor* const* executors, int64_t count,
                                             const core_tensors* output_gradients);

/** Keeps the weights of executors in step, with each other and through a store with those of other ranks.
 *  One thread at a time may use it, its optimizer and its store; a second gets an error. */
typedef struct core_replicas core_replicas;

/** Collective. Gives every executor of every rank the weights of rank 0's first.
 *  @param weights  The names of the stored variables, with NULL at the end. Those that have a gradient are trained.
 *  @param kvstore  NULL for one process. Its compression is taken as it is now.
 *  @param options  "threads", for the executors together; "loss_scale" and "loss_scale_period", if they have the
 *                  precision "float16". */
CORE_API core_status core_replicas_create(core_executor* const* executors, int64_t count, const char* const* weights,
                                          core_optimizer* optimizer, core_kvstore* kvstore, const char* const* options,
                                          core_replicas** out);
CORE_API void core_replicas_free(core_replicas* replicas);

/** Collective, unless the store is asynchronous. Leaves in the first executor's gradients their sums over the
 *  executors and over synchronous ranks. */
CORE_API core_status core_replicas_reduce(core_replicas* replicas, core_executor* const* executors, int64_t count);
/** The same while it runs the backward passes of a graph that ends in losses. */
CORE_API core_status core_replicas_backward(core_replicas* replicas, core_executor* const* executors, int64_t count);
/** Updates the weights of all the executors with the reduced gradients. */
CORE_API core_status core_replicas_update(core_replicas* replicas, core_executor* const* executors, int64_t count);

/** This process's number among the ranks that mpiexec has started, from 0, and how many there are. Collective, if it is
 *  the first call that needs MPI. Without a launcher they are 0 and 1, and MPI is not loaded. */
CORE_API core_status core_ranks_place(int64_t* rank, int64_t* ranks);
/** Collective. Each rank's `text`, by rank.
 *  @param purpose  A noun phrase. Ranks that differ in it all get an error that shows both. */
CORE_API core_status core_ranks_gather(const char* purpose, const char* text, core_strings** out);

#ifdef __cplusplus
}
#endif
#endif
