#include "core/formats/onnx/export/algebra.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/base/error.h"
#include "core/operators/rules.h"

namespace mxcore::onnx::exporting {
namespace {

std::optional<Shape> broadcast(const std::optional<Shape>& left, const std::optional<Shape>& right) {
  return left && right ? std::optional(broadcast_shapes(*left, *right)) : std::nullopt;
}

Term term_of(const Operand& operand, const Operand& other) {
  return operand.term.builder != nullptr ? operand.term : other.term.builder->scalar(operand.number, other.term.dtype);
}

Term compare(std::string_view op_type, const Operand& left, const Operand& right) {
  Term result = combine(op_type, left, right);
  result.dtype = DType::boolean;
  return result;
}

/// Attributes that inference could not check, beside extents that are free, may be any number.
template <class Operation>
std::int64_t exact(std::int64_t left, std::int64_t right, Operation operation) {
  // This type holds every 64-bit integer.
  const long double result = operation(static_cast<long double>(left), static_cast<long double>(right));
  if (result < INT64_MIN || result > INT64_MAX) fail("an extent that follows from {} and {} is too large", left, right);
  return operation(left, right);
}

Extent computed(std::string_view op_type, const Extent& left, const Extent& right) {
  Builder& builder = *(left.known ? right : left).term.builder;
  return Extent(combine(op_type, as_vector(builder, {left}), as_vector(builder, {right})));
}

}  // namespace

Term shaped(Term x, std::optional<Shape> shape) {
  x.shape = std::move(shape);
  return x;
}

Term with_rank(const Term& x, std::int64_t rank) { return shaped(x, unknown_shape(rank)); }

Term cast(const Term& x, DType dtype) {
  if (x.dtype == dtype) return x;
  // ONNX leaves a float that is out of range undefined, and wraps an integer round as we do.
  const bool narrows = is_floating(x.dtype) && !is_floating(dtype) && dtype != DType::boolean && size_of(dtype) < 4;
  const Term source = narrows ? cast(x, DType::int64) : x;
  return shaped(emit_as(dtype, "Cast", {source}, {{"to", element_type_of(dtype)}}), x.shape);
}

Term numeric(const Term& x) {
  if (is_floating(x.dtype)) return floating(x);
  if (x.dtype == DType::uint32 || x.dtype == DType::uint64) return cast(x, DType::int64);
  return size_of(x.dtype) < 4 ? cast(x, DType::int32) : x;
}

Term floating(const Term& x) { return x.dtype == DType::float16 ? x : wide(x); }

Term wide(const Term& x) {
  return cast(x, x.dtype == DType::float32 || size_of(x.dtype) < 4 ? DType::float32 : DType::float64);
}

Term map(std::string_view op_type, const Term& x, const Attributes& attributes) {
  return shaped(emit(op_type, {x}, attributes), x.shape);
}

Term combine(std::string_view op_type, const Operand& left, const Operand& right, const Attributes& attributes) {
  const Term first = term_of(left, right);
  const Term second = term_of(right, left);
  ensure(first.dtype == second.dtype, "the operands of an exported node have one dtype");
  return shaped(emit(op_type, {first, second}, attributes), broadcast(first.shape, second.shape));
}

Term operator+(const Operand& left, const Operand& right) { return combine("Add", left, right); }
Term operator-(const Operand& left, const Operand& right) { return combine("Sub", left, right); }
Term operator*(const Operand& left, const Operand& right) { return combine("Mul", left, right); }
Term operator/(const Operand& left, const Operand& right) { return combine("Div", left, right); }
Term maximum(const Operand& left, const Operand& right) { return combine("Max", left, right); }
Term minimum(const Operand& left, const Operand& right) { return combine("Min", left, right); }
Term clamp(const Term& x, const Operand& lowest, const Operand& highest) {
  return minimum(maximum(x, lowest), highest);
}

Term cube_root(const Term& x) { return map("Sign", x) * combine("Pow", map("Abs", x), 1.0 / 3); }

Term less(const Operand& left, const Operand& right) { return compare("Less", left, right); }
Term less_equal(const Operand& left, const Operand& right) { return compare("LessOrEqual", left, right); }
Term equal(const Operand& left, const Operand& right) { return compare("Equal", left, right); }
Term both(const Term& left, const Term& right) { return combine("And", left, right); }
Term negation(const Term& x) { return map("Not", x); }
Term is_nonzero(const Term& x) { return cast(x, DType::boolean); }

Term select(const Term& condition, const Operand& chosen, const Operand& otherwise) {
  const Term first = term_of(chosen, otherwise);
  const Term second = term_of(otherwise, chosen);
  const Term promoted = numeric(first);
  const Term result = emit_as(promoted.dtype, "Where", {condition, promoted, numeric(second)});
  return cast(shaped(result, broadcast(condition.shape, broadcast(first.shape, second.shape))), first.dtype);
}

Extent operator+(const Extent& left, const Extent& right) {
  if (left.known && right.known) return exact(*left.known, *right.known, std::plus());
  return left.known == 0 ? right : right.known == 0 ? left : computed("Add", left, right);
}

Extent operator-(const Extent& left, const Extent& right) {
  if (left.known && right.known) return exact(*left.known, *right.known, std::minus());
  return right.known == 0 ? left : computed("Sub", left, right);
}

Extent operator*(const Extent& left, const Extent& right) {
  if (left.known && right.known) return exact(*left.known, *right.known, std::multiplies());
  return left.known == 1 ? right : right.known == 1 ? left : computed("Mul", left, right);
}

Extent operator/(const Extent& left, const Extent& right) {
  if (right.known == 0) fail("an extent would be divided by 0");
  if (left.known && right.known) return exact(*left.known, *right.known, std::divides());
  return right.known == 1 ? left : computed("Div", left, right);
}

Extent smaller(const Extent& left, const Extent& right) {
  return left.known && right.known ? Extent(std::min(*left.known, *right.known)) : computed("Min", left, right);
}

Extent product(const Extents& factors) {
  Extent result = 1;
  for (const Extent& factor : factors) result = result * factor;
  return result;
}

Shape known_part(const Extents& extents) {
  Shape shape;
  for (const Extent& extent : extents) shape.push_back(extent.known.value_or(unknown));
  return shape;
}

Extent extent_of(const Term& x, std::int64_t axis) {
  axis = x.axis(axis);
  if (x.shape && (*x.shape)[axis] != unknown) return (*x.shape)[axis];
  Extent extent(shaped(emit_as(DType::int64, "Shape", {x}, {{"start", axis}, {"end", axis + 1}}), Shape{1}));
  extent.source = x.name;
  extent.axis = axis;
  return extent;
}

Extents extents_of(const Term& x) { return extents_of(x, 0, x.rank()); }

Extents extents_of(const Term& x, std::int64_t first, std::int64_t last) {
  Extents extents;
  for (std::int64_t axis = first; axis < last; ++axis) extents.push_back(extent_of(x, axis));
  return extents;
}

Extents joined(Extents front, const Extents& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Term as_vector(Builder& builder, const Extents& extents) {
  Terms parts;
  Ints run;
  for (const Extent& extent : extents) {
    if (extent.known) {
      run.push_back(*extent.known);
      continue;
    }
    if (!run.empty()) parts.push_back(builder.integers(std::exchange(run, {})));
    parts.push_back(extent.term);
  }
  if (!run.empty() || parts.empty()) parts.push_back(builder.integers(run));
  return parts.size() == 1 ? parts.front() : shaped(emit("Concat", parts, {{"axis", 0}}), Shape{std::ssize(extents)});
}

Term as_scalar(Builder& builder, const Extent& extent, DType dtype) {
  if (extent.known) return builder.scalar(static_cast<double>(*extent.known), dtype);
  return cast(shaped(emit("Squeeze", {extent.term, builder.integers({0})}), Shape()), dtype);
}

Term full(Builder& builder, const Extents& extents, double value, DType dtype) {
  // Vectors such as a layer's scale become initializers, where every runtime looks for them.
  constexpr std::int64_t most_stored = 1 << 14;
  if (const Shape shape = known_part(extents); shape.is_known() && shape.count() <= most_stored) {
    return builder.constant(Tensor::of(std::vector(static_cast<std::size_t>(shape.count()), value), shape, dtype));
  }
  const DType held = dtype == DType::bfloat16 ? DType::float32 : dtype;
  const Term filled = emit_as(held, "ConstantOfShape", {as_vector(builder, extents)},
                              {{"value", Tensor::of<double>({value}, {1}, held)}});
  return cast(shaped(filled, known_part(extents)), dtype);
}

Term iota(Builder& builder, const Extent& count, DType dtype) {
  const Terms range = {builder.scalar(0, DType::int64), as_scalar(builder, count, DType::int64),
                       builder.scalar(1, DType::int64)};
  return cast(shaped(emit("Range", range), known_part({count})), dtype);
}

}  // namespace mxcore::onnx::exporting
