// The tiles that multiply lane by lane: depthwise, and narrow groups.
#include "core/backends/cpu/convolution/direct_tiles.h"
#include "core/backends/cpu/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/convolution/group_tiles.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "core/backends/cpu/convolution/direct_tiles-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {
namespace {

/// Asks for what lies ahead of a call in equal parts, into the second cache.
class Fetcher {
 public:
  HWY_INLINE Fetcher(const DirectSums& call, std::int64_t parts) : left_(call.ahead) {
    const std::int64_t most = std::max(left_[0].count, left_[1].count);
    runs_ = most <= parts ? 1 : (most + parts - 1) / parts;
  }

  HWY_INLINE void operator()() {
    UNROLLED for (Ahead& ahead : left_) {
      for (std::int64_t run = std::min(runs_, ahead.count); run > 0; --run, --ahead.count, ahead.next += ahead.stride) {
        for (std::int64_t at = 0; at < ahead.width; at += line_floats)
          fetch(reinterpret_cast<std::uintptr_t>(ahead.next + at));
      }
    }
  }

 private:
  std::array<Ahead, 2> left_;
  std::int64_t runs_;
};

void copy_pixels(const PixelCopy& given) {
  const PixelCopy copy = given;  // A vector's store may alias anything, so what is not local would be read again.
  for (std::int64_t row = 0; row < copy.rows; ++row) {
    for (std::int64_t column = 0; column < copy.columns; ++column) {
      const float* const from = copy.from + (row * copy.from_pitch) + (column * copy.from_stride);
      float* to = copy.to + (row * copy.to_pitch) + (column * lanes);
      for (std::int64_t channel = 0; channel < copy.width; channel += copy.step, to += copy.plane) {
        store(load(from + channel, copy.width - channel), to);
      }
    }
  }
}

using Integers = hn::RebindToSigned<Tag>;

/// For each lane, the one `places` after it, counting round its group.
HWY_INLINE auto lanes_after(std::int64_t group, std::int64_t places) {
  const Integers integers;
  const auto lane = hn::Iota(integers, 0);
  const auto size = hn::Set(integers, static_cast<std::int32_t>(group));
  const Vector quotient = hn::Mul(hn::Iota(Tag(), 0.5F), splat(1.0F / static_cast<float>(group)));
  const auto end = hn::MulAdd(hn::ConvertTo(integers, quotient), size, size);
  const auto further = hn::Add(lane, hn::Set(integers, static_cast<std::int32_t>(places)));
  const auto taken = hn::IfThenElse(hn::Lt(further, end), further, hn::Sub(further, size));
  // The lanes after the last whole group hold nothing.
  return hn::Min(taken, hn::Set(integers, lanes - 1));
}

/// Has each lane take from that one. With `in_fours`, groups must divide 4, and the shuffle is a quicker one.
template <bool in_fours>
class Turn {
 public:
  HWY_INLINE Turn(std::int64_t group, std::int64_t places) : indices_(lanes_after(group, places)) {
    if constexpr (in_fours) {
      const auto lane = hn::And(indices_, hn::Set(Integers(), 3));
      indices_ = hn::MulAdd(lane, hn::Set(Integers(), 0x04040404), hn::Set(Integers(), 0x03020100));
    }
  }

  HWY_INLINE Vector operator()(Vector vector) const {
    if constexpr (in_fours) {
      return hn::BitCast(Tag(), hn::TableLookupBytes(hn::BitCast(Integers(), vector), indices_));
    } else {
      return hn::TableLookupLanes(vector, hn::IndicesFromVec(Tag(), indices_));
    }
  }

