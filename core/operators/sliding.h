// What convolution and pooling share: the attributes of a window, and the layouts of the data that it slides over.
#pragma once

#include <optional>
#include <string>

#include "core/operators/operator.h"
#include "core/primitives/window.h"

namespace mxcore {

struct Sliding {
  /// Fails unless the kernel has 1 to 3 axes, and the other attributes agree with it.
  void validate() const;
  void expect_one_for_each_axis(std::string_view option, const Ints& values) const;
  /// With the defaults in place of empty lists.
  Window window() const;

  bool channels_last() const { return layout && layout->ends_with('C'); }
  /// From the order of the layout to [batch, channels, spatial...], and back.
  Shape to_channels_first(const Shape& shape) const;
  Shape from_channels_first(const Shape& shape) const;
  Value to_channels_first(Value x) const;
  Value from_channels_first(Value x) const;

  /// Requires `spatial` axes of the first input besides the batch and the channels, and gives its shape with the
  /// channels first.
  Shape expect_data(Inference& types, std::int64_t spatial) const;

  Ints kernel;
  Ints stride;
  Ints dilate;
  Ints pad;
  std::optional<std::string> layout;
};

/// The attributes, and what follows from them alone, that Convolution and Deconvolution have in common.
struct Filters {
  /// The options from `num_filter` on.
  void declare(Fields& fields, Sliding& sliding);
  void validate() const;
  std::vector<InputSlot> inputs() const;
  /// Fails unless the channels of the first input, if they are known, divide into the groups.
  void expect_channels(const Inference& types, std::int64_t channels) const;
  /// Requires the bias, and a weight that has the extents `leading` and the kernel's, in the order of the layout.
  /// `first` and `second` say in a message what those two extents are.
  void expect_parameters(Inference& types, const Sliding& sliding, const Shape& leading, std::string_view first,
                         std::string_view second) const;

  bool no_bias;
  std::int64_t count = 0;
  std::int64_t groups = 1;
};

/// How far the window can move along a spatial axis of the first input, whose extent there is known.
/// Fails if the window does not fit.
std::int64_t room_to_slide(const Inference& types, const Window& window, std::int64_t axis, std::int64_t extent);

}  // namespace mxcore
