#include "core/backends/cpu/convolution/bottleneck.h"

#include <algorithm>
#include <numeric>

#include "core/backends/cpu/convolution/steps.h"
#include "core/base/processors.h"

namespace mxcore::cpu_kernels {
namespace {

/// A stage's panel of this size stays in the first cache, beside what is multiplied by it.
constexpr std::int64_t panel_floats = 4608;
/// Fewer rows for each thread would be expanded twice too often.
constexpr std::int64_t fewest_rows = 7;
/// A smaller band would read the weights too often.
constexpr std::int64_t fewest_pixels = 48;

bool is_pointwise(const Planar& problem) {
  const auto keeps = [](const Slide& slide) { return slide.stride == 1 && slide.input == slide.output; };
  return problem.groups == 1 && problem.taps() == 1 && keeps(problem.rows) && keeps(problem.columns);
}

Strip strip_of(const Planar& problem) {
  const Slide& across = problem.columns;
  return {problem.rows.kernel, problem.rows.stride, across.kernel, across.stride, across.output};
}

/// The first channel of a chunk's plane. The last plane may overlap the one before.
std::int64_t first_of_plane(const Panel& chunk, std::int64_t plane, std::int64_t lanes) {
  return chunk.first + std::min(plane * lanes, chunk.width - lanes);
}

/// The finish of the channels from `first` on, for sums that are stored without those before.
Finish from_channel(Finish finish, std::int64_t first) {
  for (const float** const each : {&finish.bias, &finish.scale, &finish.shift, &finish.slopes}) {
    if (*each != nullptr) *each += first;
  }
  return finish;
}

}  // namespace

bool Bottleneck::can_expand(const Planar& problem) { return is_pointwise(problem) || is_stem(problem); }

bool Bottleneck::can_filter(const Planar& problem) {
  const Slide& rows = problem.rows;
  const Slide& columns = problem.columns;
  return problem.channels == problem.groups && problem.filters == problem.groups &&
         problem.channels >= group_tiles().lanes && Bands::suit(problem) && rows.dilation == 1 &&
         rows.stride <= rows.kernel && columns.dilation == 1 && strip_of(problem).has_kernel();
}

bool Bottleneck::can_project(const Planar& problem) { return is_pointwise(problem); }

Bottleneck::Bottleneck(const Planar& expand, const Planar& depthwise, const Planar& project, Layout data_layout,
                       int threads)
    : tiles_(filter_tiles()),
      groups_(group_tiles()),
      threads_(threads),
      depthwise_(depthwise),
      channels_(expand.channels),
      filters_(project.filters),
      panels_(panels_within(filters_, tiles_.lanes, FilterTiles::most_vectors)) {
  const std::int64_t batch = depthwise_.batch;
  const std::int64_t sharing = batch >= 4 * threads ? 1 : threads / std::gcd(batch, threads);
  parts_ = std::clamp<std::int64_t>(depthwise_.rows.output / fewest_rows, 1, sharing);
  divide_channels(std::max<std::int64_t>(threads / (batch * parts_), 1));

  const Slide& columns = depthwise_.columns;
  pitch_ =
      std::max(((columns.output - 1) * columns.stride) + columns.kernel, columns.pad + columns.input) * tiles_.lanes;
  bands_ = count_bands();
  height_ = divide_up(depthwise_.rows.output, bands_);
  ring_size_ = odd_lines((ring_rows(height_) + 1) * pitch_);
  plane_size_ = odd_lines(height_ * columns.output * tiles_.lanes);
  list_offsets(expand, data_layout);

  const bool has_sums = slices() == 1 && stages_[0].size() > 1;
  slot_ends_ = {ring_planes(height_) * ring_size_, stage_planes_ * plane_size_,
                has_sums ? whole_lines(height_ * columns.output * filters_) : 0, stem_ ? stem_->size() : 0};
  std::partial_sum(slot_ends_.begin(), slot_ends_.end(), slot_ends_.begin());
}

void Bottleneck::divide_channels(std::int64_t slices) {
  const std::int64_t lanes = tiles_.lanes;
  const std::int64_t hidden = depthwise_.channels;
  const std::int64_t widest = FilterTiles::most_vectors * lanes;
  // A last plane that is not full needs another in its chunk to overlap.
  const std::int64_t most = std::max<std::int64_t>(divide_up(hidden, lanes) / 2, 1);
  slices = std::min(slices, most);
  const std::int64_t count = std::min(divide_up(hidden, slices * widest) * slices, most);
  chunks_ = even_panels(hidden, lanes, count);

  for (std::int64_t slice = 0; slice < slices; ++slice) {
    const std::int64_t first = count * slice / slices;
    const std::int64_t own = (count * (slice + 1) / slices) - first;
    const std::int64_t stages = divide_up(own, std::max<std::int64_t>(panel_floats / (widest * widest), 1));
    stages_.emplace_back();
    for (std::int64_t index = 0; index < stages; ++index) {
      Stage& stage = stages_.back().emplace_back();
      stage.begin = first + (own * index / stages);
      stage.end = first + (own * (index + 1) / stages);
      stage.first = chunks_[stage.begin].first;
      stage.depth = chunks_[stage.end - 1].first + chunks_[stage.end - 1].width - stage.first;
      stage_planes_ = std::max(stage_planes_, divide_up(stage.depth, lanes));
    }
  }
}

std::int64_t Bottleneck::ring_rows(std::int64_t height) const {
  return std::min(((height - 1) * depthwise_.rows.stride) + depthwise_.rows.kernel, depthwise_.rows.input);
}

std::int64_t Bottleneck::ring_planes(std::int64_t height) const {
  if (shares_rings(height)) return FilterTiles::most_vectors;
  std::int64_t most = 0;
  for (const std::vector<Stage>& slice : stages_) {
    most = std::max(most, divide_up(slice.back().first + slice.back().depth - slice[0].first, tiles_.lanes));
  }
  return most;
}

std::int64_t Bottleneck::count_bands() const {
  const std::int64_t budget = second_level_cache_bytes() / 2 / static_cast<std::int64_t>(sizeof(float));
  const std::int64_t rows = divide_up(depthwise_.rows.output, parts_);
  const std::int64_t columns = depthwise_.columns.output;
  const auto floats = [&](std::int64_t height) {
    return (ring_planes(height) * ring_rows(height) * pitch_) +
           (height * columns * ((stage_planes_ * tiles_.lanes) + filters_));
  };
  std::int64_t height = rows;
  while (height > divide_up(fewest_pixels, columns) && floats(height) > budget) --height;
  return std::min(divide_up(rows, height) * parts_, depthwise_.rows.output);
}

void Bottleneck::list_offsets(const Planar& expand, Layout data_layout) {
  const std::int64_t lanes = tiles_.lanes;
  const Slide& down = depthwise_.rows;
  const Slide& across = depthwise_.columns;
  const std::int64_t ring = ring_rows(height_);
  if (is_pointwise(expand)) {
    expand_taps_ = multiples(channels_, 1);
    expand_sources_ = multiples(ring * across.input, channels_);
  } else {
    stem_.emplace(expand, data_layout, ring);
    expand_taps_ = stem_->taps();
    expand_sources_ = stem_->pixels().sources;
  }
  for (std::int64_t row = 0; row < 2 * ring; ++row) {
    for (std::int64_t column = 0; column < across.input; ++column) {
      expand_targets_.push_back((row % ring * pitch_) + ((across.pad + column) * lanes));
    }
  }
  for (std::int64_t row = -down.pad; row < ((down.output - 1) * down.stride) + down.kernel - down.pad; ++row) {
    ring_offsets_.push_back((row >= 0 && row < down.input ? row % ring : ring) * pitch_);
  }
  plane_offsets_ = multiples(height_ * across.output, lanes);
  output_offsets_ = multiples(height_ * across.output, filters_);
  for (std::vector<Stage>& slice : stages_) {
    for (Stage& stage : slice) {
      for (std::int64_t channel = 0; channel < stage.depth; ++channel) {
        const std::int64_t plane = channel / lanes;
        stage.taps.push_back((plane * plane_size_) + channel - std::min(plane * lanes, stage.depth - lanes));
      }
    }
  }
}

PanelPacking Bottleneck::packing(std::size_t layer) const {
  const std::int64_t lanes = tiles_.lanes;
  if (layer == 0) return {"panels", lanes, chunks_, {std::ssize(expand_taps_)}};
  if (layer == 1) {
    std::vector<Panel> planes;
    for (std::int64_t first = 0; first < depthwise_.channels; first += lanes) {
      planes.push_back({std::min(first, depthwise_.channels - lanes), lanes, lanes});
    }
    return {"planes", lanes, planes, {depthwise_.taps()}};
  }
  Ints depths;
  for (const std::vector<Stage>& slice : stages_) {
    for (const Stage& stage : slice) depths.push_back(stage.depth);
  }
  return {"panels", lanes, panels_, depths};
}

void Bottleneck::operator()(const Operands& operands) const {
  constexpr std::int64_t none = -2;
  Ints last_items(static_cast<std::size_t>(threads_), none);
  parallel_items(threads_, slices() * depthwise_.batch * bands_, [&](std::int64_t slot, std::int64_t item) {
    float* const own = operands.slots + (slot * operands.slot_stride);
    const std::int64_t last = std::exchange(last_items[slot], item);
    if (last == none) clear_padding(own);
    run_item(operands, item, last + 1 == item, {own, own + slot_ends_[0], own + slot_ends_[1], own + slot_ends_[2]});
  });
  if (slices() == 1) return;
  const std::int64_t grain = divide_up(parallel_grain / 2, filters_);
  parallel_ranges(threads_, depthwise_.output_pixels(), grain, [&](std::int64_t begin, std::int64_t end) {
    tiles_.add_parts(operands.slice_sums + (begin * filters_), slices(), slice_size(), end - begin, filters_,
                     shifted(operands.finishes[2], begin * filters_), operands.output + (begin * filters_));
  });
}

/// The weights of the next call follow those of this one.
void Bottleneck::multiply(DirectSums sums, std::int64_t stride) const {
  sums.ahead[0] = lines_after(sums.weights, std::ssize(sums.taps) * stride);
  tiles_.multiply(sums, stride);
}

void Bottleneck::clear_padding(float* rings) const {
  const std::int64_t left = depthwise_.columns.pad * tiles_.lanes;
  const std::int64_t interior = depthwise_.columns.input * tiles_.lanes;
  const std::int64_t end = ring_rows(height_) * pitch_;
  for (float* ring = rings; ring < rings + slot_ends_[0]; ring += ring_size_) {
    std::fill_n(ring, left, 0.0F);
    for (std::int64_t row = 0; row < end; row += pitch_)
      std::fill_n(ring + row + left + interior, pitch_ - interior, 0.0F);
    std::fill_n(ring + end, pitch_, 0.0F);
  }
}

/// An item is a band of a slice. A thread mostly `continues` with the next, of which its rings have the first rows.
void Bottleneck::run_item(const Operands& operands, std::int64_t item, bool continues, const Slot& slot) const {
  const Slide& down = depthwise_.rows;
  const auto input_row = [&](std::int64_t row, std::int64_t tap) {
    return std::clamp<std::int64_t>((row * down.stride) + tap - down.pad, 0, down.input);
  };
  const std::int64_t band = item % bands_;
  const std::int64_t first = down.output * band / bands_;
  const std::int64_t end = down.output * (band + 1) / bands_;
  const bool has_rows = continues && band > 0 && !shares_rings(height_);
  const std::int64_t first_new = has_rows ? input_row(first - 1, down.kernel) : input_row(first, 0);
  const Rows rows{item / bands_ % depthwise_.batch, first, end - first, first_new,
                  input_row(end - 1, down.kernel) - first_new};
  run_band(operands, rows, item / bands_ / depthwise_.batch, slot);
}

void Bottleneck::run_band(const Operands& operands, const Rows& rows, std::int64_t slice, const Slot& slot) const {
  const float* source = slot.stem;
  if (stem_) {
    stem_->fill(operands.data, stem_->bands().at(rows.image, rows.first_new), slot.stem);
  } else {
    source = operands.data +
             (((rows.image * depthwise_.rows.input) + rows.first_new) * depthwise_.columns.input * channels_);
  }
  const std::int64_t start =
      ((rows.image * depthwise_.rows.output) + rows.first) * depthwise_.columns.output * filters_;
  float* const sums = slices() == 1 ? slot.sums : operands.slice_sums + (slice * slice_size()) + start;
  const std::vector<Stage>& stages = stages_[slice];
  const std::int64_t width = packed_width(panels_);
  for (const Stage& stage : stages) {
    for (const Panel& chunk : std::span(chunks_).subspan(stage.begin, stage.end - stage.begin)) {
      float* const rings =
          slot.rings + (shares_rings(height_) ? 0 : (chunk.first - stages[0].first) / tiles_.lanes * ring_size_);
      expand(operands, rows, chunk, source, rings);
      filter(operands, rows, chunk, rings, slot.filtered + ((chunk.first - stage.first) / tiles_.lanes * plane_size_));
    }
    DirectSums projection{.source = slot.filtered,
                          .sources = plane_offsets_.data(),
                          .taps = stage.taps,
                          .count = rows.count * depthwise_.columns.output,
                          .output = sums,
                          .targets = output_offsets_.data(),
                          .start = &stage == stages.data() ? nullptr : sums};
    if (slices() == 1) projection.finish.bias = operands.finishes[2].bias;
    if (slices() == 1 && &stage == &stages.back()) {
      projection.output = operands.output + start;
      projection.finish = shifted(operands.finishes[2], start);
    }
    for (const Panel& panel : panels_) {
      projection.channel = panel.first;
      projection.width = panel.width;
      projection.weights = operands.weights[2] + (stage.first * width) + (panel.first * stage.depth);
      multiply(projection, panel.stride);
    }
  }
}

void Bottleneck::expand(const Operands& operands, const Rows& rows, const Panel& chunk, const float* source,
                        float* rings) const {
  const std::int64_t columns = depthwise_.columns.input;
  const std::int64_t* const targets = expand_targets_.data() + (rows.first_new % ring_rows(height_) * columns);
  multiply({.source = source,
            .sources = expand_sources_.data(),
            .taps = expand_taps_,
            .count = rows.new_count * columns,
            .output = rings,
            .targets = targets,
            .width = chunk.width,
            .plane = ring_size_,
            .weights = operands.weights[0] + (chunk.first * std::ssize(expand_taps_)),
            .finish = from_channel(operands.finishes[0], chunk.first)},
           chunk.stride);
}

void Bottleneck::filter(const Operands& operands, const Rows& rows, const Panel& chunk, const float* rings,
                        float* filtered) const {
  const std::int64_t lanes = tiles_.lanes;
  const Slide& down = depthwise_.rows;
  const Slide& across = depthwise_.columns;
  const Strip strip = strip_of(depthwise_);
  DirectSums sums{.sources = ring_offsets_.data() + (rows.first * down.stride),
                  .count = rows.count * across.output,
                  .targets = plane_offsets_.data(),
                  .width = lanes};
  for (std::int64_t plane = 0; plane * lanes < chunk.width; ++plane) {
    sums.source = rings + (plane * ring_size_);
    sums.output = filtered + (plane * plane_size_);
    sums.weights = operands.weights[1] + ((chunk.first + (plane * lanes)) * depthwise_.taps());
    sums.finish = from_channel(operands.finishes[1], first_of_plane(chunk, plane, lanes));
    sums.ahead[0] = lines_after(sums.weights, whole_lines(lanes * depthwise_.taps()));
    groups_.slide(sums, strip);
  }
}

}  // namespace mxcore::cpu_kernels
