#include "core/backends/cpu/convolution/winograd_transforms.h"

#include <algorithm>

#include "core/backends/cpu/targets.h"
#include "core/backends/cpu/transposing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/convolution/winograd_transforms.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "core/backends/cpu/convolution/tiling-inl.h"
#include "core/backends/cpu/convolution/winograd_points-inl.h"
#include "core/backends/cpu/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {
namespace {

/// Walks the tiles of a block in order.
template <int tile>
class TileWalk {
 public:
  TileWalk(const TiledImages& images, std::int64_t first)
      : images_(images),
        across_(first % images.tiles_across),
        down_(first / images.tiles_across % images.tiles_down),
        image_(first / images.tiles_across / images.tiles_down) {}

  void advance() {
    if (++across_ < images_.tiles_across) return;
    across_ = 0;
    if (++down_ < images_.tiles_down) return;
    down_ = 0;
    ++image_;
  }

  /// Of the tile's corner, which may lie outside the image.
  std::int64_t row() const { return (down_ * tile) - images_.top; }
  std::int64_t column() const { return (across_ * tile) - images_.left; }
  std::int64_t offset() const {
    return ((((image_ * images_.height) + row()) * images_.width) + column()) * images_.channels;
  }
  bool holds(int side) const {
    return row() >= 0 && column() >= 0 && row() + side <= images_.height && column() + side <= images_.width;
  }

 private:
  const TiledImages& images_;
  std::int64_t across_;
  std::int64_t down_;
  std::int64_t image_;
};

/// Keeps the compiler from holding a multiple of each stride in memory, where one running pointer will do.
template <class Element>
HWY_INLINE Element* step_on(Element*& pointer, std::int64_t stride) {
  Element* const before = pointer;
  pointer += stride;
  asm("" : "+r"(pointer));
  return before;
}

/// Transforms the square of `side` pixels at the corner of each tile.
template <int tile, int side, int points, class Transform>
HWY_INLINE void transform_tiles(const TiledImages& from, const TileBlock& to, const Transform& transform) {
  const std::int64_t pixel_stride = from.channels;
  const std::int64_t row_stride = from.width * pixel_stride;
  const std::int64_t point_stride = to.point_stride;
  const auto transform_into = [&](float* values, const auto& read) HWY_ATTR __attribute__((always_inline)) {
    transform_square<side, points>(
        read, transform, [&](int, int, Vector value) HWY_ATTR { store(value, step_on(values, point_stride)); });
  };
  TileWalk<tile> walk(from, to.first_tile);
  for (std::int64_t index = 0; index < to.tiles; ++index, walk.advance()) {
    const std::int64_t corner = walk.offset() + to.first_channel;
    float* values = to.values + (index * to.tile_stride);
    std::int64_t channel = 0;
    for (const std::int64_t end = walk.holds(side) ? to.channels : 0; channel + lanes <= end; channel += lanes) {
      const float* top = from.pixels + corner + channel;
      const float* next = nullptr;
      transform_into(step_on(values, to.vector_stride), [&](int row, int) HWY_ATTR {
        if (row == 0) next = step_on(top, pixel_stride);
        return load(step_on(next, row_stride));
      });
    }
    if (channel >= to.channels) continue;

    const float* pixels[side][side];
    for (int row = 0; row < side; ++row) {
      const bool has_row = walk.row() + row >= 0 && walk.row() + row < from.height;
      const auto width = static_cast<std::uint64_t>(has_row ? from.width : 0);
      UNROLLED for (int column = 0; column < side; ++column) {
        const bool inside = static_cast<std::uint64_t>(walk.column() + column) < width;
        pixels[row][column] =
            inside ? from.pixels + (corner + (row * row_stride) + (column * pixel_stride)) : from.zeros;
      }
    }
    HWY_ALIGN float tails[side][side][lanes];
    for (; channel < to.channels; channel += lanes) {
      std::int64_t offset = channel;
      if (channel + lanes > to.channels) {
        offset = 0;
        for (int at = 0; at < side * side; ++at) {
          const float*& pixel = pixels[at / side][at % side];
          store(load(pixel + channel, to.channels - channel), tails[at / side][at % side]);
          pixel = tails[at / side][at % side];
        }
      }
      transform_into(step_on(values, to.vector_stride),
                     [&](int row, int column) HWY_ATTR { return load(pixels[row][column] + offset); });
    }
  }
}

template <int tile, int kernel>
struct Transforms {
  static constexpr int points = tile + kernel - 1;