 private:
  hn::Vec<Integers> indices_;
};

template <int rows, int rounds, bool in_fours>
HWY_NOINLINE void multiply_group_tiles(const DirectSums& call, std::int64_t group) {
  const Turn<in_fours> by_one(group, 1);
  const Turn<in_fours> by_set(group, rounds);
  const Outlet<1> outlet(call);
  // The turns that follow bring it back to its place.
  const Vector bias = by_set(outlet.bias(0));
  Fetcher fetch_part(call, (call.count + rows - 1) / rows);
  for (std::int64_t first = 0; first < call.count; first += rows) {
    const std::int64_t pixels = std::min<std::int64_t>(rows, call.count - first);
    fetch_part();
    const auto sources = row_sources<rows>(call, first, pixels);
    Sums<rows, rounds> sums;
    UNROLLED for (int row = 0; row < rows; ++row) sums.at[row][0] = bias;
    const float* weights = call.weights;
    for (std::int64_t left = group - rounds;; left -= rounds) {
      for (const std::int64_t tap : call.taps) {
        Vector factors[rounds];
        UNROLLED for (int round = 0; round < rounds; ++round) factors[round] = load(weights + (round * lanes));
        weights += rounds * lanes;
        UNROLLED for (int row = 0; row < rows; ++row) {
          const Vector data = load(sources[row] + tap);
          UNROLLED for (int round = 0; round < rounds; ++round) {
            sums.at[row][round] = hn::MulAdd(data, factors[round], sums.at[row][round]);
          }
        }
      }
      if (left == 0) break;
      UNROLLED for (int row = 0; row < rows; ++row) {
        UNROLLED for (int round = 0; round < rounds; ++round) { sums.at[row][round] = by_set(sums.at[row][round]); }
      }
    }
    Sums<rows, 1> totals;
    UNROLLED for (int row = 0; row < rows; ++row) {
      totals.at[row][0] = sums.at[row][0];
      if constexpr (rounds == 2) {
        totals.at[row][0] = hn::Add(sums.at[row][0], by_one(sums.at[row][1]));
      }
    }
    outlet(totals, first, pixels);
  }
}

void multiply_groups(const DirectSums& call, std::int64_t group) {
  if (call.count == 0) return;
  constexpr int paired_rows = std::clamp((most_sums - 2) / 2, 2, 7);
  if (GroupTiles::rounds_at_once(group) == 1) {
    multiply_group_tiles<7, 1, false>(call, group);
  } else if (group <= 4) {
    multiply_group_tiles<paired_rows, 2, true>(call, group);
  } else {
    multiply_group_tiles<paired_rows, 2, false>(call, group);
  }
}

template <bool in_fours>
void correlate_rounds(const DirectSums& call, std::int64_t group) {
  constexpr int taps = GroupTiles::gradient_taps;
  constexpr std::int64_t run = 16;
  std::array<const float*, taps> sources{};
  UNROLLED for (int tap = 0; tap < taps; ++tap) sources[tap] = call.source + call.taps[tap];
  Fetcher fetch_part(call, group * ((call.count + run - 1) / run));
  for (std::int64_t round = 0; round < group; ++round) {
    const std::int64_t place = round * taps * lanes;
    const Turn<in_fours> back(group, group - round);
    Sums<1, taps> sums;
    if (call.start != nullptr) {
      UNROLLED for (int tap = 0; tap < taps; ++tap) sums.at[0][tap] = load(call.start + place + (tap * lanes));
    }
    const float* gradient = call.weights;
    for (std::int64_t begin = 0; begin < call.count; begin += run) {
      fetch_part();
      for (const std::int64_t pixel : Offsets(call.sources + begin, std::min(run, call.count - begin))) {
        const Vector factor = back(load(gradient));
        gradient += lanes;
        UNROLLED for (int tap = 0; tap < taps; ++tap) {
          sums.at[0][tap] = hn::MulAdd(load(sources[tap] + pixel), factor, sums.at[0][tap]);
        }
      }
    }
    float* const output = call.output + place;
    UNROLLED for (int tap = 0; tap < taps; ++tap) store(sums.at[0][tap], output + (tap * lanes));
  }
}

void correlate_groups(const DirectSums& call, std::int64_t group) {
  (4 % group == 0 ? correlate_rounds<true> : correlate_rounds<false>)(call, group);
}

/// The tiles of each row in the columns [begin, end). The last is moved back to end there.
template <int pixels, int kernel, int stride>
HWY_NOINLINE void slide_tiles(const DirectSums& call, const Strip& strip, std::int64_t begin, std::int64_t end) {
  const Outlet<1> outlet(call);
  const std::int64_t* rows = call.sources;
  for (std::int64_t first = 0; first < call.count; first += strip.columns, rows += strip.row_stride) {
    for (std::int64_t next = begin; next < end; next += pixels) {
      const std::int64_t column = std::min(next, end - pixels);
      Sums<pixels, 1> sums;
      UNROLLED for (int pixel = 0; pixel < pixels; ++pixel) sums.at[pixel][0] = outlet.bias(0);
      const float* const source = call.source + (column * stride * lanes);
      const float* weights = call.weights;
      for (const std::int64_t row : Offsets(rows, strip.kernel_rows)) {
        Vector factors[kernel];
        UNROLLED for (int tap = 0; tap < kernel; ++tap) factors[tap] = load(weights + (tap * lanes));
        weights += kernel * lanes;
        UNROLLED for (int at = 0; at < ((pixels - 1) * stride) + kernel; ++at) {
          const Vector data = load(source + row + (at * lanes));
          UNROLLED for (int tap = 0; tap < kernel; ++tap) {
            const int pixel = (at - tap) / stride;
            if (at < tap || (at - tap) % stride != 0 || pixel >= pixels) continue;
            sums.at[pixel][0] = hn::MulAdd(data, factors[tap], sums.at[pixel][0]);
          }
        }
      }
      outlet(sums, first + column);
    }
  }
}

template <int kernel, int stride>
void slide_window(const DirectSums& call, const Strip& strip) {
  constexpr int wide = 7;
  constexpr int least = Strip::fewest_columns;
  const std::int64_t left = strip.columns % wide;
  const std::int64_t split = strip.columns > wide && left > least ? strip.columns : strip.columns - left;
  if (split > 0) slide_tiles<wide, kernel, stride>(call, strip, 0, split);
  if (split < strip.columns) slide_tiles<least, kernel, stride>(call, strip, split, strip.columns);
}

void slide(const DirectSums& call, const Strip& strip) {
  Fetcher(call, 1)();
  if (strip.kernel_columns == 3) {
    (strip.column_stride == 1 ? slide_window<3, 1> : slide_window<3, 2>)(call, strip);
  } else {
    (strip.column_stride == 1 ? slide_window<5, 1> : slide_window<5, 2>)(call, strip);
  }
}

const GroupTiles* group_table() {
  static constexpr GroupTiles all{lanes, copy_pixels, multiply_groups, correlate_groups, slide};
  return &all;
}

}  // namespace
}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mxcore::cpu_kernels {
namespace {
HWY_EXPORT(group_table);
}  // namespace

const GroupTiles& group_tiles() { return *HWY_DYNAMIC_DISPATCH(group_table)(); }

}  // namespace mxcore::cpu_kernels
#endif
