// How back ends order a tensor's elements in memory, and loop over them.
#pragma once

#include <cstdint>
#include <vector>

#include "core/base/shape.h"

namespace mxcore::scheduling {

/// Convolutions are fastest with the channels (axis 1) innermost, so activations stay that way between them.
enum class Layout : std::uint8_t { row_major, channels_last };

/// The axes from the outermost to the innermost.
Ints axis_order(std::int64_t rank, Layout layout);
/// The stride of each axis, in elements.
Ints strides_of(const Shape& shape, Layout layout);
/// Whether `strides` put each element of the shape where the layout does.
bool has_layout(const Shape& shape, const Ints& strides, Layout layout);
/// Whether the two layouts differ for this shape.
bool layout_matters(const Shape& shape);

/// Nested loops over several strided operands at once.
struct Loops {
  /// From the outermost; there is at least one.
  Ints extents;
  /// For each operand, its stride in each loop.
  std::vector<Ints> strides;
};

/// The fewest loops that walk the shape in `order`: axes of extent 1 go, and neighbours merge where every operand
/// allows.
Loops coalesce(const Shape& shape, const Ints& order, const std::vector<Ints>& strides);

/// The extents outside, along and inside some loop, or some axis.
struct Sections {
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t inner = 1;
};
Sections sections_around(const Shape& shape, Layout layout, std::int64_t axis);

constexpr std::int64_t divide_up(std::int64_t count, std::int64_t size) { return (count + size - 1) / size; }

}  // namespace mxcore::scheduling
