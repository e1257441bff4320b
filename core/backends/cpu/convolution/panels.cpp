#include "core/backends/cpu/convolution/panels.h"

#include <algorithm>

#include "core/backends/cpu/layout.h"

namespace mxcore::cpu_kernels {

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

void pack_panels(const std::vector<Panel>& panels, const float* plain, std::int64_t stride, std::int64_t depth,
                 float* packed) {
  for (const Panel& panel : panels) {
    for (std::int64_t tap = 0; tap < depth; ++tap, packed += panel.stride) {
      for (std::int64_t filter = 0; filter < panel.width; ++filter) {
        packed[filter] = plain[((panel.first + filter) * stride) + tap];
      }
      std::fill(packed + panel.width, packed + panel.stride, 0.0F);
    }
  }
}

}  // namespace mxcore::cpu_kernels
