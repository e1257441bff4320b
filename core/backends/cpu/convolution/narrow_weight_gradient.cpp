// The weights' gradient of a convolution in narrow groups.
#include "core/backends/cpu/convolution/direct.h"
#include "core/backends/cpu/convolution/narrow.h"
#include "core/backends/cpu/convolution/steps.h"

namespace mxcore::cpu_kernels {
namespace {

constexpr std::int64_t gradient_taps = GroupTiles::gradient_taps;

/// An item sums some of the bands for some of the channels, and those sums are then added.
class NarrowCorrelation : narrow::Patches {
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
      call.ahead = ahead(data, gradient, index, block, end, index + 1, begin);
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

}  // namespace

bool add_narrow_weight_gradient(Scheduler& scheduler, const Group& group, const Planar& problem) {
  if (!narrow::is_narrow(problem, narrow::Pass::weight_gradient)) return false;
  const auto correlation = std::make_shared<const NarrowCorrelation>(problem, scheduler.threads());
  Step step{.name = narrow::name_of("convolution weight gradient", problem)};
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
