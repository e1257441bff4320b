// Gradients in fewer bits.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "core/base/options.h"
#include "core/tensor/collective.h"

namespace mxcore {

/// The options `compression` and `compression_threshold`.
struct CompressionSettings {
  void declare(Fields& fields);
  Compression compression() const;

  std::string type = "none";
  double threshold = 0.5;
};

/// The same as MXNet's stores name them: `type` and `threshold`.
struct StoreCompressionSettings : CompressionSettings {
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): `configure` finds it by its static type.
  void declare(Fields& fields);
};

/// The dtype in which elements of `dtype` travel, unless they do in two bits.
DType travelling_dtype(const Compression& compression, DType dtype);
bool travels_in_two_bits(const Compression& compression, DType dtype);

constexpr std::size_t two_bit_bytes(std::size_t count) { return (count + 3) / 4; }

/// Adds `values` to `residual`, and replaces each by what that can now send: `threshold`, its negative, or 0.
/// Where the sum is not finite, it sends NaN and the residual stays as it was, since it could never recover.
void quantize(std::span<float> values, std::span<float> residual, float threshold);
/// Writes quantized values in MXNet's code: 11 for positive, 10 for negative, and the first in a byte's top two bits.
/// NaN is 01, which MXNet does not use.
void encode_two_bits(std::span<const float> values, std::span<std::uint8_t> codes);
/// Adds what `codes` stand for to `sums`.
void add_two_bits(std::span<const std::uint8_t> codes, float threshold, std::span<float> sums);

/// The tensor if it has this dtype, and otherwise a copy in host memory that has, with the same storage.
Tensor with_dtype(const Tensor& tensor, DType dtype);
/// `quantize` of a tensor of any floating dtype and on any device, as a new float32 one in host memory.
Tensor quantized(const Tensor& values, const Tensor& residual, double threshold);

}  // namespace mxcore
