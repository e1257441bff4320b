// Seeded choices, and the seeds that a test goes through.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <initializer_list>
#include <vector>

#include "core/base/random.h"
#include "core/base/text.h"

namespace mxcore::test {

class Draws {
 public:
  explicit Draws(std::uint64_t seed) : stream_(seed) {}

  std::uint64_t bits() { return stream_.below(UINT64_MAX, count_++); }
  /// Both ends are included.
  std::int64_t between(std::int64_t lowest, std::int64_t highest) {
    return lowest + static_cast<std::int64_t>(stream_.below(highest - lowest + 1, count_++));
  }
  bool one_in(std::int64_t times) { return between(1, times) == 1; }

  template <class T>
  T among(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }
  template <class T>
  T among(std::initializer_list<T> choices) {
    return among(std::vector(choices));
  }

 private:
  RandomStream stream_;
  std::uint64_t count_ = 0;
};

/// MXCORE_TEST_EFFORT, by which a longer run multiplies the seeds and sizes of these tests.
inline std::uint64_t effort() {
  const char* const setting = std::getenv("MXCORE_TEST_EFFORT");
  return setting == nullptr ? 1 : parse_unsigned(setting).value_or(1);
}

/// It stops at the first seed that fails.
inline void for_seeds(std::uint64_t count, const std::function<void(std::uint64_t)>& body) {
  for (std::uint64_t seed = 0; seed < count * effort() && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(text("seed {}", seed));
    ASSERT_NO_THROW(body(seed));
  }
}

}  // namespace mxcore::test
