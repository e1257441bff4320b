// The transforms of Winograd's method. A square tile of outputs is the interpolation of products at `points` by
// `points` points, where `points` is the tile's side plus the kernel's, less one. Transformed values lie point by
// point.
#pragma once

#include <cstdint>

#include "core/backends/cpu/convolution/finish.h"

namespace mxcore::cpu_kernels {

/// Channels-last images, cut into tiles that are numbered row by row and image by image.
struct TiledImages {
  const float* pixels = nullptr;
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::int64_t channels = 0;
  /// How far above and to the left of the image the first tile starts.
  std::int64_t top = 0;
  std::int64_t left = 0;
  std::int64_t tiles_down = 0;
  std::int64_t tiles_across = 0;
  /// As many as there are channels.
  const float* zeros = nullptr;
};

/// Some channels of some tiles, and where their transforms lie. Channels are rounded up to whole vectors with zeros.
struct TileBlock {
  std::int64_t first_tile = 0;
  std::int64_t tiles = 0;
  std::int64_t first_channel = 0;
  std::int64_t channels = 0;
  float* values = nullptr;
  std::int64_t point_stride = 0;
  std::int64_t tile_stride = 0;
  std::int64_t vector_stride = 0;
};

/// `rows` by `columns` kernels, each of which is row-major, and where their transforms lie: [point, row, width].
struct KernelBlock {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  /// Between kernels.
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;
  float* values = nullptr;
  std::int64_t point_stride = 0;
  /// `columns`, rounded up to whole vectors.
  std::int64_t width = 0;
};

struct WinogradTransforms {
  /// With `flipped`, each kernel is turned by half a turn, as the data's gradient needs. The block is at most a panel
  /// wide.
  void (*weights)(const float* kernels, bool flipped, const KernelBlock& to);
  void (*data)(const TiledImages& from, const TileBlock& to);
  /// `shape` gives all but the place of the output, and its `channels` are the elements from one pixel to the next.
  void (*output)(const TileBlock& from, const TiledImages& shape, const Finish& finish, float* output);
  /// The transposes of `output` and of `weights`.
  void (*output_gradient)(const TiledImages& from, const TileBlock& to);
  void (*weight_gradient)(const KernelBlock& from, float* kernels);
};

/// For this processor. The sides of tile and kernel are 4 and 3, 2 and 3, or 2 and 5.
WinogradTransforms winograd_transforms(std::int64_t tile, std::int64_t kernel);

}  // namespace mxcore::cpu_kernels
