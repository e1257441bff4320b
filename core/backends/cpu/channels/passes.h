// The three passes over memory into which the CPU back end turns BatchNorm, its gradient and what surrounds them.
//
// Tensors are float32 [batch, channels, spatial...], and a plane is one sample's part of one channel. A vector has a
// number for each channel, [channels], or where `follows_planes` allows for each plane, [batch, channels]. Signs are a
// value of no real type: bits that say which results of a relu were positive.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/primitives/program.h"

namespace mxcore::cpu_kernels {

/// Whether the planes are large enough for passes to treat each apart.
bool follows_planes(const Shape& data);

struct Moments {
  Value mean;
  /// Biased.
  Value variance;
  /// Each plane's sum of data - mean. It may be used only if the passes follow the planes.
  Value plane_sums;
};
Moments moments_of(Value data);

/// (data - center) * factor.
struct Term {
  Value data;
  Value center;
  Value factor;
};

/// first + offset + second + addend, and perhaps a relu. `second`, its center, `gate` and `addend` may be none.
struct Blend {
  Term first;
  Value offset;
  Term second;
  /// Signs. Where they are not set, the second term, which then has no center, is 0.
  Value gate;
  Value addend;
  bool relu = false;
};
struct Blended {
  Value output;
  Value signs;
};
Blended compute(const Blend& blend);

/// The sum of two gradients where `gate` is set, and 0 elsewhere. `gate` may be none, and `addend` is none without it.
struct GatedGradient {
  Value gradient;
  Value addend;
  Value gate;
};
struct GradientSums {
  /// The gated gradient itself. It may be used only if there is a gate.
  Value gated;
  /// The vector of its sums, and that of the sums of its products with data - center.
  Value sums;
  Value products;
};
GradientSums sums_of(const GatedGradient& gradient, Value data, Value center, bool for_each_plane);

/// The primitive behind the three. Outputs that nothing uses are not written.
struct ChannelPass final : Primitive {
  enum class Kind : std::uint8_t { moments, blend, blend_with_relu, channel_sums, plane_sums };
  /// What an input may be. Sums take the gradient as `second`.
  enum Operand : std::uint8_t { first, second, addend, gate, center, factor, offset, second_center, second_factor };
  static constexpr std::size_t operand_count = second_factor + 1;

  std::string describe() const override;
  TensorTypes infer(const TensorTypes& inputs) const override;
  /// Fails. A pass is judged by the references of the primitives that it replaces.
  void reference(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;
  bool is_blend() const { return kind == Kind::blend || kind == Kind::blend_with_relu; }

  Kind kind = Kind::moments;
  /// Where each operand is among the inputs, if it is there.
  std::array<std::optional<std::size_t>, operand_count> positions;
};

}  // namespace mxcore::cpu_kernels
