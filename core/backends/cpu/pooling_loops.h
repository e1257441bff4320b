// The vector loops of pooling and its gradient, on channels-last float32 tensors of three spatial axes.
//
// In both directions each pixel of the target is made from a box of the source's pixels, so it is written just once.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace mxcore::cpu_kernels {

struct PoolingWalk {
  enum class Kind : std::uint8_t { maximum, maximum_gradient, mean, mean_gradient };
  /// Positions along an axis of the source. There may be none.
  struct Span {
    std::int64_t first = 0;
    std::int64_t count = 0;
  };

  Kind kind = Kind::maximum;
  std::int64_t channels = 0;
  /// The elements from one pixel of the target to the next.
  std::int64_t target_stride = 0;
  std::array<std::int64_t, 3> source_extents{};
  /// For each axis, and each position of the target along it.
  std::array<std::vector<Span>, 3> spans;
  /// For a mean, 1 over the divisor of each pixel of one sample's pooled tensor.
  std::vector<float> weights;
};

struct PoolingOperands {
  const float* source = nullptr;
  float* target = nullptr;
  /// For each pooled element, which pixel of its sample was the maximum. The forward pass may do without.
  std::int32_t* positions = nullptr;
};

/// Computes the target's rows [begin, end), which are counted through the whole batch.
void pool_rows(const PoolingWalk& walk, const PoolingOperands& operands, std::int64_t begin, std::int64_t end);

}  // namespace mxcore::cpu_kernels
