// The matrix products of dense convolutions, whose operands come from main memory.
#pragma once

#include <cstdint>

#include "core/backends/cpu/convolution/finish.h"

namespace mxcore::cpu_kernels {

/// Some filters at some pixels of the output.
struct PixelProducts {
  std::int64_t pixels = 0;
  std::int64_t taps = 0;
  std::int64_t channels = 0;
  /// [pixel, tap]: where the channels lie that the tap reads.
  const float* const* sources = nullptr;
  /// For each pixel, the offset in the output of its first channel.
  const std::int64_t* places = nullptr;
  std::int64_t first_filter = 0;
  std::int64_t filters = 0;
  /// [panel, tap, channel, filter of the panel], the last panel being as few whole vectors as hold its filters.
  const float* weights = nullptr;
  /// As many weights again, which are fetched meanwhile. Any address will do.
  const float* next_weights = nullptr;
};

/// The sum over some pixels of the outer products of a gradient's filters with packed data.
struct OuterProducts {
  std::int64_t pixels = 0;
  std::int64_t filters = 0;
  const float* gradient = nullptr;
  std::int64_t gradient_stride = 0;
  std::int64_t columns = 0;
  /// [panel, pixel, column of the panel], as `pack_pixels` leaves it.
  const float* data = nullptr;
  /// [filter, column]
  float* result = nullptr;
  std::int64_t result_stride = 0;
  /// Whether the result is added to, and not overwritten.
  bool adds = false;
  /// The pixels of `columns` elements that will be packed next, which are fetched meanwhile.
  const float* const* next_sources = nullptr;
  std::int64_t next_pixels = 0;
};

/// The most pixels of an `OuterProducts`.
inline constexpr std::int64_t most_outer_pixels = 128;

/// The kernels for this processor.
struct DenseKernels {
  std::int64_t lanes;
  std::int64_t panel;
  void (*multiply)(const PixelProducts& products, const Finish& finish, float* output);
  void (*pack_pixels)(const float* const* sources, std::int64_t pixels, std::int64_t columns, float* packed);
  void (*sum_outer_products)(const OuterProducts& products);
};
DenseKernels dense_kernels();

}  // namespace mxcore::cpu_kernels
