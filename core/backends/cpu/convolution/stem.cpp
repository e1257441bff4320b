// Convolutions with few input channels, and their weights' gradient.
#include "core/backends/cpu/convolution/stem.h"

#include <algorithm>

#include "core/backends/cpu/convolution/direct.h"
#include "core/backends/cpu/convolution/panels.h"
#include "core/backends/cpu/convolution/steps.h"

namespace mxcore::cpu_kernels {

bool is_stem(const Planar& problem) { return problem.groups == 1 && problem.channels < 8 && Bands::suit(problem); }

StemPatch::StemPatch(const Planar& problem, Layout layout, std::int64_t height)
    : planes_(layout == Layout::row_major ? problem.channels : 1),
      interleaved_(problem.channels / planes_),
      rows_(problem.rows.input),
      bands_(problem, Direction::forward, height, interleaved_, problem.filters) {
  for (std::int64_t channel = 0; channel < problem.channels; ++channel) {
    const std::int64_t first = planes_ == 1 ? channel : channel * bands_.patch_size();
    for (const std::int64_t tap : pixels().taps) taps_.push_back(first + tap);
  }
}

std::int64_t StemPatch::size() const { return whole_lines(planes_ * bands_.patch_size()); }

void StemPatch::fill(const float* data, const Band& band, float* patch) const {
  const std::int64_t pitch = bands_.source_columns() * interleaved_;
  for (std::int64_t plane = 0; plane < planes_; ++plane, patch += bands_.patch_size()) {
    bands_.clear_padding(band, patch);
    const float* const from = data + (((((band.image * planes_) + plane) * rows_) + band.source_row) * pitch);
    for (std::int64_t row = 0; row < band.rows; ++row) {
      std::copy_n(from + (row * pitch), bands_.columns() * interleaved_,
                  patch + bands_.interior(band) + (row * bands_.pitch()));
    }
  }
}

namespace {

/// A panel of this size stays in the first cache, beside what is multiplied by it.
constexpr std::int64_t panel_floats = 5 * 1024;

/// Bands whose output stays in the second cache from one panel to the next, and enough of them for every thread.
StemPatch patch_for(const Scheduler& scheduler, const Planar& problem, ValueId data) {
  constexpr std::int64_t band_floats = 32 * 1024;
  const std::int64_t rows = problem.rows.output;
  const std::int64_t wanted = std::max(divide_up(rows * problem.columns.output * problem.filters, band_floats),
                                       divide_up(2 * scheduler.threads(), problem.batch));
  return {problem, scheduler.layout(data), divide_up(rows, std::min(rows, wanted))};
}

struct StemConvolution {
  void operator()(const float* data, const float* weights, const Finish& finish, float* output, float* scratch) const {
    parallel_items(threads, patch.bands().count(), [&](std::int64_t slot, std::int64_t item) {
      const Band band = patch.bands()[item];
      patch.fill(data, band, scratch + (slot * patch.size()));
      DirectSums sums{.source = scratch + (slot * patch.size()),
                      .sources = patch.pixels().sources.data(),
                      .taps = patch.taps(),
                      .count = patch.bands().pixels(band, patch.pixels()),
                      .output = output + (band.target_pixel * filters),
                      .targets = patch.pixels().targets.data(),
                      .finish = shifted(finish, band.target_pixel * filters)};
      for (const Panel& panel : panels) {
        sums.channel = panel.first;
        sums.width = panel.width;
        sums.weights = weights + (panel.first * std::ssize(sums.taps));
        tiles.multiply(sums, panel.stride);
      }
    });
  }

  const FilterTiles& tiles;
  StemPatch patch;
  std::vector<Panel> panels;
  std::int64_t filters;
  int threads;
};

/// The same product as the forward pass, with taps and pixels in each other's places. Each slice of the bands has sums
/// of its own, as [taps][filters], which are added in order.
class StemCorrelation {
 public:
  StemCorrelation(const Scheduler& scheduler, const Planar& problem, ValueId data)
      : tiles_(filter_tiles()),
        group_tiles_(group_tiles()),
        patch_(patch_for(scheduler, problem, data)),
        filters_(problem.filters),
        padded_(std::max(filters_, tiles_.lanes)),
        panels_(panels_within(padded_, tiles_.lanes, FilterTiles::most_vectors)),
        threads_(scheduler.threads()),
        slices_(std::min<std::int64_t>(patch_.bands().count(), 2 * threads_)),
        targets_(multiples(std::ssize(patch_.taps()), padded_)) {}

  std::size_t scratch_bytes() const {
    return static_cast<std::size_t>((threads_ * slot_size()) + (slices_ * slice_size())) * sizeof(float);
  }

