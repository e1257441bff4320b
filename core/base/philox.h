// The counter-based generator behind all randomness, on the processor and on a GPU.
#pragma once

#include <array>
#include <cstdint>

#include "core/base/host_device.h"

namespace mxcore {

using RandomBlock = std::array<std::uint32_t, 4>;

inline constexpr std::uint64_t philox_rounds = 10;
inline constexpr std::array<std::uint32_t, 2> philox_multipliers = {0xD2511F53, 0xCD9E8D57};
inline constexpr std::array<std::uint32_t, 2> philox_key_steps = {0x9E3779B9, 0xBB67AE85};

/// Philox 4x32 with ten rounds (Salmon, Moraes, Dror and Shaw, 2011). Low halves come first.
MXCORE_HOST_DEVICE constexpr RandomBlock philox(std::uint64_t key, std::uint64_t counter_low,
                                                std::uint64_t counter_high) {
  const auto low = [](std::uint64_t word) { return static_cast<std::uint32_t>(word); };
  const auto high = [](std::uint64_t word) { return static_cast<std::uint32_t>(word >> 32U); };
  // Copies, since a GPU cannot refer to the host's arrays.
  constexpr std::array multipliers = philox_multipliers;
  constexpr std::array key_steps = philox_key_steps;
  RandomBlock block = {low(counter_low), high(counter_low), low(counter_high), high(counter_high)};
  std::uint32_t key_low = low(key);
  std::uint32_t key_high = high(key);
  for (std::uint64_t round = 0; round < philox_rounds; ++round) {
    const std::uint64_t first = std::uint64_t{multipliers[0]} * block[0];
    const std::uint64_t second = std::uint64_t{multipliers[1]} * block[2];
    block = {high(second) ^ block[1] ^ key_low, low(second), high(first) ^ block[3] ^ key_high, low(first)};
    key_low += key_steps[0];
    key_high += key_steps[1];
  }
  return block;
}

/// Uniform on [0, 1), in steps of 2^-24.
MXCORE_HOST_DEVICE constexpr float uniform_from_bits(std::uint32_t bits) {
  return static_cast<float>(bits >> 8U) * 0x1p-24F;
}

}  // namespace mxcore
