#include "core/backends/cpu/convolution/panels.h"

#include <algorithm>
#include <numeric>

#include "core/backends/cpu/convolution/steps.h"
#include "core/base/text.h"

namespace mxcore::cpu_kernels {
namespace {

/// Calls `visit(plain, packed)` with the two indices of each weight. A filter has `length`.
template <class Visit>
void for_each_weight(const PanelPacking& packing, std::int64_t length, const Visit& visit) {
  std::int64_t packed = 0;
  for (std::int64_t first = 0; const std::int64_t depth : packing.depths) {
    for (const Panel& panel : packing.panels) {
      for (std::int64_t tap = first; tap < first + depth; ++tap, packed += panel.stride) {
        for (std::int64_t filter = 0; filter < panel.width; ++filter) {
          visit(((panel.first + filter) * length) + tap, packed + filter);
        }
      }
    }
    first += depth;
  }
}

}  // namespace

std::vector<Panel> even_panels(std::int64_t filters, std::int64_t lanes, std::int64_t count) {
  const std::int64_t vectors = divide_up(filters, lanes);
  std::vector<Panel> panels;
  for (std::int64_t index = 0, first = 0; index < count; ++index) {
    const std::int64_t padded = ((vectors / count) + (index < vectors % count ? 1 : 0)) * lanes;
    const std::int64_t width = std::min(padded, filters - first);
    panels.push_back({first, width, std::max(width, lanes)});
    first += padded;
  }
  return panels;
}

std::vector<Panel> panels_within(std::int64_t filters, std::int64_t lanes, std::int64_t vectors) {
  return even_panels(filters, lanes, divide_up(filters, lanes * vectors));
}

std::int64_t packed_width(const std::vector<Panel>& panels) {
  std::int64_t width = 0;
  for (const Panel& panel : panels) width += panel.stride;
  return width;
}

BufferId PanelPacking::add(Scheduler& scheduler, ValueId weights) const {
  const std::int64_t length = std::accumulate(depths.begin(), depths.end(), std::int64_t{0});
  const std::int64_t count = packed_width(panels) * length;
  const auto pack = [packing = *this, length, count](const float* plain, float* packed) {
    std::fill_n(packed, count, 0.0F);
    for_each_weight(packing, length, [&](std::int64_t from, std::int64_t to) { packed[to] = plain[from]; });
  };
  const auto unpack = [packing = *this, length](const float* packed, float* plain) {
    for_each_weight(packing, length, [&](std::int64_t to, std::int64_t from) { plain[to] = packed[from]; });
  };
  const std::string format = text("{} {} in {} lanes, {} deep", panels.size(), kind, lanes, tuple_text(depths));
  return packed_weights(scheduler, weights, format, count, pack, unpack);
}

}  // namespace mxcore::cpu_kernels
