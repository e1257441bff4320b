// Operators that reorder elements or repeat them.
#include <algorithm>
#include <utility>

#include "core/base/axes.h"
#include "core/base/error.h"
#include "core/operators/catalog.h"
#include "core/operators/rules.h"
#include "core/primitives/movement.h"

namespace mxcore {
namespace {

class Permuting : public ShapeOperator {
 public:
  void infer(Inference& types) const final {
    ShapeOperator::infer(types);
    const std::optional<Shape>& output = types.output(0).shape;
    if (!output) return;
    const Ints axes = order(output->rank());
    Shape input = *output;
    for (std::int64_t axis = 0; axis < input.rank(); ++axis) input[axes[axis]] = (*output)[axis];
    types.expect_input(0, with_shape(input), "to suit the output");
  }

  Values lower(Lowering& lowering) const final {
    return {transpose(lowering.inputs[0], order(lowering.inputs[0].rank()))};
  }

 private:
  /// The input's axis for each axis of the output.
  virtual Ints order(std::int64_t rank) const = 0;

  Shape output_shape(const Shape& input) const final {
    Shape output;
    for (const std::int64_t axis : order(input.rank())) output.push_back(input[axis]);
    return output;
  }
};

class TransposeOperator final : public Permuting {
 public:
  void declare(Fields& fields) override {
    fields.optional("axes", axes_, "The input's axis for each axis of the output; all reversed if None or empty.");
  }

 private:
  Ints order(std::int64_t rank) const override {
    if (!axes_ || axes_->empty()) {
      Ints axes = axes_between(0, rank);
      std::ranges::reverse(axes);
      return axes;
    }
    if (std::ssize(*axes_) != rank) fail("axes = {} does not list {} axes", tuple_text(*axes_), rank);
    return normalize_axes(*axes_, rank);
  }

  std::optional<Ints> axes_;
};

class SwapAxes final : public Permuting {
 public:
  void declare(Fields& fields) override {
    fields.optional("dim1", first_, "One axis.");
    fields.optional("dim2", second_, "The other axis.");
  }

 private:
  Ints order(std::int64_t rank) const override {
    Ints axes = axes_between(0, rank);
    std::swap(axes[normalize_axis(first_, rank)], axes[normalize_axis(second_, rank)]);
    return axes;
  }

  std::int64_t first_ = 0;
  std::int64_t second_ = 0;
};

class MoveAxes final : public Permuting {
 public:
  void declare(Fields& fields) override {
    fields.required("source", sources_, "The axes to move.");
    fields.required("destination", destinations_, "Where each of them is in the output.");
  }

  void validate() const override {
    if (sources_.size() != destinations_.size()) fail("source and destination differ in length");
  }

 private:
  Ints order(std::int64_t rank) const override {
    const Ints from = normalize_axes(sources_, rank);
    const Ints to = normalize_axes(destinations_, rank);
    const Ints rest = other_axes(from, rank);
    Ints axes(static_cast<std::size_t>(rank));
    for (std::size_t index = 0; index < from.size(); ++index) axes[to[index]] = from[index];
    for (std::size_t index = 0; const std::int64_t free : other_axes(to, rank)) axes[free] = rest[index++];
    return axes;
  }

  Ints sources_;
  Ints destinations_;
};

class Roll final : public ShapeOperator {
 public:
  void declare(Fields& fields) override {
    fields.required("shift", shifts_, "How far elements move towards the end: one number, or one for each axis.");
    fields.optional("axis", axes_, "The axes to roll; if None, all elements in row-major order.");
  }

  void validate() const override {
    if (shifts_.size() != 1 && (!axes_ || shifts_.size() != axes_->size())) {
      fail("shift = {} has neither one number nor one for each axis", tuple_text(shifts_));
    }
  }

