/** Metrics, and the trainer with its checkpoints. Everything here is since ABI 1.0. */
#ifndef MXCORE_TRAIN_H
#define MXCORE_TRAIN_H

#include "mxcore/common.h"
#include "mxcore/data.h"
#include "mxcore/kvstore.h"
#include "mxcore/model.h"
#include "mxcore/optimize.h"
#include "mxcore/symbol.h"
#include "mxcore/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A running sum and count, kept on the device of the outputs that it is given.
 *  One thread at a time may use it; a second gets an error. */
typedef struct core_metric core_metric;

CORE_API core_status core_metric_create(const char* name, const char* const* options, core_metric** out);
CORE_API void core_metric_free(core_metric* metric);

/** Adds a batch. Labels and outputs are paired by position, and their last `padding` rows are left out.
 *  @param labels  NULL for a metric that reads none. */
CORE_API core_status core_metric_update(core_metric* metric, const core_tensors* labels, const core_tensors* outputs,
                                        int64_t padding);
/** The name to report it under, such as "top_k_accuracy_5". */
CORE_API core_status core_metric_name(const core_metric* metric, const char** name);
/** NaN if nothing has been added. Waits for the device. */
CORE_API core_status core_metric_value(const core_metric* metric, double* value);
/** The sum and the count behind the value. Waits for the device. */
CORE_API core_status core_metric_totals(const core_metric* metric, double* sum, double* count);
CORE_API core_status core_metric_reset(core_metric* metric);
/** Adds to each metric what the other ranks of mpiexec have added to theirs since they last combined them. Every rank
 *  makes the call. A trainer does so by itself, except in the steps of an asynchronous run. */
CORE_API core_status core_metric_combine(core_metric* const* metrics, int64_t count);

/** A graph that ends in losses, its weights and its optimizer. The weights after any step are a function of the seed,
 *  the options and the batches, whether or not the run was stopped and resumed on the way.
 *
 *  Under mpiexec every rank makes a trainer, and makes the calls marked "collective" in the same order. Each is given
 *  the same batches, and takes its own rows of any that is not a shard. A call that one rank refuses fails on all.
 *  One thread at a time may use it; a second gets an error. */
typedef struct core_trainer core_trainer;

/** Collective. All ranks start from rank 0's weights and seed.
 *  @param data, labels  The inputs, as core_iterator_types() gives them; every other argument of the graph is a
 *                       parameter. Batches may come in other sizes later. `labels` may be NULL.
 *  @param weights       First values by variable name, which are copied; other names are passed over. NULL for none.
 *  @param initializer   Fills the parameters that `weights` lacks. If NULL, none may be lacking.
 *  @param optimizer     Shared with the caller, who may configure it between steps. The trainer gives it the mean
 *                       gradient over a batch's rows, other than its padding.
 *  @param options       "device", "threads", "seed", and:
 *                       "fixed": the parameters that are not trained;
 *                       "devices": a list such as "[cpu:0, cpu:1]", over which each batch and the threads are split;
 *                       "accumulate": in how many pieces, one after another, a device runs its rows;
 *                       "kvstore": by default "dist_sync" under mpiexec; also "nccl", "dist_async" or "local";
 *                       "compression", "compression_threshold", "timeout", "bucket_bytes" and "meeting_period";
 *                       "precision", "loss_scale" and "loss_scale_period"; and a predictor's options for kernels. */
CORE_API core_status core_trainer_create(const core_symbol* symbol, const core_types* data, const core_types* labels,
                                         const core_tensors* weights, const core_initializer* initializer,
                                         core_optimizer* optimizer, const char* const* options, core_trainer** out);
CORE_API void core_trainer_free(core_trainer* trainer);

/** This process's number among the ranks that train together, from 0, and how many there are. */
CORE_API core_status core_trainer_ranks(const core_trainer* trainer, int64_t* rank, int64_t* ranks);

/** Gives the trainer's later models and checkpoints the class names and the preprocessing of iterators over images:
 *  that of `validation`, so that serving sees the same pixels, or else that of `training` with all chance taken out.
 *  Either may be NULL, and other iterators change nothing. Call it before the first save or resume; a resume takes
 *  up the checkpoint's. */
CORE_API core_status core_trainer_annotate(core_trainer* trainer, const core_iterator* training,
                                           const core_iterator* validation);

