/** Batches, and the iterators that make them. Everything here is since ABI 1.0. */
#ifndef MXCORE_DATA_H
#define MXCORE_DATA_H

#include "mxcore/common.h"
#include "mxcore/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Named data and labels with one sample in each row. The handle is immutable, and threads may share it.
 *  An iterator never writes again to a batch that it has given out. */
typedef struct core_batch core_batch;

/** Refers to the tensors, without a copy.
 *  @param labels   NULL for none.
 *  @param padding  How many rows at the end only fill the batch up. */
CORE_API core_status core_batch_create(const core_tensors* data, const core_tensors* labels, int64_t padding,
                                       core_batch** out);
CORE_API core_status core_batch_data(const core_batch* batch, core_tensors** out);
CORE_API core_status core_batch_labels(const core_batch* batch, core_tensors** out);
CORE_API core_status core_batch_padding(const core_batch* batch, int64_t* padding);
/** The int64 id of each row's sample, or NULL if the batch has none. */
CORE_API core_status core_batch_ids(const core_batch* batch, core_tensor** out);
/** A shard holds one rank's rows of a batch, and a trainer does not cut it by rank again. An iterator that was given
 *  "num_parts" makes shards. */
CORE_API core_status core_batch_is_shard(const core_batch* batch, int32_t* is_shard);
/** The rows that rank `part` of `parts` takes, as a shard, or all the rows of a batch that is one already.
 *  So part 0 of 1 only marks a batch as a shard. */
CORE_API core_status core_batch_shard(const core_batch* batch, int64_t part, int64_t parts, core_batch** out);
CORE_API void core_batch_free(core_batch* batch);

/** Gives batches, epoch after epoch. Each batch is a function of the options, the epoch and its place in that.
 *  One thread at a time may use it; a second gets an error. */
typedef struct core_iterator core_iterator;

/** An iterator over files, such as "MNISTIter". */
CORE_API core_status core_iterator_create(const char* name, const char* const* options, core_iterator** out);
/** An "NDArrayIter" over the rows of named CPU tensors, which it refers to without a copy. `labels` may be NULL. */
CORE_API core_status core_iterator_from_tensors(const core_tensors* data, const core_tensors* labels,
                                                const char* const* options, core_iterator** out);
CORE_API void core_iterator_free(core_iterator* iterator);

/** The names and types of a batch's tensors. */
CORE_API core_status core_iterator_types(const core_iterator* iterator, core_types** data, core_types** labels);
/** How many batches the current epoch has. */
CORE_API core_status core_iterator_length(const core_iterator* iterator, int64_t* batches);

/** The next batch, or NULL at the end of the epoch. */
CORE_API core_status core_iterator_next(core_iterator* iterator, core_batch** out);
/** Starts the next epoch. If nothing of the current one has been read, that is the one that starts. */
CORE_API core_status core_iterator_reset(core_iterator* iterator);

/** Lets later batches be what core_batch_shard() would make of them, which spares decoding other ranks' images.
 *  Iterators that would gain little go on giving whole batches. Part 0 of 1 undoes it. */
CORE_API core_status core_iterator_shard(core_iterator* iterator, int64_t part, int64_t parts);

/** Lets the data of later batches lie on a GPU already, with the same values, where that is faster: images then cross
 * as bytes, and are normalised there. Labels stay in host memory. A CPU, or NULL, undoes it. */
CORE_API core_status core_iterator_deliver_to(core_iterator* iterator, const char* device);

/** The epoch, from 0, and how many of its samples have been given out. */
CORE_API core_status core_iterator_position(const core_iterator* iterator, int64_t* epoch, int64_t* sample);
/** Goes to a position, without reading what lies before it. */
CORE_API core_status core_iterator_seek(core_iterator* iterator, int64_t epoch, int64_t sample);

#ifdef __cplusplus
}
#endif
#endif
