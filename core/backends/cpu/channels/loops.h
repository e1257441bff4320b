// The vector loops of the passes over channels-last float32 tensors that BatchNorm is made of.
//
// A loop walks `count` adjacent elements as rows of `width`, of which the last may be short. Each vector of
// coefficients or of sums has an element for each column. Signs are bits in the order of the walk, so only a walk with
// the same count and width can read them.
#pragma once

#include <cstdint>

namespace mxcore::cpu_kernels {

/// out = (first - center) * factor + offset + (second - second_center) * second_factor + addend. `second`, its center
/// and `addend` may be null. `out` may be any of the three tensors.
struct BlendRun {
  std::int64_t count = 0;
  std::int64_t width = 0;
  const float* first = nullptr;
  const float* center = nullptr;
  const float* factor = nullptr;
  const float* offset = nullptr;
  const float* second = nullptr;
  const float* second_center = nullptr;
  const float* second_factor = nullptr;
  /// If not null, `second` has no center, and counts as 0 where these signs are not set.
  const std::uint8_t* gate = nullptr;
  const float* addend = nullptr;
  bool relu = false;
  float* out = nullptr;
  /// If not null, a relu notes here which results are positive.
  std::uint8_t* signs = nullptr;
};

/// The sums down each column of u, and of u * (data - center). u is `gradient`, or else data - center itself.
struct SumsRun {
  std::int64_t count = 0;
  std::int64_t width = 0;
  const float* data = nullptr;
  const float* center = nullptr;
  const float* gradient = nullptr;
  /// If not null, the gradient has any `addend` added to it, is 0 where these signs are not set, and goes to any `out`.
  const std::uint8_t* gate = nullptr;
  const float* addend = nullptr;
  float* out = nullptr;
  float* sums = nullptr;
  float* products = nullptr;
};

/// The loops for one instruction set.
struct ChannelLoops {
  void (*blend)(const BlendRun& run);
  void (*sum)(const SumsRun& run);
  /// Adds `count` rows that start `stride` apart, in pairs, and leaves the total in the first. The others are spoilt.
  void (*fold)(float* rows, std::int64_t count, std::int64_t width, std::int64_t stride);
  /// The most bytes that the signs of a row take.
  std::int64_t (*sign_bytes)(std::int64_t width);
};
ChannelLoops channel_loops();

/// Highway may touch this many bytes beyond the last signs.
inline constexpr std::int64_t sign_padding = 8;

}  // namespace mxcore::cpu_kernels
