// Convolutions in narrow groups, and their gradients. They work on a vector of channels at a time.
#include <algorithm>

#include "core/backends/cpu/convolution/bands.h"
#include "core/backends/cpu/convolution/direct.h"
#include "core/backends/cpu/convolution/direct_tiles.h"
#include "core/backends/cpu/convolution/steps.h"
#include "core/base/text.h"

namespace mxcore::cpu_kernels {
namespace {

/// With the weights, a patch of this size stays in the first cache.
constexpr std::int64_t patch_floats = 5 * 1024;
/// Two cache lines of each pixel.
constexpr std::int64_t sheet_floats = 2 * line_floats;
/// Lower bands would copy more of their neighbours' rows than of their own.
constexpr std::int64_t lowest_band = 4;
constexpr std::int64_t gradient_taps = GroupTiles::gradient_taps;

/// How channels are dealt to vectors. A block is those of one vector: some whole groups, or an equal part of a group
/// that no vector holds. A span is the blocks that read the same channels.
struct Blocks {
  Blocks(const Planar& problem, std::int64_t vector_lanes)
      : lanes(vector_lanes),
        channels(problem.channels),
        group(channels / problem.groups),
        parts(divide_up(group, lanes)),
        ring(group / parts),
        size(lanes / ring * ring) {
    if (parts > 1) size = ring;
  }

  std::int64_t count() const { return divide_up(channels, size); }
  std::int64_t width(std::int64_t block) const { return std::min(size, channels - (block * size)); }

  /// The index in the span's weights of what a lane is multiplied by in a round, for the kernel's first place.
  std::int64_t weight(Direction direction, std::int64_t target_part, std::int64_t source_part, std::int64_t round,
                      std::int64_t lane) const {
    const std::int64_t source = (source_part * size) + lane;
    const std::int64_t target = (target_part * size) + (lane / ring * ring) + ((lane + ring - round) % ring);
    return direction == Direction::forward ? (target * group) + (source % group) : (source * group) + (target % group);
  }

  std::int64_t lanes;
  std::int64_t channels;
  std::int64_t group;
  std::int64_t parts;
  /// The lanes among which sums are turned.
  std::int64_t ring;
  std::int64_t size;
};

enum class Pass : std::uint8_t { forward, data_gradient, weight_gradient };

/// oneDNN is as fast on wider groups. It is faster on a depthwise 3x3, but has no good gradients for a dilated window,
/// nor a weight gradient for a large one.
bool is_narrow(const Planar& problem, Pass pass) {
  const Blocks blocks(problem, group_tiles().lanes);
  if (problem.groups == 1 || problem.filters != problem.channels || blocks.group > 16 ||
      blocks.group % blocks.parts != 0 || problem.taps() == 1 || !Bands::suit(problem)) {
    return false;
  }
  if (blocks.group > 1) return true;
  const bool is_large = problem.taps() > 9;
  if (pass == Pass::forward) return is_large && problem.rows.stride * problem.columns.stride == 1;
  return problem.rows.dilation * problem.columns.dilation > 1 || (is_large && pass == Pass::weight_gradient);
}

/// Marks the lanes of packed weights that no weight fills.
constexpr std::int32_t no_weight = std::numeric_limits<std::int32_t>::max();

/// What the three passes share. They go band by band, and through a band sheet by sheet. A sheet is the spans of a few
/// cache lines, which are copied together, each block to a patch of its own.
class Patches {
 public:
  Patches(const Planar& problem, Direction direction)
      : tiles(group_tiles()),
        blocks(problem, tiles.lanes),
        sheet(std::max<std::int64_t>(sheet_floats / (blocks.parts * tiles.lanes), 1) * blocks.parts),
        bands(problem, direction,
              Bands::height_within(problem, direction, patch_floats / (blocks.parts * tiles.lanes), lowest_band),
              tiles.lanes, problem.channels),
        plane(odd_lines(bands.patch_size())),
        target_columns_(direction == Direction::forward ? problem.columns.output : problem.columns.input) {}

  std::int64_t sheets() const { return divide_up(blocks.count(), sheet); }
  /// The first block of one of `ranges` that divide the sheets.
  std::int64_t first_block(std::int64_t range, std::int64_t ranges) const {
    return std::min(sheets() * range / ranges * sheet, blocks.count());
  }

