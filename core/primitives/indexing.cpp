#include "core/primitives/indexing.h"

#include "core/base/axes.h"
#include "core/base/error.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/reduction.h"
#include "core/primitives/sources.h"
#include "core/primitives/support.h"

namespace mxcore {
namespace {

Shape gathered_shape(const TensorType& data, const TensorType& indices) {
  ensure(data.shape.rank() == 3 && indices.shape.rank() == 3 && indices.dtype == DType::int64,
         "data and int64 indices have three axes");
  for (const std::int64_t axis : {0, 2}) {
    ensure(indices.shape[axis] == 1 || indices.shape[axis] == data.shape[axis], "indices broadcast against the data");
  }
  return {data.shape[0], indices.shape[1], data.shape[2]};
}

/// Calls `visit(offset in the gathered tensor, offset in the data)`, in order, for each index that names something.
void for_each_place(const Tensor& data, const Tensor& indices,
                    const std::function<void(std::size_t, std::size_t)>& visit) {
  const Shape gathered = gathered_shape(data.type(), indices.type());
  const Ints all = indices.to_vector<std::int64_t>();
  const std::int64_t length = data.shape()[1];
  const std::int64_t inner = data.shape()[2];
  std::int64_t position = 0;
  for (const std::size_t offset : broadcast_offsets(indices.shape(), gathered)) {
    if (all[offset] >= 0 && all[offset] < length) {
      const std::int64_t row = (position / inner / gathered[1] * length) + all[offset];
      visit(static_cast<std::size_t>(position), static_cast<std::size_t>((row * inner) + (position % inner)));
    }
    ++position;
  }
}

Value zeros(Value like, const Shape& shape) { return full(like.program(), {like.dtype(), shape}, 0); }

/// 1 for each update that no later one overwrites.
Value survivors(Value indices, std::int64_t length) {
  const Shape& shape = indices.shape();
  const Value turns = broadcast_to(along_axis(iota(indices.program(), DType::int64, shape[1]), 1, 3), shape);
  const Value last =
      apply_one(Scatter(Update::overwrite), {zeros(turns, {shape[0], length, shape[2]}), indices, turns});
  return map(Function::equal, apply_one(Gather(), {last, indices}), turns);
}

/// A way of indexing a tensor, brought into the primitives' three axes.
struct Places {
  Value read() const { return reshape(apply_one(Gather(), {reshape(x, sections), indices}), shape); }

  Value write(Update update, Value updates) const {
    const Value data = reshape(x, sections);
    updates = reshape(broadcast_to(updates, shape), gathered_shape(data.type(), indices.type()));
    return reshape(apply_one(Scatter(update), {data, indices, updates}), x.shape());
  }

