// The tiles that multiply numbers by vectors of filters.
#include "core/backends/cpu/convolution/direct_tiles.h"
#include "core/backends/cpu/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/convolution/filter_tiles.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "core/backends/cpu/convolution/direct_tiles-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {
namespace {

/// Each tap fetches the line `pace` bytes after the last one's, since a burst would wait for its own first lines.
struct Fetching {
  std::uintptr_t next;
  std::uintptr_t pace;
};

template <int rows, int vectors>
HWY_NOINLINE void multiply_tiles(const DirectSums& call, std::int64_t stride, std::int64_t first, std::int64_t end,
                                 Fetching fetching) {
  const Outlet<vectors> outlet(call);
  for (; first < end; first += rows) {
    const std::int64_t pixels = std::min<std::int64_t>(rows, end - first);
    const auto sources = row_sources<rows>(call, first, pixels);
    Sums<rows, vectors> sums;
    if (call.start != nullptr) {
      UNROLLED for (int row = 0; row < rows; ++row) {
        const float* const from = call.start + call.channel + call.targets[std::min(first + row, end - 1)];
        UNROLLED for (int vector = 0; vector < vectors; ++vector) sums.at[row][vector] = outlet.part(from, vector);
      }
    } else {
      UNROLLED for (int row = 0; row < rows; ++row) {
        UNROLLED for (int vector = 0; vector < vectors; ++vector) sums.at[row][vector] = outlet.bias(vector);
      }
    }
    const float* weights = call.weights;
    const std::int64_t* tap = call.taps.data();
    const std::int64_t* const taps_end = tap + call.taps.size();
    do {
      const std::int64_t offset = *tap;
      Vector factors[vectors];
      UNROLLED for (int vector = 0; vector < vectors; ++vector) factors[vector] =
          load(weights + outlet.channel(vector));
      weights += stride;
      UNROLLED for (int row = 0; row < rows; ++row) {
        const Vector number = splat(sources[row][offset]);
        UNROLLED for (int vector = 0; vector < vectors; ++vector) {
          sums.at[row][vector] = hn::MulAdd(number, factors[vector], sums.at[row][vector]);
        }
      }
      fetch(fetching.next += fetching.pace);
    } while (++tap != taps_end);
    outlet(sums, first, pixels);
  }
}

/// Some tiles are a row short, so that none is nearly empty.
template <int vectors>
void multiply_panel(const DirectSums& call, std::int64_t stride) {
  constexpr int rows = std::clamp(most_sums / vectors, 2, 8);  // Each row takes a register to point to.
  constexpr std::int64_t line_bytes = line_floats * sizeof(float);
  const std::int64_t tiles = (call.count + rows - 1) / rows;
  const std::int64_t whole = std::max<std::int64_t>(call.count - (tiles * (rows - 1)), 0);
  const std::int64_t turns = tiles * std::ssize(call.taps);
  const auto next = reinterpret_cast<std::uintptr_t>(call.ahead[0].count > 0 ? call.ahead[0].next : call.weights);
  const std::uintptr_t pace = std::min(((call.ahead[0].count * line_bytes) + turns - 1) / turns, line_bytes);
  if (whole > 0) multiply_tiles<rows, vectors>(call, stride, 0, whole * rows, {next, pace});
  if (whole == tiles) return;
  multiply_tiles<rows - 1, vectors>(call, stride, whole * rows, call.count,
                                    {next + (whole * call.taps.size() * pace), pace});
}

void multiply(const DirectSums& call, std::int64_t stride) {
  if (call.count == 0) return;
  if (call.width <= lanes) {
    multiply_panel<1>(call, stride);
  } else if (call.width <= 2 * lanes) {
    multiply_panel<2>(call, stride);
  } else {
    multiply_panel<FilterTiles::most_vectors>(call, stride);
  }
}

void add_parts(const float* first, std::int64_t parts, std::int64_t stride, std::int64_t pixels, std::int64_t channels,
               const Finish& finish, float* output) {
  constexpr std::int64_t run = 8;  // Few enough pixels that memory is read nearly in order.
  for (std::int64_t begin = 0; begin < pixels; begin += run) {
    for (std::int64_t channel = 0; channel < channels; channel += lanes) {
      const Finisher<false> finisher(finish, output, channel, channels - channel);
      for (std::int64_t pixel = begin; pixel < std::min(begin + run, pixels); ++pixel) {
        const float* const from = first + (pixel * channels) + channel;
        Vector sum = load(from, channels - channel);
        for (std::int64_t part = 1; part < parts; ++part) {
          sum = hn::Add(sum, load(from + (part * stride), channels - channel));
        }
        finisher(sum, pixel * channels);
      }
    }
  }
}

const FilterTiles* filter_table() {
  static constexpr FilterTiles all{lanes, multiply, add_parts};
  return &all;
}

}  // namespace
}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mxcore::cpu_kernels {
namespace {
HWY_EXPORT(filter_table);
}  // namespace

const FilterTiles& filter_tiles() { return *HWY_DYNAMIC_DISPATCH(filter_table)(); }

}  // namespace mxcore::cpu_kernels
#endif
