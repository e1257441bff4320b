// A team goes along its line three times, of which the last two find it in a cache.
#include <cmath>

#include "core/backends/cuda/kernels/makers.h"
#include "core/backends/cuda/kernels/nest.h"
#include "core/backends/cuda/kernels/teams.h"

namespace mxcore::cuda {
namespace {

template <class Stored>
struct SoftmaxBlock {
  using T = Real<Stored>;

  /// Calls `use(value, index)` for the share's elements.
  template <class Use>
  MXCORE_HOST_DEVICE void visit(const Share& share, const Use& use) const {
    const std::int64_t start = sections.line_start(share.line);
    const auto index = [&](std::int64_t position) { return start + (position * sections.inner.value()); };
    walk(
        share, [&](std::int64_t position) { return load<Stored>(data, index(position)); },
        [&](Stored value, std::int64_t position) { use(converted<T>(value), index(position)); });
  }

  MXCORE_HOST_DEVICE void operator()(const Block& block) const {
    T* const largest = block.shared<T>();
    T* const totals = largest + block.threads;
    // A NaN is passed over here, and spoils the total.
    const auto larger = [](T a, T b) { return b > a ? b : a; };
    teams.each(block, [&](int thread, const Share& share) {
      T most = -HUGE_VALF;
      visit(share, [&](T value, std::int64_t) { most = larger(most, value); });
      largest[thread] = most;
    });
    teams.join(block, largest, larger);
    teams.each(block, [&](int thread, const Share& share) {
      const T most = largest[teams.leader(thread)];
      T total = 0;
      visit(share, [&](T value, std::int64_t) { total += std::exp(value - most); });
      totals[thread] = total;
    });
    teams.join(block, totals, [](T a, T b) { return a + b; });
    teams.each(block, [&](int thread, const Share& share) {
      const T most = largest[teams.leader(thread)];
      const T total = totals[teams.leader(thread)];
      const T term = is_logarithm ? std::log(total) : 1 / total;
      visit(share, [&](T value, std::int64_t index) {
        store(output, index, converted<Stored>(is_logarithm ? value - most - term : std::exp(value - most) * term));
      });
    });
  }

  Teams teams;
  Sections sections;
  bool is_logarithm;
  const void* data;
  void* output;
};

}  // namespace

std::unique_ptr<Kernel> make_softmax(const core_cuda_along_axis& axis) {
  return with_floating_type(static_cast<DType>(axis.dtype), [&](auto stored) {
    using Body = SoftmaxBlock<decltype(stored)>;
    const Teams teams({axis.outer * axis.inner, axis.length, axis.inner == 1, sizeof(stored)}, Teams::Cut::never);
    const Body body{teams, Sections(axis.length, axis.inner), axis.mode != 0, nullptr, nullptr};
    return kernel_of("softmax", 0, [body](const Queue& queue, const core_cuda_operands& operands) {
      Body bound = body;
      bound.data = operands.reads[0];
      bound.output = operands.writes[0];
      launch_blocks(queue, body.teams.grid(2 * sizeof(typename Body::T)), bound);
    });
  });
}

}  // namespace mxcore::cuda