  void clear_padding(const Band& band, float* patches) const {
    for (std::int64_t block = 0; block < std::min(sheet, blocks.count()); ++block)
      bands.clear_padding(band, patches + (block * plane));
  }

  /// The copy of the sheet that begins with `block`, which lacks only its places and its pixels.
  PixelCopy copy_of(const float* pixels, std::int64_t block) const {
    const std::int64_t channel = block * blocks.size;
    return {.from = pixels + channel,
            .from_stride = blocks.channels,
            .width = std::min(sheet * blocks.size, blocks.channels - channel),
            .step = blocks.size};
  }

  void fill(const float* source, const Band& band, std::int64_t block, float* patches) const {
    PixelCopy copy = copy_of(source + (band.source_pixel * blocks.channels), block);
    copy.from_pitch = bands.source_columns() * blocks.channels;
    copy.to = patches + bands.interior(band);
    copy.to_pitch = bands.pitch();
    copy.plane = plane;
    copy.rows = band.rows;
    copy.columns = bands.columns();
    tiles.copy(copy);
  }

  /// A block's share of the next sheet's source and target, where the blocks [begin, end) of each band are done in
  /// turn. Pixels lie too far apart for the processor to see that coming.
  std::array<Ahead, 2> ahead(const float* source, const float* target, std::int64_t band_index, std::int64_t block,
                             std::int64_t begin, std::int64_t end) const {
    const std::int64_t own = block % sheet;
    const std::int64_t sharing = std::min(sheet, end - (block - own));
    const bool is_last = block - own + sheet >= end;
    if (is_last && band_index + 1 == bands.count()) return {};
    const Band band = bands[band_index + (is_last ? 1 : 0)];
    const auto share = [&](const float* all, std::int64_t first, std::int64_t count) {
      const PixelCopy copy = copy_of(all + (first * blocks.channels), is_last ? begin : block - own + sheet);
      const std::int64_t each = divide_up(count, sharing);
      const std::int64_t done = std::min(own * each, count - 1);
      return Ahead{copy.from + (done * blocks.channels), std::min(each, count - done), blocks.channels, copy.width};
    };
    if (band.rows == 0) return {};
    return {share(source, band.source_pixel, band.rows * bands.source_columns()),
            share(target, band.target_pixel, band.target_rows * target_columns_)};
  }

  const GroupTiles& tiles;
  Blocks blocks;
  /// In blocks.
  std::int64_t sheet;
  Bands bands;
  /// From one block's patch to the next.
  std::int64_t plane;

 private:
  std::int64_t target_columns_;
};

/// The forward pass, or the data's gradient.
class NarrowConvolution : Patches {
 public:
  NarrowConvolution(const Planar& problem, Direction direction, int threads)
      : Patches(problem, direction),
        threads_(threads),
        places_(problem.taps()),
        weight_count_(problem.weight_count()),
        ranges_(std::min(sheets(), divide_up(threads == 1 ? 1 : 4 * threads, bands.count()))) {
    for (const Phase& phase : bands.phases()) {
      Ints& taps = taps_.emplace_back();
      for (std::int64_t part = 0; part < blocks.parts; ++part) {
        for (const std::int64_t tap : phase.taps) taps.push_back(tap + (part * plane));
      }
    }
    for (std::int64_t part = 0; part < blocks.parts; ++part) {
      for (const Phase& phase : bands.phases()) list_weights(direction, part, phase);
    }
  }

  std::int64_t packed_count() const { return blocks.count() / blocks.parts * std::ssize(order_); }
  std::int64_t slot_size() const { return sheet * plane; }

  /// The gradient's depends on which taps are in which phase.
  std::string format() const {
    std::string name = text("groups of {} in {} lanes", blocks.group, tiles.lanes);
    for (const Phase& phase : bands.phases()) name += " " + tuple_text(phase.kernel_places);
    return name;
  }

