// A thread takes a block of one tap's channels, a block of filters and a part of the pixels. It packs the data a few
// hundred pixels at a time, and adds their outer products with the output's gradient to the result.
#include <array>

#include "core/backends/cpu/convolution/dense.h"
#include "core/backends/cpu/convolution/pixel_walk.h"
#include "core/backends/cpu/convolution/steps.h"
#include "core/backends/cpu/vector_math.h"
#include "core/base/processors.h"

namespace mxcore::cpu_kernels {
namespace {

class WeightGradientKernel {
 public:
  WeightGradientKernel(const Planar& problem, int threads)
      : problem_(problem),
        walk_(PixelWalk::of_output(problem)),
        threads_(threads),
        zeros_(static_cast<std::size_t>(problem.channels)) {
    const std::int64_t panels = divide_up(problem.channels, kernels_.panel);
    const std::int64_t room = second_level_cache_bytes() / 4 / (chunk * kernels_.panel * std::int64_t{sizeof(float)});
    channels_ = divide_up(panels, divide_up(panels, std::max<std::int64_t>(room, 1))) * kernels_.panel;
    channel_blocks_ = divide_up(problem.channels, channels_);
    // Parts of the pixels cost a sum of their results, and blocks of filters each pack the data.
    const std::int64_t wanted = channel_blocks_ % threads == 0 || channel_blocks_ >= 8 * threads ? 1 : threads;
    if (walk_.pixels() >= 512 * wanted) {
      parts_ = wanted;
    } else {
      filter_blocks_ = std::min(wanted, divide_up(problem.filters, line));
    }
  }

  std::size_t scratch_bytes() const {
    return static_cast<std::size_t>(slots_size() + (apart() * problem_.weight_count())) * sizeof(float);
  }

  void operator()(Addresses reads, Addresses writes) const {
    auto* const result = static_cast<float*>(writes[0]);
    auto* const scratch = static_cast<float*>(writes[1]);
    float* const sums = scratch + slots_size();
    const std::int64_t blocks = channel_blocks_ * filter_blocks_;
    parallel_items(threads_, parts_ * blocks, [&](std::int64_t slot, std::int64_t item) {
      const std::int64_t part = item / blocks;
      run(part, item % blocks, static_cast<const float*>(reads[0]), static_cast<const float*>(reads[1]),
          part == apart() ? result : sums + (part * problem_.weight_count()), scratch + (slot * chunk * channels_));
    });
    if (apart() > 0) gather(sums, result);
  }

 private:
  static constexpr std::int64_t line = 16;
  static constexpr std::int64_t chunk = most_outer_pixels;
  using Sources = std::array<const float*, most_outer_pixels>;

  std::int64_t slots_size() const { return threads_ * chunk * channels_; }
  /// How many parts are summed outside the result. Sums lie as [filter, tap, channel], which with one tap it does too.
  std::int64_t apart() const { return problem_.taps() == 1 ? parts_ - 1 : parts_; }

  void run(std::int64_t part, std::int64_t block, const float* gradient, const float* data, float* sums,
           float* packed) const {
    const auto filter_at = [&](std::int64_t index) {
      return std::min(divide_up(problem_.filters, line) * index / filter_blocks_ * line, problem_.filters);
    };
    const std::int64_t filter = filter_at(block / channel_blocks_);
    const std::int64_t channel = block % channel_blocks_ * channels_;
    const std::int64_t begin = walk_.pixels() * part / parts_;
    const std::int64_t pixels = (walk_.pixels() * (part + 1) / parts_) - begin;
    const std::int64_t chunks = divide_up(pixels, chunk);
    const std::int64_t taps = problem_.taps();
    const auto first_of = [&](std::int64_t turn) { return begin + (pixels * (turn / taps) / chunks); };
    // Returns the number of pixels in a turn, which is one tap of one chunk.
    const auto locate = [&](std::int64_t turn, Sources& sources) -> std::int64_t {
      if (turn == chunks * taps) return 0;
      const AxisWalk::Tap down = walk_.rows.taps[static_cast<std::size_t>(turn % taps / problem_.columns.kernel)];
      const AxisWalk::Tap across = walk_.columns.taps[static_cast<std::size_t>(turn % problem_.columns.kernel)];
      const std::int64_t count = first_of(turn + taps) - first_of(turn);
      const float** source = sources.data();
      walk_.for_each(first_of(turn), count, [&](std::int64_t /*pixel*/, const PixelWalk::Corner& corner) {
        const std::int64_t at = walk_.source(corner, down, across);
        *source++ = at < 0 ? zeros_.data() : data + (at * problem_.channels) + channel;
      });
      return count;
    };

    Sources sources;
    OuterProducts products{.filters = filter_at((block / channel_blocks_) + 1) - filter,
                           .gradient_stride = problem_.filters,
                           .columns = std::min(channels_, problem_.channels - channel),
                           .data = packed,
                           .result_stride = taps * problem_.channels,
                           .next_sources = sources.data(),
                           .next_pixels = locate(0, sources)};
    for (std::int64_t turn = 0; turn < chunks * taps; ++turn) {
      products.pixels = products.next_pixels;
      kernels_.pack_pixels(sources.data(), products.pixels, products.columns, packed);
      products.next_pixels = locate(turn + 1, sources);
      products.gradient = gradient + (first_of(turn) * problem_.filters) + filter;
      products.result = sums + (((filter * taps) + (turn % taps)) * problem_.channels) + channel;
      products.adds = turn >= taps;
      kernels_.sum_outer_products(products);
    }
  }

  void gather(float* sums, float* result) const {
    const std::int64_t taps = problem_.taps();
    const std::int64_t channels = problem_.channels;
    const std::int64_t each = taps * channels;
    const VectorFunction add = vector_function(Function::add, DType::float32);
    parallel_ranges(threads_, problem_.filters, parallel_grain / each, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t start = begin * each; start < end * each; start += each) {
        float* const total = (taps == 1 ? result : sums) + start;
        for (std::int64_t part = taps == 1 ? 0 : 1; part < apart(); ++part) {
          add(total, sums + (part * problem_.weight_count()) + start, total, total, each);
        }
        if (taps == 1) continue;
        for (std::int64_t tap = 0; tap < taps; ++tap) {
          for (std::int64_t at = 0; at < channels; ++at)
            result[start + (at * taps) + tap] = total[(tap * channels) + at];
        }
      }
    });
  }

  Planar problem_;
  PixelWalk walk_;
  DenseKernels kernels_ = dense_kernels();
  int threads_;
  std::vector<float> zeros_;
  /// The most in a block, in whole panels.
  std::int64_t channels_ = 0;
  std::int64_t channel_blocks_ = 1;
  std::int64_t filter_blocks_ = 1;
  std::int64_t parts_ = 1;
};

}  // namespace

bool add_dense_weight_gradient(Scheduler& scheduler, const Group& group, const Planar& problem) {
  if (!suits_dense(problem, dense_kernels())) return false;
  const WeightGradientKernel kernel(problem, scheduler.threads());
  add_weight_gradient_step(scheduler, group,
                           {.name = "convolution weight gradient (dense)", .kernel = kernel, .flops = problem.flops()},
                           kernel.scratch_bytes());
  return true;
}

}  // namespace mxcore::cpu_kernels
