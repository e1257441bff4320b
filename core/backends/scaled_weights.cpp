// A rounded product of normal numbers, divided by one of them, is less than one step of float32 from the other. So that
// is one of the two numbers round the quotient, and its last bit says which.
#include "core/backends/scaled_weights.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#include "core/base/thread_pool.h"

namespace mxcore {
namespace {

/// Fewer elements than this are not worth another thread.
constexpr std::int64_t grain = 1 << 15;

/// What the products of a run of weights do not tell of them.
class Remainder {
 public:
  static constexpr std::size_t lanes = 32;
  static constexpr std::size_t length = lanes * 32;

  /// `weights` are at most `length`.
  void note(std::span<const float> weights, const float* products) {
    std::uint32_t is_lossy = 0;
    std::array<std::uint32_t, lanes> last_bits{};
    for (std::size_t first = 0; first < weights.size(); first += lanes) {
      const auto place = static_cast<std::uint32_t>(first / lanes);
      const std::size_t count = std::min(lanes, weights.size() - first);
      for (std::size_t lane = 0; lane < count; ++lane) {
        const std::uint32_t weight = magnitude_of(weights[first + lane]);
        const std::uint32_t product = magnitude_of(products[first + lane]);
        last_bits[lane] |= (weight & 1U) << place;
        is_lossy |= (is_unusual(weight) | is_unusual(product)) & static_cast<std::uint32_t>((weight | product) != 0);
      }
    }
    last_bits_ = last_bits;
    if (is_lossy != 0) whole_.assign(weights.begin(), weights.end());
  }

  float weight(std::size_t index, float product, float factor) const {
    if (!whole_.empty()) return whole_[index];
    if (product == 0) return std::signbit(product) == std::signbit(factor) ? 0.0F : -0.0F;
    const double quotient = double{product} / double{factor};
    const auto nearest = static_cast<float>(quotient);
    const auto bits = std::bit_cast<std::uint32_t>(nearest);
    const std::uint32_t is_other = (bits ^ (last_bits_[index % lanes] >> (index / lanes))) & 1U;
    return std::bit_cast<float>(std::abs(quotient) > std::abs(double{nearest}) ? bits + is_other : bits - is_other);
  }

 private:
  static std::uint32_t magnitude_of(float value) { return std::bit_cast<std::uint32_t>(value) & 0x7FFFFFFFU; }
  /// 1 for zero, subnormal, infinite or NaN; and for the least normal number, to which a subnormal may have rounded.
  static std::uint32_t is_unusual(std::uint32_t magnitude) {
    const auto number = static_cast<std::int32_t>(magnitude);
    return static_cast<std::uint32_t>(number <= 0x00800000) | static_cast<std::uint32_t>(number >= 0x7F800000);
  }

  /// Element i is bit i / lanes of word i % lanes, so that the compiler can gather them in vectors.
  std::array<std::uint32_t, lanes> last_bits_{};
  /// The weights themselves, if a product has lost more than its rounding.
  std::vector<float> whole_;
};

Tensor multiply_rows(const Tensor& weights, const Tensor& factors, int threads) {
  const Tensor products = Tensor::empty(weights.type());
  const std::int64_t width = weights.count() / factors.count();
  const float* const from = weights.elements<const float>().data();
  const std::span<const float> by_row = factors.elements<const float>();
  float* const to = products.elements<float>().data();
  parallel_ranges(threads, factors.count(), grain / width, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      const float factor = by_row[static_cast<std::size_t>(row)];
      std::transform(from + (row * width), from + ((row + 1) * width), to + (row * width),
                     [factor](float weight) { return weight * factor; });
    }
  });
  return products;
}

std::vector<Remainder> remainders_of(std::span<const float> weights, const float* products, int threads) {
  std::vector<Remainder> remainders((weights.size() + Remainder::length - 1) / Remainder::length);
  const auto note = [&](std::int64_t begin, std::int64_t end) {
    for (auto run = static_cast<std::size_t>(begin); run < static_cast<std::size_t>(end); ++run) {
      const std::size_t first = run * Remainder::length;
      remainders[run].note(weights.subspan(first, std::min(Remainder::length, weights.size() - first)),
                           products + first);
    }
  };
  parallel_ranges(threads, std::ssize(remainders), grain / std::int64_t{Remainder::length}, note);
  return remainders;
}

Tensor divide_rows(const Tensor& products, const Tensor& factors, std::span<const Remainder> remainders) {
  const Tensor weights = Tensor::empty(products.type());
  const std::span<const float> from = products.elements<const float>();
  const std::span<float> to = weights.elements<float>();
  const auto width = static_cast<std::size_t>(products.count() / factors.count());
  for (std::size_t index = 0; const float factor : factors.elements<const float>()) {
    for (const std::size_t end = index + width; index < end; ++index)
      to[index] = remainders[index / Remainder::length].weight(index % Remainder::length, from[index], factor);
  }
  return weights;
}

}  // namespace

std::shared_ptr<Constant> scaled_weights(std::string key, const Constant& weights, std::function<Tensor()> factors,
                                         int threads) {
  const auto factors_once = [make = std::move(factors), made = std::make_shared<Tensor>()] {
    if (!*made) *made = make().on(cpu());
    return *made;
  };
  const auto result = std::make_shared<Constant>(std::move(key), weights.type, [weights, factors_once, threads] {
    return multiply_rows(weights.evaluate().on(cpu()), factors_once(), threads);
  });
  if (!weights.on_kept) return result;
  result->on_kept = [weights, factors_once, threads](const Tensor& products, std::function<Tensor()> recover) {
    const Tensor plain = weights.evaluate();
    const auto remainders = std::make_shared<const std::vector<Remainder>>(
        remainders_of(plain.elements<const float>(), products.elements<const float>().data(), threads));
    weights.on_kept(plain, [recover = std::move(recover), by_row = factors_once(), remainders] {
      return divide_rows(recover(), by_row, *remainders);
    });
  };
  return result;
}

}  // namespace mxcore
