#include "core/backends/cpu/convolution/dense_products.h"

#include <algorithm>

#include "core/backends/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/backends/cpu/convolution/dense_products.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "core/backends/cpu/convolution/tiling-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {
namespace {

/// Each row takes a general register.
constexpr int tallest = 6;
/// The elements in a cache line.
constexpr std::int64_t line = 16;
/// The steps of depth in a turn of a tile's loop.
constexpr std::int64_t turn = 4;

constexpr std::int64_t pieces(std::int64_t count, std::int64_t each) { return (count + each - 1) / each; }

/// Fetches a stretch of memory at an even pace.
struct Fetcher {
  Fetcher(const float* first, std::int64_t elements, std::int64_t calls)
      : at(reinterpret_cast<std::uintptr_t>(first)),
        pace(static_cast<std::uintptr_t>(std::clamp<std::int64_t>(pieces(elements * 4, calls + 1), 0, line * 4))) {}
  HWY_INLINE void operator()() {
    fetch(at);
    at += pace;
  }
  std::uintptr_t at;
  std::uintptr_t pace;
};
constexpr std::int64_t weight_fetches_in_a_turn = pieces(panel, 2 * line);

/// The part of a `PixelProducts` that tiles of one size do: a few pixels, and panels of one width.
struct PixelTask {
  PixelProducts part;
  /// As many as `part.places`, where the output is fetched for the next task.
  const std::int64_t* next_places;
  const Finish& finish;
  float* output;
  Fetcher weights;
  Fetcher data;
};

HWY_NOINLINE void finish_kept(const PixelTask& task, const float* sums, std::int64_t rows, std::int64_t first) {
  for (std::int64_t filter = first; filter < std::min(first + panel, task.part.filters); filter += lanes) {
    const Finisher<false> finisher(task.finish, task.output, task.part.first_filter + filter,
                                   task.part.filters - filter);
    for (std::int64_t row = 0; row < rows; ++row, sums += lanes) finisher(load(sums), task.part.places[row]);
  }
}

template <int rows, int vectors>
struct PixelTile {
  static void run(PixelTask& task) {
    const PixelProducts part = task.part;
    const Finish finish = task.finish;
    float* const output = task.output;
    const bool is_simple = finish.is_simple();
    std::int64_t places[rows];
    std::int64_t next_places[rows];
    std::copy_n(part.places, rows, places);
    std::copy_n(task.next_places, rows, next_places);
    const auto fetch_panel = [&](const float* pixels) HWY_ATTR __attribute__((always_inline)) {
      UNROLLED for (int row = 0; row < rows; ++row) {
        UNROLLED for (std::int64_t at = 0; at < vectors * lanes; at += line) fetch_at(pixels, next_places[row] + at);
      }
    };
    const float* right = part.weights;
    Fetcher weights = task.weights;
    Fetcher data = task.data;
    for (std::int64_t filter = 0; filter < part.filters; filter += panel) {
      const std::int64_t first = part.first_filter + filter;
      fetch_panel(output + first);
      if (finish.residual != nullptr && finish.residual != output) fetch_panel(finish.residual + first);
      if (finish.fork != nullptr) fetch_panel(finish.fork + first);

      Sums<rows, vectors> sums;
      for (std::int64_t tap = 0; tap < part.taps; ++tap) add_tap(sums, part, tap, right, weights, data);

      if (HWY_LIKELY(is_simple && filter + (vectors * lanes) <= part.filters)) {
        UNROLLED for (int vector = 0; vector < vectors; ++vector) {
          const Finisher<true> finisher(finish, output, first + (vector * lanes));
          UNROLLED for (int row = 0; row < rows; ++row) finisher(sums.at[row][vector], places[row]);
        }
        continue;
      }
      HWY_ALIGN float kept[rows * vectors * lanes];
      UNROLLED for (int at = 0; at < rows * vectors; ++at) store(sums.at[at % rows][at / rows], kept + (at * lanes));
      finish_kept(task, kept, rows, filter);
    }
    task.weights.at = weights.at;
    task.data.at = data.at;
  }

