// A thread takes a block of filters and channels, and a part of the tiles. It transforms a few tiles of the data and of
// the output's gradient at a time, adds their products point by point to sums in its cache, and transforms those back.
#include "core/backends/cpu/convolution/steps.h"
#include "core/backends/cpu/convolution/winograd.h"
#include "core/backends/cpu/convolution/winograd_tiles.h"
#include "core/backends/cpu/vector_math.h"
#include "core/base/text.h"

namespace mxcore::cpu_kernels {
namespace {

class WeightGradientKernel {
 public:
  WeightGradientKernel(const WinogradTiles& tiles, int threads)
      : tiles_(tiles),
        threads_(threads),
        zeros_(static_cast<std::size_t>(std::max(tiles.problem.channels, tiles.problem.filters))),
        filters_(std::min(widest, tiles.in_vectors(tiles.problem.filters))),
        channels_(std::min(widest, tiles.in_vectors(tiles.problem.channels))),
        channel_blocks_(divide_up(tiles.problem.channels, channels_)),
        blocks_(channel_blocks_ * divide_up(tiles.problem.filters, filters_)),
        parts_(std::min(divide_up(4 * threads, blocks_), divide_up(tiles.count(), 4 * tiles_at_once))),
        width_(std::min(channels_, tiles.products.panel)),
        panels_(divide_up(channels_, width_)),
        sum_stride_(point_stride(filters_ * width_)),
        data_stride_(point_stride(tiles_at_once * width_)),
        gradient_stride_(point_stride(tiles_at_once * filters_)) {}

  std::size_t scratch_bytes() const {
    return static_cast<std::size_t>(slots_size() + ((parts_ - 1) * tiles_.problem.weight_count())) * sizeof(float);
  }

  void operator()(Addresses reads, Addresses writes) const {
    auto* const result = static_cast<float*>(writes[0]);
    auto* const scratch = static_cast<float*>(writes[1]);
    const std::int64_t count = tiles_.problem.weight_count();
    const auto result_of = [&](std::int64_t part) {
      return part == 0 ? result : scratch + slots_size() + ((part - 1) * count);
    };
    parallel_items(threads_, blocks_ * parts_, [&](std::int64_t slot, std::int64_t item) {
      run(item % blocks_, item / blocks_, tiles_.output(reads[0], zeros_.data()), tiles_.data(reads[1], zeros_.data()),
          result_of(item / blocks_), scratch + (slot * slot_size()));
    });
    const VectorFunction add = vector_function(Function::add, DType::float32);
    parallel_ranges(threads_, parts_ == 1 ? 0 : count, parallel_grain, [&](std::int64_t begin, std::int64_t end) {
      float* const total = result + begin;
      for (std::int64_t part = 1; part < parts_; ++part) add(total, result_of(part) + begin, total, total, end - begin);
    });
  }

 private:
  static constexpr std::int64_t widest = 64;
  static constexpr std::int64_t tiles_at_once = 32;

  std::int64_t slot_size() const {
    return tiles_.points() * ((panels_ * sum_stride_) + data_stride_ + gradient_stride_);
  }
  std::int64_t slots_size() const { return std::min<std::int64_t>(threads_, blocks_ * parts_) * slot_size(); }

  void run(std::int64_t block, std::int64_t part, const TiledImages& gradient, const TiledImages& data, float* result,
           float* scratch) const {
    const Planar& problem = tiles_.problem;
    const std::int64_t points = tiles_.points();
    const std::int64_t lanes = tiles_.products.lanes;
    const std::int64_t filter = block / channel_blocks_ * filters_;
    const std::int64_t filters = std::min(filters_, problem.filters - filter);
    const std::int64_t first_channel = block % channel_blocks_ * channels_;
    const std::int64_t end_channel = std::min(first_channel + channels_, problem.channels);
    float* const data_values = scratch + (panels_ * points * sum_stride_);
    float* const gradient_values = data_values + (points * data_stride_);
    const auto for_each_panel = [&](const auto& visit) {
      float* sums = scratch;
      for (std::int64_t channel = first_channel; channel < end_channel;
           channel += width_, sums += points * sum_stride_) {
        const std::int64_t channels = std::min(width_, end_channel - channel);
        visit(channel, channels, tiles_.in_vectors(channels), sums);
      }
    };

    std::fill(scratch, data_values, 0.0F);
    const std::int64_t end = tiles_.count() * (part + 1) / parts_;
    for (std::int64_t first = tiles_.count() * part / parts_, count = 0; first < end; first += count) {
      count = divide_up(end - first, divide_up(end - first, tiles_at_once));
      tiles_.transforms.output_gradient(
          gradient, {first, count, filter, filters, gradient_values, gradient_stride_, filters_, lanes});
      // A block of many uses too little of each pixel to fetch it all.
      const Stretch next_data = channel_blocks_ == 1 ? pixels_near(data, first + count, count) : Stretch();
      const Stretch next_gradient =
          blocks_ == channel_blocks_ ? pixels_near(gradient, first + count, count) : Stretch();
      for_each_panel([&](std::int64_t channel, std::int64_t channels, std::int64_t width, float* sums) {
        const std::int64_t panel = (channel - first_channel) / width_;
        tiles_.transforms.data(data, {first, count, channel, channels, data_values, data_stride_, width, lanes});
        tiles_.products.add_transposed({.count = points,
                                        .rows = filters,
                                        .depth = count,
                                        .width = width,
                                        .left = {gradient_values, gradient_stride_},
                                        .right = {data_values, data_stride_},
                                        .result = {sums, sum_stride_},
                                        .soon = {next_data.part(panel, panels_), next_gradient.part(panel, panels_)}},
                                       filters_);
      });
    }
    for_each_panel([&](std::int64_t channel, std::int64_t channels, std::int64_t width, float* sums) {
      tiles_.transforms.weight_gradient(
          {filters, channels, problem.channels * problem.taps(), problem.taps(), sums, sum_stride_, width},
          result + (((filter * problem.channels) + channel) * problem.taps()));
    });
  }

  WinogradTiles tiles_;
  int threads_;
  std::vector<float> zeros_;
  /// The most in a block.
  std::int64_t filters_;
  std::int64_t channels_;
  std::int64_t channel_blocks_;
  std::int64_t blocks_;
  std::int64_t parts_;
  /// A block's channels are `panels_` of at most `width_`.
  std::int64_t width_;
  std::int64_t panels_;
  std::int64_t sum_stride_;
  std::int64_t data_stride_;
  std::int64_t gradient_stride_;
};

}  // namespace

bool add_winograd_weight_gradient(Scheduler& scheduler, const Group& group, const Planar& problem) {
  const std::optional<WinogradTiles> tiles = WinogradTiles::choose(problem, scheduler.options(), 1);
  if (!tiles) return false;
  const WeightGradientKernel kernel(*tiles, scheduler.threads());
  const std::string name = text("convolution weight gradient ({})", tiles->name());
  add_weight_gradient_step(scheduler, group, {.name = name, .kernel = kernel, .flops = problem.flops()},
                           kernel.scratch_bytes());
  return true;
}

}  // namespace mxcore::cpu_kernels
