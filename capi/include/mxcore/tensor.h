/** Tensors, lists of tensors and of types, and operators run at once. Everything here is since ABI 1.0. */
#ifndef MXCORE_TENSOR_H
#define MXCORE_TENSOR_H

#include "mxcore/common.h"

#ifdef __cplusplus
extern "C" {
#endif

/** One of the CORE_ constants below, which are also the codes in MXNet's files. */
typedef int32_t core_dtype;
enum {
  CORE_UNKNOWN = -1, /**< A dtype, rank or extent that is left to inference. */
  CORE_FLOAT32 = 0,
  CORE_FLOAT64 = 1,
  CORE_FLOAT16 = 2,
  CORE_UINT8 = 3,
  CORE_INT32 = 4,
  CORE_INT8 = 5,
  CORE_INT64 = 6,
  CORE_BOOL = 7, /**< One byte. */
  CORE_INT16 = 8,
  CORE_UINT16 = 9,
  CORE_UINT32 = 10,
  CORE_UINT64 = 11,
  CORE_BFLOAT16 = 12
};

/** A reference to row-major elements on a device. Its dtype, shape and device never change. Several handles may
 *  refer to the same elements, which live until the last is freed. Threads may share a handle, but must not read
 *  elements that another is writing. */
typedef struct core_tensor core_tensor;

/** A new tensor of zeros. `shape` has `rank` extents, and may be NULL for rank 0. */
CORE_API core_status core_tensor_create(core_dtype dtype, const int64_t* shape, int64_t rank, const char* device,
                                        core_tensor** out);

/** A CPU tensor over the caller's memory, without a copy.
 *  @param data     Aligned to the element's size. It must stay valid until `release` is called, or if that is NULL,
 *                  until the tensor, its views and every object that was given one of them are freed.
 *  @param release  NULL, or called once with `context`, on the thread that drops the last reference; not on failure. */
CORE_API core_status core_tensor_wrap(void* data, core_dtype dtype, const int64_t* shape, int64_t rank,
                                      void (*release)(void* context), void* context, core_tensor** out);

struct DLManagedTensorVersioned;
/** Takes over a writable, row-major DLPack tensor in host memory or on a GPU. On failure the caller still owns it.
 *  See mxcore/gpu.h for the order of work on a GPU's tensor that is shared in either direction. */
CORE_API core_status core_tensor_from_dlpack(struct DLManagedTensorVersioned* managed, core_tensor** out);
/** Shares the elements, which live at least until the receiver calls the deleter. */
CORE_API core_status core_tensor_to_dlpack(const core_tensor* tensor, struct DLManagedTensorVersioned** managed);

CORE_API void core_tensor_free(core_tensor* tensor);

CORE_API core_status core_tensor_dtype(const core_tensor* tensor, core_dtype* dtype);
/** The extents belong to the handle. */
CORE_API core_status core_tensor_shape(const core_tensor* tensor, const int64_t** shape, int64_t* rank);
/** Such as "cpu:0". */
CORE_API core_status core_tensor_device(const core_tensor* tensor, const char** device);
/** The address of the elements of a tensor in host memory, for reading and writing. Fails on another device. */
CORE_API core_status core_tensor_data(const core_tensor* tensor, void** data);

/** Sets all the elements from `count` values of `dtype` in host memory, converting them. */
CORE_API core_status core_tensor_write(core_tensor* tensor, const void* values, core_dtype dtype, int64_t count);
/** Copies all the elements to `count` values of `dtype` in host memory, converting them. Waits for the device. */
CORE_API core_status core_tensor_read(const core_tensor* tensor, void* values, core_dtype dtype, int64_t count);
/** Sets all the elements from a tensor of the same shape, on any device, converting them. */
CORE_API core_status core_tensor_copy(core_tensor* tensor, const core_tensor* source);

/** A view of the same elements with another shape. */
CORE_API core_status core_tensor_reshape(const core_tensor* tensor, const int64_t* shape, int64_t rank,
                                         core_tensor** out);
/** A view of the rows from `begin` up to `end`, along the first axis. */
CORE_API core_status core_tensor_rows(const core_tensor* tensor, int64_t begin, int64_t end, core_tensor** out);

/** Returns when all the work queued on a device is done, and reports any fault in it. The CPU queues nothing. */
CORE_API core_status core_device_wait(const char* device);

/** An ordered list of tensors, each with a name, which may be "". Threads may share one that none is changing. */
typedef struct core_tensors core_tensors;

CORE_API core_status core_tensors_create(core_tensors** out);
/** Adds a reference to the tensor's elements, not a copy. `name` may be NULL for "". */
CORE_API core_status core_tensors_append(core_tensors* tensors, const char* name, const core_tensor* tensor);
CORE_API core_status core_tensors_count(const core_tensors* tensors, int64_t* count);
/** The name lasts until the list is changed or freed. */
CORE_API core_status core_tensors_name(const core_tensors* tensors, int64_t index, const char** name);
/** A new handle to the same elements. */
CORE_API core_status core_tensors_get(const core_tensors* tensors, int64_t index, core_tensor** out);
/** The same for the first tensor of that name. Fails if there is none. */
CORE_API core_status core_tensors_find(const core_tensors* tensors, const char* name, core_tensor** out);
CORE_API void core_tensors_free(core_tensors* tensors);

/** Reads an MXNet array file (.params, .nd) of any 0.x or 1.x version into CPU tensors. Names are as stored, with any
 *  "arg:" or "aux:" prefix. */
CORE_API core_status core_tensors_load(const char* path, core_tensors** out);
CORE_API core_status core_tensors_load_bytes(const void* bytes, int64_t size, core_tensors** out);
/** Writes such a file, which appears whole or not at all. Either every tensor has a name, or none. */
CORE_API core_status core_tensors_save(const core_tensors* tensors, const char* path);

/** An ordered list of names with types, any part of which may be CORE_UNKNOWN. Threads may share one that none is
 *  changing. */
typedef struct core_types core_types;

CORE_API core_status core_types_create(core_types** out);
CORE_API core_status core_types_append(core_types* types, const char* name, core_dtype dtype, const int64_t* shape,
                                       int64_t rank);
CORE_API core_status core_types_count(const core_types* types, int64_t* count);
/** The name and the extents last until the list is changed or freed. */
CORE_API core_status core_types_get(const core_types* types, int64_t index, const char** name, core_dtype* dtype,
                                    const int64_t** shape, int64_t* rank);
CORE_API void core_types_free(core_types* types);

/** Runs one operator at once, as in inference, on the device of its inputs. Any thread may call it.
 *  @param inputs      In the operator's order; names are ignored. NULL for none.
 *  @param attributes  The operator's options.
 *  @param options     "threads", "seed" (all that a random operator draws from), and "device" for an operator that
 *                     has no inputs.
 *  @param outputs     New tensors. */
CORE_API core_status core_invoke(const char* op, const core_tensors* inputs, const char* const* attributes,
                                 const char* const* options, core_tensors** outputs);

#ifdef __cplusplus
}
#endif
#endif
