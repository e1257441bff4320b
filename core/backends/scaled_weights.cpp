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

  /// Of `length` weights.
  void note(const float* weights, const float* products) {
    std::array<std::uint32_t, lanes> last_bits{};
    std::array<std::uint32_t, lanes> is_lossy{};
    for (std::uint32_t place = 0; place < 32; ++place) {
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        const std::uint32_t weight = magnitude_of(weights[(place * lanes) + lane]);
        const std::uint32_t product = magnitude_of(products[(place * lanes) + lane]);
        last_bits[lane] |= (weight & 1U) << place;
        is_lossy[lane] |= (is_unusual(weight) | is_unusual(product)) & (weight | product);
      }
    }
    last_bits_ = last_bits;
    if (is_lossy != decltype(is_lossy){}) keep_whole({weights, length});
  }

  void keep_whole(std::span<const float> weights) { whole_.assign(weights.begin(), weights.end()); }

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
  /// All ones for zero, subnormal, infinite or NaN; and for the least normal number, to which a subnormal may have
  /// rounded.
  static std::uint32_t is_unusual(std::uint32_t magnitude) {
    constexpr std::uint32_t least = 0x00800001;
    constexpr std::uint32_t infinity = 0x7F800000;
    return magnitude - least >= infinity - least ? ~0U : 0U;
  }

  /// Element i is bit i / lanes of word i % lanes, so that the compiler can gather them in vectors.
  std::array<std::uint32_t, lanes> last_bits_{};
  /// The weights themselves, if a product has lost more than its rounding.
  std::vector<float> whole_;
};

void multiply_row(const float* from, float factor, float* to, std::int64_t count) {
  // In runs of a fixed length, which the compiler makes into vectors.
  std::array<float, 16> run{};
  for (; count >= std::ssize(run); from += run.size(), to += run.size(), count -= std::ssize(run)) {
    for (std::size_t index = 0; index < run.size(); ++index) run[index] = from[index] * factor;
    std::ranges::copy(run, to);
  }
  for (std::int64_t index = 0; index < count; ++index) to[index] = from[index] * factor;
}

Tensor multiply_rows(const Tensor& weights, const Tensor& factors, int threads) {
  const Tensor products = Tensor::empty(weights.type());
  const std::int64_t width = weights.count() / factors.count();
  const float* const from = weights.elements<const float>().data();
  const std::span<const float> by_row = factors.elements<const float>();
  float* const to = products.elements<float>().data();
  parallel_ranges(threads, factors.count(), grain / width, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row)
      multiply_row(from + (row * width), by_row[static_cast<std::size_t>(row)], to + (row * width), width);
  });
  return products;
}

std::vector<Remainder> remainders_of(std::span<const float> weights, const float* products, int threads) {
  const std::size_t runs = weights.size() / Remainder::length;
  std::vector<Remainder> remainders(runs + 1);
  const auto note = [&](std::int64_t begin, std::int64_t end) {
    for (auto run = static_cast<std::size_t>(begin); run < static_cast<std::size_t>(end); ++run)
      remainders[run].note(&weights[run * Remainder::length], products + (run * Remainder::length));
  };
  parallel_ranges(threads, static_cast<std::int64_t>(runs), grain / std::int64_t{Remainder::length}, note);
  remainders.back().keep_whole(weights.subspan(runs * Remainder::length));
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