  Values lower(Lowering& lowering) const override {
    const Shape& shape = lowering.outputs[0].shape;
    Value x = axes_ ? lowering.inputs[0] : reshape(lowering.inputs[0], {shape.count()});
    for (std::size_t index = 0; const std::int64_t given : axes_.value_or(Ints{0})) {
      const std::int64_t axis = normalize_axis(given, x.rank());
      const std::int64_t extent = x.shape()[axis];
      const std::int64_t shift = shifts_[index++ % shifts_.size()];
      if (extent == 0 || shift % extent == 0) continue;
      const std::int64_t cut = (extent - (shift % extent)) % extent;
      x = concat({slice_axis(x, axis, cut, extent), slice_axis(x, axis, 0, cut)}, axis);
    }
    return {reshape(x, shape)};
  }

 private:
  Shape output_shape(const Shape& input) const override {
    for (const std::int64_t axis : axes_.value_or(Ints())) normalize_axis(axis, input.rank());
    return input;
  }

  Ints shifts_;
  std::optional<Ints> axes_;
};

class Reverse final : public Operator {
 public:
  void declare(Fields& fields) override {
    fields.required("axis", axes_, "The axes along which the order is reversed; all if it is empty.");
  }

  void infer(Inference& types) const override {
    keep_type(types);
    if (!types.input(0).shape) return;
    within([&] { return "input " + types.describe_input(0); },
           [&] { normalize_axes(axes_, types.input(0).shape->rank()); });
  }

  Values lower(Lowering& lowering) const override {
    const Value x = lowering.inputs[0];
    Ranges ranges = whole_ranges(x.shape());
    for (const std::int64_t axis : axes_.empty() ? axes_between(0, x.rank()) : normalize_axes(axes_, x.rank())) {
      if (const std::int64_t extent = x.shape()[axis]; extent > 1) ranges[axis] = {extent - 1, extent, -1};
    }
    return {slice(x, ranges)};
  }

 private:
  Ints axes_;
};

/// Repeats `shape` along an axis until it has `extent`.
void stretch(Shape& shape, std::int64_t axis, std::int64_t extent) {
  const std::int64_t present = shape[axis];
  if (present != 1 && present != unknown && extent != unknown && present != extent) {
    fail("axis {} cannot be broadcast to {}, as its extent is not 1", axis, extent);
  }
  if (extent != unknown || present == 1) shape[axis] = extent;
}

class Broadcasting : public ShapeOperator {
 public:
  Values lower(Lowering& lowering) const final { return {broadcast_to(lowering.inputs[0], lowering.outputs[0].shape)}; }
};

class BroadcastTo final : public Broadcasting {
 public:
  void declare(Fields& fields) override {
    fields.optional("shape", shape_, "The new extent of each axis; 0 keeps the present one.").at_least(0);
  }

 private:
  Shape output_shape(const Shape& input) const override {
    if (std::ssize(shape_) != input.rank()) fail("shape = {} has another number of axes", tuple_text(shape_));
    Shape output = input;
    for (std::int64_t axis = 0; axis < input.rank(); ++axis) {
      if (shape_[axis] != 0) stretch(output, axis, shape_[axis]);
    }
    return output;
  }

  Ints shape_;
};

class NumpyBroadcastTo final : public Broadcasting {
 public:
  void declare(Fields& fields) override {
    fields.optional("shape", shape_, "Shape of the output. -2 keeps the extent that the data has there.")
        .at_least(keep);
  }

  void validate() const override {
    if (std::ranges::count(shape_, unknown) > 0) fail("shape = {} has an extent of -1", tuple_text(shape_));
  }

 private:
  static constexpr std::int64_t keep = -2;

  Shape output_shape(const Shape& input) const override {
    if (std::ssize(shape_) < input.rank()) fail("shape = {} has fewer axes", tuple_text(shape_));
    Shape output = input;
    while (output.rank() < std::ssize(shape_)) output = with_axis(output, 0, 1);
    for (std::int64_t axis = 0; axis < output.rank(); ++axis) {
      if (shape_[axis] != keep) stretch(output, axis, shape_[axis]);
    }
    return output;
  }