  static HWY_INLINE void add_tap(Sums<rows, vectors>& sums, const PixelProducts& part, std::int64_t tap,
                                 const float*& right, Fetcher& weights, Fetcher& data) {
    // The index counts up to zero, which spares a register and a comparison.
    const float* ends[rows];
    UNROLLED for (int row = 0; row < rows; ++row) ends[row] = part.sources[(row * part.taps) + tap] + part.channels;
    const auto step = [&](std::int64_t at) HWY_ATTR {
      sums.add([&](int row) HWY_ATTR { return ends[row][at]; }, right);
      next_row<vectors>(right);
    };
    std::int64_t at = -part.channels;
    _Pragma("GCC unroll 1") for (; at % turn != 0; ++at) step(at);
    for (; at != 0; at += turn) {
      UNROLLED for (std::int64_t count = 0; count < weight_fetches_in_a_turn; ++count) weights();
      data();
      UNROLLED for (std::int64_t offset = 0; offset < turn; ++offset) step(at + offset);
      asm("" : "+r"(at));
    }
  }
};

/// A few pixels stay in the first-level cache while all the panels pass, and so the output is written in order.
void multiply(const PixelProducts& all, const Finish& finish, float* output) {
  using Tiles = Tiling<PixelTile, tallest>;
  const std::int64_t depth = all.taps * all.channels;
  const std::int64_t turns = pieces(all.filters, panel) * all.taps * (all.channels / turn);
  const std::int64_t whole = all.filters / panel * panel;
  const Tiles tiles(all.pixels, panel_vectors);
  const Fetcher weights(all.next_weights, depth * all.filters, tiles.count() * turns * weight_fetches_in_a_turn);
  PixelTask task{all, nullptr, finish, output, weights, Fetcher(nullptr, 0, 0)};
  tiles.for_each_height([&](std::int64_t first, std::int64_t height) HWY_ATTR {
    const std::int64_t next = first + height;
    task.part.sources = all.sources + (first * all.taps);
    task.part.places = all.places + first;
    task.next_places = all.places + std::min(next, all.pixels - height);
    if (all.taps > 0) task.data = Fetcher(all.sources[(next * all.taps) - 1], (height + 1) * all.channels, turns);
    const auto run = [&](std::int64_t filter, std::int64_t count) HWY_ATTR {
      task.part.first_filter = all.first_filter + filter;
      task.part.filters = count;
      task.part.weights = all.weights + (filter * depth);
      if (count > 0) Tiles::of(height, pieces(std::min(count, panel), lanes))(task);
    };
    run(0, whole);
    run(whole, all.filters - whole);
  });
}

void pack_pixels(const float* const* sources, std::int64_t pixels, std::int64_t columns, float* packed) {
  const std::int64_t whole = columns / panel * panel;
  const std::int64_t last_width = pieces(columns - whole, lanes) * lanes;
  // A few pixels at a time, since the panels' places for one pixel may all fall into one set of the cache.
  for (std::int64_t first = 0; first < pixels; first += turn) {
    const std::int64_t end = std::min(first + turn, pixels);
    for (std::int64_t column = 0; column < whole; column += panel) {
      for (std::int64_t pixel = first; pixel < end; ++pixel) {
        float* const to = packed + (column * pixels) + (pixel * panel);
        const float* const from = sources[pixel] + column;
        UNROLLED for (std::int64_t at = 0; at < panel; at += lanes) store(load(from + at), to + at);
      }
    }
    for (std::int64_t pixel = first; pixel < end; ++pixel) {
      for (std::int64_t at = 0; at < last_width; at += lanes) {
        store(load(sources[pixel] + whole + at, columns - whole - at),
              packed + (whole * pixels) + (pixel * last_width) + at);
      }
    }
  }
}

template <int rows, int vectors>
struct OuterTile {
  /// `left` is [pixel, line].
  static void run(const OuterProducts& all, const float* left, const float* right, float* result,
                  std::int64_t columns) {
    UNROLLED for (int row = 0; row < rows; ++row) {
      UNROLLED for (std::int64_t at = 0; at < vectors * lanes; at += line)
          fetch_at(result, (row * all.result_stride) + at);
    }
    Sums<rows, vectors> sums;
    _Pragma("GCC unroll 2") for (const float* const end = left + (all.pixels * line); left != end; left += line) {
      sums.add([&](int row) HWY_ATTR { return left[row]; }, right);
      next_row<vectors>(right);
    }
    const bool adds = all.adds;
    const std::int64_t stride = all.result_stride;
    UNROLLED for (int row = 0; row < rows; ++row) {
      UNROLLED for (int vector = 0; vector < vectors; ++vector) {
        float* const place = result + (row * stride) + (vector * lanes);
        const std::int64_t count = vector + 1 < vectors ? lanes : columns - (vector * lanes);
        store(adds ? hn::Add(sums.at[row][vector], load(place, count)) : sums.at[row][vector], place, count);
      }
    }
  }
};

/// Fetches rows of some lines each, a few lines at a call.
class RowFetcher {
 public:
  RowFetcher(std::int64_t rows, std::int64_t width, std::int64_t calls)
      : rows_(rows), width_(width), each_(pieces(rows * pieces(width, line), calls)) {}

