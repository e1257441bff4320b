#pragma once

#include <cstdint>

namespace mxcore::cpu_kernels {

/// How a window slides along one axis.
struct Slide {
  std::int64_t input = 1;
  std::int64_t output = 1;
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  /// Before the input. That after it follows from the rest.
  std::int64_t pad = 0;
};

/// The sizes of a convolution over two axes, or over one as a single row. Those of a gradient are its forward pass's.
struct Planar {
  std::int64_t taps() const { return rows.kernel * columns.kernel; }
  std::int64_t input_pixels() const { return batch * rows.input * columns.input; }
  std::int64_t output_pixels() const { return batch * rows.output * columns.output; }
  std::int64_t weight_count() const { return filters * (channels / groups) * taps(); }
  double flops() const { return 2.0 * static_cast<double>(output_pixels()) * static_cast<double>(weight_count()); }

  std::int64_t batch = 1;
  /// Of all groups together, as `filters` is.
  std::int64_t channels = 1;
  std::int64_t filters = 1;
  std::int64_t groups = 1;
  Slide rows;
  Slide columns;
};

}  // namespace mxcore::cpu_kernels
