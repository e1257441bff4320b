// Operators that give elements another shape or order, or take some of them.
#include <algorithm>

#include "core/base/error.h"
#include "core/operators/onnx/signature.h"
#include "core/operators/padding.h"
#include "core/operators/repeating.h"
#include "core/operators/rules.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/movement.h"

namespace mxcore::onnx_operators {
namespace {

Values reshape_to(const Call& call) {
  const Shape& input = call[0].shape();
  const Ints given = call.known_ints(1);
  const auto refuse = [&] { fail("the data cannot be reshaped to {}", tuple_text(given)); };
  if (std::ranges::count(given, -1) > 1) fail("only one extent of {} can be inferred", tuple_text(given));
  Ints extents = given;
  for (std::int64_t axis = 0; axis < std::ssize(extents) && !call.flag("allowzero"); ++axis) {
    if (extents[axis] != 0) continue;
    if (axis >= input.rank()) refuse();
    extents[axis] = input[axis];
  }
  if (const auto open = std::ranges::find(extents, -1); open != extents.end()) {
    *open = 1;
    const std::int64_t others = shape_from(extents).count();
    if (others == 0 || input.count() % others != 0) refuse();
    *open = input.count() / others;
  }
  if (shape_from(extents).count() != input.count()) refuse();
  return {reshape(call[0], Shape(extents))};
}

Values flatten(const Call& call) {
  const Shape& shape = call[0].shape();
  const std::int64_t axis = call.integer("axis") == shape.rank() ? shape.rank() : call.axis();
  return {reshape(call[0], {shape.count(0, axis), shape.count(axis, shape.rank())})};
}

Values squeeze(const Call& call) {
  const Shape& input = call[0].shape();
  const Ints axes = normalize_axes(call.known_ints(1), input.rank());
  Shape shape;
  for (std::int64_t axis = 0; axis < input.rank(); ++axis) {
    const bool dropped = axes.empty() ? input[axis] == 1 : std::ranges::count(axes, axis) > 0;
    if (dropped && input[axis] != 1) fail("axis {} cannot be dropped, since its extent is not 1", axis);
    if (!dropped) shape.push_back(input[axis]);
  }
  return {reshape(call[0], shape)};
}

Values unsqueeze(const Call& call) {
  Shape shape = call[0].shape();
  Ints axes = call.known_ints(1);
  if (std::ssize(axes) > max_rank) fail("a tensor may have at most {} axes", max_rank);
  axes = normalize_axes(axes, shape.rank() + std::ssize(axes));
  std::ranges::sort(axes);
  for (const std::int64_t axis : axes) shape = with_axis(shape, axis, 1);
  return {reshape(call[0], shape)};
}

Values expand(const Call& call) {
  return {broadcast_to(call[0], broadcast_shapes(call[0].shape(), shape_from(call.known_ints(1))))};
}

Values permute(const Call& call) {
  Ints order = normalize_axes(call.ints("perm"), call[0].rank());
  if (order.empty()) {
    order = axes_between(0, call[0].rank());
    std::ranges::reverse(order);
  }
  return {transpose(call[0], order)};
}

Values join_parts(const Call& call) {
  // Exporters write a vector without elements for an empty list, whatever the dtype and the rank of the other parts.
  Values parts = call.inputs();
  std::erase_if(parts, [](Value part) { return part.shape() == Shape{0}; });
  if (parts.empty()) return {call[0]};
  return {concat(parts, normalize_axis(call.required_integer("axis"), parts[0].rank()))};
}

Values split_parts(const Call& call) {
  const std::int64_t axis = call.axis();
  const std::int64_t extent = call[0].shape()[axis];
  const auto count = static_cast<std::int64_t>(call.output_count());
  if (const std::int64_t stated = call.optional_integer("num_outputs").value_or(count); stated != count) {
    fail("num_outputs is {}, but it has {} outputs", stated, count);
  }
  Ints sizes = call.known_ints(1);
  if (!call[1]) {
    const std::int64_t size = (extent + count - 1) / count;
    for (std::int64_t part = 0; part < count; ++part) sizes.push_back(std::clamp(extent - (part * size), {}, size));
  }
  const auto refuse = [&] {
    fail("an extent of {} cannot be split into {} parts of {}", extent, count, tuple_text(sizes));
  };
  if (std::ssize(sizes) != count) refuse();
  Values parts;
  std::int64_t begin = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > extent - begin) refuse();
    parts.push_back(slice_axis(call[0], axis, begin, begin + size));
    begin += size;
  }
  if (begin != extent) refuse();
  return parts;
}

Range range_between(std::int64_t start, std::int64_t end, std::int64_t step, std::int64_t extent) {
  if (step == 0) fail("a step is 0");
  if (extent == 0) return {};
  step = std::clamp(step, -extent, extent);
  // As in ONNX Runtime, the greatest integer means all the way in either direction.
  if (step < 0 && (end == INT32_MAX || end == INT64_MAX)) end = -extent - 1;
  if (start < 0) start += extent;
  if (end < 0) end += extent;
  start = std::clamp<std::int64_t>(start, 0, step > 0 ? extent : extent - 1);
  end = step > 0 ? std::clamp<std::int64_t>(end, 0, extent) : std::clamp<std::int64_t>(end, -1, extent - 1);
  const std::int64_t distance = step > 0 ? end - start : start - end;
  return distance <= 0 ? Range() : Range{start, ((distance - 1) / std::abs(step)) + 1, step};
}

