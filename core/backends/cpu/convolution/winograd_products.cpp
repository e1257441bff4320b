#include "core/backends/cpu/convolution/winograd_products.h"

#include <algorithm>
#include <span>

#include "core/backends/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/convolution/winograd_products.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "core/backends/cpu/convolution/tiling-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {
namespace {

constexpr int tallest = 12;

/// Fetches the stretches of a `Products` in equal parts.
class StretchFetcher {
 public:
  StretchFetcher(const Products& products, std::int64_t calls) {
    for (const Stretch& stretch : products.soon) {
      if (stretch.bytes > 0) parts_[count_++] = {stretch.first, (stretch.bytes + calls - 1) / calls};
    }
  }

  HWY_INLINE void operator()() {
    for (Stretch& part : std::span(parts_).first(count_)) {
      for (std::int64_t at = 0; at < part.bytes; at += 64) fetch(part.first + static_cast<std::uintptr_t>(at));
      part.first += static_cast<std::uintptr_t>(part.bytes);
    }
  }

 private:
  decltype(Products::soon) parts_;
  std::size_t count_ = 0;
};

template <int rows, int vectors>
struct BlockedTile {
  /// With each step of depth it fetches two lines at `ahead`, which moves on by `pace` bytes.
  static void run(const Products& products, const float* left, const float* right, float* result, std::uintptr_t ahead,
                  std::uintptr_t pace) {
    Sums<rows, vectors> sums;
    const auto step = [&](const float* column) HWY_ATTR {
      sums.add([&](int row) HWY_ATTR { return column[row * lanes]; }, right);
      next_row<vectors>(right);
      if constexpr (vectors == panel_vectors) {
        fetch(ahead);
        if constexpr (vectors * lanes > 16) fetch(ahead + 64);
        ahead += pace;
      }
    };
    const std::int64_t block = products.rows * lanes;
    const std::int64_t next_left = products.left.step;
    std::int64_t depth = products.depth;
    for (; depth >= lanes; depth -= lanes, left += block) {
      UNROLLED for (std::int64_t at = 0; at < rows * lanes; at += 16) fetch_at(left, next_left + at);
      _Pragma("GCC unroll 4") for (std::int64_t at = 0; at < lanes; ++at) step(left + at);
    }
    _Pragma("GCC unroll 1") for (std::int64_t at = 0; at < depth; ++at) step(left + at);
    UNROLLED for (int row = 0; row < rows; ++row) {
      UNROLLED for (int vector = 0; vector < vectors; ++vector) {
        store(sums.at[row][vector], result + (((row * vectors) + vector) * lanes));
      }
    }
  }
};

void multiply(const Products& products) {
  const Tiling<BlockedTile, tallest> tiling(products.rows, products.width / lanes);
  const auto pace = static_cast<std::uintptr_t>(products.width / std::max<std::int64_t>(tiling.count(), 1)) * 4;
  const std::uintptr_t stretch = pace * static_cast<std::uintptr_t>(products.depth);
  StretchFetcher fetch_more(products, products.count * tiling.count());
  for (std::int64_t index = 0; index < products.count; ++index) {
    const float* const left = products.left.first + (index * products.left.step);
    const float* const right = products.right.first + (index * products.right.step);
    float* const result = products.result.first + (index * products.result.step);
    auto ahead = reinterpret_cast<std::uintptr_t>(right + products.right.step);
    tiling.for_each([&](auto run, std::int64_t row) HWY_ATTR {
      fetch_more();
      run(products, left + (row * lanes), right, result + (row * products.width), ahead, pace);
      ahead += stretch;
    });
  }
}

template <int rows, int vectors>
struct TransposedTile {
  static void run(std::int64_t depth, const float* left, std::int64_t left_width, const float* right, float* result) {
    Sums<rows, vectors> sums;
    for (; depth > 0; --depth, left += left_width, right += vectors * lanes) {
      sums.add([&](int row) HWY_ATTR { return left[row]; }, right);
    }
    UNROLLED for (int row = 0; row < rows; ++row) {
      UNROLLED for (int vector = 0; vector < vectors; ++vector) {
        float* const place = result + (((row * vectors) + vector) * lanes);
        store(hn::Add(sums.at[row][vector], load(place)), place);
      }
    }
  }
};

void add_transposed(const Products& products, std::int64_t left_width) {
  const Tiling<TransposedTile, tallest> tiling(products.rows, products.width / lanes);
  StretchFetcher fetch_more(products, products.count * tiling.count());
  for (std::int64_t index = 0; index < products.count; ++index) {
    const float* const left = products.left.first + (index * products.left.step);
    const float* const right = products.right.first + (index * products.right.step);
    float* const result = products.result.first + (index * products.result.step);
    tiling.for_each([&](auto run, std::int64_t row) HWY_ATTR {
      fetch_more();
      run(products.depth, left + row, left_width, right, result + (row * products.width));
    });
  }
}

ProductKernels all_product_kernels() { return {lanes, panel, multiply, add_transposed}; }

}  // namespace
}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mxcore::cpu_kernels {

HWY_EXPORT(all_product_kernels);

ProductKernels product_kernels() { return HWY_DYNAMIC_DISPATCH(all_product_kernels)(); }

}  // namespace mxcore::cpu_kernels
#endif
