// A thread takes a range of pixels and a block of filters whose weights stay in its cache. It notes where each tap of
// each pixel reads, so padding, strides and dilation cost no copy of the data.
#include "core/backends/cpu/convolution/dense.h"

#include "core/backends/cpu/convolution/pixel_walk.h"
#include "core/backends/cpu/convolution/steps.h"
#include "core/backends/cpu/transposing.h"
#include "core/base/processors.h"
#include "core/base/text.h"

namespace mxcore::cpu_kernels {
namespace {

/// The forward pass or the data's gradient, which sums over the filters and gives a result for each channel.
struct Pass {
  std::int64_t depth() const { return is_gradient ? problem.filters : problem.channels; }
  std::int64_t width() const { return is_gradient ? problem.channels : problem.filters; }
  std::int64_t padded(std::int64_t count) const { return divide_up(count, kernels.lanes) * kernels.lanes; }
  std::int64_t packed_count(const PixelWalk& walk) const { return walk.taps() * depth() * padded(width()); }

  Planar problem;
  bool is_gradient;
  std::vector<PixelWalk> walks;
  DenseKernels kernels = dense_kernels();
};

/// One tap's weights for some rows of a panel. They lie `width` apart from `packed` on.
struct WeightTile {
  std::int64_t plain_at(std::int64_t row, std::int64_t column) const {
    return plain + (row * row_stride) + (column * column_stride);
  }

