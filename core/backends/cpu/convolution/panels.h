// The filters of a dense convolution, in the panels that `FilterTiles::multiply` takes.
#pragma once

#include <vector>

#include "core/backends/cpu/convolution/direct_tiles.h"
#include "core/backends/cpu/scheduler.h"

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

/// Weights [filters][the sum of `depths`], packed as [depth][panel][tap][the panel's stride].
struct PanelPacking {
  /// The packed weights, as `packed_weights` gives them.
  BufferId add(Scheduler& scheduler, ValueId weights) const;

  /// With their count, these two tell the panels from any others of the same filters.
  std::string_view kind;
  std::int64_t lanes;
  std::vector<Panel> panels;
  Ints depths;
};

/// As many lines again as `count` elements have, after those.
inline Ahead lines_after(const float* first, std::int64_t count) { return {first + count, count / line_floats}; }

}  // namespace mxcore::cpu_kernels
