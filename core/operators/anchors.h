// The sizes of the anchors that detectors put round each cell of a feature map.
//
// All is in float32 and in MXNet's order, since rounding decides which of several like anchors an object is matched to.
#pragma once

#include <cstdint>
#include <vector>

#include "core/base/options.h"

namespace mxcore {

/// From an anchor's centre to its edges.
struct HalfSize {
  float across;
  float down;
};
using HalfSizes = std::vector<HalfSize>;

/// MultiBoxPrior's, as shares of a map of this height and width. Neither list may be empty.
HalfSizes prior_half_sizes(const Reals& sizes, const Reals& ratios, float height, float width);
/// Proposal's, in pixels. Its boxes include their last pixels.
HalfSizes proposal_half_sizes(std::int64_t stride, const Reals& scales, const Reals& ratios);

}  // namespace mxcore