  template <class Row>
  HWY_INLINE void operator()(const Row& row) {
    for (std::int64_t count = 0; count < each_ && row_ < rows_; ++count) {
      fetch(row(row_) + (static_cast<std::uintptr_t>(column_) * sizeof(float)));
      column_ += line;
      if (column_ < width_) continue;
      column_ = 0;
      ++row_;
    }
  }

 private:
  std::int64_t rows_;
  std::int64_t width_;
  std::int64_t each_;
  std::int64_t row_ = 0;
  std::int64_t column_ = 0;
};

/// A strip of the gradient, one line wide, stays in the first-level cache while all the panels pass.
void sum_outer_products(const OuterProducts& all) {
  using Tiles = Tiling<OuterTile, 2 * tallest>;
  const std::int64_t calls =
      pieces(all.columns, panel) *
      Tiles(std::min(line, all.filters), std::min<std::int64_t>(panel_vectors, pieces(all.columns, lanes))).count();
  RowFetcher next_data(all.next_pixels, all.columns, calls * pieces(all.filters, line));
  HWY_ALIGN float strip[most_outer_pixels * line];
  for (std::int64_t filter = 0; filter < all.filters; filter += line) {
    const std::int64_t filters = std::min(line, all.filters - filter);
    for (std::int64_t pixel = 0; pixel < all.pixels; ++pixel) {
      const float* const from = all.gradient + (pixel * all.gradient_stride) + filter;
      UNROLLED for (std::int64_t at = 0; at < line; at += lanes) {
        if (at < filters) store(load(from + at, filters - at), strip + (pixel * line) + at);
      }
    }
    const std::int64_t next_strip = filter + line < all.filters ? filter + line : all.pixels * all.gradient_stride;
    RowFetcher next_gradient(all.pixels, line, calls);
    for (std::int64_t column = 0; column < all.columns; column += panel) {
      const std::int64_t columns = std::min(panel, all.columns - column);
      Tiles(filters, pieces(columns, lanes)).for_each([&](auto run, std::int64_t row) HWY_ATTR {
        next_data([&](std::int64_t pixel) { return reinterpret_cast<std::uintptr_t>(all.next_sources[pixel]); });
        next_gradient([&](std::int64_t pixel) {
          return reinterpret_cast<std::uintptr_t>(all.gradient) +
                 (static_cast<std::uintptr_t>(next_strip + (pixel * all.gradient_stride)) * sizeof(float));
        });
        run(all, strip + row, all.data + (column * all.pixels),
            all.result + ((filter + row) * all.result_stride) + column, columns);
      });
    }
  }
}

DenseKernels all_dense_kernels() { return {lanes, panel, multiply, pack_pixels, sum_outer_products}; }

}  // namespace
}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mxcore::cpu_kernels {

HWY_EXPORT(all_dense_kernels);

DenseKernels dense_kernels() { return HWY_DYNAMIC_DISPATCH(all_dense_kernels)(); }

}  // namespace mxcore::cpu_kernels
#endif
