// Softmax: on oneDNN, unless its axis is too short to fill a vector.
#include <algorithm>
#include <array>

#include "core/backends/cpu/kernels.h"
#include "core/backends/cpu/onednn.h"
#include "core/backends/cpu/vector_math.h"
#include "core/base/thread_pool.h"
#include "core/primitives/reduction.h"

namespace mxcore::cpu_kernels {
namespace {

/// Has a position in each lane, and takes the axis one row after another.
struct SoftmaxAcrossRows {
  static constexpr std::int64_t tile = 256;

  void operator()(Addresses reads, Addresses writes) const {
    const std::int64_t tiles = divide_up(sections.inner, tile);
    parallel_ranges(threads, sections.outer * tiles, divide_up(parallel_grain / 4, tile * sections.length),
                    [&](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t unit = begin; unit < end; ++unit) {
                        const std::int64_t column = unit % tiles * tile;
                        const std::int64_t first = (unit / tiles * sections.length * sections.inner) + column;
                        run_tile(static_cast<const float*>(reads[0]) + first, static_cast<float*>(writes[0]) + first,
                                 std::min(tile, sections.inner - column));
                      }
                    });
  }

  void run_tile(const float* x, float* y, std::int64_t count) const {
    const auto apply = [count](VectorFunction function, const float* a, const float* b, float* to) {
      function(a, b, b, to, count);
    };
    std::array<float, tile> largest;  // NOLINT(*-member-init): filled first.
    std::array<float, tile> total{};
    std::copy_n(x, count, largest.data());
    const std::int64_t step = sections.inner;
    const std::int64_t end = sections.length * step;
    for (std::int64_t at = step; at < end; at += step) apply(maximum, largest.data(), x + at, largest.data());
    for (std::int64_t at = 0; at < end; at += step) {
      apply(subtract, x + at, largest.data(), y + at);
      apply(exp, y + at, y + at, y + at);
      apply(add, total.data(), y + at, total.data());
    }
    if (logarithm) apply(log, total.data(), total.data(), total.data());
    for (std::int64_t at = 0; at < end; at += step) {
      if (logarithm) apply(subtract, x + at, largest.data(), y + at);
      apply(logarithm ? subtract : divide, y + at, total.data(), y + at);
    }
  }

  Sections sections;
  bool logarithm;
  int threads;
  VectorFunction maximum = vector_function(Function::maximum, DType::float32);
  VectorFunction add = vector_function(Function::add, DType::float32);
  VectorFunction subtract = vector_function(Function::subtract, DType::float32);
  VectorFunction divide = vector_function(Function::divide, DType::float32);
  VectorFunction exp = vector_function(Function::exp, DType::float32);
  VectorFunction log = vector_function(Function::log, DType::float32);
};

}  // namespace

bool add_softmax(Scheduler& scheduler, const Group& group) {
  const Softmax& softmax = *group[0]->as<Softmax>();
  const ValueId input = group[0]->inputs[0];
  if (const Sections rows = sections_around(scheduler.shape(input), Layout::row_major, softmax.axis);
      rows.length <= 8 && rows.inner >= 16) {
    Step step = scheduler.row_major_step(*group[0]);
    step.kernel = SoftmaxAcrossRows{rows, softmax.logarithm, scheduler.threads()};
    scheduler.add_step(std::move(step));
    return true;
  }
  // oneDNN is fast along the innermost axis.
  const Layout chosen = softmax.axis == 1 ? Layout::channels_last : Layout::row_major;
  const auto [outer, length, inner] = sections_around(scheduler.shape(input), chosen, softmax.axis);
  const Descriptor data = describe(inner == 1 ? Shape{outer, length} : Shape{outer, length, inner}, Layout::row_major);
  const dnnl::softmax_forward::primitive_desc description(
      engine_for(scheduler), dnnl::prop_kind::forward_inference,
      softmax.logarithm ? dnnl::algorithm::softmax_log : dnnl::algorithm::softmax_accurate, data, data, 1,
      default_attributes(), /*allow_empty=*/true);
  if (!description) return false;
  OneDnnStep step(scheduler, description);
  step.read(DNNL_ARG_SRC, scheduler.read(input, chosen));
  step.write(DNNL_ARG_DST, scheduler.define(group[0]->outputs[0], chosen));
  step.finish(group);
  return true;
}

}  // namespace mxcore::cpu_kernels
