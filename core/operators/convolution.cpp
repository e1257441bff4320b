#include "core/primitives/convolution.h"

#include "core/operators/catalog.h"
#include "core/operators/rules.h"
#include "core/operators/sliding.h"

namespace mxcore {
namespace {

class ConvolutionOperator final : public Operator {
 public:
  void declare(Fields& fields) override {
    fields.required("kernel", sliding_.kernel, "Extent of the filters along each of 1 to 3 spatial axes.")
        .at_least(1)
        .at_most(max_attribute);
    fields.optional("stride", sliding_.stride, "Step between positions; 1 if empty.")
        .at_least(1)
        .at_most(max_attribute);
    fields.optional("dilate", sliding_.dilate, "Step between taps; 1 if empty.").at_least(1).at_most(max_attribute);
    fields.optional("pad", sliding_.pad, "Zeros added on each side; 0 if empty.").at_least(0).at_most(max_attribute);
    filters_.declare(fields, sliding_);
  }

  void validate() const override {
    sliding_.validate();
    filters_.validate();
  }

  std::vector<InputSlot> inputs() const override { return filters_.inputs(); }

  void infer(Inference& types) const override {
    require_floating(types, 0);
    share_dtype(types);
    const Window window = sliding_.window();
    const Shape data = sliding_.expect_data(types, window.rank());
    filters_.expect_channels(types, data[1]);
    filters_.expect_parameters(types, sliding_,
                               {filters_.count, data[1] == unknown ? unknown : data[1] / filters_.groups}, "num_filter",
                               "channels of data / num_group");

    Shape output = {data[0], filters_.count};
    for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
      const std::int64_t extent = data[axis + 2];
      output.push_back(extent == unknown ? unknown
                                         : (room_to_slide(types, window, axis, extent) / window.stride[axis]) + 1);
    }
    types.set_output(0, with_shape(sliding_.from_channels_first(output)));
    infer_data(types, window, data);
  }

  Values lower(Lowering& lowering) const override {
    const Values& inputs = lowering.inputs;
    const Value data = sliding_.to_channels_first(inputs[0]);
    const Value weight = sliding_.to_channels_first(inputs[1]);
    const Value bias = filters_.no_bias ? Value() : inputs[2];
    return {sliding_.from_channels_first(convolution(data, weight, bias, {sliding_.window(), filters_.groups}))};
  }

 private:
  /// Fills the gaps of `data` from the weight and the output. A stride above 1 leaves the input's extent open.
  void infer_data(Inference& types, const Window& window, Shape data) const {
    const Shape output = sliding_.to_channels_first(*types.output(0).shape);
    data[0] = output[0];
    data[1] = Shape{sliding_.to_channels_first(*types.input(1).shape)[1], filters_.groups}.count();
    for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
      if (output[axis + 2] == unknown || window.stride[axis] != 1) continue;
      const std::int64_t extent =
          output[axis + 2] + (window.dilation[axis] * (window.kernel[axis] - 1)) - (2 * window.pad_before[axis]);
      if (extent > 0) data[axis + 2] = extent;
    }
    types.expect_input(0, with_shape(sliding_.from_channels_first(data)), "to suit the weight and the output");
  }

  Sliding sliding_;
  Filters filters_{.no_bias = false};
};

}  // namespace

void add_convolution(Catalog& catalog) {
  catalog.add({"Convolution", "Convolution_v1"},
              "Slides learned filters over 1 to 3 spatial axes, and adds a bias to each channel.",
              ConvolutionOperator());
}

}  // namespace mxcore
