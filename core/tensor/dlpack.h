// Exchanging tensors with other libraries through DLPack, without a copy.
#pragma once

#include <functional>

#include "core/tensor/tensor.h"

struct DLManagedTensorVersioned;

namespace mxcore {

/// A description that shares the tensor's memory, and keeps it alive until its deleter is called.
DLManagedTensorVersioned* to_dlpack(const Tensor& tensor);

/// Takes over `managed`, which must be writable and row-major. On failure the caller still owns it. It is in host
/// memory, or on a GPU if there is a `find_gpu`. That memory goes back only when the work queued on the GPU is done.
Tensor from_dlpack(DLManagedTensorVersioned* managed, const std::function<Device&(int index)>& find_gpu = {});

}  // namespace mxcore
