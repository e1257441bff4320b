#include "core/backends/cpu/pooling_loops.h"

#include <algorithm>
#include <limits>

#include "core/backends/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/pooling_loops.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "core/backends/cpu/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {
namespace {

using Kind = PoolingWalk::Kind;
using Whole = hn::RebindToSigned<Tag>;

/// The pixels of one sample of the source from which a pixel of the target is made.
struct Box {
  /// Calls `visit(pixel)` in row-major order. A `side` other than 0 promises a flat square.
  template <int side, class Visit>
  HWY_INLINE void each(const Visit& visit) const {
    if constexpr (side > 0) {
      UNROLLED for (int row = 0; row < side; ++row) {
        UNROLLED for (int column = 0; column < side; ++column) visit(first + (row * row_step) + column);
      }
    } else {
      for (std::int64_t layer = 0; layer < layers; ++layer) {
        for (std::int64_t row = 0; row < rows; ++row) {
          const std::int64_t start = first + (layer * layer_step) + (row * row_step);
          for (std::int64_t pixel = start; pixel < start + columns; ++pixel) visit(pixel);
        }
      }
    }
  }

  std::int64_t first;
  std::int64_t layers;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t layer_step;
  std::int64_t row_step;
};

/// One sample's operands.
struct Sample {
  std::int64_t channels;
  const float* source;
  /// As bits, so that they move as the floats do.
  float* positions;
  const float* weights;
};

HWY_INLINE Vector as_position(std::int64_t pixel) {
  return hn::BitCast(Tag(), hn::Set(Whole(), static_cast<std::int32_t>(pixel)));
}

/// The first NaN counts as the greatest.
template <int side>
HWY_INLINE Vector maximum(const Sample& sample, const Box& box, std::int64_t own, std::int64_t channel,
                          std::int64_t count) {
  const float* const from = sample.source + channel;
  const bool is_empty = side == 0 && box.layers * box.rows * box.columns == 0;
  Vector best = splat(is_empty ? std::numeric_limits<float>::lowest() : -std::numeric_limits<float>::infinity());
  if (sample.positions == nullptr) {
    auto are_numbers = hn::Eq(best, best);
    box.each<side>([&](std::int64_t pixel) HWY_ATTR {
      const Vector value = load(from + (pixel * sample.channels), count);
      are_numbers = hn::And(are_numbers, hn::Eq(value, value));
      best = hn::Max(value, best);
    });
    return hn::IfThenElse(are_numbers, best, hn::NaN(Tag()));
  }
  Vector position = as_position(box.first);
  box.each<side>([&](std::int64_t pixel) HWY_ATTR {
    const Vector value = load(from + (pixel * sample.channels), count);
    const auto wins = hn::AndNot(hn::Le(value, best), hn::Eq(best, best));
    best = hn::IfThenElse(wins, value, best);
    position = hn::IfThenElse(wins, as_position(pixel), position);
  });
  store(position, sample.positions + (own * sample.channels) + channel, count);
  return best;
}

/// Some channels of the target's pixel `own`.
template <Kind kind, int side>
HWY_INLINE Vector combine(const Sample& sample, const Box& box, std::int64_t own, std::int64_t channel,
                          std::int64_t count) {
  if constexpr (kind == Kind::maximum) return maximum<side>(sample, box, own, channel, count);
  Vector total = splat(0);
  box.each<side>([&](std::int64_t pixel) HWY_ATTR {
    const std::int64_t at = (pixel * sample.channels) + channel;
    Vector value = load(sample.source + at, count);
    if constexpr (kind == Kind::mean_gradient) value = hn::Mul(value, splat(sample.weights[pixel]));
    if constexpr (kind == Kind::maximum_gradient) {
      const auto won =
          hn::Eq(hn::BitCast(Whole(), load(sample.positions + at, count)), hn::BitCast(Whole(), as_position(own)));
      value = hn::IfThenElseZero(hn::RebindMask(Tag(), won), value);
    }
    total = hn::Add(total, value);
  });
  return kind == Kind::mean ? hn::Mul(total, splat(sample.weights[own])) : total;
}

template <Kind kind, int side>
HWY_INLINE void make_pixel(const Sample& sample, const Box& box, std::int64_t own, float* to) {
  if (side == 0 && sample.channels < lanes) {
    store(combine<kind, 0>(sample, box, own, 0, sample.channels), to, sample.channels);
    return;
  }
  // The last vector overlaps the one before, which is faster than a part of one.
  for (std::int64_t next = 0; next < sample.channels; next += lanes) {
    const std::int64_t channel = std::min(next, sample.channels - lanes);
    store(combine<kind, side>(sample, box, own, channel, lanes), to + channel);
  }
}

template <Kind kind>
HWY_FLATTEN void make_rows(const PoolingWalk& walk, const PoolingOperands& operands, std::int64_t begin,
                           std::int64_t end) {
  constexpr bool is_gradient = kind == Kind::maximum_gradient || kind == Kind::mean_gradient;
  const auto [layers, rows, columns] = walk.source_extents;
  const std::int64_t source_size = layers * rows * columns * walk.channels;
  const std::int64_t height = std::ssize(walk.spans[1]);
  const std::int64_t width = std::ssize(walk.spans[2]);
  const std::int64_t sample_rows = std::ssize(walk.spans[0]) * height;
  const std::int64_t pooled_size = is_gradient ? source_size : sample_rows * width * walk.channels;
  const std::int64_t stride = walk.target_stride;
  auto* const positions = reinterpret_cast<float*>(operands.positions);
  for (std::int64_t row = begin; row < end; ++row) {
    const std::int64_t index = row / sample_rows;
    const Sample sample{walk.channels, operands.source + (index * source_size),
                        positions == nullptr ? nullptr : positions + (index * pooled_size), walk.weights.data()};
    const PoolingWalk::Span deep = walk.spans[0][row % sample_rows / height];
    const PoolingWalk::Span down = walk.spans[1][row % height];
    const std::int64_t first = ((deep.first * rows) + down.first) * columns;
    const std::int64_t square = deep.count == 1 && sample.channels >= lanes ? down.count : -1;
    std::int64_t own = row % sample_rows * width;
    float* to = operands.target + (row * width * stride);
    for (const PoolingWalk::Span across : walk.spans[2]) {
      const Box box{first + across.first, deep.count, down.count, across.count, rows * columns, columns};
      const std::int64_t side = across.count == square ? square : 0;
      if (side == 2) {
        make_pixel<kind, 2>(sample, box, own, to);
      } else if (side == 3) {
        make_pixel<kind, 3>(sample, box, own, to);
      } else if (is_gradient && side == 1) {
        make_pixel<kind, 1>(sample, box, own, to);
      } else {
        make_pixel<kind, 0>(sample, box, own, to);
      }
      ++own;
      to += stride;
    }
  }
}

void make_any_rows(const PoolingWalk& walk, const PoolingOperands& operands, std::int64_t begin, std::int64_t end) {
  constexpr std::array kinds = {make_rows<Kind::maximum>, make_rows<Kind::maximum_gradient>, make_rows<Kind::mean>,
                                make_rows<Kind::mean_gradient>};
  kinds.at(static_cast<std::size_t>(walk.kind))(walk, operands, begin, end);
}

}  // namespace
}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mxcore::cpu_kernels {
namespace {
HWY_EXPORT(make_any_rows);
}  // namespace

void pool_rows(const PoolingWalk& walk, const PoolingOperands& operands, std::int64_t begin, std::int64_t end) {
  HWY_DYNAMIC_DISPATCH(make_any_rows)(walk, operands, begin, end);
}

}  // namespace mxcore::cpu_kernels
#endif