  Value x;
  /// [outer, length, inner]
  Shape sections;
  Value indices;
  /// That of what is read.
  Shape shape;
};

void expect_batch_axes(Value x, Value indices, std::int64_t batch_axes) {
  if (batch_axes < 0 || batch_axes > std::min(x.rank(), indices.rank()) ||
      x.shape().slice(0, batch_axes) != indices.shape().slice(0, batch_axes)) {
    fail("the data {} and the indices {} do not begin with the same {} batch axes", x.type(), indices.type(),
         batch_axes);
  }
}

/// The axes [first, last) of `x` are indexed as one.
Places slices(Value x, Value indices, std::int64_t first, std::int64_t last, std::int64_t batch_axes) {
  const Shape& data = x.shape();
  const Shape places = indices.shape().slice(batch_axes, indices.rank());
  const std::int64_t batch = data.count(0, batch_axes);
  const Shape sections = {data.count(0, first), data.count(first, last), data.count(last, data.rank())};
  indices = reshape(cast(indices, DType::int64), {batch, 1, places.count()});
  if (batch != 1) indices = broadcast_to(indices, {batch, data.count(batch_axes, first), places.count()});
  return {x, sections, reshape(indices, {batch == 1 ? 1 : sections[0], places.count(), 1}),
          joined({data.slice(0, first), places, data.slice(last, data.rank())})};
}

Places slices_along(Value x, Value indices, std::int64_t axis, std::int64_t batch_axes) {
  ensure(axis == normalize_axis(axis, x.rank()), "a primitive's axes are counted from the front");
  expect_batch_axes(x, indices, batch_axes);
  if (batch_axes > axis) fail("axis {} is one of the {} batch axes", axis, batch_axes);
  return slices(x, indices, axis, axis + 1, batch_axes);
}

Places elements_along(Value x, Value indices, std::int64_t axis) {
  ensure(axis == normalize_axis(axis, x.rank()), "a primitive's axes are counted from the front");
  const Shape& data = x.shape();
  const Shape given = indices.shape();
  const std::int64_t rank = data.rank();
  bool fits = given.rank() == rank;
  for (std::int64_t other = 0; fits && other < rank; ++other) {
    fits = other == axis || given[other] == 1 || given[other] == data[other];
  }
  if (!fits) fail("the indices {} do not fit the data {} in the axes other than {}", indices.type(), x.type(), axis);
  // The primitive repeats indices along a whole side of the axis, but not along a part of one.
  const auto side = [&](std::int64_t first, std::int64_t last) {
    return (given.count(first, last) == 1 ? given : data).slice(first, last);
  };
  const Shape before = side(0, axis);
  const Shape after = side(axis + 1, rank);
  indices = broadcast_to(cast(indices, DType::int64), joined({before, {given[axis]}, after}));
  return {x,
          {data.count(0, axis), data[axis], data.count(axis + 1, rank)},
          reshape(indices, {before.count(), given[axis], after.count()}),
          joined({data.slice(0, axis), {given[axis]}, data.slice(axis + 1, rank)})};
}

Places coordinates(Value x, Value indices, std::int64_t batch_axes) {
  expect_batch_axes(x, indices, batch_axes);
  const std::int64_t last = indices.rank() - 1;
  if (last < batch_axes || indices.shape()[last] > x.rank() - batch_axes) {
    fail("the indices {} do not end in an axis of coordinates that fit the data {}", indices.type(), x.type());
  }
  const std::int64_t depth = indices.shape()[last];
  const Shape places = indices.shape().slice(0, last);
  indices = cast(indices, DType::int64);
  Value offset = zeros(indices, depth == 0 ? places : Shape());
  Value inside = scalar_like(indices, 1);
  for (std::int64_t axis = 0; axis < depth; ++axis) {
    const Value coordinate = reshape(slice_axis(indices, last, axis, axis + 1), places);
    const auto extent = static_cast<double>(x.shape()[batch_axes + axis]);
    offset = (offset * extent) + coordinate;
    inside = inside * map(Function::less_equal, 0, coordinate) * map(Function::less, coordinate, extent);
  }
  return slices(x, select(inside, offset, scalar_like(offset, -1)), batch_axes, batch_axes + depth, batch_axes);
}

}  // namespace

std::string Gather::describe() const { return "gather"; }

TensorTypes Gather::infer(const TensorTypes& inputs) const {
  return {{inputs.at(0).dtype, gathered_shape(inputs.at(0), inputs.at(1))}};
}

Values Gather::gradient(const Backward& backward) const {
  const Value dy = backward.gradients[0];
  return {apply_one(Scatter(Update::add), {zeros(dy, backward.inputs[0].shape()), backward.inputs[1], dy})};
}

void Gather::reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  outputs[0].set_zero();
  for_each_place(inputs[0], inputs[1], [&](std::size_t position, std::size_t place) {
    copy_element(outputs[0], position, inputs[0], place);
  });
}

std::string Scatter::describe() const { return update == Update::add ? "scatter add" : "scatter"; }

TensorTypes Scatter::infer(const TensorTypes& inputs) const {
  common_dtype({inputs.at(0), inputs.at(2)}, 2, 2);
  expect_shape("the updates", inputs[2].shape, gathered_shape(inputs[0], inputs[1]));
  return {inputs[0]};
}