  Ints shape_;
};

class BroadcastAxis final : public Broadcasting {
 public:
  void declare(Fields& fields) override {
    fields.optional("axis", axes_, "The axes to repeat along.");
    fields.optional("size", sizes_, "The new extent of each of them.").at_least(0);
  }

  void validate() const override {
    if (axes_.size() != sizes_.size())
      fail("axis = {} and size = {} differ in length", tuple_text(axes_), tuple_text(sizes_));
  }

 private:
  Shape output_shape(const Shape& input) const override {
    const Ints axes = normalize_axes(axes_, input.rank());
    Shape output = input;
    for (std::size_t index = 0; index < axes.size(); ++index) stretch(output, axes[index], sizes_[index]);
    return output;
  }

  Ints axes_;
  Ints sizes_;
};

class BroadcastLike final : public Operator {
 public:
  void declare(Fields& fields) override {
    fields.optional("lhs_axes", left_axes_, "The axes of lhs to repeat along; all if None.");
    fields.optional("rhs_axes", right_axes_, "The axes of rhs that give their extents.");
  }

  void validate() const override {
    if (left_axes_.has_value() != right_axes_.has_value() ||
        (left_axes_ && left_axes_->size() != right_axes_->size())) {
      fail("lhs_axes and rhs_axes must both be None, or have one length");
    }
  }

  std::vector<InputSlot> inputs() const override { return {{"lhs"}, {"rhs"}}; }

  void infer(Inference& types) const override {
    share_dtype(types, 0, 1);
    const std::optional<Shape>& left = types.input(0).shape;
    const std::optional<Shape>& right = types.input(1).shape;
    if (!left || !right) return;
    const auto place = [&] { return text("input {} and {}", types.describe_input(0), types.describe_input(1)); };
    types.set_output(0, with_shape(within(place, [&] { return stretched(*left, *right); })));
  }

  Values lower(Lowering& lowering) const override {
    return {broadcast_to(lowering.inputs[0], lowering.outputs[0].shape)};
  }

 private:
  Shape stretched(Shape left, const Shape& right) const {
    if (!left_axes_ && left.rank() != right.rank()) fail("they have different numbers of axes");
    const Ints to = normalize_axes(left_axes_.value_or(axes_between(0, left.rank())), left.rank());
    const Ints from = right_axes_.value_or(to);
    for (std::size_t index = 0; index < to.size(); ++index) {
      stretch(left, to[index], right[normalize_axis(from[index], right.rank())]);
    }
    return left;
  }

  std::optional<Ints> left_axes_;
  std::optional<Ints> right_axes_;
};

}  // namespace

void add_rearranging(Catalog& catalog) {
  catalog.add({"transpose", "_np_transpose", "_npi_transpose"}, "Puts the axes in another order.", TransposeOperator());
  catalog.add({"SwapAxis", "swapaxes", "_npi_swapaxes"}, "Exchanges two axes.", SwapAxes());
  catalog.add({"_np_moveaxis", "_npi_moveaxis"}, "Moves some axes, and keeps the order of the others.", MoveAxes());
  catalog.add({"_np_roll", "_npi_roll"}, "Shifts elements; those that leave one end enter at the other.", Roll());
  catalog.add({"reverse", "flip", "_npi_flip"}, "Reverses the order of the elements along some axes.", Reverse());
  catalog.add({"broadcast_to"}, "Repeats the data along its axes of extent 1, to fill a shape.", BroadcastTo());
  catalog.add({"_npi_broadcast_to"}, "NumPy's broadcast_to, which may add leading axes.", NumpyBroadcastTo());
  catalog.add({"broadcast_axis", "broadcast_axes"}, "Repeats the data along some axes of extent 1.", BroadcastAxis());
  catalog.add({"broadcast_like"}, "Repeats lhs along its axes of extent 1, to fill the shape of rhs.", BroadcastLike());
}

}  // namespace mxcore