  void pack(const float* plain, float* packed) const {
    const std::int64_t size = std::ssize(order_);
    const std::int64_t span_weights = blocks.parts * blocks.size * blocks.group * places_;
    parallel_ranges(threads_, blocks.count() / blocks.parts, divide_up(parallel_grain, size),
                    [&](auto begin, auto end) {
                      for (std::int64_t span = begin; span < end; ++span) {
                        const float* const from = plain + (span * span_weights);
                        const std::int64_t left = std::min(span_weights, weight_count_ - (span * span_weights));
                        std::ranges::transform(order_, packed + (span * size),
                                               [&](auto at) { return at < left ? from[at] : 0.0F; });
                      }
                    });
  }

  void operator()(const float* source, const float* weights, const Finish& finish, float* target, float* slots,
                  std::int64_t slot_stride) const {
    parallel_items(threads_, bands.count() * ranges_, [&](std::int64_t slot, std::int64_t item) {
      const std::int64_t index = item % bands.count();
      const Band band = bands[index];
      const std::int64_t begin = first_block(item / bands.count(), ranges_);
      const std::int64_t end = first_block((item / bands.count()) + 1, ranges_);
      float* const patches = slots + (slot * slot_stride);
      clear_padding(band, patches);
      DirectSums sums{.output = target + (band.target_pixel * blocks.channels),
                      .weights = weights + (begin * std::ssize(order_) / blocks.parts),
                      .finish = shifted(finish, band.target_pixel * blocks.channels)};
      for (std::int64_t block = begin; block < end; ++block) {
        if (block % sheet == 0) fill(source, band, block, patches);
        sums.source = patches + (block % sheet / blocks.parts * blocks.parts * plane);
        sums.channel = block * blocks.size;
        sums.width = blocks.width(block);
        sums.ahead = ahead(source, target, index, block, begin, end);
        multiply(band, sums);
      }
    });
  }

 private:
  /// One block, after which the weights are those of the next.
  void multiply(const Band& band, DirectSums& sums) const {
    for (auto taps = taps_.begin(); const Phase& phase : bands.phases()) {
      sums.sources = phase.sources.data();
      sums.targets = phase.targets.data();
      sums.count = bands.pixels(band, phase);
      sums.taps = *taps++;
      tiles.multiply(sums, blocks.ring);
      sums.weights += std::ssize(sums.taps) * blocks.ring * tiles.lanes;
      sums.ahead = {};
    }
  }

  void list_weights(Direction direction, std::int64_t target_part, const Phase& phase) {
    const std::int64_t set = GroupTiles::rounds_at_once(blocks.ring);
    for (std::int64_t first = blocks.ring - set; first >= 0; first -= set) {
      for (std::int64_t source_part = 0; source_part < blocks.parts; ++source_part) {
        Ints vectors(static_cast<std::size_t>(set * tiles.lanes), -1);
        for (std::int64_t at = 0; at < std::ssize(vectors); ++at) {
          if (at % tiles.lanes >= blocks.size) continue;
          vectors[at] =
              blocks.weight(direction, target_part, source_part, first + (at / tiles.lanes), at % tiles.lanes);
        }
        for (const std::int64_t place : phase.kernel_places) {
          for (const std::int64_t weight : vectors) {
            order_.push_back(weight < 0 ? no_weight : static_cast<std::int32_t>((weight * places_) + place));
          }
        }
      }
    }
  }

  int threads_;
  std::int64_t places_;
  std::int64_t weight_count_;
  /// Into how many items a band's channels are divided.
  std::int64_t ranges_;
  /// For each phase, its taps in each part of a pixel.
  std::vector<Ints> taps_;
  /// For each of a span's packed weights, its index in the span's plain ones.
  std::vector<std::int32_t> order_;
};

/// The weights' gradient. An item sums some of the bands for some of the channels, and those sums are then added.
class NarrowCorrelation : Patches {
 public:
  NarrowCorrelation(const Planar& problem, int threads)
      : Patches(problem, Direction::forward),
        threads_(threads),
        places_(problem.taps()),
        taps_(bands.phases()[0].taps),
        ranges_(std::min<std::int64_t>(sheets(), threads)),
        slices_(std::min(bands.count(), divide_up(threads, ranges_))) {
    taps_.resize(static_cast<std::size_t>(divide_up(places_, gradient_taps) * gradient_taps), taps_.back());
    block_sums_ = blocks.parts * std::ssize(taps_) * blocks.ring * tiles.lanes;
    gradient_plane_ = odd_lines(std::ssize(bands.phases()[0].sources) * tiles.lanes);
    slot_size_ = sheet * (plane + gradient_plane_);
    order_.resize(static_cast<std::size_t>(blocks.parts * blocks.size * blocks.group * places_));
    for (std::int64_t target_part = 0; target_part < blocks.parts; ++target_part) {
      for (std::int64_t source_part = 0; source_part < blocks.parts; ++source_part) list_sums(target_part, source_part);
    }
  }

