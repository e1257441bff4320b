// The patch of a convolution with few input channels, which it reads one number at a time.
#pragma once

#include "core/backends/cpu/convolution/bands.h"
#include "core/backends/cpu/layout.h"

namespace mxcore::cpu_kernels {

bool is_stem(const Planar& problem);

/// The patch has the layout of the data: a plane for each channel, or one in which they are interleaved.
class StemPatch {
 public:
  StemPatch(const Planar& problem, Layout layout, std::int64_t height);

  const Bands& bands() const { return bands_; }
  const Phase& pixels() const { return bands_.phases()[0]; }
  /// One for each of a filter's weights, in their order.
  const Ints& taps() const { return taps_; }
  /// In elements, and whole cache lines.
  std::int64_t size() const;
  void fill(const float* data, const Band& band, float* patch) const;

 private:
  std::int64_t planes_;
  std::int64_t interleaved_;
  std::int64_t rows_;
  Bands bands_;
  Ints taps_;
};

}  // namespace mxcore::cpu_kernels
