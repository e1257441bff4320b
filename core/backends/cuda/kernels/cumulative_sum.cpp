// A thread sums a stretch of a line. Where lines are few and long, it starts from the cumulative sum of the stretches'
// totals, which is the same problem again.
#include "core/backends/cuda/kernels/makers.h"
#include "core/backends/cuda/kernels/nest.h"
#include "core/backends/cuda/kernels/teams.h"
#include "core/primitives/function.h"

namespace mxcore::cuda {
namespace {

std::int64_t stretch_length_of(const core_cuda_along_axis& axis) {
  constexpr std::int64_t busy_threads = 1 << 15;
  constexpr std::int64_t usual_length = 64;
  return axis.outer * axis.inner >= busy_threads ? axis.length : usual_length;
}

template <class T>
struct SumStretch {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const Spot stretch = stretches.spot(index);
    const std::int64_t length = elements.length.value();
    const auto place = [&](std::int64_t turn) {
      return elements.index({stretch.outer, is_reversed ? length - 1 - turn : turn, stretch.inner});
    };
    T sum = output != nullptr && stretch.position > 0 ? totals[index - stretches.inner.value()] : static_cast<T>(-0.0);
    const std::int64_t first = stretch.position * stretch_length;
    walk(
        {first, lesser(first + stretch_length, length), 1, 0, 0},
        [&](std::int64_t turn) { return read_as<T>(data, dtype, place(turn)); },
        [&](T value, std::int64_t turn) {
          sum = evaluate(Function::add, sum, value, T{});
          if (output != nullptr) write_as(output, dtype, place(turn), sum);
        });
    if (output == nullptr) totals[index] = sum;
  }

  Sections elements;
  Sections stretches;
  std::int64_t stretch_length;
  DType dtype;
  bool is_reversed;
  const void* data;
  T* totals;
  /// Null to write the totals. It may be `data`.
  void* output;
};

/// The problem of summing the totals, which has length 1 if there is none.
template <class T>
core_cuda_along_axis of_totals(const core_cuda_along_axis& axis) {
  return {static_cast<std::int32_t>(dtype_of<T>()),        0,          axis.outer,
          divide_up(axis.length, stretch_length_of(axis)), axis.inner, 0};
}

template <class T>
std::int64_t total_count(const core_cuda_along_axis& axis) {
  const core_cuda_along_axis next = of_totals<T>(axis);
  return next.length == 1 ? 0 : (next.outer * next.length * next.inner) + total_count<T>(next);
}

template <class T>
void sum_along(const Queue& queue, const core_cuda_along_axis& axis, const void* data, void* output, T* totals) {
  const core_cuda_along_axis next = of_totals<T>(axis);
  const std::int64_t count = next.outer * next.length * next.inner;
  SumStretch<T> body{Sections(axis.length, axis.inner),
                     Sections(next.length, axis.inner),
                     stretch_length_of(axis),
                     static_cast<DType>(axis.dtype),
                     axis.mode != 0,
                     data,
                     totals,
                     nullptr};
  if (next.length > 1) {
    launch_each(queue, count, body);
    sum_along(queue, next, totals, totals, totals + count);
  }
  body.output = output;
  launch_each(queue, count, body);
}

template <class T>
std::unique_ptr<Kernel> make_in(const core_cuda_along_axis& axis) {
  return kernel_of("cumulative sum", static_cast<std::size_t>(total_count<T>(axis)) * sizeof(T),
                   [axis](const Queue& queue, const core_cuda_operands& operands) {
                     sum_along(queue, axis, operands.reads[0], operands.writes[0], static_cast<T*>(operands.workspace));
                   });
}

}  // namespace

std::unique_ptr<Kernel> make_cumulative_sum(const core_cuda_along_axis& axis) {
  return is_real(static_cast<DType>(axis.dtype)) ? make_in<double>(axis) : make_in<std::int64_t>(axis);
}

}  // namespace mxcore::cuda