  std::int64_t rows;
  std::int64_t columns;
  std::int64_t packed;
  std::int64_t width;
  std::int64_t plain;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

/// Calls `visit(tile)` for all of them. The plain weights come from main memory, so a thread takes a few filters, which
/// lie together, and meanwhile fetches the next.
template <class Visit>
void for_each_weight_tile(const Pass& pass, const float* plain, int threads, const Visit& visit) {
  const Planar& problem = pass.problem;
  const std::int64_t panel = pass.kernels.panel;
  const std::int64_t filter_size = problem.channels * problem.taps();
  parallel_items(threads, divide_up(problem.filters, panel), [&](std::int64_t /*slot*/, std::int64_t item) {
    const std::int64_t filter = item * panel;
    std::int64_t fetched = (filter + panel) * filter_size;
    for (std::int64_t channel = 0; channel < problem.channels; channel += panel) {
      const std::int64_t channels = std::min(panel, problem.channels - channel);
      const std::int64_t end = std::min(fetched + (panel * channels * problem.taps()), problem.weight_count());
      for (; fetched < end; fetched += 16) __builtin_prefetch(plain + fetched, 0, 2);

      WeightTile tile{.rows = channels,
                      .columns = std::min(panel, problem.filters - filter),
                      .row_stride = problem.taps(),
                      .column_stride = filter_size};
      if (pass.is_gradient) {
        std::swap(tile.rows, tile.columns);
        std::swap(tile.row_stride, tile.column_stride);
      }
      tile.width = pass.padded(tile.columns);
      std::int64_t start = (pass.is_gradient ? filter : channel) * tile.width;
      for (const PixelWalk& walk : pass.walks) {
        tile.packed = start + ((pass.is_gradient ? channel : filter) * walk.taps() * pass.depth());
        for (const AxisWalk::Tap& down : walk.rows.taps) {
          for (const AxisWalk::Tap& across : walk.columns.taps) {
            tile.plain = (filter * filter_size) + (channel * problem.taps()) +
                         (down.position * problem.columns.kernel) + across.position;
            visit(tile);
            tile.packed += pass.depth() * tile.width;
          }
        }
        start += pass.packed_count(walk);
      }
    }
  });
}

void pack_tile(const WeightTile tile, const float* plain, float* packed) {
  float* const to = packed + tile.packed;
  if (tile.columns < tile.width) std::fill_n(to, tile.rows * tile.width, 0.0F);
  if (tile.row_stride == 1) {
    // The columns of a whole panel may all fall into one set of the cache, and be too many for it.
    for (std::int64_t column = 0; column < tile.columns; column += 8) {
      transpose_words(to + column, tile.width, plain + tile.plain_at(0, column), tile.column_stride, tile.rows,
                      std::min<std::int64_t>(8, tile.columns - column));
    }
    return;
  }
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    if (tile.column_stride == 1) {
      std::copy_n(plain + tile.plain_at(row, 0), tile.columns, to + (row * tile.width));
      continue;
    }
    for (std::int64_t column = 0; column < tile.columns; ++column) {
      to[(row * tile.width) + column] = plain[tile.plain_at(row, column)];
    }
  }
}

void unpack_tile(const WeightTile tile, const float* packed, float* plain) {
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    for (std::int64_t column = 0; column < tile.columns; ++column) {
      plain[tile.plain_at(row, column)] = packed[tile.packed + (row * tile.width) + column];
    }
  }
}

BufferId panels_of(Scheduler& scheduler, ValueId weights, const Pass& pass) {
  const auto pack = [pass, threads = scheduler.threads()](const float* plain, float* packed) {
    for_each_weight_tile(pass, plain, threads, [&](const WeightTile& tile) { pack_tile(tile, plain, packed); });
  };
  const auto unpack = [pass](const float* packed, float* plain) {
    for_each_weight_tile(pass, plain, 1, [&](const WeightTile& tile) { unpack_tile(tile, packed, plain); });
  };
  std::string format = text("panels of {}", pass.kernels.panel);
  std::int64_t count = 0;
  for (const PixelWalk& walk : pass.walks) count += pass.packed_count(walk);
  if (!pass.is_gradient) return packed_weights(scheduler, weights, format, count, pack, unpack);
  format += ", transposed";
  for (const Slide& slide : {pass.problem.rows, pass.problem.columns}) {
    // These decide each walk's taps. Data shorter than the stride has fewer walks.
    const std::int64_t walks = std::min(slide.stride, slide.input);
    format += slide.stride == 1 ? " -" : text(" {} of {}/{}/{}", walks, slide.stride, slide.dilation, slide.pad);
  }
  return packed_weights(scheduler, weights, format, count, pack);
}

class DenseKernel {
 public:
  DenseKernel(const Pass& pass, FinishOperands finish, std::int64_t pixel_stride, int threads)
      : pass_(pass),
        finish_(std::move(finish)),
        pixel_stride_(pixel_stride),
        threads_(threads),
        zeros_(static_cast<std::size_t>(pass.depth())) {
    std::int64_t most_pixels = 0;
    for (const PixelWalk& walk : pass.walks) {
      most_pixels = std::max(most_pixels, walk.pixels());
      most_taps_ = std::max(most_taps_, walk.taps());
    }
    // A block of weights leaves room in the cache for the next, which is being fetched. Ranges are short enough that
    // threads mostly part the pixels and not the filters, and so read what they wrote in the step before.
    constexpr std::int64_t longest_range = 100;
    const std::int64_t panels = divide_up(pass.width(), pass.kernels.panel);
    const std::int64_t room = second_level_cache_bytes() / (most_taps_ * pass.depth() * pass.kernels.panel * 4);
    blocks_ = divide_up(panels, std::max<std::int64_t>(room / 2, 1));
    ranges_ = divide_up(most_pixels, longest_range);
    if (blocks_ * ranges_ < 8 * threads) {
      const bool is_small = pass.problem.flops() < 2e5 * threads;
      if (is_small) threads_ = 1;
      blocks_ = std::min(panels, divide_up(blocks_ * ranges_, threads_) * threads_ / ranges_);
      if (blocks_ * ranges_ % threads_ != 0) ranges_ = std::min(divide_up(ranges_, threads_) * threads_, most_pixels);
    }
    range_size_ = divide_up(most_pixels, ranges_);
  }

  std::size_t scratch_bytes() const { return static_cast<std::size_t>(threads_) * slot_bytes(); }

