#include "core/backends/cpu/convolution/bands.h"

#include <algorithm>

#include "core/backends/cpu/layout.h"

namespace mxcore::cpu_kernels {
namespace {

/// One axis. Position `i` of a phase is target `i * target_step + phase`, and its taps read the source at
/// `i * source_step` plus their offsets.
struct Sweep {
  struct Tap {
    std::int64_t place;
    std::int64_t offset;
  };

  Sweep(const Slide& slide, Direction direction) {
    const bool forward = direction == Direction::forward;
    source = forward ? slide.input : slide.output;
    target = forward ? slide.output : slide.input;
    source_step = forward ? slide.stride : 1;
    target_step = forward ? 1 : slide.stride;
    for (std::int64_t phase = 0; phase < std::min(target_step, target); ++phase) {
      std::vector<Tap>& taps = phases.emplace_back();
      for (std::int64_t place = 0; place < slide.kernel; ++place) {
        const std::int64_t reach = (place * slide.dilation) - slide.pad;
        if ((phase - reach) % target_step != 0) continue;
        taps.push_back({place, forward ? reach : (phase - reach) / target_step});
        before = std::max(before, -taps.back().offset);
        after = std::max(after, taps.back().offset);
      }
    }
  }

  std::int64_t positions(std::int64_t phase = 0) const { return divide_up(target - phase, target_step); }
  /// How much of the padded source that many positions read.
  std::int64_t span(std::int64_t count) const { return before + ((count - 1) * source_step) + after + 1; }

  std::int64_t source;
  std::int64_t target;
  std::int64_t source_step;
  std::int64_t target_step;
  std::int64_t before = 0;
  std::int64_t after = 0;
  std::vector<std::vector<Tap>> phases;
};

}  // namespace

std::pair<std::int64_t, std::int64_t> Bands::patch_extents(const Planar& problem, Direction direction,
                                                           std::int64_t height) {
  const Sweep across(problem.columns, direction);
  return {Sweep(problem.rows, direction).span(height), across.span(across.positions())};
}

std::int64_t Bands::height_within(const Planar& problem, Direction direction, std::int64_t pixels, std::int64_t least) {
  const Sweep down(problem.rows, direction);
  const auto [rows, columns] = patch_extents(problem, direction, 1);
  const std::int64_t most = std::max(least, 1 + (((pixels / columns) - rows) / down.source_step));
  return divide_up(down.positions(), divide_up(down.positions(), most));
}

bool Bands::suit(const Planar& problem) {
  const auto is_compact = [](const Slide& slide) {
    const std::int64_t reach = (slide.kernel - 1) * slide.dilation;
    return reach <= 16 && slide.pad >= 0 && slide.pad <= reach && slide.stride <= 4 &&
           slide.output <= slide.input + reach;
  };
  return is_compact(problem.rows) && is_compact(problem.columns);
}

Bands::Bands(const Planar& problem, Direction direction, std::int64_t height, std::int64_t patch_stride,
             std::int64_t target_stride)
    : batch_(problem.batch), height_(height), patch_stride_(patch_stride) {
  const Sweep down(problem.rows, direction);
  const Sweep across(problem.columns, direction);
  per_image_ = divide_up(down.positions(), height);
  source_rows_ = down.source;
  source_columns_ = across.source;
  target_rows_ = down.target;
  target_columns_ = across.target;
  source_step_ = down.source_step;
  target_step_ = down.target_step;
  top_ = down.before;
  left_ = across.before;
  patch_rows_ = down.span(height);
  patch_columns_ = across.span(across.positions());
  columns_ = std::min(across.source, patch_columns_ - left_);

  for (std::int64_t first_row = 0; const auto& row_taps : down.phases) {
    for (std::int64_t first_column = 0; const auto& column_taps : across.phases) {
      Phase& phase = phases_.emplace_back(Phase{.first_row = first_row, .columns = across.positions(first_column)});
      for (const Sweep::Tap& row : row_taps) {
        for (const Sweep::Tap& column : column_taps) {
          phase.kernel_places.push_back((row.place * problem.columns.kernel) + column.place);
          phase.taps.push_back(((top_ + row.offset) * pitch()) + ((left_ + column.offset) * patch_stride));
        }
      }
      for (std::int64_t row = 0; row < height; ++row) {
        const std::int64_t row_start = (((row * target_step_) + first_row) * target_columns_) + first_column;
        for (std::int64_t column = 0; column < phase.columns; ++column) {
          phase.sources.push_back((row * source_step_ * pitch()) + (column * across.source_step * patch_stride));
          phase.targets.push_back((row_start + (column * across.target_step)) * target_stride);
        }
      }
      ++first_column;
    }
    ++first_row;
  }
}

Band Bands::at(std::int64_t image, std::int64_t position) const {
  const std::int64_t top = (position * source_step_) - top_;
  const std::int64_t source_row = std::clamp<std::int64_t>(top, 0, source_rows_);
  const std::int64_t target_row = position * target_step_;
  return {.image = image,
          .above = std::max<std::int64_t>(-top, 0),
          .rows = std::min(top + patch_rows_, source_rows_) - source_row,
          .source_row = source_row,
          .source_pixel = ((image * source_rows_) + source_row) * source_columns_,
          .target_pixel = ((image * target_rows_) + target_row) * target_columns_,
          .target_rows = std::min(height_ * target_step_, target_rows_ - target_row)};
}

std::int64_t Bands::pixels(const Band& band, const Phase& phase) const {
  return divide_up(band.target_rows - phase.first_row, target_step_) * phase.columns;
}

void Bands::clear_padding(const Band& band, float* patch) const {
  std::int64_t begin = 0;
  for (std::int64_t row = 0; row < band.rows; ++row) {
    const std::int64_t end = interior(band) + (row * pitch());
    std::fill(patch + begin, patch + end, 0.0F);
    begin = end + (columns_ * patch_stride_);
  }
  std::fill(patch + begin, patch + patch_size(), 0.0F);
}

Ints multiples(std::int64_t count, std::int64_t stride) {
  Ints all(static_cast<std::size_t>(count));
  for (std::int64_t next = 0; std::int64_t& each : all) each = next++ * stride;
  return all;
}

}  // namespace mxcore::cpu_kernels
