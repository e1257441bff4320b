// Randomness as a pure function of (seed, purpose, counters, index), through Philox 4x32-10.
// No result depends on timing, on the standard library or on which thread asked first.
#pragma once

#include <array>
#include <cstdint>

#include "core/base/philox.h"
#include "core/base/shape.h"

namespace mxcore {

/// Keeps apart the streams that one seed feeds. Changing a value would change every seeded result.
enum class Purpose : std::uint8_t { initialization = 1, order = 2, operators = 3, augmentation = 4 };

/// The key of one stream. `counter` is the epoch, the step or the parameter's position, as the purpose has it.
std::uint64_t random_key(std::uint64_t seed, Purpose purpose, std::uint64_t counter);

/// An endless array of random values, any element of which can be had at once.
/// `lane` picks one of many independent arrays of a key, such as one for each record or each Dropout node.
class RandomStream {
 public:
  explicit RandomStream(std::uint64_t key, std::uint64_t lane = 0) : key_(key), lane_(lane) {}

  /// The 128 bits at `index`. Elements 4 * index to 4 * index + 3 of `uniform` and `normal` come from them.
  RandomBlock block(std::uint64_t index) const { return philox(key_, index, lane_); }
  /// Uniform on [0, 1), in steps of 2^-24.
  static float to_uniform(std::uint32_t bits) { return uniform_from_bits(bits); }
  static std::array<float, 4> to_normals(const RandomBlock& bits);

  float uniform(std::uint64_t index) const { return to_uniform(block(index / 4)[index % 4]); }
  /// Mean 0 and deviation 1.
  float normal(std::uint64_t index) const { return to_normals(block(index / 4))[index % 4]; }
  /// Uniform on [0, bound), from `block(index)`.
  std::uint64_t below(std::uint64_t bound, std::uint64_t index) const;
  /// The numbers 0 to count - 1, every order being equally likely.
  Ints permutation(std::int64_t count) const;

 private:
  std::uint64_t key_;
  std::uint64_t lane_;
};

}  // namespace mxcore
