// A thread takes a block of tiles from the data to the output within its own cache: it transforms all their channels,
// and then for each panel of filters multiplies point by point and transforms back.
#include "core/backends/cpu/convolution/winograd.h"

#include <numeric>

#include "core/backends/cpu/convolution/steps.h"
#include "core/backends/cpu/convolution/winograd_tiles.h"
#include "core/base/processors.h"
#include "core/base/text.h"
#include "core/primitives/rewrite.h"
#include "core/primitives/sources.h"

namespace mxcore::cpu_kernels {
namespace {

/// As [panel, point, channel, filter of the panel].
BufferId transformed_weights(Scheduler& scheduler, ValueId weights, const WinogradTiles& tiles, bool for_gradient) {
  const auto pack = [tiles, for_gradient, threads = scheduler.threads()](const float* plain, float* packed) {
    constexpr std::int64_t rows_at_once = 32;
    const Planar& problem = tiles.problem;
    const std::int64_t panel = tiles.products.panel;
    const std::int64_t pieces = divide_up(problem.channels, rows_at_once);
    parallel_items(threads, divide_up(problem.filters, panel) * pieces, [&](std::int64_t /*slot*/, std::int64_t item) {
      const std::int64_t filter = item / pieces * panel;
      const std::int64_t channel = item % pieces * rows_at_once;
      KernelBlock block{.rows = std::min(rows_at_once, problem.channels - channel),
                        .columns = std::min(panel, problem.filters - filter),
                        .row_stride = problem.taps() * (for_gradient ? problem.filters : 1),
                        .column_stride = problem.taps() * (for_gradient ? 1 : problem.channels)};
      block.width = tiles.in_vectors(block.columns);
      block.point_stride = problem.channels * block.width;
      block.values = packed + (filter * tiles.points() * problem.channels) + (channel * block.width);
      tiles.transforms.weights(plain + (channel * block.row_stride) + (filter * block.column_stride), for_gradient,
                               block);
    });
  };
  return packed_weights(scheduler, weights,
                        text("{}{} by {}", tiles.name(), for_gradient ? " transposed" : "", tiles.products.panel),
                        tiles.points() * tiles.problem.channels * tiles.in_vectors(tiles.problem.filters), pack);
}

class WinogradKernel {
 public:
  WinogradKernel(const WinogradTiles& tiles, FinishOperands finish, std::int64_t pixel_stride, int threads)
      : tiles_(tiles),
        finish_(std::move(finish)),
        pixel_stride_(pixel_stride),
        threads_(threads),
        zeros_(static_cast<std::size_t>(tiles.problem.channels)),
        panels_(divide_up(tiles.problem.filters, tiles.products.panel)) {
    divide_work();
    const std::int64_t most_tiles = divide_up(tiles.count(), blocks_);
    data_stride_ = point_stride(most_tiles * tiles.in_vectors(tiles.problem.channels));
    product_stride_ = point_stride(most_tiles * widest());
  }

  std::size_t scratch_bytes() const {
    return static_cast<std::size_t>(std::min<std::int64_t>(threads_, blocks_ * parts_) * slot_size()) * sizeof(float);
  }

  void operator()(Addresses reads, Addresses writes) const {
    const Finish finish = finish_(reads, writes);
    parallel_items(threads_, blocks_ * parts_, [&](std::int64_t slot, std::int64_t item) {
      run(item / parts_, item % parts_, tiles_.data(reads[0], zeros_.data()), static_cast<const float*>(reads[1]),
          finish, static_cast<float*>(writes[0]), static_cast<float*>(writes[1]) + (slot * slot_size()));
    });
  }

 private:
  std::int64_t widest() const { return std::min(tiles_.products.panel, tiles_.in_vectors(tiles_.problem.filters)); }
  std::int64_t slot_size() const { return tiles_.points() * (data_stride_ + product_stride_); }

  /// Small blocks if the weights stay in the cache beside them. Otherwise each block reads the weights anew, and must
  /// be large enough to hide that. Blocks that are too few for the threads are parted by filters.
  void divide_work() {
    const Planar& problem = tiles_.problem;
    const std::int64_t room = second_level_cache_bytes() / 8 * 7 / (tiles_.points() * std::int64_t{sizeof(float)});
    const std::int64_t per_tile = tiles_.in_vectors(problem.channels) + widest();
    const std::int64_t beside_weights = (room - (problem.channels * tiles_.in_vectors(problem.filters))) / per_tile;
    const std::int64_t most_tiles = beside_weights >= 24 ? 24 : beside_weights >= 12 ? 12 : 36;
    blocks_ = divide_up(tiles_.count(), most_tiles);
    if (blocks_ >= 4 * threads_ || blocks_ % threads_ == 0) return;
    const std::int64_t even_blocks = divide_up(blocks_, threads_) * threads_;
    if (beside_weights < 12 && tiles_.count() < 12 * even_blocks) {
      parts_ = std::min(panels_, threads_ / std::gcd(blocks_, std::int64_t{threads_}));
    }
    if (parts_ == 1) blocks_ = std::min(even_blocks, divide_up(tiles_.count(), 4));
  }

