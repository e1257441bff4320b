#include "core/base/shape.h"

#include <algorithm>

#include "core/base/error.h"

namespace mxcore {
namespace {

/// Leaves room to multiply any count by an element's size, and to add a few such sizes.
constexpr std::int64_t max_elements = std::int64_t{1} << 56U;

}  // namespace

bool Shape::is_known() const {
  return std::ranges::none_of(extents_, [](std::int64_t extent) { return extent < 0; });
}

std::int64_t Shape::count(std::int64_t first, std::int64_t last) const {
  // Zeros and unknown extents are left out of the product, so that no arithmetic on the others can overflow either.
  std::int64_t product = 1;
  bool empty = false;
  bool is_open = false;
  for (std::int64_t axis = first; axis < last; ++axis) {
    const std::int64_t extent = (*this)[axis];
    is_open = is_open || extent < 0;
    empty = empty || extent == 0;
    if (extent > max_elements / product)
      fail("the shape {} has too many elements: the limit is {}", *this, max_elements);
    product *= std::max<std::int64_t>(extent, 1);
  }
  if (is_open) return unknown;
  return empty ? 0 : product;
}

Shape Shape::slice(std::int64_t first, std::int64_t last) const {
  return Shape(Ints(extents_.begin() + first, extents_.begin() + last));
}

Ints Shape::strides() const {
  Ints result(extents_.size(), 1);
  for (std::size_t axis = result.size(); axis > 1; --axis) result[axis - 2] = result[axis - 1] * extents_[axis - 1];
  return result;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> parts;
  for (const std::int64_t extent : shape) parts.push_back(extent == unknown ? "?" : std::to_string(extent));
  return "[" + join(parts, ", ") + "]";
}

std::string tuple_text(const Ints& values) {
  std::vector<std::string> parts;
  for (const std::int64_t value : values) parts.push_back(std::to_string(value));
  return "(" + join(parts, ", ") + ")";
}

std::int64_t normalize_axis(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for a tensor of rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Shape broadcast_shapes(const Shape& left, const Shape& right) {
  const bool left_is_longer = left.rank() >= right.rank();
  Shape result = left_is_longer ? left : right;
  const Shape& shorter = left_is_longer ? right : left;
  for (std::int64_t axis = 0; axis < shorter.rank(); ++axis) {
    std::int64_t& extent = result[result.rank() - shorter.rank() + axis];
    const std::int64_t other = shorter[axis];
    if (extent == 1 || (extent == unknown && other != 1)) {
      extent = other;
    } else if (other != extent && other != 1 && other != unknown) {
      fail("the shapes {} and {} cannot be broadcast together", left, right);
    }
  }
  return result;
}

std::size_t TensorType::bytes() const {
  if (shape.rank() > max_rank) fail("a tensor may have at most {} axes, not {}", max_rank, shape.rank());
  if (!shape.is_known()) fail("the shape {} has a negative extent", tuple_text(shape.extents()));
  return static_cast<std::size_t>(shape.count()) * size_of(dtype);
}

std::optional<TensorType> PartialType::whole() const {
  if (!dtype || !shape || !shape->is_known()) return std::nullopt;
  return TensorType{*dtype, *shape};
}

std::optional<PartialType> merge(const PartialType& left, const PartialType& right) {
  if (left.dtype && right.dtype && left.dtype != right.dtype) return std::nullopt;
  const std::optional<DType> dtype = left.dtype ? left.dtype : right.dtype;
  if (!left.shape || !right.shape) return PartialType(dtype, left.shape ? left.shape : right.shape);
  if (left.shape->rank() != right.shape->rank()) return std::nullopt;
  Shape shape = *left.shape;
  for (std::int64_t axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t other = (*right.shape)[axis];
    if (shape[axis] == unknown) shape[axis] = other;
    if (other != unknown && other != shape[axis]) return std::nullopt;
  }
  return PartialType(dtype, shape);
}

std::string to_string(const TensorType& type) { return to_string(type.dtype) + to_string(type.shape); }

std::string to_string(const PartialType& type) {
  if (!type.dtype && !type.shape) return "unknown";
  return (type.dtype ? to_string(*type.dtype) : "") + (type.shape ? to_string(*type.shape) : "");
}

}  // namespace mxcore