Values take_ranges(const Call& call) {
  const Shape& shape = call[0].shape();
  const Ints starts = call.known_ints(1);
  const Ints ends = call.known_ints(2);
  const Ints axes = normalize_axes(call[3] ? call.known_ints(3) : axes_between(0, std::ssize(starts)), shape.rank());
  const Ints steps = call[4] ? call.known_ints(4) : Ints(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    fail("starts, ends, axes and steps must have one length");
  }
  Ranges ranges = whole_ranges(shape);
  for (std::size_t index = 0; index < axes.size(); ++index) {
    ranges[axes[index]] = range_between(starts[index], ends[index], steps[index], shape[axes[index]]);
  }
  return {slice(call[0], ranges)};
}

Values repeat_whole(const Call& call) {
  const Shape repeats = shape_from(call.known_ints(1));
  if (repeats.rank() != call[0].rank()) fail("repeats is {}, expected a number for each axis", repeats);
  return {tile(call[0], repeats.extents())};
}

Values pad_ends(const Call& call) {
  const Value x = call[0];
  const Ints widths = call.known_ints(1);
  const Ints axes = call[3] ? normalize_axes(call.known_ints(3), x.rank()) : axes_between(0, x.rank());
  if (widths.size() != 2 * axes.size())
    fail("pads is {}, expected two for each of {} axes", tuple_text(widths), axes.size());
  expect_within("pads", widths, -INT32_MAX);
  Ints before(x.shape().extents().size());
  Ints after = before;
  for (std::size_t index = 0; index < axes.size(); ++index) {
    before[axes[index]] = widths[index];
    after[axes[index]] = widths[axes.size() + index];
  }
  const std::string& word = call.word("mode", {"constant", "edge", "reflect", "wrap"});
  const Padding mode = word == "constant"  ? Padding::constant
                       : word == "edge"    ? Padding::edge
                       : word == "reflect" ? Padding::reflect
                                           : Padding::wrap;
  return {pad(x, before, after, mode, call[2] ? reshape(cast(call[2], x.dtype()), {}) : Value())};
}

std::int64_t block_size(const Call& call) {
  expect_rank("input", call[0], 4, 4);
  const std::int64_t size = call.required_integer("blocksize");
  if (size < 1 || size > 1 << 15) fail("blocksize is {}, expected 1 to 32768", size);
  return size;
}

bool has_depth_last(const Call& call) { return call.word("mode", {"DCR", "CRD"}) == "DCR"; }

Values blocks_to_space(const Call& call) {
  const BlockOrder order = has_depth_last(call) ? BlockOrder::position_first : BlockOrder::channel_first;
  const std::int64_t block = block_size(call);
  if (call[0].shape()[1] % (block * block) != 0) fail("the channels do not divide into blocks of {0}x{0}", block);
  return {depth_to_space(call[0], block, order)};
}

Values blocks_to_depth(const Call& call) {
  const std::int64_t block = block_size(call);
  if (call[0].shape()[2] % block != 0 || call[0].shape()[3] % block != 0) {
    fail("the height and the width do not divide into blocks of {0}x{0}", block);
  }
  const Value deep = space_to_depth(call[0], block);
  if (has_depth_last(call)) return {deep};
  const Shape& shape = deep.shape();
  const Value apart = reshape(deep, {shape[0], block * block, call[0].shape()[1], shape.count(2, 4)});
  return {reshape(transpose(apart, {0, 2, 1, 3}), shape)};
}

}  // namespace

Signatures rearranging() {
  const Attributes blocks = {{"blocksize", OptionalInt()}, {"mode", "DCR"}};
  return {
      {"Concat", "inputs+", {{"axis", OptionalInt()}}, join_parts},
      {"DepthToSpace", "input", blocks, blocks_to_space, Sketch::samples},
      {"Expand", "input shape!", {}, expand},
      {"Flatten", "input", {{"axis", 1}}, flatten, Sketch::matrix},
      {"Pad", "data pads! constant_value? axes?!", {{"mode", "constant"}}, pad_ends, Sketch::rank},
      {"Reshape", "data shape!", {{"allowzero", 0}}, reshape_to},
      {"Slice", "data starts! ends! axes?! steps?!", {}, take_ranges, Sketch::rank},
      {"SpaceToDepth", "input", blocks, blocks_to_depth, Sketch::samples},
      {"Split", "input split?!", {{"axis", 0}, {"num_outputs", OptionalInt()}}, split_parts, Sketch::rank, 1 << 20},
      {"Squeeze", "data axes?!", {}, squeeze},
      {"Tile", "input repeats!", {}, repeat_whole, Sketch::rank},
      {"Transpose", "data", {{"perm", Ints()}}, permute, Sketch::rank},
      {"Unsqueeze", "data axes!", {}, unsqueeze},
  };
}

}  // namespace mxcore::onnx_operators