  void operator()(const float* gradient, const float* data, float* result, float* scratch) const {
    float* const sums = scratch + (threads_ * slot_size());
    const std::int64_t bands = patch_.bands().count();
    parallel_items(threads_, slices_, [&](std::int64_t slot, std::int64_t slice) {
      float* const own = sums + (slice * slice_size());
      std::fill_n(own, slice_size(), 0.0F);
      for (std::int64_t band = bands * slice / slices_; band < bands * (slice + 1) / slices_; ++band) {
        add_band(gradient, data, patch_.bands()[band], own, scratch + (slot * slot_size()));
      }
    });
    tiles_.add_parts(sums, slices_, slice_size(), std::ssize(targets_), padded_, {}, sums);
    for (std::int64_t filter = 0; filter < filters_; ++filter) {
      for (const std::int64_t target : targets_) *result++ = sums[target + filter];
    }
  }

 private:
  std::int64_t longest_run() const { return std::max<std::int64_t>(panel_floats / padded_, 64); }
  std::int64_t slot_size() const { return patch_.size() + (filters_ < padded_ ? panel_floats : 0); }
  std::int64_t slice_size() const { return whole_lines(std::ssize(targets_) * padded_); }

  void add_band(const float* gradient, const float* data, const Band& band, float* sums, float* patch) const {
    patch_.fill(data, band, patch);
    const std::int64_t pixels = patch_.bands().pixels(band, patch_.pixels());
    const std::int64_t run = divide_up(pixels, divide_up(pixels, longest_run()));
    for (std::int64_t first = 0; first < pixels; first += run) {
      const std::int64_t count = std::min(run, pixels - first);
      const float* rows = gradient + ((band.target_pixel + first) * filters_);
      Ahead ahead = lines_after(rows, count * filters_);
      if (filters_ < padded_) {
        group_tiles_.copy({.from = rows,
                           .from_stride = filters_,
                           .to = patch + patch_.size(),
                           .columns = count,
                           .width = filters_,
                           .step = padded_});
        rows = patch + patch_.size();
      }
      for (const Panel& panel : panels_) {
        tiles_.multiply({.source = patch,
                         .sources = patch_.taps().data(),
                         .taps = Offsets(patch_.pixels().sources).subspan(first, count),
                         .count = std::ssize(targets_),
                         .output = sums,
                         .targets = targets_.data(),
                         .channel = panel.first,
                         .width = panel.width,
                         .weights = rows + panel.first,
                         .finish = {.residual = sums},
                         .ahead = {std::exchange(ahead, {})}},
                        padded_);
      }
    }
  }

  const FilterTiles& tiles_;
  const GroupTiles& group_tiles_;
  StemPatch patch_;
  std::int64_t filters_;
  /// The gradient is read where it lies, unless a pixel has less than a vector.
  std::int64_t padded_;
  std::vector<Panel> panels_;
  int threads_;
  std::int64_t slices_;
  Ints targets_;
};

}  // namespace

bool add_stem_convolution(Scheduler& scheduler, const Group& group, const Planar& problem) {
  if (!is_stem(problem)) return false;
  const FilterTiles& tiles = filter_tiles();
  const ValueId data = group[0]->inputs[0];
  const std::int64_t depth = problem.channels * problem.taps();
  const std::int64_t vectors =
      std::clamp<std::int64_t>(panel_floats / (depth * tiles.lanes), 2, FilterTiles::most_vectors);
  const std::vector<Panel> panels = panels_within(problem.filters, tiles.lanes, vectors);
  const BufferId weights = PanelPacking{"panels", tiles.lanes, panels, {depth}}.add(scheduler, group[0]->inputs[1]);
  StemConvolution convolution{tiles, patch_for(scheduler, problem, data), panels, problem.filters, scheduler.threads()};
  Step step{.name = "convolution (few channels)",
            .reads = {scheduler.read(data), weights},
            .writes = {scheduler.scratch(scheduler.threads() * convolution.patch.size() * sizeof(float))}};
  step.flops = problem.flops();
  const FinishOperands finish(scheduler, group, step);
  step.kernel = [run = std::move(convolution), finish](Addresses reads, Addresses writes) {
    run(static_cast<const float*>(reads[0]), static_cast<const float*>(reads[1]), finish(reads, writes),
        static_cast<float*>(writes[0]), static_cast<float*>(writes[1]));
  };
  finish.add_steps(scheduler, group, std::move(step));
  return true;
}

bool add_stem_weight_gradient(Scheduler& scheduler, const Group& group, const Planar& problem) {
  if (!is_stem(problem)) return false;
  const Instruction& gradient = *group[0];
  StemCorrelation correlation(scheduler, problem, gradient.inputs[1]);
  Step step{.name = "convolution weight gradient (few channels)",
            .reads = {scheduler.read(gradient.inputs[0], Layout::channels_last), scheduler.read(gradient.inputs[1])},
            .writes = {scheduler.define(gradient.outputs[0], Layout::row_major),
                       scheduler.scratch(correlation.scratch_bytes())}};
  step.flops = problem.flops();
  step.kernel = [run = std::move(correlation)](Addresses reads, Addresses writes) {
    run(static_cast<const float*>(reads[0]), static_cast<const float*>(reads[1]), static_cast<float*>(writes[0]),
        static_cast<float*>(writes[1]));
  };
  scheduler.add_step(std::move(step));
  return true;
}

}  // namespace mxcore::cpu_kernels
