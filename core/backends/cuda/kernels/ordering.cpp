// Sorting, and the positions of extremes. Both compare keys, so one kernel serves every dtype.
#include "core/backends/cuda/kernels/ordering.h"

#include <bit>
#include <cmath>
#include <utility>

#include "core/backends/cuda/kernels/makers.h"
#include "core/backends/cuda/kernels/nest.h"
#include "core/backends/cuda/kernels/teams.h"

namespace mxcore::cuda {
namespace {

constexpr std::uint64_t last_key = ~std::uint64_t{0};

/// NaN has the last key, and -0 that of 0.
MXCORE_HOST_DEVICE std::uint64_t ascending_key(const void* data, DType dtype, std::int64_t index) {
  if (dtype == DType::uint64) return load<std::uint64_t>(data, index);
  if (!is_real(dtype)) return key_of_integer(read_as<std::int64_t>(data, dtype, index));
  const double value = dtype == DType::float32 ? load<float>(data, index) : read_as<double>(data, dtype, index);
  if (std::isnan(value)) return last_key;
  const auto magnitude = std::bit_cast<std::int64_t>(std::abs(value));
  return key_of_integer(value < 0 ? -magnitude : magnitude);
}

struct MakeKeys {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const Spot spot = sections.spot(index);
    const std::uint64_t key = ascending_key(data, dtype, index);
    const std::int64_t line = (spot.outer * sections.inner.value()) + spot.inner;
    store(keys, (line * sections.length.value()) + spot.position, Ranked{is_descending ? ~key : key, spot.position});
  }

  Sections sections;
  DType dtype;
  bool is_descending;
  const void* data;
  Ranked* keys;
};

/// Merges each group of sorted runs. An element's place is the number of those in its group that precede it.
struct MergeRuns {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const std::int64_t position = length.divide(index).remainder;
    const std::int64_t within = group.divide(position).remainder;
    const std::int64_t first = index - within;
    const std::int64_t size = lesser(group.value(), length.value() - (position - within));
    const auto own = load<Ranked>(from, index);
    std::int64_t rank = 0;
    for (std::int64_t start = 0; start < size; start += run) {
      rank += count_before(from + first + start, lesser(run, size - start), own);
    }
    store(to, first + rank, own);
  }

  Divisor length;
  Divisor group;
  std::int64_t run;
  const Ranked* from;
  Ranked* to;
};

struct KeepPositions {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const Spot spot = kept.spot(index);
    const std::int64_t line = (spot.outer * kept.inner.value()) + spot.inner;
    store(output, index, sorted[(line * length) + spot.position].position);
  }

  Sections kept;
  std::int64_t length;
  const Ranked* sorted;
  void* output;
};

/// Finds the element that precedes all others, where a NaN comes first in either direction.
struct ExtremeFinder {
  using State = Ranked;

  MXCORE_HOST_DEVICE static State nothing() { return {last_key, INT64_MAX}; }
  MXCORE_HOST_DEVICE static State join(const State& a, const State& b) { return b.precedes(a) ? b : a; }

  MXCORE_HOST_DEVICE State gather(const Share& share) const {
    const std::int64_t start = sections.line_start(share.line);
    State best = nothing();
    walk(
        share,
        [&](std::int64_t position) { return ascending_key(data, dtype, start + (position * sections.inner.value())); },
        [&](std::uint64_t key, std::int64_t position) {
          best = join(best, {finds_maximum || (key == last_key && is_real(dtype)) ? ~key : key, position});
        });
    return best;
  }

  MXCORE_HOST_DEVICE void finish(std::int64_t line, const State& best) const { store(output, line, best.position); }

  Sections sections;
  DType dtype;
  bool finds_maximum;
  const void* data;
  void* output;
};

}  // namespace

std::size_t sort_workspace_bytes(const core_cuda_along_axis& axis) {
  return static_cast<std::size_t>(axis.outer * axis.length * axis.inner) * sizeof(Ranked) * (axis.length > 1 ? 2 : 1);
}

const Ranked* sort_lines(const Queue& queue, const core_cuda_along_axis& axis, const void* data, void* workspace) {
  const std::int64_t count = axis.outer * axis.length * axis.inner;
  auto* sorted = static_cast<Ranked*>(workspace);
  Ranked* spare = sorted + count;
  launch_each(queue, count,
              MakeKeys{Sections(axis.length, axis.inner), static_cast<DType>(axis.dtype), axis.mode == descending_code,
                       data, sorted});
  // More runs at once cost more searches, which only pays while a launch would cost more.
  const std::int64_t later_ways = count <= (1 << 16) ? 8 : 4;
  for (std::int64_t run = 1; run < axis.length;) {
    const std::int64_t group = run * (run == 1 ? 32 : later_ways);
    launch_each(queue, count, MergeRuns{Divisor(axis.length), Divisor(group), run, sorted, spare});
    std::swap(sorted, spare);
    run = group;
  }
  return sorted;
}

std::unique_ptr<Kernel> make_arg_sort(const core_cuda_along_axis& axis) {
  return kernel_of(
      "merge sort", sort_workspace_bytes(axis), [axis](const Queue& queue, const core_cuda_operands& operands) {
        const Ranked* const sorted = sort_lines(queue, axis, operands.reads[0], operands.workspace);
        launch_each(queue, axis.outer * axis.kept * axis.inner,
                    KeepPositions{Sections(axis.kept, axis.inner), axis.length, sorted, operands.writes[0]});
      });
}

std::unique_ptr<Kernel> make_arg_reduce(const core_cuda_along_axis& axis) {
  const auto dtype = static_cast<DType>(axis.dtype);
  const bool finds_maximum = static_cast<ReductionCode>(axis.mode) == ReductionCode::maximum;
  const Fold<ExtremeFinder> fold({axis.outer * axis.inner, axis.length, axis.inner == 1, element_bytes(dtype)});
  const Sections sections(axis.length, axis.inner);
  return kernel_of("extreme", fold.workspace_bytes(), [=](const Queue& queue, const core_cuda_operands& operands) {
    fold.launch(queue, {sections, dtype, finds_maximum, operands.reads[0], operands.writes[0]}, operands.workspace);
  });
}

}  // namespace mxcore::cuda
