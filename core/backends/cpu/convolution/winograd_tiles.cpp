#include "core/backends/cpu/convolution/winograd_tiles.h"

#include <algorithm>

#include "core/backends/cpu/layout.h"
#include "core/base/text.h"

namespace mxcore::cpu_kernels {
namespace {

// Estimates of cycles on one core.
constexpr double per_multiply_add = 0.6;
/// For a point of a vector, on its way into or out of the products.
constexpr double per_transformed_vector = 5;
constexpr double per_byte_from_memory = 0.2;

double cycles(const WinogradTiles& tiles, int weight_passes) {
  const Planar& problem = tiles.problem;
  const auto lanes = static_cast<double>(tiles.products.lanes);
  const auto filters = static_cast<double>(tiles.in_vectors(problem.filters));
  const auto values = static_cast<double>(tiles.count() * tiles.points());
  const double weights = static_cast<double>(tiles.points() * problem.channels) * filters;
  const double products = values * static_cast<double>(problem.channels) * filters / lanes * per_multiply_add;
  const double transforms = values * (static_cast<double>(tiles.in_vectors(problem.channels)) + filters) / lanes;
  const double pass = weights * sizeof(float) * per_byte_from_memory;
  return std::max(products, pass) + ((weight_passes - 1) * pass) + (transforms * per_transformed_vector);
}

}  // namespace

std::optional<WinogradTiles> WinogradTiles::choose(const Planar& problem, const KernelOptions& options,
                                                   int weight_passes) {
  const std::int64_t kernel = problem.rows.kernel;
  const auto fits = [&](const Slide& slide) {
    return slide.kernel == kernel && slide.stride == 1 && slide.dilation == 1;
  };
  const ProductKernels products = product_kernels();
  // Kernels are gathered by offsets of 32 bits.
  constexpr std::int64_t most_channels = 1 << 20;
  if (!options.winograd || products.lanes < 8 || problem.groups != 1 || (kernel != 3 && kernel != 5) ||
      !fits(problem.rows) || !fits(problem.columns) || std::min(problem.channels, problem.filters) < 8 ||
      std::max(problem.channels, problem.filters) > most_channels) {
    return std::nullopt;
  }
  const auto direct_vectors =
      static_cast<double>(problem.taps() * problem.channels * divide_up(problem.filters, products.lanes));
  double least = std::max(direct_vectors * static_cast<double>(problem.output_pixels()) * per_multiply_add,
                          static_cast<double>(problem.weight_count()) * sizeof(float) * per_byte_from_memory);
  std::optional<WinogradTiles> best;
  for (std::int64_t side = 2; side + kernel <= 7; side += 2) {
    const WinogradTiles tiles{problem, side, products, winograd_transforms(side, kernel)};
    if (const double cost = cycles(tiles, weight_passes); cost < least) {
      least = cost;
      best = tiles;
    }
  }
  return best;
}

std::int64_t WinogradTiles::points() const {
  const std::int64_t along = side + problem.rows.kernel - 1;
  return along * along;
}

std::int64_t WinogradTiles::count() const {
  return problem.batch * divide_up(problem.rows.output, side) * divide_up(problem.columns.output, side);
}

std::int64_t WinogradTiles::in_vectors(std::int64_t channels) const {
  return divide_up(channels, products.lanes) * products.lanes;
}

TiledImages WinogradTiles::data(const void* pixels, const float* zeros) const {
  TiledImages images = output(pixels, zeros);
  images.height = problem.rows.input;
  images.width = problem.columns.input;
  images.channels = problem.channels;
  images.top = problem.rows.pad;
  images.left = problem.columns.pad;
  return images;
}

TiledImages WinogradTiles::output(const void* pixels, const float* zeros) const {
  return {.pixels = static_cast<const float*>(pixels),
          .height = problem.rows.output,
          .width = problem.columns.output,
          .channels = problem.filters,
          .tiles_down = divide_up(problem.rows.output, side),
          .tiles_across = divide_up(problem.columns.output, side),
          .zeros = zeros};
}

Stretch pixels_near(const TiledImages& images, std::int64_t first, std::int64_t count) {
  const std::int64_t row_bytes = images.width * images.channels * std::int64_t{sizeof(float)};
  const auto bytes_of = [&](std::int64_t tiles) {
    const double per_tile =
        static_cast<double>(images.height * row_bytes) / static_cast<double>(images.tiles_down * images.tiles_across);
    return static_cast<std::int64_t>(per_tile * static_cast<double>(tiles));
  };
  if (images.pixels == nullptr) return {};
  const std::int64_t start = bytes_of(first + images.tiles_across) + (images.top * row_bytes);
  return {reinterpret_cast<std::uintptr_t>(images.pixels) + static_cast<std::uintptr_t>(start), bytes_of(count)};
}

std::string WinogradTiles::name() const { return text("Winograd {}x{}", side, side); }

}  // namespace mxcore::cpu_kernels
