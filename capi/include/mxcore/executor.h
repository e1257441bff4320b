/** A graph bound to mutable tensors, run forwards and backwards. Everything here is since ABI 1.0. */
#ifndef MXCORE_EXECUTOR_H
#define MXCORE_EXECUTOR_H

#include "mxcore/common.h"
#include "mxcore/symbol.h"
#include "mxcore/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Every run reads the bound tensors afresh, so a write to one reaches the next run.
 *  One thread at a time may use it; a second gets an error. */
typedef struct core_executor core_executor;

/** All arguments but `symbol` and `out` may be NULL.
 *  @param values     Tensors to use as they are, by variable name, on the executor's device.
 *  @param types      What is known of other variables. The rest is inferred, and all these start as zeros.
 *  @param requests   Variable names in turn with "write", "add" or "null", and NULL at the end: what the backward pass
 *                    does with each gradient. The default is "null".
 *  @param gradients  Tensors to use for requested gradients. The others start as zeros.
 *  @param options    "device", "threads", "seed", "precision", and the others of core_describe("object", "executor").
 */
CORE_API core_status core_executor_create(const core_symbol* symbol, const core_tensors* values,
                                          const core_types* types, const char* const* requests,
                                          const core_tensors* gradients, const char* const* options,
                                          core_executor** out);
CORE_API void core_executor_free(core_executor* executor);

/** The bound tensors themselves, of every variable, auxiliary ones included. */
CORE_API core_status core_executor_values(const core_executor* executor, core_tensors** out);
/** The tensors of the requested gradients, by variable name. */
CORE_API core_status core_executor_gradients(const core_executor* executor, core_tensors** out);
/** The tensors that each forward pass overwrites. */
CORE_API core_status core_executor_outputs(const core_executor* executor, core_tensors** out);

/** Gives some inputs new shapes or dtypes. The labels of loss heads, and inputs that are listed with an unknown rank,
 *  follow by inference; every other variable must still fit. Each value, gradient and output whose type changes is
 *  replaced by zeros, so fetch the lists above again. */
CORE_API core_status core_executor_reshape(core_executor* executor, const core_types* inputs);

/** Copies tensors into the variables of their names, converting them. From host memory to a GPU they travel while it
 *  works on earlier passes, which core_tensor_copy() does not offer. */
CORE_API core_status core_executor_feed(core_executor* executor, const core_tensors* values);

/** @param training  Non-zero to use batch statistics and dropout. */
CORE_API core_status core_executor_forward(core_executor* executor, int32_t training);

/** Computes the gradients of the last forward pass, summed over the batch. If that pass was for training, it also
 *  updates the auxiliary states.
 *  @param output_gradients  In the order of the outputs. Those of losses are not read, and may be left off the end;
 *                           NULL if every output is a loss. */
CORE_API core_status core_executor_backward(core_executor* executor, const core_tensors* output_gradients);

/** One string for people to read: the steps of a forward pass, and for training also of the backward pass. */
CORE_API core_status core_executor_explain(core_executor* executor, int32_t training, core_strings** listing);

#ifdef __cplusplus
}
#endif
#endif
