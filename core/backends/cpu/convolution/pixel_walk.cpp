#include "core/backends/cpu/convolution/pixel_walk.h"

#include <algorithm>

namespace mxcore::cpu_kernels {
namespace {

AxisWalk forwards(const Slide& slide) {
  AxisWalk walk{
      .data_extent = slide.input, .result_extent = slide.output, .count = slide.output, .data_step = slide.stride};
  for (std::int64_t position = 0; position < slide.kernel; ++position) {
    walk.taps.push_back({position, (position * slide.dilation) - slide.pad});
  }
  return walk;
}

AxisWalk backwards(const Slide& slide, std::int64_t remainder) {
  AxisWalk walk{.data_extent = slide.output,
                .result_extent = slide.input,
                .count = (slide.input - remainder + slide.stride - 1) / slide.stride,
                .first = remainder,
                .step = slide.stride};
  for (std::int64_t position = slide.kernel - 1; position >= 0; --position) {
    const std::int64_t distance = remainder + slide.pad - (position * slide.dilation);
    if (distance % slide.stride == 0) walk.taps.push_back({position, distance / slide.stride});
  }
  return walk;
}

}  // namespace

PixelWalk PixelWalk::of_output(const Planar& problem) {
  return {problem.batch, forwards(problem.rows), forwards(problem.columns)};
}

std::vector<PixelWalk> PixelWalk::of_data_gradient(const Planar& problem) {
  std::vector<PixelWalk> walks;
  for (std::int64_t row = 0; row < std::min(problem.rows.stride, problem.rows.input); ++row) {
    for (std::int64_t column = 0; column < std::min(problem.columns.stride, problem.columns.input); ++column) {
      walks.push_back({problem.batch, backwards(problem.rows, row), backwards(problem.columns, column)});
    }
  }
  return walks;
}

}  // namespace mxcore::cpu_kernels