  void operator()(Addresses reads, Addresses writes) const {
    const Finish finish = finish_(reads, writes);
    parallel_items(threads_, ranges_ * blocks_, [&](std::int64_t slot, std::int64_t item) {
      const auto* weights = static_cast<const float*>(reads[1]);
      void* const scratch = static_cast<std::byte*>(writes[1]) + (static_cast<std::size_t>(slot) * slot_bytes());
      for (const PixelWalk& walk : pass_.walks) {
        PixelProducts products = locate(walk, item / blocks_, static_cast<const float*>(reads[0]), scratch);
        const std::int64_t block = item % blocks_;
        products.first_filter = first_of(block);
        products.filters = first_of(block + 1) - products.first_filter;
        products.weights = weights + (products.first_filter * walk.taps() * pass_.depth());
        products.next_weights = weights + (first_of((block + 1) % blocks_) * walk.taps() * pass_.depth());
        if (products.pixels > 0) pass_.kernels.multiply(products, finish, static_cast<float*>(writes[0]));
        weights += pass_.packed_count(walk);
      }
    });
  }

 private:
  std::size_t slot_bytes() const { return static_cast<std::size_t>(divide_up(range_size_ * (most_taps_ + 1), 8) * 64); }

  std::int64_t first_of(std::int64_t block) const {
    const std::int64_t panel = pass_.kernels.panel;
    return std::min(divide_up(pass_.width(), panel) * block / blocks_ * panel, pass_.width());
  }

  PixelProducts locate(const PixelWalk& walk, std::int64_t range, const float* data, void* scratch) const {
    const std::int64_t first = walk.pixels() * range / ranges_;
    const std::int64_t count = (walk.pixels() * (range + 1) / ranges_) - first;
    const std::int64_t depth = pass_.depth();
    auto* place = static_cast<std::int64_t*>(scratch);
    auto* source = reinterpret_cast<const float**>(place + count);
    const PixelProducts products{
        .pixels = count, .taps = walk.taps(), .channels = depth, .sources = source, .places = place};
    walk.for_each(first, count, [&](std::int64_t pixel, const PixelWalk::Corner& corner) {
      *place++ = pixel * pixel_stride_;
      for (const AxisWalk::Tap& down : walk.rows.taps) {
        for (const AxisWalk::Tap& across : walk.columns.taps) {
          const std::int64_t at = walk.source(corner, down, across);
          *source++ = at < 0 ? zeros_.data() : data + (at * depth);
        }
      }
    });
    return products;
  }

  Pass pass_;
  FinishOperands finish_;
  std::int64_t pixel_stride_;
  int threads_;
  std::vector<float> zeros_;
  std::int64_t most_taps_ = 1;
  std::int64_t blocks_ = 1;
  std::int64_t ranges_ = 1;
  std::int64_t range_size_ = 1;
};

bool add_pass(Scheduler& scheduler, const Group& group, const Pass& pass) {
  if (!suits_dense(pass.problem, pass.kernels) || pass.width() <= pass.kernels.lanes) return false;
  Step step{.name = text("convolution{} (dense)", pass.is_gradient ? " data gradient" : ""),
            .flops = pass.problem.flops()};
  step.reads = {scheduler.read(group[0]->inputs[0], Layout::channels_last),
                panels_of(scheduler, group[0]->inputs[1], pass)};
  FinishOperands finish(scheduler, group, step);
  const std::int64_t pixel_stride = finish.allow_gaps(scheduler, group);
  const DenseKernel kernel(pass, finish, pixel_stride, scheduler.threads());
  step.writes = {scheduler.scratch(kernel.scratch_bytes())};
  step.kernel = kernel;
  finish.add_steps(scheduler, group, std::move(step));
  return true;
}

}  // namespace

bool suits_dense(const Planar& problem, const DenseKernels& kernels) {
  // Larger kernels and strides spend their time on padding and tables.
  constexpr std::int64_t most_taps = 49;
  return kernels.lanes >= 8 && problem.groups == 1 && std::min(problem.channels, problem.filters) >= 8 &&
         problem.taps() <= most_taps && problem.rows.stride * problem.columns.stride <= most_taps;
}

bool add_dense_convolution(Scheduler& scheduler, const Group& group, const Planar& problem) {
  return add_pass(scheduler, group, {problem, false, {PixelWalk::of_output(problem)}});
}

bool add_dense_data_gradient(Scheduler& scheduler, const Group& group, const Planar& problem) {
  return suits_dense(problem, dense_kernels()) &&
         add_pass(scheduler, group, {problem, true, PixelWalk::of_data_gradient(problem)});
}

}  // namespace mxcore::cpu_kernels
