// Sums, products and extremes over any axes.
#include <limits>

#include "core/backends/cuda/kernels/makers.h"
#include "core/backends/cuda/kernels/nest.h"
#include "core/backends/cuda/kernels/teams.h"
#include "core/primitives/function.h"

namespace mxcore::cuda {
namespace {

/// In units of `lanes` elements along the innermost axis.
struct ReducedAxes {
  ReducedAxes(const core_cuda_reduce& reduce, int lanes) : joins_lanes(reduce.is_reduced[reduce.rank - 1] != 0) {
    std::int64_t stride = 1;
    for (int axis = reduce.rank - 1; axis >= 0; --axis) {
      Nest<1>& nest = reduce.is_reduced[axis] != 0 ? reduced : kept;
      const std::int64_t extent = reduce.extents[axis] / (axis == reduce.rank - 1 ? lanes : 1);
      nest.strides[0][nest.wrap(extent)] = stride;
      stride *= extent;
    }
  }

  Nest<1> kept;
  Nest<1> reduced;
  bool joins_lanes;
};

/// Computes in `T`. `Stored` is void for integers, of whichever dtype.
template <class T, class Stored, int Lanes>
struct Reducer {
  using State = Pack<T, Lanes>;

  MXCORE_HOST_DEVICE State nothing() const {
    State state;
    MXCORE_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) state[lane] = neutral;
    return state;
  }

  template <Function Known>
  MXCORE_HOST_DEVICE static State join_by(State a, const State& b) {
    MXCORE_UNROLL
    for (int lane = 0; lane < Lanes; ++lane) a[lane] = evaluate(Known, a[lane], b[lane], T{});
    return a;
  }

  MXCORE_HOST_DEVICE State join(const State& a, const State& b) const {
    if (reduction == ReductionCode::sum) return join_by<Function::add>(a, b);
    if (reduction == ReductionCode::maximum) return join_by<Function::maximum>(a, b);
    if (reduction == ReductionCode::minimum) return join_by<Function::minimum>(a, b);
    return join_by<Function::multiply>(a, b);
  }

  MXCORE_HOST_DEVICE State gather(const Share& share) const {
    const std::int64_t start = axes.kept.offset(share.line);
    State state = nothing();
    const auto fetch = [&](std::int64_t position) {
      const std::int64_t index = start + axes.reduced.offset(position);
      if constexpr (std::is_void_v<Stored>) {
        return State{{read_as<T>(data, dtype, index)}};
      } else {
        return load<Pack<Stored, Lanes>>(data, index);
      }
    };
    walk(share, fetch, [&](const auto& pack, std::int64_t) { state = join(state, converted_pack<T>(pack)); });
    return state;
  }

  MXCORE_HOST_DEVICE void finish(std::int64_t line, State state) const {
    if (axes.joins_lanes) {
      State total = state;
      MXCORE_UNROLL
      for (int lane = 1; lane < Lanes; ++lane) total = join(total, State{{state[lane]}});
      write_as<T>(output, output_dtype, line, total[0] / divisor);
      return;
    }
    MXCORE_UNROLL
    for (int lane = 0; lane < Lanes; ++lane)
      write_as<T>(output, output_dtype, (line * Lanes) + lane, state[lane] / divisor);
  }

  ReducedAxes axes;
  ReductionCode reduction;
  DType dtype;
  DType output_dtype;
  T neutral;
  T divisor;
  const void* data = nullptr;
  void* output = nullptr;
};

template <class T>
T neutral_of(ReductionCode reduction) {
  using Limits = std::numeric_limits<T>;
  if (reduction == ReductionCode::maximum)
    return Limits::has_infinity ? mxcore::detail::negate(Limits::infinity()) : Limits::min();
  if (reduction == ReductionCode::minimum) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  return reduction == ReductionCode::product ? T{1} : static_cast<T>(-0.0);
}

template <class T, class Stored, int Lanes>
std::unique_ptr<Kernel> make_reducer(const core_cuda_reduce& reduce, std::int64_t divisor) {
  using Folder = Reducer<T, Stored, Lanes>;
  const auto reduction = static_cast<ReductionCode>(reduce.reduction);
  const Folder folder{ReducedAxes(reduce, Lanes),       reduction,
                      static_cast<DType>(reduce.dtype), static_cast<DType>(reduce.output_dtype),
                      neutral_of<T>(reduction),         static_cast<T>(divisor)};
  const ReducedAxes& axes = folder.axes;
  const Fold<Folder> fold({axes.kept.count, axes.reduced.count, axes.joins_lanes, Lanes * element_bytes(folder.dtype)});
  return kernel_of("reduction", fold.workspace_bytes(),
                   [folder, fold](const Queue& queue, const core_cuda_operands& operands) {
                     Folder bound = folder;
                     bound.data = operands.reads[0];
                     bound.output = operands.writes[0];
                     fold.launch(queue, bound, operands.workspace);
                   });
}

}  // namespace

std::unique_ptr<Kernel> make_reduce(const core_cuda_reduce& reduce, std::int64_t divisor) {
  const auto dtype = static_cast<DType>(reduce.dtype);
  if (dtype == DType::uint64) return make_reducer<std::uint64_t, void, 1>(reduce, 1);
  if (!is_real(dtype)) return make_reducer<std::int64_t, void, 1>(reduce, 1);
  return with_floating_pack(dtype, reduce.extents[reduce.rank - 1], [&]<class Stored, int Lanes>() {
    return make_reducer<Real<Stored>, Stored, Lanes>(reduce, divisor);
  });
}

}  // namespace mxcore::cuda
