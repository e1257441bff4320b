// The filters of a dense convolution, in the panels that `DenseTiles::multiply` takes.
#pragma once

#include <vector>

#include "core/backends/cpu/convolution/direct_tiles.h"

namespace mxcore::cpu_kernels {

struct Panel {
  std::int64_t first = 0;
  /// Whole vectors, except in the last panel.
  std::int64_t width = 0;
  /// Of its packed rows: the width, or a vector if that is more.
  std::int64_t stride = 0;
};

/// `count` panels of nearly equal widths, which cover the filters. There must be a vector for each.
std::vector<Panel> even_panels(std::int64_t filters, std::int64_t lanes, std::int64_t count);
/// The fewest of at most `vectors`.
std::vector<Panel> panels_within(std::int64_t filters, std::int64_t lanes, std::int64_t vectors);

/// What all the panels' packed rows add up to.
std::int64_t packed_width(const std::vector<Panel>& panels);
/// The first `depth` elements of each filter of `plain`, which are `stride` apart, as [panel][depth][its stride].
void pack_panels(const std::vector<Panel>& panels, const float* plain, std::int64_t stride, std::int64_t depth,
                 float* packed);

/// As many lines again as `count` elements have, after those.
inline Ahead lines_after(const float* first, std::int64_t count) { return {first + count, count / line_floats}; }

}  // namespace mxcore::cpu_kernels