  static constexpr float weight_at(int row, int column) {
    return static_cast<float>(double{weight_of<points>(row)} * weight_of<points>(column));
  }

  /// The places of a kernel's points may all fall into one set of the cache, so a few rows are collected first.
  static void weights(const float* kernels, bool flipped, const KernelBlock& to) {
    constexpr std::int64_t taps = kernel * kernel;
    constexpr std::int64_t most_rows = 8;
    HWY_ALIGN float by_tap[most_rows * taps * panel];
    HWY_ALIGN float by_point[points * points][most_rows * panel];
    const std::int64_t width = to.width;
    if (to.columns < width) std::ranges::fill(by_tap, 0.0F);
    for (std::int64_t first = 0; first < to.rows; first += most_rows) {
      const std::int64_t rows = std::min(most_rows, to.rows - first);
      const std::int64_t together = to.row_stride == taps ? rows : 1;
      for (std::int64_t row = 0; row < rows; row += together) {
        transpose_words(by_tap + (row * taps * width), width, kernels + ((first + row) * to.row_stride),
                        to.column_stride, together * taps, to.columns);
      }
      for (std::int64_t row = 0; row < rows; ++row) {
        for (std::int64_t column = 0; column < width; column += lanes) {
          const float* const from = by_tap + (((row * taps) + (flipped ? taps - 1 : 0)) * width) + column;
          const std::int64_t tap_stride = flipped ? -width : width;
          const std::int64_t next = ((first + most_rows + row) * to.row_stride) + (column * to.column_stride);
          UNROLLED for (int lane = 0; lane < lanes; ++lane) prefetch(kernels, next + (lane * to.column_stride));
          const float* place = to.values + ((first + row) * width) + column;
          transform_square<kernel, points>(
              [&](int down, int across) HWY_ATTR { return load(from + (((down * kernel) + across) * tap_stride)); },
              [](const Line<kernel>& line) HWY_ATTR { return evaluate_at_points<points>(line); },
              [&](int down, int across, Vector value) HWY_ATTR {
                store(hn::Mul(value, splat(weight_at(down, across))),
                      by_point[(down * points) + across] + (row * width) + column);
                prefetch(step_on(place, to.point_stride), 0);
              });
        }
      }
      for (std::int64_t point = 0; point < points * points; ++point) {
        std::copy_n(by_point[point], rows * width, to.values + (point * to.point_stride) + (first * width));
      }
    }
  }

  static void data(const TiledImages& from, const TileBlock& to) {
    transform_tiles<tile, points, points>(from, to,
                                          [](const Line<points>& line) HWY_ATTR { return transform_line(line); });
  }

  static void output_gradient(const TiledImages& from, const TileBlock& to) {
    transform_tiles<tile, tile, points>(
        from, to, [](const Line<tile>& line) HWY_ATTR { return evaluate_at_points<points>(line); });
  }

  /// Hands `write(row, column, value)` the sums of the points that lie from `values` on.
  template <int side, class Write>
  static HWY_INLINE void sum_points(const float* values, std::int64_t stride, const Write& write, bool weighted) {
    // Points lie row by row, so this transforms the transpose.
    transform_square<points, side>(
        [&](int across, int down) HWY_ATTR {
          const Vector value = load(step_on(values, stride));
          return weighted ? hn::Mul(value, splat(weight_at(down, across))) : value;
        },
        [](const Line<points>& line) HWY_ATTR { return sum_over_points<side>(line); },
        [&](int across, int down, Vector value) HWY_ATTR { write(down, across, value); });
  }

