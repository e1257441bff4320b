// What the three passes of a convolution in narrow groups share. They work on a vector of channels at a time.
#pragma once

#include <algorithm>
#include <string>

#include "core/backends/cpu/convolution/bands.h"
#include "core/backends/cpu/convolution/direct_tiles.h"
#include "core/backends/cpu/layout.h"

namespace mxcore::cpu_kernels::narrow {

enum class Pass : std::uint8_t { forward, data_gradient, weight_gradient };

/// Whether these kernels are the best for it.
bool is_narrow(const Planar& problem, Pass pass);
std::string name_of(std::string_view pass, const Planar& problem);

/// How channels are dealt to vectors. A block is those of one vector: some whole groups, or an equal part of a group
/// that no vector holds. A span is the blocks that read the same channels.
struct Blocks {
  Blocks(const Planar& problem, std::int64_t vector_lanes)
      : lanes(vector_lanes),
        channels(problem.channels),
        group(channels / problem.groups),
        parts(divide_up(group, lanes)),
        ring(group / parts),
        size(lanes / ring * ring) {
    if (parts > 1) size = ring;
  }

  std::int64_t count() const { return divide_up(channels, size); }
  std::int64_t width(std::int64_t block) const { return std::min(size, channels - (block * size)); }

  /// The index in the span's weights of what a lane is multiplied by in a round, for the kernel's first place.
  std::int64_t weight(Direction direction, std::int64_t target_part, std::int64_t source_part, std::int64_t round,
                      std::int64_t lane) const {
    const std::int64_t source = (source_part * size) + lane;
    const std::int64_t target = (target_part * size) + (lane / ring * ring) + ((lane + ring - round) % ring);
    return direction == Direction::forward ? (target * group) + (source % group) : (source * group) + (target % group);
  }

  std::int64_t lanes;
  std::int64_t channels;
  std::int64_t group;
  std::int64_t parts;
  /// The lanes among which sums are turned.
  std::int64_t ring;
  std::int64_t size;
};

/// A pass goes band by band, and through a band sheet by sheet. A sheet is the spans of a few
/// cache lines, which are copied together, each block to a patch of its own.
class Patches {
 public:
  Patches(const Planar& problem, Direction direction)
      : tiles(group_tiles()),
        blocks(problem, tiles.lanes),
        sheet(std::max<std::int64_t>(sheet_floats / (blocks.parts * tiles.lanes), 1) * blocks.parts),
        bands(problem, direction,
              Bands::height_within(problem, direction, patch_floats / (blocks.parts * tiles.lanes), lowest_band),
              tiles.lanes, problem.channels),
        plane(odd_lines(bands.patch_size())),
        target_columns_(direction == Direction::forward ? problem.columns.output : problem.columns.input) {}

  std::int64_t sheets() const { return divide_up(blocks.count(), sheet); }
  /// The first block of one of `ranges` that divide the sheets.
  std::int64_t first_block(std::int64_t range, std::int64_t ranges) const {
    return std::min(sheets() * range / ranges * sheet, blocks.count());
  }

  void clear_padding(const Band& band, float* patches) const {
    for (std::int64_t block = 0; block < std::min(sheet, blocks.count()); ++block)
      bands.clear_padding(band, patches + (block * plane));
  }

  /// The copy of the sheet that begins with `block`, which lacks only its places and its pixels.
  PixelCopy copy_of(const float* pixels, std::int64_t block) const {
    const std::int64_t channel = block * blocks.size;
    return {.from = pixels + channel,
            .from_stride = blocks.channels,
            .width = std::min(sheet * blocks.size, blocks.channels - channel),
            .step = blocks.size};
  }

  void fill(const float* source, const Band& band, std::int64_t block, float* patches) const {
    PixelCopy copy = copy_of(source + (band.source_pixel * blocks.channels), block);
    copy.from_pitch = bands.source_columns() * blocks.channels;
    copy.to = patches + bands.interior(band);
    copy.to_pitch = bands.pitch();
    copy.plane = plane;
    copy.rows = band.rows;
    copy.columns = bands.columns();
    tiles.copy(copy);
  }

  /// A block's share of the next sheet's source and target. After the block before `end` comes `next_block` of
  /// `next_band`. Pixels lie too far apart for the processor to see that coming.
  std::array<Ahead, 2> ahead(const float* source, const float* target, std::int64_t band_index, std::int64_t block,
                             std::int64_t end, std::int64_t next_band, std::int64_t next_block) const {
    const std::int64_t own = block % sheet;
    const std::int64_t sharing = std::min(sheet, end - (block - own));
    const bool is_last = block - own + sheet >= end;
    if (is_last && next_band == bands.count()) return {};
    const Band band = bands[is_last ? next_band : band_index];
    const auto share = [&](const float* all, std::int64_t first, std::int64_t count) {
      const PixelCopy copy = copy_of(all + (first * blocks.channels), is_last ? next_block : block - own + sheet);
      const std::int64_t each = divide_up(count, sharing);
      const std::int64_t done = std::min(own * each, count - 1);
      return Ahead{copy.from + (done * blocks.channels), std::min(each, count - done), blocks.channels, copy.width};
    };
    if (band.rows == 0) return {};
    return {share(source, band.source_pixel, band.rows * bands.source_columns()),
            share(target, band.target_pixel, band.target_rows * target_columns_)};
  }

  const GroupTiles& tiles;
  Blocks blocks;
  /// In blocks.
  std::int64_t sheet;
  Bands bands;
  /// From one block's patch to the next.
  std::int64_t plane;

 private:
  /// With the weights, a patch of this size stays in the first cache.
  static constexpr std::int64_t patch_floats = 5 * 1024;
  /// Two cache lines of each pixel.
  static constexpr std::int64_t sheet_floats = 2 * line_floats;
  /// Lower bands would copy more of their neighbours' rows than of their own.
  static constexpr std::int64_t lowest_band = 4;

  std::int64_t target_columns_;
};

}  // namespace mxcore::cpu_kernels::narrow
