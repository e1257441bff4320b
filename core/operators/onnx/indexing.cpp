// Operators that read and write at positions which a tensor gives.
#include "core/primitives/indexing.h"

#include "core/base/axes.h"
#include "core/base/error.h"
#include "core/operators/onnx/signature.h"
#include "core/operators/rules.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/movement.h"
#include "core/primitives/rewrite.h"

namespace mxcore::onnx_operators {
namespace {

Values gather_slices(const Call& call) {
  const Value x = call[0];
  const std::int64_t axis = call.axis();
  const std::int64_t extent = x.shape()[axis];
  // One fixed position, as in x[:, 0], is a strided copy.
  if (const auto* const fixed = produced_by<Scalar>(call.program(), call[1].id())) {
    if (!(fixed->value >= static_cast<double>(-extent) && fixed->value < static_cast<double>(extent))) {
      fail("the index {} is outside axis {}", fixed->value, axis);
    }
    const std::int64_t position = static_cast<std::int64_t>(fixed->value) + (fixed->value < 0 ? extent : 0);
    return {reshape(slice_axis(x, axis, position, position + 1), without_axis(x.shape(), axis))};
  }
  return {gather(x, checked(call[1], extent), axis)};
}

/// The part of the data that the indices reach along the other axes.
Ranges reached_ranges(const Call& call) {
  expect_rank("indices", call[1], call[0].rank(), call[0].rank());
  Ranges ranges = whole_ranges(call[1].shape());
  ranges[call.axis()] = {0, call[0].shape()[call.axis()]};
  for (std::int64_t axis = 0; axis < call[0].rank(); ++axis) {
    if (ranges[axis].count > call[0].shape()[axis]) fail("the indices are longer than the data along axis {}", axis);
  }
  return ranges;
}

Value element_indices(const Call& call) { return checked(call[1], call[0].shape()[call.axis()]); }

Values gather_single(const Call& call) {
  return {gather_elements(slice(call[0], reached_ranges(call)), element_indices(call), call.axis())};
}

Update update_of(const Call& call) {
  return call.word("reduction", {"none", "add"}) == "add" ? Update::add : Update::overwrite;
}

/// The primitives would broadcast them.
void expect_updates(const Call& call, const Shape& shape) {
  if (call[2].shape() != shape) fail("input updates is {}, expected the shape {}", call[2].type(), shape);
}

Values scatter_single(const Call& call) {
  const Ranges ranges = reached_ranges(call);
  expect_updates(call, call[1].shape());
  const Value part =
      scatter_elements(update_of(call), slice(call[0], ranges), element_indices(call), call[2], call.axis());
  return {slice_update(call[0], ranges, part)};
}

/// The coordinates in the second input, counted from the front of their axes.
Value coordinates(const Call& call, std::int64_t batch_axes) {
  expect_rank("indices", call[1], 1);
  const std::int64_t count = call[1].shape()[call[1].rank() - 1];
  if (batch_axes < 0 || batch_axes >= call[1].rank() || count > call[0].rank() - batch_axes) {
    fail("the data has too few axes for {} coordinates after {} of the batch", count, batch_axes);
  }
  const std::int64_t last = call[1].rank() - 1;
  Values columns;
  for (std::int64_t axis = 0; axis < count; ++axis) {
    columns.push_back(checked(slice_axis(call[1], last, axis, axis + 1), call[0].shape()[batch_axes + axis]));
  }
  return columns.empty() ? cast(call[1], DType::int64) : concat(columns, last);
}

Values gather_places(const Call& call) {
  const std::int64_t batch_axes = call.integer("batch_dims");
  return {gather_nd(call[0], coordinates(call, batch_axes), batch_axes)};
}

Values scatter_places(const Call& call) {
  const Value places = coordinates(call, 0);
  const std::int64_t last = places.rank() - 1;
  expect_updates(call,
                 joined({places.shape().slice(0, last), call[0].shape().slice(places.shape()[last], call[0].rank())}));
  return {scatter_nd(update_of(call), call[0], places, call[2])};
}

Values one_hot(const Call& call) {
  const std::int64_t depth = shape_from({call.known_int(1)})[0];
  const std::int64_t rank = call[0].rank() + 1;
  const std::int64_t axis = normalize_axis(call.integer("axis"), rank);
  const Value chosen = reshape(from_either_end(call[0], depth), with_axis(call[0].shape(), axis, 1));
  const Value is_hot = map(Function::equal, chosen, along_axis(iota(call.program(), DType::int64, depth), axis, rank));
  const Value values = reshape(call[2], {2});
  return {select(is_hot, slice_axis(values, 0, 1, 2), slice_axis(values, 0, 0, 1))};
}

Values reverse_sequences(const Call& call) {
  const Value x = call[0];
  const Ints axes = normalize_axes({call.integer("time_axis"), call.integer("batch_axis")}, x.rank());
  const Value steps = along_axis(iota(call.program(), DType::int64, x.shape()[axes[0]]), axes[0], x.rank());
  const Value given = checked_from_front(call[1], x.shape()[axes[0]] + 1);
  const Value lengths = along_axis(reshape(given, {x.shape()[axes[1]]}), axes[1], x.rank());
  const Value sources = select(map(Function::less, steps, lengths), lengths - steps - 1, steps);
  return {gather_elements(x, with_leading_axes(sources, x.rank() - sources.rank()), axes[0])};
}

}  // namespace

Signatures indexing() {
  return {
      {"Gather", "data indices", {{"axis", 0}}, gather_slices},
      {"GatherElements", "data indices", {{"axis", 0}}, gather_single, Sketch::rank},
      {"GatherND", "data indices", {{"batch_dims", 0}}, gather_places},
      {"OneHot", "indices depth! values", {{"axis", -1}}, one_hot, Sketch::nothing},
      {"ReverseSequence",
       "input sequence_lens",
       {{"batch_axis", 1}, {"time_axis", 0}},
       reverse_sequences,
       Sketch::type},
      {"ScatterElements", "data indices updates", {{"axis", 0}, {"reduction", "none"}}, scatter_single, Sketch::type},
      {"ScatterND", "data indices updates", {{"reduction", "none"}}, scatter_places, Sketch::type},
  };
}

}  // namespace mxcore::onnx_operators
