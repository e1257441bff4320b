// Which pixels of the data each pixel of a dense convolution's result reads.
#pragma once

#include <vector>

#include "core/backends/cpu/convolution/planar.h"

namespace mxcore::cpu_kernels {

/// Along one axis, result `first + index * step` reads the data at `index * data_step + offset` for each tap.
struct AxisWalk {
  struct Tap {
    /// In the kernel.
    std::int64_t position;
    std::int64_t offset;
  };

  std::int64_t data_extent = 1;
  std::int64_t result_extent = 1;
  std::int64_t count = 1;
  std::int64_t first = 0;
  std::int64_t step = 1;
  std::int64_t data_step = 1;
  std::vector<Tap> taps;
};

/// Pixels of the result that all use the same taps.
struct PixelWalk {
  static PixelWalk of_output(const Planar& problem);
  /// These read the output's gradient, and together cover the data's: one for each remainder by the strides.
  static std::vector<PixelWalk> of_data_gradient(const Planar& problem);

  std::int64_t pixels() const { return batch * rows.count * columns.count; }
  std::int64_t taps() const { return std::ssize(rows.taps) * std::ssize(columns.taps); }

  /// Calls `visit(result_pixel, corner)` for `count` pixels from `first` on.
  template <class Visit>
  void for_each(std::int64_t first, std::int64_t count, const Visit& visit) const {
    std::int64_t column = first % columns.count;
    std::int64_t row = first / columns.count % rows.count;
    for (std::int64_t image = first / columns.count / rows.count; count > 0; --count) {
      const std::int64_t result_row = (image * rows.result_extent) + rows.first + (row * rows.step);
      visit((result_row * columns.result_extent) + columns.first + (column * columns.step),
            Corner{image, row * rows.data_step, column * columns.data_step});
      if (++column < columns.count) continue;
      column = 0;
      if (++row < rows.count) continue;
      row = 0;
      ++image;
    }
  }

  /// Where the taps' offsets count from.
  struct Corner {
    std::int64_t image;
    std::int64_t row;
    std::int64_t column;
  };
  /// The pixel of the data that a tap reads, or -1 in the padding.
  std::int64_t source(const Corner& corner, const AxisWalk::Tap& down, const AxisWalk::Tap& across) const {
    const std::int64_t row = corner.row + down.offset;
    const std::int64_t column = corner.column + across.offset;
    if (row < 0 || row >= rows.data_extent || column < 0 || column >= columns.data_extent) return -1;
    return (((corner.image * rows.data_extent) + row) * columns.data_extent) + column;
  }

  std::int64_t batch = 1;
  AxisWalk rows;
  AxisWalk columns;
};

}  // namespace mxcore::cpu_kernels
