// A thread takes a range of pixels and a block of filters whose weights stay in its cache. It notes where each tap of
// each pixel reads, so padding, strides and dilation cost no copy of the data.
#include "core/backends/cpu/convolution/dense.h"

#include "core/backends/cpu/convolution/pixel_walk.h"
#include "core/backends/cpu/convolution/steps.h"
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

/// Calls `visit(plain, packed, count, stride)` for each row of each panel. Its `count` weights lie side by side from
/// `packed` on, and `stride` apart from `plain` on.
template <class Visit>
void for_each_weight_row(const Pass& pass, int threads, const Visit& visit) {
  const Planar& problem = pass.problem;
  const std::int64_t depth_stride = problem.taps() * (pass.is_gradient ? problem.channels : 1);
  const std::int64_t width_stride = problem.taps() * (pass.is_gradient ? 1 : problem.channels);
  const std::int64_t panel = pass.kernels.panel;
  parallel_items(threads, divide_up(pass.width(), panel), [&](std::int64_t /*slot*/, std::int64_t item) {
    const std::int64_t count = std::min(panel, pass.width() - (item * panel));
    std::int64_t start = 0;
    for (const PixelWalk& walk : pass.walks) {
      std::int64_t packed = start + (item * panel * walk.taps() * pass.depth());
      for (const AxisWalk::Tap& down : walk.rows.taps) {
        for (const AxisWalk::Tap& across : walk.columns.taps) {
          std::int64_t plain =
              (item * panel * width_stride) + (down.position * problem.columns.kernel) + across.position;
          const std::int64_t width = pass.padded(count);
          for (std::int64_t row = 0; row < pass.depth(); ++row, plain += depth_stride, packed += width) {
            visit(plain, packed, count, width_stride);
          }
        }
      }
      start += pass.packed_count(walk);
    }
  });
}

BufferId panels_of(Scheduler& scheduler, ValueId weights, const Pass& pass) {
  const int threads = scheduler.threads();
  const auto pack = [pass, threads](const float* plain, float* packed) {
    for_each_weight_row(pass, threads,
                        [&](std::int64_t from, std::int64_t to, std::int64_t count, std::int64_t stride) {
                          for (std::int64_t at = 0; at < count; ++at) packed[to + at] = plain[from + (at * stride)];
                          for (std::int64_t at = count; (at & (pass.kernels.lanes - 1)) != 0; ++at) packed[to + at] = 0;
                        });
  };
  const auto unpack = [pass](const float* packed, float* plain) {
    for_each_weight_row(pass, 1, [&](std::int64_t to, std::int64_t from, std::int64_t count, std::int64_t stride) {
      for (std::int64_t at = 0; at < count; ++at) plain[to + (at * stride)] = packed[from + at];
    });
  };
  std::string format = text("panels of {}", pass.kernels.panel);
  std::int64_t count = 0;
  for (const PixelWalk& walk : pass.walks) count += pass.packed_count(walk);
  if (!pass.is_gradient) return packed_weights(scheduler, weights, format, count, pack, unpack);
  format += ", transposed";
  for (const Slide& slide : {pass.problem.rows, pass.problem.columns}) {
    if (slide.stride > 1) format += text(" {}/{}/{}", slide.stride, slide.dilation, slide.pad);
    if (slide.stride == 1 && pass.walks.size() > 1) format += " -";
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
    // Weights that do not all stay in the cache leave room there for the block that is being fetched.
    const std::int64_t panels = divide_up(pass.width(), pass.kernels.panel);
    const std::int64_t room = second_level_cache_bytes() / (most_taps_ * pass.depth() * pass.kernels.panel * 4);
    blocks_ = panels <= room / 2 ? 1 : divide_up(panels, std::max<std::int64_t>(room / 4, 1));
    ranges_ = divide_up(most_pixels, blocks_ == 1 ? 96 : 256);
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
    const Finish finish = finish_(reads);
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
