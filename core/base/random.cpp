#include "core/base/random.h"

#include <numeric>
#include <utility>

#include "core/base/normal_values.h"

namespace mxcore {
namespace {

std::uint64_t first_word(const RandomBlock& bits) { return (std::uint64_t{bits[1]} << 32U) | bits[0]; }

}  // namespace

std::uint64_t random_key(std::uint64_t seed, Purpose purpose, std::uint64_t counter) {
  return first_word(philox(seed, counter, static_cast<std::uint64_t>(purpose)));
}

std::array<float, 4> RandomStream::to_normals(const RandomBlock& bits) { return normals_from_bits(bits); }

std::uint64_t RandomStream::below(std::uint64_t bound, std::uint64_t index) const {
  // The bias is at most bound / 2^64.
  __extension__ using Wide = unsigned __int128;
  return static_cast<std::uint64_t>((Wide{first_word(block(index))} * bound) >> 64U);
}

Ints RandomStream::permutation(std::int64_t count) const {
  Ints order(static_cast<std::size_t>(count));
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t size = order.size(); size > 1; --size) std::swap(order[size - 1], order[below(size, size)]);
  return order;
}

}  // namespace mxcore
