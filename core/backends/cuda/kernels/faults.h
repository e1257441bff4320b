// How a kernel tells the host of bad data, without anybody waiting.
#pragma once

#include <atomic>

#include "core/backends/cuda/kernels/kernel.h"
#include "core/base/host_device.h"

namespace mxcore::cuda {

/// Does nothing if the slot has a fault already. The kind is written last, and makes the rest valid.
MXCORE_HOST_DEVICE inline void report_fault(FaultSlot* slot, const core_cuda_fault& fault) {
#ifdef __CUDA_ARCH__
  if (atomicCAS(&slot->is_claimed, 0, 1) != 0) return;
#else
  if (std::atomic_ref(slot->is_claimed).exchange(1) != 0) return;
#endif
  slot->fault.index = fault.index;
  slot->fault.number = fault.number;
  slot->fault.limit = fault.limit;
#ifdef __CUDA_ARCH__
  __threadfence_system();
  *static_cast<volatile std::int32_t*>(&slot->fault.kind) = fault.kind;
#else
  std::atomic_ref(slot->fault.kind).store(fault.kind);
#endif
}

/// On the host, one thread at a time: gives and forgets the slot's fault, which is CORE_CUDA_NO_FAULT if it has none.
inline core_cuda_fault take_fault(FaultSlot& slot) {
  if (std::atomic_ref(slot.fault.kind).load() == CORE_CUDA_NO_FAULT) return {};
  const core_cuda_fault fault = slot.fault;
  std::atomic_ref(slot.fault.kind).store(CORE_CUDA_NO_FAULT);
  std::atomic_ref(slot.is_claimed).store(0);
  return fault;
}

}  // namespace mxcore::cuda
