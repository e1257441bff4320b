// A data gradient that adds each output pixel's share to its window. In channels-last data a row of the window is
// adjacent elements, so few channels still fill the vectors, and no padding is multiplied.
#include <algorithm>

#include "core/backends/cpu/convolution/direct.h"
#include "core/backends/cpu/convolution/panels.h"
#include "core/backends/cpu/convolution/stem.h"
#include "core/backends/cpu/convolution/steps.h"
#include "core/base/processors.h"
#include "core/base/text.h"

namespace mxcore::cpu_kernels {
namespace {

/// The other kernels compute every pixel of the data from a whole window, which wastes most where the output is much
/// smaller than the data because nothing is padded.
bool is_worth_scattering(const Planar& problem) {
  const bool shrinks = problem.groups == 1 && problem.rows.stride * problem.columns.stride == 1 &&
                       problem.input_pixels() >= 2 * problem.output_pixels() && Bands::suit(problem);
  return (is_stem(problem) || shrinks) && problem.columns.dilation == 1 &&
         problem.channels * problem.columns.kernel >= filter_tiles().lanes;
}

/// An item is a band of the data's rows, or several small images. It is summed in a patch, which has room for the
/// padding at each side.
class Scatter {
 public:
  Scatter(const Planar& problem, int threads)
      : tiles_(filter_tiles()),
        problem_(problem),
        threads_(threads),
        width_(problem.channels * problem.columns.kernel),
        panels_(panels_within(width_, tiles_.lanes, FilterTiles::most_vectors)),
        taps_(multiples(problem.filters, 1)) {
    const Slide& down = problem.rows;
    const Slide& across = problem.columns;
    pitch_ =
        problem.channels * std::max(((across.output - 1) * across.stride) + across.kernel, across.pad + across.input);
    // The output's gradient is read once for each panel and each row of the window, from the second cache.
    const std::int64_t budget = second_level_cache_bytes() / 4 / static_cast<std::int64_t>(sizeof(float));
    const std::int64_t fitting = std::max(budget / (pitch_ + (gradient_pitch() / down.stride)), 2 * down.stride);
    bands_ = std::min(down.input, std::max(divide_up(down.input, fitting), divide_up(threads, problem.batch)));
    const std::int64_t most = std::clamp<std::int64_t>(fitting / down.input, 1, divide_up(problem.batch, threads));
    images_ = divide_up(problem.batch, divide_up(problem.batch, most * threads) * threads);
    const std::int64_t apart = divide_up(across.kernel, across.stride);
    for (std::int64_t first = 0; first < std::min(apart, across.output); ++first) {
      Windows& windows = windows_.emplace_back(Windows{.in_row = images_ * divide_up(across.output - first, apart)});
      for (std::int64_t row = 0; row < divide_up(height(), down.stride); ++row) {
        for (std::int64_t image = 0; image < images_; ++image) {
          for (std::int64_t column = first; column < across.output; column += apart) {
            windows.sources.push_back((((image * down.output) + row) * gradient_pitch()) + (column * problem.filters));
            windows.targets.push_back((((image * height()) + (row * down.stride)) * pitch_) +
                                      (column * across.stride * problem.channels));
          }
        }
      }
    }
  }

  std::int64_t patch_size() const { return images_ * height() * pitch_; }
  std::string format() const { return text("rows of windows in {} lanes", tiles_.lanes); }

  /// As [row of the window][panel][filter][column and channel].
  void pack(const float* plain, float* packed) const {
    const std::int64_t places = problem_.taps();
    Ints offsets;
    for (std::int64_t at = 0; at < width_; ++at)
      offsets.push_back((at % problem_.channels * places) + (at / problem_.channels));
    for (std::int64_t row = 0; row < problem_.rows.kernel; ++row) {
      for (const Panel& panel : panels_) {
        for (std::int64_t filter = 0; filter < problem_.filters; ++filter) {
          const float* const from = plain + (filter * problem_.channels * places) + (row * problem_.columns.kernel);
          for (const std::int64_t offset : Offsets(offsets).subspan(panel.first, panel.width)) *packed++ = from[offset];
        }
      }
    }
  }

