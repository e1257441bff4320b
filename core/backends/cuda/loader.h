// The loaded plug-in, and ownership of what it makes.
#pragma once

#include <memory>

#include "core/backends/cuda/gpu.h"

namespace mxcore::cuda {

/// Loads the plug-in, and fails as `plugin` does or if there is no such GPU.
void expect_gpu(int index);

/// For destructors. Null in a forked child, which must leave its parent's objects alone.
const core_cuda* usable_plugin() noexcept;

template <auto destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle* handle) const noexcept {
    if (const core_cuda* const table = usable_plugin()) (table->*destroy)(handle);
  }
};

template <class Handle, auto destroy>
using Owned = std::unique_ptr<Handle, Destroyer<destroy>>;

}  // namespace mxcore::cuda
