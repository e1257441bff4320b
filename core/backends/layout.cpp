#include "core/backends/layout.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace mxcore::scheduling {

Ints axis_order(std::int64_t rank, Layout layout) {
  Ints order(static_cast<std::size_t>(rank));
  std::iota(order.begin(), order.end(), 0);
  if (layout == Layout::channels_last && rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Ints strides_of(const Shape& shape, Layout layout) {
  const Ints order = axis_order(shape.rank(), layout);
  Ints strides(order.size());
  std::int64_t stride = 1;
  for (const std::int64_t axis : std::views::reverse(order)) {
    strides[static_cast<std::size_t>(axis)] = stride;
    stride *= shape[axis];
  }
  return strides;
}

bool has_layout(const Shape& shape, const Ints& strides, Layout layout) {
  const Ints dense = strides_of(shape, layout);
  for (std::size_t axis = 0; axis < dense.size(); ++axis) {
    if (shape.extents()[axis] > 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

bool layout_matters(const Shape& shape) {
  return shape.rank() > 2 && shape.count() > 0 && shape[1] > 1 && shape.count(2, shape.rank()) > 1;
}

Loops coalesce(const Shape& shape, const Ints& order, const std::vector<Ints>& strides) {
  Loops loops{{1}, std::vector<Ints>(strides.size(), Ints{0})};
  for (const std::int64_t axis : order) {
    const std::int64_t extent = shape[axis];
    if (extent == 1) continue;
    const auto at = static_cast<std::size_t>(axis);
    const auto continues = [&](const Ints& outer, const Ints& operand) { return outer.back() == operand[at] * extent; };
    const bool merges = loops.extents.back() == 1 || std::ranges::equal(loops.strides, strides, continues);
    if (!merges) loops.extents.push_back(1);
    loops.extents.back() *= extent;
    for (std::size_t operand = 0; operand < strides.size(); ++operand) {
      loops.strides[operand].resize(loops.extents.size());
      loops.strides[operand].back() = strides[operand][at];
    }
  }
  return loops;
}

Sections sections_around(const Shape& shape, Layout layout, std::int64_t axis) {
  const std::int64_t inner = strides_of(shape, layout)[static_cast<std::size_t>(axis)];
  return {shape.count() / (shape[axis] * inner), shape[axis], inner};
}

}  // namespace mxcore::scheduling
