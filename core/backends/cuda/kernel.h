// The plug-in's kernels, as objects that steps share.
#pragma once

#include <cstring>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "core/backends/cuda/device.h"
#include "core/backends/kernel_options.h"
#include "core/backends/schedule.h"
#include "core/base/lru_cache.h"

namespace mxcore::cuda {

/// A kind of kernel, with the bytes of its struct of kernels.h.
struct Description {
  template <class Struct>
  Description(core_cuda_kind given, Struct fields) : kind(given), bytes(sizeof(Struct)) {
    // With a compiler that cannot do this, equal structs may compare unequal, which costs only a second search.
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&fields);
#endif
    std::memcpy(bytes.data(), &fields, sizeof(Struct));
  }
  bool operator==(const Description&) const = default;

  core_cuda_kind kind;
  std::vector<char> bytes;
};

class GpuKernel {
 public:
  /// Fails with Fault::unsupported if the plug-in refuses.
  GpuKernel(GpuDevice& device, const Description& description, const KernelOptions& options);

  core_cuda_kind kind() const { return kind_; }
  std::string_view name() const { return facts_.name; }
  /// With room to align them.
  std::size_t workspace_bytes() const;
  std::size_t reserve_bytes() const;

  void launch(Addresses reads, Addresses writes, void* workspace = nullptr, void* reserve = nullptr) const;

 private:
  GpuDevice& device_;
  core_cuda_kind kind_;
  core_cuda_kernel_facts facts_{};
  Owned<core_cuda_kernel, &core_cuda::destroy_kernel> handle_;
};

/// Whether the plug-in chooses among several algorithms for this kind, maybe with a library's help.
constexpr bool has_algorithms(core_cuda_kind kind) { return kind >= CORE_CUDA_POOLING; }

using SharedKernel = std::shared_ptr<const GpuKernel>;

/// Makes one device's kernels, and remembers those for which an algorithm was chosen. Any thread may call it.
class KernelCache {
 public:
  explicit KernelCache(GpuDevice& device) : device_(device) {}

  GpuDevice& device() const { return device_; }
  SharedKernel get(const Description& description, const KernelOptions& options);

 private:
  /// The description has the epilogue, so a gradient that is added never gets the algorithm of one that is written.
  using Key = std::pair<Description, KernelOptions>;

  GpuDevice& device_;
  LruCache<Key, SharedKernel> kernels_{512};
};

}  // namespace mxcore::cuda