/** Collective. One step: forward, backward, reduce and update. All ranks' rows are added to each of `count` metrics.
 *  Padded rows count neither in the loss nor in BatchNorm's statistics, and their outputs mean nothing. */
CORE_API core_status core_trainer_step(core_trainer* trainer, const core_batch* batch, core_metric* const* metrics,
                                       int64_t count);
/** Collective. Runs a batch as rank 0's model would, and adds it to the metrics. It has no effect on training. */
CORE_API core_status core_trainer_evaluate(core_trainer* trainer, const core_batch* batch, core_metric* const* metrics,
                                           int64_t count);
/** Copies of the outputs of this rank's rows in the last step or evaluation. */
CORE_API core_status core_trainer_outputs(const core_trainer* trainer, core_tensors** out);
/** How many steps have been taken, those before a resume included. */
CORE_API core_status core_trainer_steps(const core_trainer* trainer, int64_t* steps);
/** The present factor on the loss, which is 1 unless the precision is "float16". Waits for the device. */
CORE_API core_status core_trainer_loss_scale(const core_trainer* trainer, double* scale);
/** A snapshot of the present weights. BatchNorm's statistics are the means over this rank's devices. */
CORE_API core_status core_trainer_model(const core_trainer* trainer, core_model** out);

/** Writes a checkpoint, at any point of an epoch: "<prefix>-symbol.json", "<prefix>-NNNN.params", and last
 *  "<prefix>-NNNN.states", which makes it whole. A save that fails or is killed leaves every whole checkpoint whole;
 *  where it was replacing one, that number has either the old or the new. A prefix with checkpoints of another graph
 *  is refused, and so are weights that have diverged. It makes a missing folder. It is collective, and only rank 0
 *  writes.
 *  @param number    NNNN, such as the epoch or the step.
 *  @param iterator  The training data, whose position is saved too, and whose preprocessing and class names are if
 *                   core_trainer_annotate() gave none. May be NULL. */
CORE_API core_status core_trainer_save(core_trainer* trainer, const char* prefix, int64_t number,
                                       const core_iterator* iterator);

/** For a training loop without a trainer: writes "<prefix>-NNNN.params" and what goes with it, all in one step.
 *  It refuses to change a graph file on which a trainer's checkpoint depends.
 *  @param symbol     For "<prefix>-symbol.json", or NULL.
 *  @param weights    Named "arg:NAME" or "aux:NAME".
 *  @param optimizer  Its state goes to "<prefix>-NNNN.states", for core_optimizer_load_state(). May be NULL.
 *  @param store      Or a store, if that keeps the state. May be NULL. */
CORE_API core_status core_checkpoint_save(const char* prefix, int64_t number, const core_symbol* symbol,
                                          const core_tensors* weights, const core_optimizer* optimizer,
                                          core_kvstore* store);

/** Restores the weights, the optimizer's state, the step count, the seed and the iterator's position. The graph, the
 *  kind of optimizer and the iterator's samples, order and normalisation must be those of the checkpoint.
 *  It is collective, and only rank 0 reads. The number of ranks or devices may have changed.
 *  @param number    A checkpoint's number, or CORE_UNKNOWN for the last whole one. If there are checkpoints but none is
 *                   whole, that is an error.
 *  @param iterator  May be NULL.
 *  @param resumed   The number that was restored; CORE_UNKNOWN if that was asked for and there is none yet. */
CORE_API core_status core_trainer_resume(core_trainer* trainer, const char* prefix, int64_t number,
                                         core_iterator* iterator, int64_t* resumed);

/** Collective. Sets when core_trainer_due() asks for a checkpoint, and how many a save leaves.
 *  @param options  "every_steps", "every_minutes", and "keep", which counts the new checkpoint and those with lower
 *                  numbers. Each is off by default. */
CORE_API core_status core_trainer_plan_checkpoints(core_trainer* trainer, const char* const* options);
/** Asks all ranks to save and stop at one step. Any thread may call it at any time, and so may a signal handler. */
CORE_API core_status core_trainer_request_stop(core_trainer* trainer);
/** Whether to save now, and whether to stop after that. Call it after each step; all ranks get the same answer.
 *  A request to stop is reported once, and then `save` is set too. */
CORE_API core_status core_trainer_due(core_trainer* trainer, int32_t* save, int32_t* stop);

#ifdef __cplusplus
}
#endif
#endif