  void operator()(const float* gradient, const float* weights, float* result, float* slots,
                  std::int64_t slot_stride) const {
    const Slide& down = problem_.rows;
    const std::int64_t length = problem_.columns.input * problem_.channels;
    parallel_items(threads_, divide_up(problem_.batch, images_) * bands_, [&](std::int64_t slot, std::int64_t item) {
      const std::int64_t first_own = item / bands_ * images_;
      const std::int64_t first = std::min(first_own, problem_.batch - images_);  // The last item may repeat some.
      const std::int64_t begin = down.input * (item % bands_) / bands_;
      const std::int64_t end = down.input * ((item % bands_) + 1) / bands_;
      float* const patch = slots + (slot * slot_stride);
      sum_band(gradient + (first * down.output * gradient_pitch()), weights, begin, end, patch);
      for (std::int64_t image = first_own; image < first + images_; ++image) {
        const float* from = patch + ((image - first) * height() * pitch_) + (problem_.columns.pad * problem_.channels);
        for (std::int64_t row = begin; row < end; ++row, from += pitch_) {
          std::copy_n(from, length, result + (((image * down.input) + row) * length));
        }
      }
    });
  }

 private:
  /// Output pixels whose windows' rows do not overlap, so that one tile can add to several.
  struct Windows {
    std::int64_t in_row = 0;
    Ints sources;
    Ints targets;
  };

  std::int64_t height() const { return divide_up(problem_.rows.input, bands_); }
  std::int64_t gradient_pitch() const { return problem_.columns.output * problem_.filters; }

  /// The data's rows [begin, end).
  void sum_band(const float* gradient, const float* weights, std::int64_t begin, std::int64_t end, float* patch) const {
    const Slide& down = problem_.rows;
    const auto first_reaching = [&](std::int64_t row, std::int64_t reach) {
      return std::min(divide_up(std::max<std::int64_t>(row - reach, 0), down.stride), down.output);
    };
    // Each call fetches its share of the rows that the next item adds.
    const std::int64_t share =
        divide_up(images_ * std::min(divide_up(height(), down.stride), down.output) * gradient_pitch(),
                  down.kernel * std::ssize(panels_) * std::ssize(windows_) * line_floats);
    Ahead ahead{gradient + ((((images_ - 1) * down.output) + first_reaching(end, -down.pad)) * gradient_pitch()),
                share};
    std::fill_n(patch, patch_size(), 0.0F);
    for (std::int64_t place = 0; place < down.kernel; ++place, weights += width_ * problem_.filters) {
      const std::int64_t reach = (place * down.dilation) - down.pad;
      const std::int64_t first = first_reaching(begin, reach);
      const std::int64_t rows = first_reaching(end, reach) - first;
      if (rows == 0) continue;
      float* const sums = patch + (((first * down.stride) + reach - begin) * pitch_);
      DirectSums call{
          .source = gradient + (first * gradient_pitch()), .taps = taps_, .output = sums, .finish = {.residual = sums}};
      for (const Panel& panel : panels_) {
        call.channel = panel.first;
        call.width = panel.width;
        call.weights = weights + (panel.first * problem_.filters);
        for (const Windows& windows : windows_) {
          call.sources = windows.sources.data();
          call.targets = windows.targets.data();
          call.count = rows * windows.in_row;
          call.ahead[0] = ahead;
          tiles_.multiply(call, panel.width);
          ahead.next += share * line_floats;
        }
      }
    }
  }

  const FilterTiles& tiles_;
  Planar problem_;
  int threads_;
  /// The elements in a row of a window.
  std::int64_t width_;
  std::vector<Panel> panels_;
  Ints taps_;
  std::int64_t pitch_ = 0;
  /// For each image.
  std::int64_t bands_ = 1;
  /// For each item.
  std::int64_t images_ = 1;
  std::vector<Windows> windows_;
};

}  // namespace

bool add_scattered_data_gradient(Scheduler& scheduler, const Group& group, const Planar& problem) {
  if (group.size() > 1 || !is_worth_scattering(problem)) return false;
  const Instruction& gradient = *group[0];
  const auto scatter = std::make_shared<const Scatter>(problem, scheduler.threads());
  const auto pack = [scatter](const float* plain, float* packed) { scatter->pack(plain, packed); };
  const BufferId weights =
      packed_weights(scheduler, gradient.inputs[1], scatter->format(), problem.weight_count(), pack);
  const ThreadScratch slots = scheduler.thread_scratch(scatter->patch_size());
  Step step{.name = "convolution data gradient (scattered)",
            .reads = {scheduler.read(gradient.inputs[0], Layout::channels_last), weights},
            .writes = {scheduler.define(gradient.outputs[0], Layout::channels_last), slots.buffer}};
  step.flops = problem.flops();
  step.kernel = [scatter, slots](Addresses reads, Addresses writes) {
    (*scatter)(static_cast<const float*>(reads[0]), static_cast<const float*>(reads[1]), static_cast<float*>(writes[0]),
               static_cast<float*>(writes[1]), slots.stride);
  };
  scheduler.add_step(std::move(step));
  return true;
}

}  // namespace mxcore::cpu_kernels