  void run(std::int64_t block, std::int64_t part, const TiledImages& data, const float* weights, const Finish& finish,
           float* output, float* scratch) const {
    const Planar& problem = tiles_.problem;
    const std::int64_t lanes = tiles_.products.lanes;
    const std::int64_t first = tiles_.count() * block / blocks_;
    const std::int64_t count = (tiles_.count() * (block + 1) / blocks_) - first;
    tiles_.transforms.data(data, {first, count, 0, problem.channels, scratch, data_stride_, lanes, count * lanes});

    TiledImages shape = tiles_.output(nullptr, nullptr);
    shape.channels = pixel_stride_;
    std::array<Stretch, 3> soon;
    if (blocks_ > threads_) {
      TiledImages written = shape;
      written.pixels = output;
      TiledImages residual = shape;
      residual.pixels = finish.residual == output ? nullptr : finish.residual;
      soon = {pixels_near(data, first + count, count), pixels_near(written, first + count, count),
              pixels_near(residual, first + count, count)};
    }
    const std::int64_t first_panel = panels_ * part / parts_;
    const std::int64_t panels = (panels_ * (part + 1) / parts_) - first_panel;
    float* const products = scratch + (tiles_.points() * data_stride_);
    for (std::int64_t panel = 0; panel < panels; ++panel) {
      const std::int64_t filter = (first_panel + panel) * tiles_.products.panel;
      const std::int64_t filters = std::min(tiles_.products.panel, problem.filters - filter);
      const std::int64_t width = tiles_.in_vectors(filters);
      tiles_.products.multiply(
          {.count = tiles_.points(),
           .rows = count,
           .depth = problem.channels,
           .width = width,
           .left = {scratch, data_stride_},
           .right = {weights + (filter * tiles_.points() * problem.channels), problem.channels * width},
           .result = {products, product_stride_},
           .soon = {soon[0].part(panel, panels), soon[1].part(panel, panels), soon[2].part(panel, panels)}});
      tiles_.transforms.output({first, count, filter, filters, products, product_stride_, width, lanes}, shape, finish,
                               output);
    }
  }

  WinogradTiles tiles_;
  FinishOperands finish_;
  std::int64_t pixel_stride_;
  int threads_;
  std::vector<float> zeros_;
  std::int64_t panels_;
  std::int64_t blocks_ = 1;
  std::int64_t parts_ = 1;
  std::int64_t data_stride_ = 0;
  std::int64_t product_stride_ = 0;
};

bool add_tiles(Scheduler& scheduler, const Group& group, const Planar& problem, bool for_gradient, double flops) {
  const ValueId weights = group[0]->inputs[1];
  const bool is_constant = produced_by<Constant>(scheduler.program(), weights) != nullptr;
  const std::optional<WinogradTiles> tiles = WinogradTiles::choose(problem, scheduler.options(), is_constant ? 1 : 2);
  if (!tiles) return false;
  Step step{.name = text("convolution{} ({})", for_gradient ? " data gradient" : "", tiles->name()), .flops = flops};
  step.reads = {scheduler.read(group[0]->inputs[0], Layout::channels_last),
                transformed_weights(scheduler, weights, *tiles, for_gradient)};
  FinishOperands finish(scheduler, group, step);
  const std::int64_t pixel_stride = finish.allow_gaps(scheduler, group);
  const WinogradKernel kernel(*tiles, finish, pixel_stride, scheduler.threads());
  step.writes = {scheduler.scratch(kernel.scratch_bytes())};
  step.kernel = kernel;
  finish.add_steps(scheduler, group, std::move(step));
  return true;
}

}  // namespace

bool add_winograd(Scheduler& scheduler, const Group& group, const Planar& problem) {
  return add_tiles(scheduler, group, problem, false, problem.flops());
}

/// It is a convolution of the output's gradient with the kernels turned round, and channels and filters exchanged.
bool add_winograd_data_gradient(Scheduler& scheduler, const Group& group, const Planar& problem) {
  Planar turned = problem;
  std::swap(turned.channels, turned.filters);
  for (Slide* const slide : {&turned.rows, &turned.columns}) {
    std::swap(slide->input, slide->output);
    slide->pad = slide->kernel - 1 - slide->pad;
  }
  return add_tiles(scheduler, group, turned, true, problem.flops());
}

}  // namespace mxcore::cpu_kernels