  std::int64_t slot_size() const { return slot_size_; }
  std::size_t sums_bytes() const { return static_cast<std::size_t>(slices_ * slice_size()) * sizeof(float); }

  void operator()(const float* gradient, const float* data, float* result, float* sums, float* slots,
                  std::int64_t slot_stride) const {
    const auto finish = [&](std::int64_t range) {
      for (std::int64_t block = first_block(range, ranges_); block < first_block(range + 1, ranges_);
           block += blocks.parts) {
        unpack(block / blocks.parts, sums, result);
      }
    };
    parallel_items(threads_, slices_ * ranges_, [&](std::int64_t slot, std::int64_t item) {
      const std::int64_t slice = item / ranges_;
      const std::int64_t first_band = bands.count() * slice / slices_;
      for (std::int64_t index = first_band; index < bands.count() * (slice + 1) / slices_; ++index) {
        add_band(gradient, data, index, item % ranges_, index == first_band, sums + (slice * slice_size()),
                 slots + (slot * slot_stride));
      }
      if (slices_ == 1) finish(item);
    });
    if (slices_ > 1) parallel_shares(threads_, ranges_, finish);
  }

 private:
  std::int64_t slice_size() const { return blocks.count() * block_sums_; }
  std::int64_t call_size() const { return gradient_taps * blocks.ring * tiles.lanes; }

  void list_sums(std::int64_t target_part, std::int64_t source_part) {
    const std::int64_t first = (target_part * block_sums_) + (source_part * block_sums_ / blocks.parts);
    for (std::int64_t round = 0; round < blocks.ring; ++round) {
      for (std::int64_t lane = 0; lane < blocks.size; ++lane) {
        const std::int64_t weight = blocks.weight(Direction::forward, target_part, source_part, round, lane);
        for (std::int64_t place = 0; place < places_; ++place) {
          const std::int64_t vector = (round * gradient_taps) + (place % gradient_taps);
          order_[(weight * places_) + place] =
              static_cast<std::int32_t>(first + (place / gradient_taps * call_size()) + (vector * tiles.lanes) + lane);
        }
      }
    }
  }

  void add_band(const float* gradient, const float* data, std::int64_t index, std::int64_t range, bool is_first,
                float* sums, float* patches) const {
    const Band band = bands[index];
    const Phase& phase = bands.phases()[0];
    const std::int64_t begin = first_block(range, ranges_);
    const std::int64_t end = first_block(range + 1, ranges_);
    float* const gradients = patches + (sheet * plane);
    clear_padding(band, patches);
    DirectSums call{
        .sources = phase.sources.data(), .count = bands.pixels(band, phase), .output = sums + (begin * block_sums_)};
    for (std::int64_t block = begin; block < end; ++block) {
      if (block % sheet == 0) {
        fill(data, band, block, patches);
        PixelCopy copy = copy_of(gradient + (band.target_pixel * blocks.channels), block);
        copy.to = gradients;
        copy.plane = gradient_plane_;
        copy.columns = call.count;
        tiles.copy(copy);
      }
      call.weights = gradients + (block % sheet * gradient_plane_);
      call.ahead = ahead(data, gradient, index, block, begin, end);
      for (std::int64_t part = 0; part < blocks.parts; ++part) {
        for (std::size_t tap = 0; tap < taps_.size(); tap += gradient_taps) {
          call.source = patches + (((block % sheet / blocks.parts * blocks.parts) + part) * plane);
          call.taps = Offsets(taps_).subspan(tap, gradient_taps);
          call.start = is_first ? nullptr : call.output;
          tiles.correlate(call, blocks.ring);
          call.output += call_size();
          call.ahead = {};
        }
      }
    }
  }

