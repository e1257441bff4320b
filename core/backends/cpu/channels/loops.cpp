#include "core/backends/cpu/channels/loops.h"

#include <algorithm>

#include "core/backends/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/channels/loops.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "core/backends/cpu/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {
namespace {

constexpr std::int64_t signs_per_vector = (lanes + 7) / 8;

/// Calls `body(element, column, byte of the signs, count)` for each vector of a walk.
template <class Body>
HWY_INLINE void walk(std::int64_t count, std::int64_t width, const Body& body) {
  std::int64_t sign = 0;
  for (std::int64_t row = 0; row < count; row += width) {
    const std::int64_t length = std::min(width, count - row);
    std::int64_t column = 0;
    for (; column + lanes <= length; column += lanes, sign += signs_per_vector) {
      body(row + column, column, sign, all_lanes);
    }
    if (column == length) continue;
    body(row + column, column, sign, length - column);
    sign += signs_per_vector;
  }
}

/// How far to prefetch. The processor's own prefetcher stops at the end of each page.
constexpr std::int64_t ahead = 512;

HWY_INLINE Vector load_ahead(const float* from, std::int64_t count) {
  prefetch(from, ahead);
  return load(from, count);
}

enum class Second : std::uint8_t { none, scaled, centered, gated };

template <Second kind, bool has_addend, bool relu>
void blend_as(const BlendRun& given) {
  const BlendRun run = given;  // Stores could change the caller's, for all that the compiler knows.
  walk(run.count, run.width,
       [&](std::int64_t at, std::int64_t column, [[maybe_unused]] std::int64_t sign, auto count) HWY_ATTR {
         const Vector centered = hn::Sub(load_ahead(run.first + at, count), load(run.center + column, count));
         Vector total = hn::MulAdd(centered, load(run.factor + column, count), load(run.offset + column, count));
         if constexpr (kind != Second::none) {
           Vector second = load_ahead(run.second + at, count);
           if constexpr (kind == Second::centered) second = hn::Sub(second, load(run.second_center + column, count));
           if constexpr (kind == Second::gated)
             second = hn::IfThenElseZero(hn::LoadMaskBits(Tag(), run.gate + sign), second);
           total = hn::MulAdd(second, load(run.second_factor + column, count), total);
         }
         if constexpr (has_addend) total = hn::Add(total, load_ahead(run.addend + at, count));
         if constexpr (relu) {
           if (run.signs != nullptr) hn::StoreMaskBits(Tag(), hn::Gt(total, hn::Zero(Tag())), run.signs + sign);
           total = hn::IfThenZeroElse(hn::Lt(total, hn::Zero(Tag())), total);
         }
         prefetch(run.out + at, ahead);
         store(total, run.out + at, count);
       });
}

template <Second kind>
void blend_with(const BlendRun& run) {
  if (run.addend != nullptr) {
    (run.relu ? blend_as<kind, true, true> : blend_as<kind, true, false>)(run);
  } else {
    (run.relu ? blend_as<kind, false, true> : blend_as<kind, false, false>)(run);
  }
}

void blend(const BlendRun& run) {
  if (run.second == nullptr) {
    blend_with<Second::none>(run);
  } else if (run.gate != nullptr) {
    blend_with<Second::gated>(run);
  } else {
    (run.second_center != nullptr ? blend_with<Second::centered> : blend_with<Second::scaled>)(run);
  }
}

enum class Summand : std::uint8_t { data, gradient, gated, gated_sum };

template <Summand kind>
void sum_as(const SumsRun& given) {
  const SumsRun run = given;
  std::fill_n(run.sums, run.width, 0.0F);
  std::fill_n(run.products, run.width, 0.0F);
  walk(run.count, run.width,
       [&](std::int64_t at, std::int64_t column, [[maybe_unused]] std::int64_t sign, auto count) HWY_ATTR {
         const Vector centered = hn::Sub(load_ahead(run.data + at, count), load(run.center + column, count));
         Vector summand = centered;
         if constexpr (kind != Summand::data) summand = load_ahead(run.gradient + at, count);
         if constexpr (kind == Summand::gated_sum) summand = hn::Add(summand, load_ahead(run.addend + at, count));
         if constexpr (kind == Summand::gated || kind == Summand::gated_sum) {
           summand = hn::IfThenElseZero(hn::LoadMaskBits(Tag(), run.gate + sign), summand);
           if (run.out != nullptr) store(summand, run.out + at, count);
         }
         store(hn::Add(summand, load(run.sums + column, count)), run.sums + column, count);
         store(hn::MulAdd(summand, centered, load(run.products + column, count)), run.products + column, count);
       });
}

void sum(const SumsRun& run) {
  if (run.gate != nullptr) {
    (run.addend != nullptr ? sum_as<Summand::gated_sum> : sum_as<Summand::gated>)(run);
  } else {
    (run.gradient != nullptr ? sum_as<Summand::gradient> : sum_as<Summand::data>)(run);
  }
}

void fold(float* rows, std::int64_t count, std::int64_t width, std::int64_t stride) {
  for (; count > 1; count -= count / 2) {
    for (std::int64_t row = 0; row < count / 2; ++row) {
      float* const to = rows + (row * stride);
      const float* const from = to + ((count - (count / 2)) * stride);
      for_vectors(width, [&](std::int64_t at, auto length) HWY_ATTR {
        store(hn::Add(load(to + at, length), load(from + at, length)), to + at, length);
      });
    }
  }
}

std::int64_t sign_bytes(std::int64_t width) { return (width + lanes - 1) / lanes * signs_per_vector; }

ChannelLoops own_loops() { return {blend, sum, fold, sign_bytes}; }

}  // namespace
}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mxcore::cpu_kernels {
namespace {
HWY_EXPORT(own_loops);
}  // namespace

ChannelLoops channel_loops() { return HWY_DYNAMIC_DISPATCH(own_loops)(); }

}  // namespace mxcore::cpu_kernels
#endif
