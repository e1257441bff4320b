#include "core/operators/anchors.h"

#include <cmath>
#include <span>

namespace mxcore {

HalfSizes prior_half_sizes(const Reals& sizes, const Reals& ratios, float height, float width) {
  HalfSizes halves;
  const auto add = [&](float size, float ratio) {
    halves.push_back({size * height / width * std::sqrt(ratio) / 2, size / std::sqrt(ratio) / 2});
  };
  for (const double size : sizes) add(size, ratios[0]);
  for (const double ratio : std::span(ratios).subspan(1)) add(sizes[0], ratio);
  return halves;
}

HalfSizes proposal_half_sizes(std::int64_t stride, const Reals& scales, const Reals& ratios) {
  const auto side = static_cast<float>(stride);
  HalfSizes halves;
  for (const float ratio : ratios) {
    const float width = std::round(std::sqrt(std::floor(side * side / ratio)));
    for (const float scale : scales) {
      // The scale cancels but for rounding, which decides a half in MXNet and so in the weights that it trained.
      const float height = std::round(width * scale / scale * ratio);
      halves.push_back({((width * scale) - 1) / 2, ((height * scale) - 1) / 2});
    }
  }
  return halves;
}

}  // namespace mxcore
