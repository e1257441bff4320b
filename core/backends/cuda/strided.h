// Launching copies and chains, the two kinds of kernel that walk their operands by strides.
#pragma once

#include <vector>

#include "core/backends/cuda/kernel.h"
#include "core/backends/layout.h"
#include "core/primitives/movement.h"

namespace mxcore::cuda {

/// A kernel has at most CORE_CUDA_MAX_LOOPS loops. This runs those outside them on the host.
class OuterLoops {
 public:
  /// Takes the excess out of `loops`, whose operands are the kernel's reads and then its writes.
  OuterLoops(scheduling::Loops& loops, const std::vector<std::size_t>& element_bytes);

  void launch(const GpuKernel& kernel, Addresses reads, Addresses writes) const;

 private:
  /// With strides in bytes.
  scheduling::Loops loops_;
  std::int64_t count_ = 1;
};

/// Copies between two views of one shape, which is not empty.
class StridedCopier {
 public:
  StridedCopier(KernelCache& kernels, const StridedView& to, const StridedView& from, DType dtype);

  void operator()(void* to, void* from) const;

 private:
  StridedCopier(KernelCache& kernels, scheduling::Loops loops, std::size_t element_bytes);

  OuterLoops outer_;
  SharedKernel kernel_;
  std::int64_t to_offset_ = 0;
  std::int64_t from_offset_ = 0;
};

}  // namespace mxcore::cuda
