/** The store, through which devices and the ranks of an MPI job keep tensors in step. Everything here is since ABI 1.0.
 */
#ifndef MXCORE_KVSTORE_H
#define MXCORE_KVSTORE_H

#include "mxcore/common.h"
#include "mxcore/optimize.h"
#include "mxcore/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Dense or row-sparse tensors by key. A tensor's name in a list is its key, and a key may occur several times, as for
 *  one tensor on each device. One thread at a time may use it; a second gets an error.
 *
 *  In a distributed store every rank makes the calls marked "collective", in the same order and with the same keys and
 *  types; so too pushes, unless the store is "dist_async". That order spans all the stores and trainers of a process.
 *  Ranks that disagree all get CORE_INVALID_ARGUMENT, and may go on. A peer that has ended or fallen silent is a
 *  CORE_DEVICE_ERROR, after which the process should exit. */
typedef struct core_kvstore core_kvstore;

/** Collective. A distributed store loads MPI, and starts it unless the program has.
 *  @param type     "local" or "device" within a process, "dist_sync" or "dist_async" between ranks. "dist",
 *                  "dist_device_sync" and "dist_sync_device" are synchronous too. "nccl" sums tensors on GPUs through
 *                  NCCL, within a process and between any ranks that a launcher has started.
 *  @param options  "timeout": the seconds of silence after which a rank counts as dead. */
CORE_API core_status core_kvstore_create(const char* type, const char* const* options, core_kvstore** out);
/** Waits for no peer. */
CORE_API void core_kvstore_free(core_kvstore* store);

/** As it was given, in lower case. */
CORE_API core_status core_kvstore_type(const core_kvstore* store, const char** type);
/** 0 in a store that is not distributed. */
CORE_API core_status core_kvstore_rank(const core_kvstore* store, int64_t* rank);
/** The number of ranks; 1 in a store that is not distributed. */
CORE_API core_status core_kvstore_num_workers(const core_kvstore* store, int64_t* count);

/** Collective. Stores a copy of rank 0's first value for each key, which must be new. */
CORE_API core_status core_kvstore_init(core_kvstore* store, const core_tensors* values);
/** Collective. The same for keys that exist. No optimizer sees it. */
CORE_API core_status core_kvstore_assign(core_kvstore* store, const core_tensors* values);
/** Sums each key's values, and in a synchronous store those of all ranks. The sum is a gradient for the optimizer, or
 *  if there is none replaces the stored value. Many keys in one call travel together, which is faster. */
CORE_API core_status core_kvstore_push(core_kvstore* store, const core_tensors* values);
/** Copies the stored values into `outs`, which may have any device, dtype and storage. */
CORE_API core_status core_kvstore_pull(core_kvstore* store, const core_tensors* outs);
/** A push and then a pull. With no optimizer, and the values for `outs`, that is an all-reduce. */
CORE_API core_status core_kvstore_pushpull(core_kvstore* store, const core_tensors* values, const core_tensors* outs);
/** Collective. An init, and then a pull of those keys. */
CORE_API core_status core_kvstore_broadcast(core_kvstore* store, const core_tensors* values, const core_tensors* outs);
/** Makes each of `outs`, which are row-sparse, store just some rows of its key's value.
 *  @param row_ids  One tensor for each of `outs`, of ids in any order and maybe repeated. Their names are ignored. */
CORE_API core_status core_kvstore_row_sparse_pull(core_kvstore* store, const core_tensors* outs,
                                                  const core_tensors* row_ids);
/** Collective. Returns when every rank has called it, and so when all their earlier pushes have been applied. */
CORE_API core_status core_kvstore_barrier(core_kvstore* store);

/** Collective. Pushes go through the optimizer from now on, with the keys as its names; with NULL they replace values
 *  again. Later changes to its options take effect. */
CORE_API core_status core_kvstore_set_optimizer(core_kvstore* store, core_optimizer* optimizer);
/** Writes the optimizer's state for all keys as core_optimizer_save_state() does. Any one rank may call it. */
CORE_API core_status core_kvstore_save_optimizer_states(core_kvstore* store, const char* path);
/** Collective. Replaces that state by a file's, which only rank 0 reads. */
CORE_API core_status core_kvstore_load_optimizer_states(core_kvstore* store, const char* path);

/** Sets the form in which later pushes travel, in any store but a "local" one.
 *  @param options  "type", which is "none", "bfloat16" or "2bit", and for the last, "threshold". */
CORE_API core_status core_kvstore_set_gradient_compression(core_kvstore* store, const char* const* options);

#ifdef __cplusplus
}
#endif
#endif
