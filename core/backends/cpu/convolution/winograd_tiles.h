#pragma once

#include <optional>
#include <string>

#include "core/backends/cpu/convolution/planar.h"
#include "core/backends/cpu/convolution/winograd_products.h"
#include "core/backends/cpu/convolution/winograd_transforms.h"
#include "core/backends/kernel_options.h"

namespace mxcore::cpu_kernels {

/// A convolution whose output is cut into square tiles.
struct WinogradTiles {
  /// With the tiles that are estimated to cost least; none if the direct way is, or is the only one.
  /// `weight_passes` is how often the transformed weights go to or come from main memory.
  static std::optional<WinogradTiles> choose(const Planar& problem, const KernelOptions& options, int weight_passes);

  /// In the square.
  std::int64_t points() const;
  std::int64_t count() const;
  std::int64_t in_vectors(std::int64_t channels) const;
  TiledImages data(const void* pixels, const float* zeros) const;
  TiledImages output(const void* pixels, const float* zeros) const;
  /// "Winograd 4x4"
  std::string name() const;

  Planar problem;
  std::int64_t side;
  ProductKernels products;
  WinogradTransforms transforms;
};

/// About the pixels that `count` tiles from `first` on read or write, and that no earlier tile does. It is their share
/// of the rows that the next row of tiles begins to need, so the stretches of neighbouring runs of tiles join.
Stretch pixels_near(const TiledImages& images, std::int64_t first, std::int64_t count);

/// The distance between the matrices of neighbouring points. It is an odd number of cache lines, so that the
/// transforms, which touch one place in each, use all of the cache's sets.
constexpr std::int64_t point_stride(std::int64_t elements) { return (((elements + 15) / 16) | 1) * 16; }

}  // namespace mxcore::cpu_kernels
