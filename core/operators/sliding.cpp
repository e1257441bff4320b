#include "core/operators/sliding.h"

#include <algorithm>

#include "core/base/axes.h"
#include "core/base/error.h"
#include "core/operators/rules.h"
#include "core/primitives/movement.h"

namespace mxcore {
namespace {

Ints last_to_second(Ints values) {
  std::rotate(values.begin() + 1, values.end() - 1, values.end());
  return values;
}

Ints second_to_last(Ints values) {
  std::rotate(values.begin() + 1, values.begin() + 2, values.end());
  return values;
}

}  // namespace

void Sliding::validate() const {
  if (kernel.empty() || kernel.size() > 3) {
    fail("option \"kernel\" is {}, expected 1 to 3 extents", tuple_text(kernel));
  }
  const auto check = [&](std::string_view name, const Ints& values) {
    if (!values.empty()) expect_one_for_each_axis(name, values);
  };
  check("stride", stride);
  check("dilate", dilate);
  check("pad", pad);
  if (layout && layout->size() != kernel.size() + 2) {
    fail("option \"layout\" is {}, which does not suit the kernel {}", quote(*layout), tuple_text(kernel));
  }
}

void Sliding::expect_one_for_each_axis(std::string_view option, const Ints& values) const {
  if (values.size() == kernel.size()) return;
  fail("option {} is {}, expected a number for each axis of the kernel {}", quote(option), tuple_text(values),
       tuple_text(kernel));
}

Window Sliding::window() const {
  const auto filled = [&](const Ints& values, std::int64_t usual) {
    return values.empty() ? Ints(kernel.size(), usual) : values;
  };
  return {kernel, filled(stride, 1), filled(dilate, 1), filled(pad, 0), filled(pad, 0)};
}

Shape Sliding::to_channels_first(const Shape& shape) const {
  return channels_last() ? Shape(last_to_second(shape.extents())) : shape;
}

Shape Sliding::from_channels_first(const Shape& shape) const {
  return channels_last() ? Shape(second_to_last(shape.extents())) : shape;
}

Value Sliding::to_channels_first(Value x) const {
  return channels_last() ? transpose(x, last_to_second(axes_between(0, x.rank()))) : x;
}

Value Sliding::from_channels_first(Value x) const {
  return channels_last() ? transpose(x, second_to_last(axes_between(0, x.rank()))) : x;
}

Shape Sliding::expect_data(Inference& types, std::int64_t spatial) const {
  const std::optional<Shape>& shape = types.input(0).shape;
  if (shape && shape->rank() != spatial + 2) {
    const Strings extents = {"width", "height, width", "depth, height, width"};
    const std::string& middle = extents[spatial - 1];
    fail("input {}, expected {} axes, that is [batch, {}]", types.describe_input(0), spatial + 2,
         channels_last() ? middle + ", channels" : "channels, " + middle);
  }
  types.expect_input(0, with_shape(unknown_shape(spatial + 2)), {});
  return to_channels_first(*types.input(0).shape);
}

void Filters::declare(Fields& fields, Sliding& sliding) {
  fields.required("num_filter", count, "Channels of the output.").at_least(1).at_most(max_attribute);
  fields.optional("num_group", groups, "Splits channels and filters into this many independent groups.").at_least(1);
  fields.hint("workspace", "Scratch memory that MXNet could use.");
  fields.optional("no_bias", no_bias, "Leaves out the bias.");
  fields.hint("cudnn_tune", "How MXNet chose among cuDNN's algorithms.");
  fields.hint("cudnn_off", "Kept MXNet from using cuDNN.");
  fields.optional("layout", sliding.layout, "Order of the axes of data, weight and output; channels first if None.")
      .one_of({"NCW", "NCHW", "NCDHW", "NHWC", "NDHWC"});
}

void Filters::validate() const {
  if (count % groups != 0) fail("num_filter = {} is not a multiple of num_group = {}", count, groups);
}

std::vector<InputSlot> Filters::inputs() const {
  std::vector<InputSlot> slots = {{"data"}, {"weight", Role::parameter}};
  if (!no_bias) slots.push_back({"bias", Role::parameter});
  return slots;
}

void Filters::expect_channels(const Inference& types, std::int64_t channels) const {
  if (channels == unknown || channels % groups == 0) return;
  fail("input {}, whose {} channels are not a multiple of num_group = {}", types.describe_input(0), channels, groups);
}

void Filters::expect_parameters(Inference& types, const Sliding& sliding, const Shape& leading, std::string_view first,
                                std::string_view second) const {
  const std::string rest = sliding.channels_last() ? text("kernel..., {}", second) : text("{}, kernel...", second);
  types.expect_input(1, with_shape(sliding.from_channels_first(joined({leading, Shape(sliding.kernel)}))),
                     text("that is [{}, {}], {}", first, rest, because(types, 0)));
  if (!no_bias) types.expect_input(2, with_shape(Shape{count}), "that is [num_filter]");
}

std::int64_t room_to_slide(const Inference& types, const Window& window, std::int64_t axis, std::int64_t extent) {
  const std::int64_t span = (window.dilation[axis] * (window.kernel[axis] - 1)) + 1;
  const std::int64_t padded = extent + window.pad_before[axis] + window.pad_after[axis];
  if (extent == 0 || span > padded) {
    fail(
        "input {}, which is too small: along spatial axis {} the kernel spans {}, and the input has {} plus {} of "
        "padding",
        types.describe_input(0), axis, span, extent, padded - extent);
  }
  return padded - span;
}

}  // namespace mxcore