Values Scatter::gradient(const Backward& backward) const {
  const Value indices = backward.inputs[1];
  const Value dy = backward.gradients[0];
  const Value at_places = apply_one(Gather(), {dy, indices});
  if (update == Update::add) return {dy, Value(), at_places};
  return {apply_one(Scatter(Update::overwrite), {dy, indices, zeros(dy, at_places.shape())}), Value(),
          select(survivors(indices, dy.shape()[1]), at_places, scalar_like(dy, 0))};
}

void Scatter::reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  if (update == Update::overwrite) {
    outputs[0].copy_from(inputs[0]);
    for_each_place(inputs[0], inputs[1], [&](std::size_t position, std::size_t place) {
      copy_element(outputs[0], place, inputs[2], position);
    });
    return;
  }
  with_exact_type(exact_dtype(Function::add, inputs[0].dtype()), [&]<class T>(T) {
    std::vector<T> totals = inputs[0].to_vector<T>();
    const std::vector<T> updates = inputs[2].to_vector<T>();
    for_each_place(inputs[0], inputs[1], [&](std::size_t position, std::size_t place) {
      totals[place] = evaluate(Function::add, totals[place], updates[position], T{});
    });
    store(outputs[0], totals);
  });
}

std::string CheckIndices::describe() const {
  return text("check indices {}{}", length, from_front ? " from the front" : "");
}

TensorTypes CheckIndices::infer(const TensorTypes& inputs) const {
  ensure(common_dtype(inputs, 1, 1) == DType::int64, "indices are int64");
  return inputs;
}

void CheckIndices::reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  for (const std::int64_t index : inputs[0].elements<const std::int64_t>()) {
    if (from_front && (index < 0 || index >= length)) fail("{} is out of range, expected 0 to {}", index, length - 1);
    if (index < -length || index >= length) fail("index {} is out of range for an axis of extent {}", index, length);
  }
  outputs[0].copy_from(inputs[0]);
}

Value gather(Value x, Value indices, std::int64_t axis, std::int64_t batch_axes) {
  return slices_along(x, indices, axis, batch_axes).read();
}

Value gather_elements(Value x, Value indices, std::int64_t axis) { return elements_along(x, indices, axis).read(); }

Value gather_nd(Value x, Value indices, std::int64_t batch_axes) { return coordinates(x, indices, batch_axes).read(); }

Value scatter(Update update, Value x, Value indices, Value updates, std::int64_t axis, std::int64_t batch_axes) {
  return slices_along(x, indices, axis, batch_axes).write(update, updates);
}

Value scatter_elements(Update update, Value x, Value indices, Value updates, std::int64_t axis) {
  return elements_along(x, indices, axis).write(update, updates);
}

Value scatter_nd(Update update, Value x, Value indices, Value updates, std::int64_t batch_axes) {
  return coordinates(x, indices, batch_axes).write(update, updates);
}

Value clamped(Value indices, std::int64_t length) {
  // A float beyond the range of int64 would lose its sign in the cast.
  if (is_floating(indices.dtype())) indices = clamp(cast(indices, working_dtype(indices.dtype())), -1, 0x1p62);
  return clamp(cast(indices, DType::int64), 0, static_cast<double>(length - 1));
}

Value wrapped(Value indices, std::int64_t length) {
  return map(Function::modulo, cast(indices, DType::int64), static_cast<double>(length));
}

Value from_either_end(Value indices, std::int64_t length) {
  indices = cast(indices, DType::int64);
  return indices + (map(Function::less, indices, 0) * static_cast<double>(length));
}

Value checked(Value indices, std::int64_t length) {
  return from_either_end(apply_one(CheckIndices(length, false), {cast(indices, DType::int64)}), length);
}

Value checked_from_front(Value indices, std::int64_t length) {
  return apply_one(CheckIndices(length, true), {cast(indices, DType::int64)});
}

}  // namespace mxcore
