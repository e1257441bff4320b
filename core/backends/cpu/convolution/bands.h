// Direct convolution works on a band of rows at a time. What the band reads is copied into a patch, with zeros for the
// padding, and tables of offsets then hide strides, dilation and the ends of rows from the vector code.
#pragma once

#include <vector>

#include "core/backends/cpu/convolution/planar.h"
#include "core/base/shape.h"

namespace mxcore::cpu_kernels {

/// Backwards, the source is the output's gradient and the target is the data's.
enum class Direction : std::uint8_t { forward, backward };

/// Target pixels that use the same taps. There is one phase, except backwards through a stride.
struct Phase {
  /// For each tap, its place in the kernel, and its offset in the patch from a pixel's.
  Ints kernel_places;
  Ints taps;
  /// For each pixel of a whole band, row by row, its offsets in the patch and from the band's start in the target.
  Ints sources;
  Ints targets;
  std::int64_t first_row = 0;
  std::int64_t columns = 0;
};

struct Band {
  std::int64_t image = 0;
  /// The patch has `above` rows of padding, `rows` of the source from `source_row` on, and then more padding.
  std::int64_t above = 0;
  std::int64_t rows = 0;
  std::int64_t source_row = 0;
  /// These two count through the batch.
  std::int64_t source_pixel = 0;
  std::int64_t target_pixel = 0;
  std::int64_t target_rows = 0;
};

class Bands {
 public:
  /// The patch's rows and columns for bands of a height, which counts the rows of one phase.
  static std::pair<std::int64_t, std::int64_t> patch_extents(const Planar& problem, Direction direction,
                                                             std::int64_t height);
  /// The height of the fewest even bands whose patch has at most `pixels`, or of bands of `least` rows if that is more.
  static std::int64_t height_within(const Planar& problem, Direction direction, std::int64_t pixels,
                                    std::int64_t least);
  /// Whether padding and dilation leave a patch in proportion to the rows that it is made from.
  static bool suit(const Planar& problem);

  /// The last two are the elements from one pixel to the next.
  Bands(const Planar& problem, Direction direction, std::int64_t height, std::int64_t patch_stride,
        std::int64_t target_stride);

  /// Of the whole batch.
  std::int64_t count() const { return batch_ * per_image_; }
  Band operator[](std::int64_t index) const { return at(index / per_image_, index % per_image_ * height_); }
  /// One that begins at any row of a phase.
  Band at(std::int64_t image, std::int64_t position) const;
  const std::vector<Phase>& phases() const { return phases_; }
  /// How many of the phase's pixels are in the band.
  std::int64_t pixels(const Band& band, const Phase& phase) const;

  /// In elements: the patch, one of its rows, and the offset of the band's first source pixel.
  std::int64_t patch_size() const { return patch_rows_ * pitch(); }
  std::int64_t pitch() const { return patch_columns_ * patch_stride_; }
  std::int64_t interior(const Band& band) const { return (band.above * pitch()) + (left_ * patch_stride_); }
  /// The pixels in a row of the source, and how many of them the patch holds.
  std::int64_t source_columns() const { return source_columns_; }
  std::int64_t columns() const { return columns_; }
  void clear_padding(const Band& band, float* patch) const;

 private:
  std::int64_t batch_;
  std::int64_t height_;
  std::int64_t patch_stride_;
  std::int64_t per_image_ = 0;
  std::int64_t source_rows_ = 0;
  std::int64_t source_columns_ = 0;
  std::int64_t target_rows_ = 0;
  std::int64_t target_columns_ = 0;
  std::int64_t source_step_ = 0;
  std::int64_t target_step_ = 0;
  std::int64_t top_ = 0;
  std::int64_t left_ = 0;
  std::int64_t columns_ = 0;
  std::int64_t patch_rows_ = 0;
  std::int64_t patch_columns_ = 0;
  std::vector<Phase> phases_;
};

/// 0, `stride`, twice that, and so on.
Ints multiples(std::int64_t count, std::int64_t stride);

}  // namespace mxcore::cpu_kernels
