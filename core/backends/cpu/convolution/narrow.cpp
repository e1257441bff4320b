// Convolutions in narrow groups, and their data's gradient.
#include "core/backends/cpu/convolution/narrow.h"

#include <numeric>

#include "core/backends/cpu/convolution/direct.h"
#include "core/backends/cpu/convolution/steps.h"
#include "core/base/text.h"

namespace mxcore::cpu_kernels {
namespace narrow {

/// oneDNN is as fast on wider groups. It is faster on a depthwise 3x3, but has no good gradients for a dilated window,
/// nor a weight gradient for a large one.
bool is_narrow(const Planar& problem, Pass pass) {
  const Blocks blocks(problem, group_tiles().lanes);
  if (problem.groups == 1 || problem.filters != problem.channels || blocks.group > 16 ||
      blocks.group % blocks.parts != 0 || problem.taps() == 1 || !Bands::suit(problem)) {
    return false;
  }
  // Data shorter than a stride lacks some phases, and may be left with no tap at all.
  const bool is_short = problem.rows.input < problem.rows.stride || problem.columns.input < problem.columns.stride;
  if (pass == Pass::data_gradient && is_short) return false;
  if (blocks.group > 1) return true;
  const bool is_large = problem.taps() > 9;
  if (pass == Pass::forward) return is_large && problem.rows.stride * problem.columns.stride == 1;
  return problem.rows.dilation * problem.columns.dilation > 1 || (is_large && pass == Pass::weight_gradient);
}

std::string name_of(std::string_view pass, const Planar& problem) {
  const std::int64_t group = problem.channels / problem.groups;
  return group == 1 ? text("{} (depthwise)", pass) : text("{} (groups of {})", pass, group);
}

namespace {

/// Marks the lanes of packed weights that no weight fills.
constexpr std::int32_t no_weight = std::numeric_limits<std::int32_t>::max();

/// The forward pass, or the data's gradient.
class NarrowConvolution : Patches {
 public:
  NarrowConvolution(const Planar& problem, Direction direction, int threads)
      : Patches(problem, direction),
        threads_(threads),
        places_(problem.taps()),
        weight_count_(problem.weight_count()),
        ranges_(std::min(sheets(), bands.count() >= 8 * threads ? 1 : threads / std::gcd(bands.count(), threads))) {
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
    const std::int64_t spans = blocks.count() / blocks.parts;
    parallel_ranges(threads_, spans, divide_up(parallel_grain, size), [&](auto begin, auto end) {
      for (std::int64_t span = begin; span < end; ++span) {
        const float* const from = plain + (span * span_weights);
        const std::int64_t left = std::min(span_weights, weight_count_ - (span * span_weights));
        std::ranges::transform(order_, packed + (span * size), [&](auto at) { return at < left ? from[at] : 0.0F; });
      }
    });
  }

  void operator()(const float* source, const float* weights, const Finish& finish, float* target, float* slots,
                  std::int64_t slot_stride) const {
    parallel_items(threads_, bands.count() * ranges_, [&](std::int64_t slot, std::int64_t item) {
      const std::int64_t index = item / ranges_;
      const Band band = bands[index];
      const std::int64_t begin = first_block(item % ranges_, ranges_);
      const std::int64_t end = first_block((item % ranges_) + 1, ranges_);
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
        sums.ahead = ahead(source, target, index, block, end, (item + 1) / ranges_, end == blocks.count() ? 0 : end);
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
  /// Into how many items a band's channels are divided, so that threads get equal work. They divide the pixels first,
  /// as the layers before and after do, since what another core has written is slow to read.
  std::int64_t ranges_;
  /// For each phase, its taps in each part of a pixel.
  std::vector<Ints> taps_;
  /// For each of a span's packed weights, its index in the span's plain ones.
  std::vector<std::int32_t> order_;
};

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
}  // namespace narrow

bool add_narrow_convolution(Scheduler& scheduler, const Group& group, const Planar& problem) {
  return narrow::add_pass(scheduler, group, problem, Direction::forward);
}

bool add_narrow_data_gradient(Scheduler& scheduler, const Group& group, const Planar& problem) {
  return narrow::add_pass(scheduler, group, problem, Direction::backward);
}

}  // namespace mxcore::cpu_kernels
