// Convolution with narrow groups, depthwise above all: a thread for each result, with neighbours along the channels.
#include "core/backends/cuda/kernels/convolution_taps.h"
#include "core/backends/cuda/kernels/products.h"

namespace mxcore::cuda {
namespace {

struct Geometry {
  explicit Geometry(const core_cuda_convolution& convolution)
      : sizes(convolution),
        taps(convolution.window),
        channels(sizes.channels),
        filters(sizes.filters),
        group_channels(sizes.group_channels),
        group_filters(sizes.group_filters),
        depth(sizes.depth) {}

  ConvolutionSizes sizes;
  ConvolutionTaps taps;
  Divisor channels;
  Divisor filters;
  Divisor group_channels;
  Divisor group_filters;
  Divisor depth;
};

template <class Stored>
MXCORE_HOST_DEVICE Real<Stored> product(Stored a, Stored b) {
  return converted<Real<Stored>>(a) * converted<Real<Stored>>(b);
}

template <class Stored>
struct Output {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const ConvolutionSizes& sizes = geometry.sizes;
    const Division place = geometry.filters.divide(index);
    const std::int64_t filter = place.remainder;
    const Stored* const group = data + (geometry.group_filters.divide(filter).quotient * sizes.group_channels);
    Real<Stored> sum = 0;
    geometry.taps.for_each_pixel(place.quotient, [&](std::int64_t tap, std::int64_t pixel) {
      const Stored* const x = group + (pixel * sizes.channels);
      const Stored* const w = weights + (filter * sizes.depth) + (tap * sizes.group_channels);
      for (std::int64_t channel = 0; channel < sizes.group_channels; ++channel) sum += product(x[channel], w[channel]);
    });
    output[index] = epilogue.applied<Stored>(sum, index, filter);
  }

  Geometry geometry;
  Epilogue epilogue;
  const Stored* data;
  const Stored* weights;
  Stored* output;
};

template <class Stored>
struct DataGradient {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const ConvolutionSizes& sizes = geometry.sizes;
    const Division place = geometry.channels.divide(index);
    const Division group = geometry.group_channels.divide(place.remainder);
    const std::int64_t first_filter = group.quotient * sizes.group_filters;
    Real<Stored> sum = 0;
    geometry.taps.for_each_position(place.quotient, [&](std::int64_t tap, std::int64_t position) {
      const Stored* const dy = incoming + (position * sizes.filters) + first_filter;
      const Stored* const w = weights + (first_filter * sizes.depth) + (tap * sizes.group_channels) + group.remainder;
      for (std::int64_t filter = 0; filter < sizes.group_filters; ++filter) {
        sum += product(dy[filter], w[filter * sizes.depth]);
      }
    });
    gradient[index] = epilogue.applied<Stored>(sum, index, place.remainder);
  }

  Geometry geometry;
  Epilogue epilogue;
  const Stored* incoming;
  const Stored* weights;
  Stored* gradient;
};

/// Writes [slices, depth, filters]. A slice has every `slices`th position.
template <class Stored>
struct SumSlice {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const ConvolutionSizes& sizes = geometry.sizes;
    const Division outer = geometry.filters.divide(index);
    const std::int64_t filter = outer.remainder;
    const Division slice = geometry.depth.divide(outer.quotient);
    const Division tap = geometry.group_channels.divide(slice.remainder);
    const std::int64_t channel =
        (geometry.group_filters.divide(filter).quotient * sizes.group_channels) + tap.remainder;
    Real<Stored> sum = 0;
    for (std::int64_t position = slice.quotient; position < sizes.positions; position += slices) {
      const std::int64_t pixel = geometry.taps.pixel_at(position, tap.quotient);
      if (pixel < 0) continue;
      sum += product(incoming[(position * sizes.filters) + filter], data[(pixel * sizes.channels) + channel]);
    }
    sums[index] = sum;
  }

  Geometry geometry;
  std::int64_t slices;
  const Stored* incoming;
  const Stored* data;
  Real<Stored>* sums;
};

template <class Stored>
struct AddSlices {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const std::int64_t count = filters.value() * depth;
    Real<Stored> sum = 0;
    for (std::int64_t slice = 0; slice < slices; ++slice) sum += sums[(slice * count) + index];
    const Division place = filters.divide(index);
    const std::int64_t weight = (place.remainder * depth) + place.quotient;
    gradient[weight] = epilogue.applied<Stored>(sum, weight, 0);
  }

  Epilogue epilogue;
  Divisor filters;
  std::int64_t depth;
  std::int64_t slices;
  const Real<Stored>* sums;
  Stored* gradient;
};

class DirectConvolution final : public Kernel {
 public:
  explicit DirectConvolution(const core_cuda_convolution& convolution)
      : convolution_(convolution), geometry_(convolution) {
    name = "direct convolution";
    if (convolution.pass != CORE_CUDA_WEIGHT_GRADIENT) return;
    // Enough threads to fill any GPU, as long as each has some work. The shapes alone decide the order of the sums.
    const std::int64_t weights = geometry_.sizes.filters * geometry_.sizes.depth;
    slices_ = lesser(divide_up(1 << 18, weights), divide_up(geometry_.sizes.positions, 16));
    add_workspace(slices_ * weights * element_bytes(real_dtype(static_cast<DType>(convolution.dtype))));
  }

  void launch(const Queue& queue, const core_cuda_operands& operands) const override {
    with_floating_type(static_cast<DType>(convolution_.dtype),
                       [&](auto stored) { launch_as<decltype(stored)>(queue, operands); });
  }

 private:
  template <class Stored>
  void launch_as(const Queue& queue, const core_cuda_operands& operands) const {
    const ConvolutionSizes& sizes = geometry_.sizes;
    const Epilogue epilogue(convolution_.epilogue, operands);
    const auto* const first = static_cast<const Stored*>(operands.reads[0]);
    const auto* const second = static_cast<const Stored*>(operands.reads[1]);
    auto* const result = static_cast<Stored*>(operands.writes[0]);
    if (convolution_.pass == CORE_CUDA_OUTPUT) {
      launch_each(queue, sizes.positions * sizes.filters, Output<Stored>{geometry_, epilogue, first, second, result});
    } else if (convolution_.pass == CORE_CUDA_DATA_GRADIENT) {
      launch_each(queue, sizes.pixels * sizes.channels,
                  DataGradient<Stored>{geometry_, epilogue, first, second, result});
    } else {
      const std::int64_t weights = sizes.filters * sizes.depth;
      auto* const sums = in_workspace<Real<Stored>>(operands, 0);
      launch_each(queue, slices_ * weights, SumSlice<Stored>{geometry_, slices_, first, second, sums});
      launch_each(queue, weights, AddSlices<Stored>{epilogue, geometry_.filters, sizes.depth, slices_, sums, result});
    }
  }

  core_cuda_convolution convolution_;
  Geometry geometry_;
  std::int64_t slices_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_direct_convolution(const core_cuda_convolution& convolution) {
  return std::make_unique<DirectConvolution>(convolution);
}

}  // namespace mxcore::cuda