  static void output(const TileBlock& from, const TiledImages& shape, const Finish& finish, float* output) {
    const std::int64_t pixel_stride = shape.channels;
    const std::int64_t row_stride = shape.width * pixel_stride;
    TileWalk<tile> walk(shape, from.first_tile);
    for (std::int64_t index = 0; index < from.tiles; ++index, walk.advance()) {
      const std::int64_t corner = walk.offset();
      const bool is_plain = walk.holds(tile) && finish.is_simple();
      for (std::int64_t channel = 0; channel < from.channels; channel += lanes) {
        Vector sums[tile][tile];
        sum_points<tile>(
            from.values + (index * from.tile_stride) + (channel / lanes * from.vector_stride), from.point_stride,
            [&](int row, int column, Vector sum) HWY_ATTR { sums[row][column] = sum; }, false);
        if (is_plain && channel + lanes <= from.channels) {
          const Finisher<true> finisher(finish, output, from.first_channel + channel);
          UNROLLED for (int row = 0; row < tile; ++row) {
            UNROLLED for (int column = 0; column < tile; ++column) {
              finisher(sums[row][column], corner + (row * row_stride) + (column * pixel_stride));
            }
          }
          continue;
        }
        HWY_ALIGN float kept[tile * tile * lanes];
        UNROLLED for (int at = 0; at < tile * tile; ++at) store(sums[at / tile][at % tile], kept + (at * lanes));
        const Finisher<false> finisher(finish, output, from.first_channel + channel, from.channels - channel);
        const std::int64_t rows = std::min<std::int64_t>(tile, shape.height - walk.row());
        const std::int64_t columns = std::min<std::int64_t>(tile, shape.width - walk.column());
        for (std::int64_t row = 0; row < rows; ++row) {
          for (std::int64_t column = 0; column < columns; ++column) {
            finisher(load(kept + (((row * tile) + column) * lanes)),
                     corner + (row * row_stride) + (column * pixel_stride));
          }
        }
      }
    }
  }

  static void weight_gradient(const KernelBlock& from, float* kernels) {
    for (std::int64_t row = 0; row < from.rows; ++row) {
      for (std::int64_t column = 0; column < from.columns; column += lanes) {
        HWY_ALIGN float taps[kernel * kernel][lanes];
        sum_points<kernel>(
            from.values + (row * from.width) + column, from.point_stride,
            [&](int down, int across, Vector sum) HWY_ATTR { store(sum, taps[(down * kernel) + across]); }, true);
        for (std::int64_t lane = 0; lane < std::min(lanes, from.columns - column); ++lane) {
          float* const to = kernels + (row * from.row_stride) + ((column + lane) * from.column_stride);
          UNROLLED for (int tap = 0; tap < kernel * kernel; ++tap) to[tap] = taps[tap][lane];
        }
      }
    }
  }

  static WinogradTransforms all() { return {weights, data, output, output_gradient, weight_gradient}; }
};

WinogradTransforms transforms_for([[maybe_unused]] std::int64_t tile, [[maybe_unused]] std::int64_t kernel) {
#if HWY_MAX_BYTES >= 32
  return kernel == 5 ? Transforms<2, 5>::all() : tile == 4 ? Transforms<4, 3>::all() : Transforms<2, 3>::all();
#else
  return {};
#endif
}

}  // namespace
}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mxcore::cpu_kernels {

HWY_EXPORT(transforms_for);

WinogradTransforms winograd_transforms(std::int64_t tile, std::int64_t kernel) {
  return HWY_DYNAMIC_DISPATCH(transforms_for)(tile, kernel);
}

}  // namespace mxcore::cpu_kernels
#endif
