// Resize, with all its ways to place and to blend.
#include "core/operators/resizing.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/operators/onnx/signature.h"
#include "core/operators/rules.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/known.h"
#include "core/primitives/movement.h"

namespace mxcore::onnx_operators {
namespace {

enum Input : std::uint8_t { data, region, scales, sizes };

/// How one axis changes.
struct Stretch {
  std::int64_t axis = 0;
  double from = 0;
  double to = 0;
  double scale = 1;
  /// The part of the input that is taken, as fractions of it.
  double start = 0;
  double end = 1;
};

const std::string& placement(const Call& call) {
  return call.word("coordinate_transformation_mode",
                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                    "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

/// Where a position of the output lies in the input.
double source_of(std::string_view mode, const Stretch& stretch, double position) {
  const auto [axis, from, to, scale, start, end] = stretch;
  if (mode == "asymmetric") return position / scale;
  if (mode == "tf_half_pixel_for_nn") return (position + 0.5) / scale;
  if (mode == "align_corners") return to > 1 ? position * (from - 1) / (to - 1) : 0;
  if (mode == "tf_crop_and_resize") {
    return to > 1 ? (start * (from - 1)) + (position * (end - start) * (from - 1) / (to - 1))
                  : (start + end) / 2 * (from - 1);
  }
  if (mode == "pytorch_half_pixel" && to <= 1) return 0;
  const double offset = mode == "half_pixel_symmetric" ? (from - (to / scale)) / 2 : 0;
  return offset + ((position + 0.5) / scale) - 0.5;
}

double nearest_to(std::string_view mode, double place) {
  // Scales have only 24 bits, so what is meant to be a whole or a half may be just beside one.
  const double half = std::round(place * 2) / 2;
  if (std::abs(place - half) < 1e-7 * std::max(1.0, std::abs(half))) place = half;
  if (mode == "floor") return std::floor(place);
  if (mode == "ceil") return std::ceil(place);
  return mode == "round_prefer_ceil" ? std::floor(place + 0.5) : std::ceil(place - 0.5);
}

double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((((a + 2) * distance) - (a + 3)) * distance * distance) + 1;
  return ((((((distance - 5) * distance) + 8) * distance) - 4)) * a;
}

Taps blend_around(const Call& call, const Stretch& stretch, double place) {
  const bool cubic = call.word("mode") == "cubic";
  const double density = call.flag("antialias") ? std::min(stretch.scale, 1.0) : 1;
  const double radius = (cubic ? 2 : 1) / density;
  if (radius > largest_known) fail(Fault::unsupported, "{} positions are too many to blend into one", 2 * radius);
  const auto last = static_cast<std::int64_t>(stretch.from) - 1;
  const bool skips_outside = call.flag("exclude_outside");
  Taps taps;
  double total = 0;
  for (auto at = static_cast<std::int64_t>(std::floor(place - radius)) + 1; static_cast<double>(at) < place + radius;
       ++at) {
    const double distance = std::abs(static_cast<double>(at) - place) * density;
    const double weight = cubic ? cubic_weight(distance, call.real("cubic_coeff_a")) : 1 - distance;
    if (weight == 0 || (skips_outside && (at < 0 || at > last))) continue;
    taps.push_back({std::clamp<std::int64_t>(at, 0, last), weight});
    total += weight;
  }
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

void keep_aspect_ratio(const Call& call, std::vector<Stretch>& stretches) {
  const std::string& policy = call.word("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || stretches.empty()) return;
  const auto [least, most] = std::ranges::minmax(stretches, {}, &Stretch::scale);
  for (Stretch& stretch : stretches) {
    stretch.scale = policy == "not_larger" ? least.scale : most.scale;
    stretch.to = std::floor((stretch.scale * stretch.from) + 0.5);
  }
}

std::vector<Stretch> stretches_of(const Call& call) {
  const Shape& shape = call[data].shape();
  const Ints axes =
      call.ints("axes").empty() ? axes_between(0, shape.rank()) : normalize_axes(call.ints("axes"), shape.rank());
  const Reals factors = call.known_reals(scales);
  const Reals extents = call.known_reals(sizes);
  if ((extents.empty() ? factors : extents).size() != axes.size()) {
    fail("either scales or sizes must have a number for each of {} axes", axes.size());
  }
  const bool crops = placement(call) == "tf_crop_and_resize";
  const Reals bounds = call.known_reals(region);
  if (crops && bounds.size() != 2 * axes.size()) fail("roi must have two numbers for each of {} axes", axes.size());

  std::vector<Stretch> stretches;
  for (std::size_t index = 0; index < axes.size(); ++index) {
    Stretch& stretch = stretches.emplace_back(axes[index], static_cast<double>(shape[axes[index]]));
    // In single precision, in which 0.7 * 10 is 7.
    stretch.to = extents.empty() ? std::floor(static_cast<float>(factors[index] * stretch.from)) : extents[index];
    stretch.scale = extents.empty() ? factors[index] : stretch.from == 0 ? 1 : stretch.to / stretch.from;
    if (!crops) continue;
    stretch.start = bounds[index];
    stretch.end = bounds[axes.size() + index];
  }
  if (!extents.empty()) keep_aspect_ratio(call, stretches);
  std::erase_if(stretches, [](const Stretch& each) {
    return each.from == each.to && each.scale == 1 && each.start == 0 && each.end == 1;
  });
  // Where the scales are too near 1 to change the shape, ONNX Runtime and PyTorch copy the data.
  if (!crops && std::ranges::all_of(stretches, [](const Stretch& each) { return each.from == each.to; })) return {};
  for (const Stretch& each : stretches) {
    if (each.from < 1 || !(each.to >= 1 && each.to <= largest_known) ||
        !std::isfinite((std::abs(each.start) + std::abs(each.end)) * each.from * each.to)) {
      fail("axis {} cannot be resized from {} to {}", each.axis, each.from, each.to);
    }
  }
  return stretches;
}

bool is_outside(const Stretch& stretch, double place) { return place < 0 || place > stretch.from - 1; }

Value with_extrapolation(const Call& call, Value resized, const Stretch& stretch) {
  Ints inside;
  for (std::int64_t position = 0; position < resized.shape()[stretch.axis]; ++position) {
    inside.push_back(is_outside(stretch, source_of(placement(call), stretch, static_cast<double>(position))) ? 0 : 1);
  }
  const Value mask = literal(call.program(), Tensor::of(inside, {std::ssize(inside)}));
  return select(along_axis(mask, stretch.axis, resized.rank()), resized,
                scalar_like(resized, call.real("extrapolation_value")));
}

Values resize(const Call& call) {
  const bool picks = call.word("mode", {"nearest", "linear", "cubic"}) == "nearest";
  const std::string& rounding = call.word("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  const std::string& mode = placement(call);
  const std::vector<Stretch> stretches = stretches_of(call);
  std::vector<Resampling> axes;
  for (const Stretch& stretch : stretches) {
    const auto taps = [&](std::int64_t position) -> Taps {
      const double place = std::clamp(source_of(mode, stretch, static_cast<double>(position)), -1.0, stretch.from);
      if (!picks) return blend_around(call, stretch, place);
      return {{static_cast<std::int64_t>(std::clamp(nearest_to(rounding, place), 0.0, stretch.from - 1))}};
    };
    axes.push_back({stretch.axis, static_cast<std::int64_t>(stretch.to), taps});
  }
  Value resized = resample(call[data], axes);
  if (mode != "tf_crop_and_resize") return {resized};
  for (const Stretch& stretch : stretches) resized = with_extrapolation(call, resized, stretch);
  return {resized};
}

}  // namespace

Signatures resizing() {
  const Attributes attributes = {{"antialias", 0},
                                 {"axes", Ints()},
                                 {"coordinate_transformation_mode", "half_pixel"},
                                 {"cubic_coeff_a", -0.75},
                                 {"exclude_outside", 0},
                                 {"extrapolation_value", 0.0},
                                 {"keep_aspect_ratio_policy", "stretch"},
                                 {"mode", "nearest"},
                                 {"nearest_mode", "round_prefer_floor"}};
  return {{"Resize", "X roi?! scales?! sizes?!", attributes, resize, Sketch::rank}};
}

}  // namespace mxcore::onnx_operators
