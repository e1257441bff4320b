#include "core/kvstore/compression.h"

#include <array>
#include <cmath>
#include <limits>

#include "core/tensor/sparse.h"

namespace mxcore {
namespace {

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

void declare_as(Fields& fields, CompressionSettings& settings, const char* type, const char* threshold) {
  fields.optional(type, settings.type, "The form in which gradients travel.").one_of({"none", "bfloat16", "2bit"});
  fields.optional(threshold, settings.threshold, "The size of the steps that \"2bit\" sends.")
      .at_least(std::numeric_limits<float>::min())
      .at_most(std::numeric_limits<float>::max());
}

}  // namespace

void CompressionSettings::declare(Fields& fields) { declare_as(fields, *this, "compression", "compression_threshold"); }
void StoreCompressionSettings::declare(Fields& fields) { declare_as(fields, *this, "type", "threshold"); }

Compression CompressionSettings::compression() const {
  using enum Compression::Kind;
  return {type == "2bit" ? two_bit : type == "bfloat16" ? bfloat16 : none, threshold};
}

DType travelling_dtype(const Compression& compression, DType dtype) {
  const bool shrinks = compression.kind == Compression::Kind::bfloat16 && is_floating(dtype) && size_of(dtype) > 2;
  return shrinks ? DType::bfloat16 : dtype;
}

bool travels_in_two_bits(const Compression& compression, DType dtype) {
  return compression.kind == Compression::Kind::two_bit && is_floating(dtype);
}

void quantize(std::span<float> values, std::span<float> residual, float threshold) {
  for (std::size_t index = 0; index < values.size(); ++index) {
    const float held = residual[index] + values[index];
    // Without branches, which the signs of a gradient would defeat.
    const int steps = static_cast<int>(held >= threshold) - static_cast<int>(held <= -threshold);
    const float sent = static_cast<float>(steps) * threshold;
    const bool is_finite = std::isfinite(held);
    values[index] = is_finite ? sent : not_a_number;
    residual[index] = is_finite ? held - sent : residual[index];
  }
}

void encode_two_bits(std::span<const float> values, std::span<std::uint8_t> codes) {
  for (std::size_t first = 0; first < values.size(); first += 4) {
    unsigned byte = 0;
    for (std::size_t index = first; index < first + 4; ++index) {
      const float value = index < values.size() ? values[index] : 0;
      byte = (byte << 2U) | (static_cast<unsigned>(std::abs(value) > 0) << 1U) | static_cast<unsigned>(!(value <= 0));
    }
    codes[first / 4] = static_cast<std::uint8_t>(byte);
  }
}

void add_two_bits(std::span<const std::uint8_t> codes, float threshold, std::span<float> sums) {
  const std::array<float, 4> meanings{0, not_a_number, -threshold, threshold};
  for (std::size_t index = 0; index < sums.size(); ++index) {
    sums[index] += meanings[(codes[index / 4] >> (6 - (2 * (index % 4)))) & 3U];
  }
}

Tensor with_dtype(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  const TensorType type{dtype, tensor.shape()};
  Tensor copy = tensor.is_sparse() ? zeros_with(tensor.storage(), type) : Tensor::empty(type);
  copy.copy_from(tensor);
  return copy;
}

Tensor quantized(const Tensor& values, const Tensor& residual, double threshold) {
  Tensor result = Tensor::empty({DType::float32, values.shape()});
  result.copy_from(values);
  quantize(result.elements<float>(), residual.elements<float>(), static_cast<float>(threshold));
  return result;
}

}  // namespace mxcore
