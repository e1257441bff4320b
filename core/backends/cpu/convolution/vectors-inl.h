// What the convolutions' vector code shares. Highway includes it once for each instruction set, after its own headers.
// NOLINTBEGIN(readability-identifier-naming)
#if defined(MXCORE_CONVOLUTION_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MXCORE_CONVOLUTION_VECTORS_INL
#undef MXCORE_CONVOLUTION_VECTORS_INL
#else
#define MXCORE_CONVOLUTION_VECTORS_INL
#endif
// NOLINTEND(readability-identifier-naming)

#include <hwy/highway.h>

#include <cstdint>

#include "core/backends/cpu/convolution/finish.h"

#ifndef UNROLLED
/// Before a loop of few, fixed turns, so that the arrays that it indexes stay in registers.
#define UNROLLED _Pragma("GCC unroll 36")
#endif

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
inline constexpr auto lanes = static_cast<std::int64_t>(hn::MaxLanes(Tag()));

HWY_INLINE Vector splat(float value) { return hn::Set(Tag(), value); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vector vector, float* to) { hn::StoreU(vector, Tag(), to); }

/// These touch only the first `count` elements, if there are more lanes than that. The other lanes load as 0.
HWY_INLINE Vector load(const float* from, std::int64_t count) {
  return HWY_LIKELY(count >= lanes) ? load(from) : hn::LoadN(Tag(), from, static_cast<std::size_t>(count));
}
HWY_INLINE void store(Vector vector, float* to, std::int64_t count) {
  if (HWY_LIKELY(count >= lanes)) {
    store(vector, to);
  } else {
    hn::StoreN(vector, Tag(), to, static_cast<std::size_t>(count));
  }
}

/// NaN stays, since x86 gives the second operand where there is one.
HWY_INLINE Vector bounded(Vector value, Vector lowest, Vector highest) {
  return hn::Min(highest, hn::Max(lowest, value));
}

/// Finishes and stores sums of the channels from `channel` on, of which there are `count`, or at least a vector.
/// With `simple`, the finish must be so, and the code is shorter.
template <bool simple>
class Finisher {
 public:
  HWY_INLINE Finisher(const Finish& finish, float* output, std::int64_t channel, std::int64_t count = lanes)
      : output_(output + channel),
        residual_(finish.residual == nullptr ? nullptr : finish.residual + channel),
        fork_(simple || finish.fork == nullptr ? nullptr : finish.fork + channel),
        residual_place_(simple ? Finish::Place::first : finish.residual_place),
        count_(count),
        scaled_(finish.scale != nullptr),
        leaky_(finish.leaky),
        bias_(channels(finish.bias, channel, 0)),
        scale_(channels(finish.scale, channel, 1)),
        shift_(channels(simple ? nullptr : finish.shift, channel, 0)),
        slope_(channels(simple ? nullptr : finish.slopes, channel, finish.slope)),
        lowest_(splat(finish.lowest)),
        highest_(splat(finish.highest)) {}

  /// `pixel` is the offset in the output of that pixel's first channel.
  HWY_INLINE void operator()(Vector sum, std::int64_t pixel) const {
    sum = hn::Add(sum, bias_);
    if (simple && scaled_) sum = hn::Mul(sum, scale_);
    sum = with_residual(sum, pixel, Finish::Place::first);
    if constexpr (!simple) {
      if (fork_ != nullptr) store(sum, fork_ + pixel, count_);
      sum = with_residual(hn::MulAdd(sum, scale_, shift_), pixel, Finish::Place::shifted);
      if (leaky_) sum = hn::IfThenElse(hn::Gt(sum, splat(0)), sum, hn::Mul(sum, slope_));
    }
    store(with_residual(bounded(sum, lowest_, highest_), pixel, Finish::Place::last), output_ + pixel, count_);
  }

 private:
  HWY_INLINE Vector with_residual(Vector sum, std::int64_t pixel, Finish::Place place) const {
    return place == residual_place_ && residual_ != nullptr ? hn::Add(sum, load(residual_ + pixel, count_)) : sum;
  }
  HWY_INLINE Vector channels(const float* all, std::int64_t channel, float otherwise) const {
    return all == nullptr ? splat(otherwise) : load(all + channel, count_);
  }

  float* output_;
  const float* residual_;
  float* fork_;
  Finish::Place residual_place_;
  std::int64_t count_;
  bool scaled_;
  bool leaky_;
  Vector bias_;
  Vector scale_;
  Vector shift_;
  Vector slope_;
  Vector lowest_;
  Vector highest_;
};

/// Has the value computed here. GCC otherwise reorders the steps of an unrolled loop until it runs out of registers.
HWY_INLINE Vector in_order(Vector value) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2
  auto raw = value.raw;
  asm volatile("" : "+v"(raw));
  return Vector{raw};
#else
  return value;
#endif
}

/// A tile of a matrix product, held in registers.
template <int rows, int vectors>
struct Sums {
  HWY_INLINE Sums() {
    UNROLLED for (int row = 0; row < rows; ++row) {
      UNROLLED for (int vector = 0; vector < vectors; ++vector) at[row][vector] = hn::Zero(Tag());
    }
  }

  /// Adds the product of a column, whose elements `left(row)` gives, and the row at `right`.
  template <class Left>
  HWY_INLINE void add(const Left& left, const float* right) {
    Vector factors[vectors];
    UNROLLED for (int vector = 0; vector < vectors; ++vector) factors[vector] = load(right + (vector * lanes));
    UNROLLED for (int row = 0; row < rows; ++row) {
      const Vector element = splat(left(row));
      UNROLLED for (int vector = 0; vector < vectors; ++vector) {
        at[row][vector] = in_order(hn::MulAdd(element, factors[vector], at[row][vector]));
      }
    }
  }

  Vector at[rows][vectors];
};

}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