  void unpack(std::int64_t span, const float* sums, float* result) const {
    const std::int64_t first = span * std::ssize(order_);
    const std::int64_t count = std::min(std::ssize(order_), (blocks.channels * blocks.group * places_) - first);
    sums += span * blocks.parts * block_sums_;
    result += first;
    for (std::int64_t at = 0; at < count; ++at) result[at] = sums[order_[at]];
    for (std::int64_t slice = 1; slice < slices_; ++slice) {
      for (std::int64_t at = 0; at < count; ++at) result[at] += sums[(slice * slice_size()) + order_[at]];
    }
  }

  int threads_;
  std::int64_t places_;
  /// The last is repeated to fill a call.
  Ints taps_;
  std::int64_t ranges_;
  std::int64_t slices_;
  std::int64_t block_sums_ = 0;
  std::int64_t gradient_plane_ = 0;
  std::int64_t slot_size_ = 0;
  /// For each of a span's weights, its index in the span's sums.
  std::vector<std::int32_t> order_;
};

std::string name_of(std::string_view pass, const Planar& problem) {
  const std::int64_t group = problem.channels / problem.groups;
  return group == 1 ? text("{} (depthwise)", pass) : text("{} (groups of {})", pass, group);
}

bool add_pass(Scheduler& scheduler, const Group& group, const Planar& problem, Direction direction) {
  const bool forward = direction == Direction::forward;
  if (!is_narrow(problem, forward ? Pass::forward : Pass::data_gradient)) return false;
  const auto convolution = std::make_shared<const NarrowConvolution>(problem, direction, scheduler.threads());
  const BufferId weights =
      packed_weights(scheduler, group[0]->inputs[1], (forward ? "" : "transposed ") + convolution->format(),
                     convolution->packed_count(),
                     [convolution](const float* plain, float* packed) { convolution->pack(plain, packed); });
  const ThreadScratch slots = scheduler.thread_scratch(convolution->slot_size());
  Step step{.name = name_of(forward ? "convolution" : "convolution data gradient", problem),
            .reads = {scheduler.read(group[0]->inputs[0], Layout::channels_last), weights},
            .writes = {slots.buffer}};
  step.flops = problem.flops();
  const FinishOperands finish(scheduler, group, step);
  step.kernel = [convolution, finish, slots](Addresses reads, Addresses writes) {
    (*convolution)(static_cast<const float*>(reads[0]), static_cast<const float*>(reads[1]), finish(reads, writes),
                   static_cast<float*>(writes[0]), static_cast<float*>(writes[1]), slots.stride);
  };
  finish.add_steps(scheduler, group, std::move(step));
  return true;
}

}  // namespace

bool add_narrow_convolution(Scheduler& scheduler, const Group& group, const Planar& problem) {
  return add_pass(scheduler, group, problem, Direction::forward);
}

bool add_narrow_data_gradient(Scheduler& scheduler, const Group& group, const Planar& problem) {
  return add_pass(scheduler, group, problem, Direction::backward);
}

bool add_narrow_weight_gradient(Scheduler& scheduler, const Group& group, const Planar& problem) {
  if (!is_narrow(problem, Pass::weight_gradient)) return false;
  const auto correlation = std::make_shared<const NarrowCorrelation>(problem, scheduler.threads());
  Step step{.name = name_of("convolution weight gradient", problem)};
  step.flops = problem.flops();
  const ThreadScratch slots = scheduler.thread_scratch(correlation->slot_size());
  step.kernel = [correlation, slots](Addresses reads, Addresses writes) {
    (*correlation)(static_cast<const float*>(reads[0]), static_cast<const float*>(reads[1]),
                   static_cast<float*>(writes[0]), static_cast<float*>(writes[1]), static_cast<float*>(writes[2]),
                   slots.stride);
  };
  add_weight_gradient_step(scheduler, group, std::move(step), correlation->sums_bytes());
  scheduler.last_step().writes.push_back(slots.buffer);
  return true;
}

}  // namespace mxcore::cpu_kernels
