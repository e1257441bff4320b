#include "core/operators/deconvolution.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/operators/catalog.h"
#include "core/operators/padding.h"
#include "core/operators/rules.h"
#include "core/operators/sliding.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/movement.h"

namespace mxcore {
namespace {

/// How many positions along a spatial axis some element of the input reaches.
std::int64_t reach(const Window& window, std::int64_t axis, std::int64_t extent) {
  return Shape{extent - 1, window.stride[axis]}.count() + (window.dilation[axis] * (window.kernel[axis] - 1)) + 1;
}

class Deconvolution final : public Operator {
 public:
  void declare(Fields& fields) override {
    const auto limit = [](Field& field, double least) { field.at_least(least).at_most(max_attribute); };
    limit(fields.required("kernel", sliding_.kernel, "Extent of the filters along each of 1 to 3 spatial axes."), 1);
    limit(fields.optional("stride", sliding_.stride, "Step in the output for each of the input; 1 if empty."), 1);
    limit(fields.optional("dilate", sliding_.dilate, "Step between taps; 1 if empty."), 1);
    limit(fields.optional("pad", sliding_.pad, "Positions cut from each side of the output; 0 if empty."), 0);
    limit(fields.optional("adj", extra_, "Positions added at the far end of the output; 0 if empty."), 0);
    limit(fields.optional("target_shape", target_, "The output's spatial extents, from which pad and adj follow."), 0);
    filters_.declare(fields, sliding_);
  }

  void validate() const override {
    sliding_.validate();
    if (!extra_.empty()) sliding_.expect_one_for_each_axis("adj", extra_);
    if (has_target()) sliding_.expect_one_for_each_axis("target_shape", target_);
    filters_.validate();
  }

  std::vector<InputSlot> inputs() const override { return filters_.inputs(); }
  std::vector<InputSlot> possible_inputs() const override { return Filters{.no_bias = false}.inputs(); }

  void infer(Inference& types) const override {
    require_floating(types, 0);
    share_dtype(types);
    const Window window = sliding_.window();
    Shape data = sliding_.expect_data(types, window.rank());
    filters_.expect_channels(types, data[1]);
    filters_.expect_parameters(types, sliding_, {data[1], filters_.count / filters_.groups}, "channels of data",
                               "num_filter / num_group");

    Shape output = {data[0], filters_.count};
    for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
      output.push_back(data[axis + 2] == unknown ? unknown : output_extent(types, window, axis, data[axis + 2]));
    }
    types.set_output(0, with_shape(sliding_.from_channels_first(output)));
    data[0] = (*types.output(0).shape)[0];
    data[1] = (*types.input(1).shape)[0];
    types.expect_input(0, with_shape(sliding_.from_channels_first(data)), "to suit the weight and the output");
  }

  Values lower(Lowering& lowering) const override {
    const Values& inputs = lowering.inputs;
    const Value data = sliding_.to_channels_first(inputs[0]);
    const Shape output = sliding_.to_channels_first(lowering.outputs[0].shape);
    Window window = sliding_.window();
    for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
      const std::int64_t cut = reach(window, axis, data.shape()[axis + 2]) - output[axis + 2];
      if (has_target()) window.pad_before[axis] = (cut + 1) / 2;
      window.pad_after[axis] = cut - window.pad_before[axis];
    }
    return {sliding_.from_channels_first(transposed_convolution(data, sliding_.to_channels_first(inputs[1]),
                                                                filters_.no_bias ? Value() : inputs[2],
                                                                {window, filters_.groups}))};
  }

 private:
  /// Files that have none spell it as zeros.
  bool has_target() const {
    return std::ranges::any_of(target_, [](std::int64_t extent) { return extent > 0; });
  }

  std::int64_t output_extent(const Inference& types, const Window& window, std::int64_t axis,
                             std::int64_t extent) const {
    const std::int64_t reached = extent == 0 ? 0 : reach(window, axis, extent);
    if (has_target() && target_[axis] > reached) {
      fail("input {}, which along spatial axis {} reaches {} positions, fewer than target_shape = {} asks for",
           types.describe_input(0), axis, reached, tuple_text(target_));
    }
    const std::int64_t padded = reached - (2 * window.pad_before[axis]) + (extra_.empty() ? 0 : extra_[axis]);
    const std::int64_t result = has_target() ? target_[axis] : padded;
    if (extent == 0 || result < 1) {
      fail("input {}, which is too small: along spatial axis {} it reaches {} positions, and all are cut off",
           types.describe_input(0), axis, reached);
    }
    return result;
  }

  Sliding sliding_;
  Ints extra_;
  Ints target_;
  Filters filters_{.no_bias = true};
};

}  // namespace

Value transposed_convolution(Value data, Value weights, Value bias, ConvolutionGeometry geometry) {
  Window& window = geometry.window;
  Shape shape = {data.shape()[0], Shape{weights.shape()[1], geometry.groups}.count()};
  Ints before(data.rank());
  Ints after(data.rank());
  for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
    std::int64_t& first = window.pad_before[axis];
    std::int64_t& last = window.pad_after[axis];
    const std::int64_t reached = reach(window, axis, data.shape()[axis + 2]);
    if (first < 0) before[axis + 2] = -std::exchange(first, 0);
    // A convolution passes over up to stride - 1 positions at the far end, so its transpose can make those itself.
    if (-last >= window.stride[axis]) after[axis + 2] = -std::exchange(last, 0);
    if (reached <= first + last) fail("the padding cuts off all that the data reaches along spatial axis {}", axis);
    shape.push_back(reached - first - last);
    last = std::max<std::int64_t>(last, 0);
  }
  const Value result = pad(apply_one(ConvolutionDataGradient(geometry, shape), {data, weights}), before, after);
  return bias ? result + along_axis(bias, 1, result.rank()) : result;
}

void add_deconvolution(Catalog& catalog) {
  catalog.add({"Deconvolution"}, "The transpose of a convolution: each element adds its filters to a larger output.",
              Deconvolution());
}

}  // namespace mxcore
