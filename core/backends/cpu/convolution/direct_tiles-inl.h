// How the direct convolutions' tiles begin and end. Highway includes it once for each instruction set.
// NOLINTBEGIN(readability-identifier-naming)
#if defined(MXCORE_CONVOLUTION_DIRECT_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MXCORE_CONVOLUTION_DIRECT_TILES_INL
#undef MXCORE_CONVOLUTION_DIRECT_TILES_INL
#else
#define MXCORE_CONVOLUTION_DIRECT_TILES_INL
#endif
// NOLINTEND(readability-identifier-naming)

#include <algorithm>
#include <array>

#include "core/backends/cpu/convolution/direct_tiles.h"
#include "core/backends/cpu/convolution/tiling-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {

/// A tile that has too few pixels computes its last one again in the other rows.
template <int rows>
HWY_INLINE std::array<const float*, rows> row_sources(const DirectSums& call, std::int64_t first, std::int64_t pixels) {
  std::array<const float*, rows> sources{};
  if (HWY_LIKELY(pixels == rows)) {
    UNROLLED for (int row = 0; row < rows; ++row) sources[row] = call.source + call.sources[first + row];
  } else {
    UNROLLED for (int row = 0; row < rows; ++row) {
      sources[row] = call.source + call.sources[first + std::min<std::int64_t>(row, pixels - 1)];
    }
  }
  return sources;
}

/// Any finish but for its bias, on sums that are in memory as [pixels][stride].
HWY_NOINLINE inline void finish_stored(const DirectSums& call, const float* sums, std::int64_t stride,
                                       const std::int64_t* targets, std::int64_t pixels) {
  Finish finish = call.finish;
  finish.bias = nullptr;
  for (std::int64_t vector = 0; vector * lanes < call.width; ++vector) {
    const std::int64_t first = call.plane == 0 ? vector * lanes : std::min(vector * lanes, call.width - lanes);
    const std::int64_t shift = call.plane == 0 ? 0 : (vector * call.plane) - first;
    const Finisher<false> finisher(finish, call.output, call.channel + first, call.width - first);
    for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
      finisher(load(sums + (pixel * stride) + first), targets[pixel] + shift);
    }
  }
}

/// Where the tiles of a call go. The usual finishes never leave the registers.
template <int vectors>
class Outlet {
 public:
  HWY_INLINE explicit Outlet(const DirectSums& call)
      : call_(call),
        last_(std::max<std::int64_t>(call.width - lanes, 0)),
        output_(call.output + call.channel),
        is_bounded_(call.finish.lowest != Finish().lowest || call.finish.highest != Finish().highest),
        is_usual_(call.width >= lanes && call.finish.fork == nullptr && call.finish.scale == nullptr &&
                  call.finish.shift == nullptr && call.finish.residual_place == Finish::Place::first) {
    UNROLLED for (int vector = 0; vector < vectors; ++vector) {
      places_[vector] = call.plane == 0 ? channel(vector) : vector * call.plane;
      bias_[vector] = of_channels(call.finish.bias, vector, 0);
      slopes_[vector] = of_channels(call.finish.slopes, vector, call.finish.slope);
    }
  }

  /// A vector's first, among those of the call.
  HWY_INLINE std::int64_t channel(int vector) const {
    return vector + 1 < vectors || vector == 0 ? vector * lanes : last_;
  }
  /// One of the vectors of a pixel, whose first channel of the call is at `from`.
  HWY_INLINE Vector part(const float* from, int vector) const {
    return vectors == 1 ? load(from, call_.width) : load(from + channel(vector));
  }
  HWY_INLINE Vector bias(int vector) const { return bias_[vector]; }

  /// Finishes and stores the sums of `pixels` from `first` on, which began with the bias.
  template <int rows>
  HWY_INLINE void operator()(Sums<rows, vectors>& sums, std::int64_t first, std::int64_t pixels = rows) const {
    const std::int64_t* const targets = call_.targets + first;
    const auto each = [&](const auto& visit) __attribute__((always_inline)) HWY_ATTR {
      UNROLLED for (int row = 0; row < rows; ++row) {
        UNROLLED for (int vector = 0; vector < vectors; ++vector) visit(sums.at[row][vector], row, vector);
      }
    };
    if (HWY_UNLIKELY(pixels < rows || !is_usual_)) {
      float stored[rows][vectors * lanes];
      each([&](Vector sum, int row, int vector) HWY_ATTR { store(sum, stored[row] + channel(vector)); });
      finish_stored(call_, stored[0], vectors * lanes, targets, pixels);
      return;
    }
    if (call_.finish.residual != nullptr) {
      const float* const residual = call_.finish.residual + call_.channel;
      each([&](Vector& sum, int row, int vector)
               HWY_ATTR { sum = hn::Add(sum, load(residual + targets[row] + channel(vector))); });
    }
    if (call_.finish.leaky) {
      each([&](Vector& sum, int /*row*/, int vector)
               HWY_ATTR { sum = hn::IfThenElse(hn::Gt(sum, splat(0)), sum, hn::Mul(sum, slopes_[vector])); });
    }
    if (is_bounded_) {
      const Vector lowest = splat(call_.finish.lowest);
      const Vector highest = splat(call_.finish.highest);
      each([&](Vector& sum, int /*row*/, int /*vector*/) HWY_ATTR { sum = bounded(sum, lowest, highest); });
    }
    UNROLLED for (int row = 0; row < rows; ++row) {
      float* const to = output_ + targets[row];
      UNROLLED for (int vector = 0; vector < vectors; ++vector) {
        store(sums.at[row][vector], vector == 0 ? to : to + places_[vector]);
      }
    }
  }

 private:
  HWY_INLINE Vector of_channels(const float* all, int vector, float otherwise) const {
    return all == nullptr ? splat(otherwise) : part(all + call_.channel, vector);
  }

  const DirectSums& call_;
  std::int64_t last_;
  float* output_;
  bool is_bounded_;
  bool is_usual_;
  std::int64_t places_[vectors];
  Vector bias_[vectors];
  Vector slopes_[vectors];
};

}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
