// The vector code of the direct convolutions. Pixels and taps are lists of offsets, which `Bands` makes.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/backends/cpu/convolution/finish.h"

namespace mxcore::cpu_kernels {

using Offsets = std::span<const std::int64_t>;

inline constexpr std::int64_t line_floats = 16;

/// What a later call will need, which this one asks for a little at a time: `count` runs of `width` elements, each
/// `stride` after the last. They need not exist.
struct Ahead {
  const float* next = nullptr;
  std::int64_t count = 0;
  std::int64_t stride = line_floats;
  std::int64_t width = line_floats;
};

/// A count of elements, rounded up to whole lines.
inline std::int64_t whole_lines(std::int64_t count) { return (count + line_floats - 1) / line_floats * line_floats; }
/// And to an odd number of them, so that the same pixel of each of several planes falls in another set of the cache.
inline std::int64_t odd_lines(std::int64_t count) { return whole_lines(count) | line_floats; }

/// The finish of an output that begins `offset` elements later.
inline Finish shifted(Finish finish, std::int64_t offset) {
  if (finish.residual != nullptr) finish.residual += offset;
  if (finish.fork != nullptr) finish.fork += offset;
  return finish;
}

/// The sums that a call computes: `width` channels from `channel` on, for `count` pixels. Where the width is more than
/// a vector, the last vector ends with it, and so may overlap the one before. That spares masked loads and stores.
struct DirectSums {
  /// Pixel `p` reads `source[sources[p] + tap]` for each tap.
  const float* source = nullptr;
  const std::int64_t* sources = nullptr;
  Offsets taps;
  std::int64_t count = 0;
  /// It writes `output[targets[p] + channel]` and on.
  float* output = nullptr;
  const std::int64_t* targets = nullptr;
  std::int64_t channel = 0;
  std::int64_t width = 0;
  /// If not 0, a pixel's vectors are stored whole and this far apart. There can then be no residual and no `start`.
  std::int64_t plane = 0;
  const float* weights = nullptr;
  /// If not null, sums begin with this instead of the bias. It is laid out as the output is, and may be that.
  const float* start = nullptr;
  Finish finish;
  /// The second is for `GroupTiles` alone.
  std::array<Ahead, 2> ahead;
};

/// Rows of pixels, of which `width` channels are copied to planes whose pixels are one vector each. A plane begins at
/// every `step`th channel. Strides are in elements.
struct PixelCopy {
  const float* from = nullptr;
  std::int64_t from_pitch = 0;
  std::int64_t from_stride = 0;
  float* to = nullptr;
  std::int64_t to_pitch = 0;
  std::int64_t plane = 0;
  std::int64_t rows = 1;
  std::int64_t columns = 0;
  std::int64_t width = 0;
  std::int64_t step = 0;
};

/// The functions of one instruction set that multiply numbers by vectors of filters.
struct FilterTiles {
  /// The most vectors in a `width`.
  static constexpr std::int64_t most_vectors = 3;

  std::int64_t lanes;
  /// Each tap is one number. Its factors are a row of `weights`, which has `stride` elements and at least a vector.
  /// There must be a tap, and the lines ahead must be adjacent.
  void (*multiply)(const DirectSums& call, std::int64_t stride);
  /// Finishes the sum of `parts` arrays [pixels][channels], each `stride` after the last.
  void (*add_parts)(const float* first, std::int64_t parts, std::int64_t stride, std::int64_t pixels,
                    std::int64_t channels, const Finish& finish, float* output);
};

/// A depthwise window over rows of pixels that are one vector each.
struct Strip {
  static constexpr std::int64_t fewest_columns = 4;

  bool has_kernel() const {
    return (kernel_columns == 3 || kernel_columns == 5) && column_stride <= 2 && columns >= fewest_columns;
  }

  std::int64_t kernel_rows = 1;
  std::int64_t row_stride = 1;
  std::int64_t kernel_columns = 3;
  std::int64_t column_stride = 1;
  /// Of the output.
  std::int64_t columns = fewest_columns;
};

/// The functions of one instruction set that hold whole groups of `group` channels in a vector, and multiply lane by
/// lane. In round `r`, a lane's product belongs to the lane `r` places before it, counting round its group. Turning the
/// sums once between rounds costs much less than turning the data for every tap.
struct GroupTiles {
  /// The taps whose gradients are summed together.
  static constexpr std::int64_t gradient_taps = 9;
  static constexpr std::int64_t rounds_at_once(std::int64_t group) { return group % 2 == 0 ? 2 : 1; }

  std::int64_t lanes;
  /// Lanes beyond the width are filled with zeros.
  void (*copy)(const PixelCopy& copy);
  /// Each tap is a vector. Rounds are taken in sets of `rounds_at_once`, the last set first, and for each tap of a set
  /// `weights` has a vector for each of its rounds. `start` must be null.
  void (*multiply)(const DirectSums& call, std::int64_t group);
  /// The gradient of those weights, for `gradient_taps` taps, in the order [round][tap][lane]. Here `weights` has a
  /// vector of the output's gradient for each pixel, `output` receives the sums, and the finish is unused.
  void (*correlate)(const DirectSums& call, std::int64_t group);
  /// `multiply` for groups of one, which loads a pixel once for all the windows of a row that hold it. Here `sources`
  /// has the offsets of the padded input's rows, and `taps` is unused. It may store a pixel twice, so the residual must
  /// not be the output.
  void (*slide)(const DirectSums& call, const Strip& strip);
};

/// Those of the best instruction set. A step keeps them, since its packed weights depend on `lanes`.
const FilterTiles& filter_tiles();
const GroupTiles& group_tiles();

}  // namespace mxcore::cpu_kernels
