// Which pixel of a convolution's data meets which position of its output at which tap of its kernel. Pixels and
// positions are numbered through the whole batch, and taps in row-major order.
#pragma once

#include "core/backends/cuda/kernels/divisor.h"
#include "core/backends/cuda/kernels/launch.h"

namespace mxcore::cuda {

struct ConvolutionSizes {
  explicit ConvolutionSizes(const core_cuda_convolution& convolution)
      : channels(convolution.channels),
        filters(convolution.filters),
        groups(convolution.groups),
        group_channels(channels / groups),
        group_filters(filters / groups),
        pixels(convolution.batch * volume(convolution.window.input)),
        positions(convolution.batch * volume(convolution.window.output)),
        taps(volume(convolution.window.kernel)),
        depth(taps * group_channels) {}

  static std::int64_t volume(const std::int64_t (&extents)[3]) { return extents[0] * extents[1] * extents[2]; }

  std::int64_t channels;
  std::int64_t filters;
  std::int64_t groups;
  std::int64_t group_channels;
  std::int64_t group_filters;
  std::int64_t pixels;
  std::int64_t positions;
  std::int64_t taps;
  /// The weights of one filter.
  std::int64_t depth;
};

class ConvolutionTaps {
 public:
  /// The pixels from `first` up to `end`.
  struct Range {
    std::int64_t first;
    std::int64_t end;
  };

  explicit ConvolutionTaps(const core_cuda_window& window) : window_(window) {
    for (int axis = 0; axis < 3; ++axis) {
      input_[axis] = Divisor(window.input[axis]);
      output_[axis] = Divisor(window.output[axis]);
      kernel_[axis] = Divisor(window.kernel[axis]);
      stride_[axis] = Divisor(window.stride[axis]);
    }
  }

  /// Negative in the padding.
  MXCORE_HOST_DEVICE std::int64_t pixel_at(std::int64_t position, std::int64_t tap) const {
    const Place place = place_of(position, output_);
    const Place offset = place_of(tap, kernel_);
    std::int64_t pixel = place.image;
    MXCORE_UNROLL
    for (int axis = 0; axis < 3; ++axis) pixel = inward(pixel, axis, place.along[axis], offset.along[axis]);
    return pixel;
  }

  /// Calls `visit(tap, pixel)` for each tap that is not in the padding.
  template <class Visit>
  MXCORE_HOST_DEVICE void for_each_pixel(std::int64_t position, const Visit& visit) const {
    const Place place = place_of(position, output_);
    const auto step = [&](std::int64_t outer, int axis, std::int64_t tap) {
      return inward(outer, axis, place.along[axis], tap);
    };
    for_each_tap(place.image, step, visit);
  }

  /// Calls `visit(tap, position)` for each position that reads the pixel.
  template <class Visit>
  MXCORE_HOST_DEVICE void for_each_position(std::int64_t pixel, const Visit& visit) const {
    const Place place = place_of(pixel, input_);
    const auto step = [&](std::int64_t outer, int axis, std::int64_t tap) -> std::int64_t {
      const std::int64_t start = place.along[axis] + window_.pad_before[axis] - (tap * window_.dilation[axis]);
      if (start < 0) return -1;
      const Division at = stride_[axis].divide(start);
      return at.remainder == 0 && at.quotient < window_.output[axis] ? (outer * window_.output[axis]) + at.quotient
                                                                     : -1;
    };
    for_each_tap(place.image, step, visit);
  }

  /// Holds every pixel that the positions from `first` to `last` read.
  Range pixels_under(std::int64_t first, std::int64_t last) const {
    const auto bound = [&](std::int64_t position, std::int64_t beyond) {
      const Place place = place_of(position, output_);
      const std::int64_t at = (place.along[0] * window_.stride[0]) - window_.pad_before[0] + beyond;
      return ((place.image * window_.input[0]) + std::clamp<std::int64_t>(at, 0, window_.input[0])) * window_.input[1] *
             window_.input[2];
    };
    return {bound(first, 0), bound(last, ((window_.kernel[0] - 1) * window_.dilation[0]) + 1)};
  }

 private:
  struct Place {
    std::int64_t image;
    std::int64_t along[3];
  };

  MXCORE_HOST_DEVICE static Place place_of(std::int64_t number, const Divisor (&extents)[3]) {
    const Division third = extents[2].divide(number);
    const Division second = extents[1].divide(third.quotient);
    const Division first = extents[0].divide(second.quotient);
    return {first.quotient, {first.remainder, second.remainder, third.remainder}};
  }

  /// Adds an axis to the number of a pixel. Negative in the padding, or if `outer` is.
  MXCORE_HOST_DEVICE std::int64_t inward(std::int64_t outer, int axis, std::int64_t position, std::int64_t tap) const {
    const std::int64_t at =
        (position * window_.stride[axis]) + (tap * window_.dilation[axis]) - window_.pad_before[axis];
    return at >= 0 && at < window_.input[axis] ? (outer * window_.input[axis]) + at : -1;
  }

  template <class Step, class Visit>
  MXCORE_HOST_DEVICE void for_each_tap(std::int64_t image, const Step& step, const Visit& visit) const {
    for (std::int64_t i = 0; i < window_.kernel[0]; ++i) {
      const std::int64_t plane = step(image, 0, i);
      for (std::int64_t j = 0; plane >= 0 && j < window_.kernel[1]; ++j) {
        const std::int64_t line = step(plane, 1, j);
        for (std::int64_t k = 0; line >= 0 && k < window_.kernel[2]; ++k) {
          const std::int64_t point = step(line, 2, k);
          if (point >= 0) visit((((i * window_.kernel[1]) + j) * window_.kernel[2]) + k, point);
        }
      }
    }
  }

  core_cuda_window window_;
  Divisor input_[3];
  Divisor output_[3];
  Divisor kernel_[3];
  Divisor stride_[3];
};

}  // namespace mxcore::cuda
