// Expand, depthwise and project as one kernel. The wide values between them exist only for a band of rows at a time,
// and so never leave the cache.
#pragma once

#include <array>
#include <optional>

#include "core/backends/cpu/convolution/panels.h"
#include "core/backends/cpu/convolution/stem.h"

namespace mxcore::cpu_kernels {

/// Threads divide a large image by rows, which costs the few that neighbours both expand. They divide a small one by
/// slices of the hidden channels, so that each reads only some of the weights, and the slices' sums are then added.
///
/// Each vector of hidden channels is a plane of its own. A chunk of planes is expanded into rings of rows, which keep
/// what the next band needs, and is filtered at once. A stage of several chunks is then projected.
class Bottleneck {
 public:
  struct Operands {
    const float* data;
    std::array<const float*, 3> weights;
    /// Only the last may have a residual.
    std::array<Finish, 3> finishes;
    float* output;
    /// For each thread, at least `slot_size`.
    float* slots;
    std::int64_t slot_stride;
    float* slice_sums;
  };

  static bool can_expand(const Planar& problem);
  static bool can_filter(const Planar& problem);
  static bool can_project(const Planar& problem);

  Bottleneck(const Planar& expand, const Planar& depthwise, const Planar& project, Layout data_layout, int threads);

  Layout data_layout(Layout given) const { return stem_ ? given : Layout::channels_last; }
  std::int64_t slot_size() const { return slot_ends_.back(); }
  std::size_t slice_sums_bytes() const {
    return slices() == 1 ? 0 : static_cast<std::size_t>(slices() * slice_size()) * sizeof(float);
  }
  PanelPacking packing(std::size_t layer) const;
  void operator()(const Operands& operands) const;

 private:
  /// The chunks [begin, end), which have `depth` channels from `first` on.
  struct Stage {
    std::size_t begin = 0;
    std::size_t end = 0;
    std::int64_t first = 0;
    std::int64_t depth = 0;
    Ints taps;
  };

  /// Some rows of one image's output, and the rows of its input that are not yet expanded.
  struct Rows {
    std::int64_t image;
    std::int64_t first;
    std::int64_t count;
    std::int64_t first_new;
    std::int64_t new_count;
  };

  /// A thread's scratch space.
  struct Slot {
    float* rings;
    float* filtered;
    float* sums;
    float* stem;
  };

  void divide_channels(std::int64_t slices);
  std::int64_t count_bands() const;
  void list_offsets(const Planar& expand, Layout data_layout);
  std::int64_t ring_rows(std::int64_t height) const;
  std::int64_t ring_planes(std::int64_t height) const;
  std::int64_t slice_size() const { return whole_lines(depthwise_.output_pixels() * filters_); }
  /// Where each thread has a single band, nothing is kept for the next, and all chunks use the same rings.
  bool shares_rings(std::int64_t height) const { return height * parts_ >= depthwise_.rows.output; }
  std::int64_t slices() const { return std::ssize(stages_); }

  void multiply(DirectSums sums, std::int64_t stride) const;
  void clear_padding(float* rings) const;
  void run_item(const Operands& operands, std::int64_t item, bool continues, const Slot& slot) const;
  void run_band(const Operands& operands, const Rows& rows, std::int64_t slice, const Slot& slot) const;
  void expand(const Operands& operands, const Rows& rows, const Panel& chunk, const float* source, float* rings) const;
  void filter(const Operands& operands, const Rows& rows, const Panel& chunk, const float* rings,
              float* filtered) const;

  const FilterTiles& tiles_;
  const GroupTiles& groups_;
  int threads_;
  Planar depthwise_;
  std::int64_t channels_;
  std::int64_t filters_;
  /// Among how many threads an image's rows are divided, into how many bands, and the most rows in one.
  std::int64_t parts_ = 1;
  std::int64_t bands_ = 1;
  std::int64_t height_ = 1;
  /// Of the hidden channels, and of the output's.
  std::vector<Panel> chunks_;
  std::vector<Panel> panels_;
  /// For each slice.
  std::vector<std::vector<Stage>> stages_;
  /// The most planes in a stage.
  std::int64_t stage_planes_ = 0;

  /// In elements: a row of a ring, a ring with the row of zeros after it, and a plane of filtered pixels.
  std::int64_t pitch_ = 0;
  std::int64_t ring_size_ = 0;
  std::int64_t plane_size_ = 0;
  /// Where each member of `Slot` after the first begins, and where the last ends.
  std::array<std::int64_t, 4> slot_ends_{};
  /// If the first convolution is not pointwise.
  std::optional<StemPatch> stem_;
  Ints expand_taps_;
  Ints expand_sources_;
  /// Twice round the ring, so that a band may begin at any of its rows.
  Ints expand_targets_;
  /// For each row of the padded input, its offset in a ring.
  Ints ring_offsets_;
  /// For each pixel of a band, its offsets in a plane and in the output.
  Ints plane_offsets_;
  Ints output_offsets_;
};

}  // namespace mxcore::cpu_kernels
