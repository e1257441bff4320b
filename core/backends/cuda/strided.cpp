#include "core/backends/cuda/strided.h"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace mxcore::cuda {
namespace {

using scheduling::Loops;

/// In the order of `to`'s memory.
Loops loops_between(const StridedView& to, const StridedView& from) {
  Ints order = scheduling::axis_order(to.shape.rank(), scheduling::Layout::row_major);
  std::ranges::stable_sort(order, std::greater(), [&](std::int64_t axis) { return std::abs(to.strides[axis]); });
  return scheduling::coalesce(to.shape, order, {from.strides, to.strides});
}

}  // namespace

OuterLoops::OuterLoops(Loops& loops, const std::vector<std::size_t>& element_bytes) {
  const std::ptrdiff_t excess = std::ssize(loops.extents) - CORE_CUDA_MAX_LOOPS;
  if (excess <= 0) return;
  const auto take = [excess](Ints& all) {
    Ints outer(all.begin(), all.begin() + excess);
    all.erase(all.begin(), all.begin() + excess);
    return outer;
  };
  loops_.extents = take(loops.extents);
  count_ = Shape(loops_.extents).count();
  for (std::size_t operand = 0; operand < element_bytes.size(); ++operand) {
    for (std::int64_t& stride : loops_.strides.emplace_back(take(loops.strides[operand]))) {
      stride *= static_cast<std::int64_t>(element_bytes[operand]);
    }
  }
}

void OuterLoops::launch(const GpuKernel& kernel, Addresses reads, Addresses writes) const {
  if (count_ == 1) {
    kernel.launch(reads, writes);
    return;
  }
  std::array<void*, std::size_t{CORE_CUDA_MAX_INPUTS} + CORE_CUDA_MAX_OUTPUTS> moved{};
  for (std::int64_t index = 0; index < count_; ++index) {
    for (std::size_t operand = 0; operand < loops_.strides.size(); ++operand) {
      auto* address = static_cast<std::byte*>(operand < reads.size() ? reads[operand] : writes[operand - reads.size()]);
      std::int64_t rest = index;
      for (std::size_t loop = 0; loop < loops_.extents.size(); rest /= loops_.extents[loop++]) {
        address += rest % loops_.extents[loop] * loops_.strides[operand][loop];
      }
      moved.at(operand) = address;
    }
    kernel.launch(Addresses(moved).first(reads.size()), Addresses(moved).subspan(reads.size(), writes.size()));
  }
}

StridedCopier::StridedCopier(KernelCache& kernels, const StridedView& to, const StridedView& from, DType dtype)
    : StridedCopier(kernels, loops_between(to, from), size_of(dtype)) {
  to_offset_ = to.offset * static_cast<std::int64_t>(size_of(dtype));
  from_offset_ = from.offset * static_cast<std::int64_t>(size_of(dtype));
}

StridedCopier::StridedCopier(KernelCache& kernels, Loops loops, std::size_t element_bytes)
    : outer_(loops, {element_bytes, element_bytes}) {
  core_cuda_copy copy{.element_bytes = static_cast<std::int32_t>(element_bytes),
                      .rank = static_cast<std::int32_t>(loops.extents.size())};
  std::ranges::copy(loops.extents, copy.extents);
  std::ranges::copy(loops.strides[0], copy.from_strides);
  std::ranges::copy(loops.strides[1], copy.to_strides);
  kernel_ = kernels.get({CORE_CUDA_COPY, copy}, {});
}

void StridedCopier::operator()(void* to, void* from) const {
  void* const source = static_cast<std::byte*>(from) + from_offset_;
  void* const destination = static_cast<std::byte*>(to) + to_offset_;
  outer_.launch(*kernel_, {&source, 1}, {&destination, 1});
}

}  // namespace mxcore::cuda
