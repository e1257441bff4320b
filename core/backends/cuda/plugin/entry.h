// What the files that fill the table share.
#pragma once

#include <exception>

#include "core/backends/cuda/plugin/runtime.h"

struct core_cuda_stream {
  int device;
  mxcore::cuda::Queue queue;
};

namespace mxcore::cuda {

/// Keeps the message for `last_error`, and gives the status.
int note_failure(const std::exception& error) noexcept;

template <class Body>
int guarded(const Body& body) noexcept {
  try {
    body();
    return CORE_CUDA_OK;
  } catch (const std::exception& error) {
    return note_failure(error);
  }
}

template <class Body>
int guarded_on(int device, const Body& body) noexcept {
  return guarded([&] {
    const OnDevice current(device);
    body();
  });
}

/// These two are nccl.cpp's, or no_nccl.cpp's. The version is 0 without the library.
std::int64_t nccl_version();
void add_collectives(core_cuda& table);

}  // namespace mxcore::cuda
