// Covering a matrix product with tiles that fit the registers. Highway includes it once for each instruction set.
// NOLINTBEGIN(readability-identifier-naming)
#if defined(MXCORE_CONVOLUTION_TILING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MXCORE_CONVOLUTION_TILING_INL
#undef MXCORE_CONVOLUTION_TILING_INL
#else
#define MXCORE_CONVOLUTION_TILING_INL
#endif
// NOLINTEND(readability-identifier-naming)

#include <array>
#include <utility>

#include "core/backends/cpu/convolution/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {

/// AVX-512 has 32 registers, and the others 16.
inline constexpr int most_sums = lanes >= 16 ? 24 : lanes >= 8 ? 12 : 2;
inline constexpr int panel_vectors = lanes >= 16 ? 4 : 2;
inline constexpr std::int64_t panel = panel_vectors * lanes;

/// Asks for a line to be brought to the second-level cache. Any address will do.
HWY_INLINE void fetch(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

HWY_INLINE void fetch_at(const float* base, std::int64_t offset) {
  fetch(reinterpret_cast<std::uintptr_t>(base) + (static_cast<std::uintptr_t>(offset) * sizeof(float)));
}

/// Moves on to the next row of a panel. Rows of four lines pass faster than the first-level cache fetches them unasked.
template <int vectors>
HWY_INLINE void next_row(const float*& row) {
  constexpr std::int64_t width = vectors * lanes;
  row += width;
  if constexpr (width >= 64) {
    constexpr std::int64_t rows_ahead = 5;
    UNROLLED for (std::int64_t at = 0; at < width; at += 16) __builtin_prefetch(row + (rows_ahead * width) + at);
  }
}

/// `Tile<rows, vectors>::run` for every size of at most `tallest` rows that fits the registers, and the division of
/// some rows among the fewest such tiles, whose heights differ by at most one.
template <template <int, int> class Tile, int tallest>
class Tiling {
 public:
  using Run = decltype(&Tile<1, 1>::run);

  Tiling(std::int64_t rows, std::int64_t vectors) {
    const std::int64_t most = std::min<std::int64_t>(tallest, most_sums / vectors);
    count_ = (rows + most - 1) / most;
    height_ = rows / count_;
    taller_ = rows % count_;
    runs_ = {of(height_, vectors), taller_ > 0 ? of(height_ + 1, vectors) : nullptr};
  }

  static Run of(std::int64_t rows, std::int64_t vectors) {
    static constexpr auto all = table(std::make_integer_sequence<int, tallest * panel_vectors>());
    return all[static_cast<std::size_t>(((vectors - 1) * tallest) + rows - 1)];
  }

  std::int64_t count() const { return count_; }

  /// Calls `visit(first_row, height)` for each tile.
  template <class Visit>
  HWY_INLINE void for_each_height(const Visit& visit) const {
    for (std::int64_t tile = 0, row = 0; tile < count_; ++tile) {
      const std::int64_t height = height_ + (tile < taller_ ? 1 : 0);
      visit(row, height);
      row += height;
    }
  }

  /// Calls `visit(run, first_row)` for each tile.
  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) const {
    for_each_height([&](std::int64_t row, std::int64_t height)
                        HWY_ATTR { visit(runs_[height > height_ ? 1 : 0], row); });
  }

 private:
  template <int rows, int vectors>
  static constexpr Run entry() {
    if constexpr (rows * vectors <= most_sums) return &Tile<rows, vectors>::run;
    return nullptr;
  }
  template <int... index>
  static constexpr std::array<Run, sizeof...(index)> table(std::integer_sequence<int, index...> /*all*/) {
    return {entry<(index % tallest) + 1, (index / tallest) + 1>()...};
  }

  std::int64_t count_;
  std::int64_t height_;
  std::int64_t taller_;
  std::array<Run, 2> runs_;
};

}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
