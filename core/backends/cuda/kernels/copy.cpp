// Strided copies. A transposition goes through shared memory, so that both its reads and its writes are whole.
#include <cstdlib>

#include "core/backends/cuda/kernels/makers.h"
#include "core/backends/cuda/kernels/nest.h"

namespace mxcore::cuda {
namespace {

/// The strides of the source, and of the target.
using CopyNest = Nest<2>;

void wrap(CopyNest& nest, std::int64_t extent, std::int64_t from_stride, std::int64_t to_stride) {
  const int loop = nest.wrap(extent);
  nest.strides[0][loop] = from_stride;
  nest.strides[1][loop] = to_stride;
}

template <class Unit>
struct CopyUnit {
  MXCORE_HOST_DEVICE void operator()(std::int64_t index) const {
    const auto offsets = nest.offsets(index);
    store(to, offsets[1], load<Unit>(from, offsets[0]));
  }

  CopyNest nest;
  const void* from;
  void* to;
};

/// The most bytes that can be moved as one, wherever in the arrays that is.
std::int64_t unit_bytes(const core_cuda_copy& copy, const void* from, const void* to) {
  const int last = copy.rank - 1;
  if (copy.from_strides[last] != 1 || copy.to_strides[last] != 1) return copy.element_bytes;
  std::int64_t counts = copy.extents[last];
  for (int loop = 0; loop < last; ++loop) counts |= copy.from_strides[loop] | copy.to_strides[loop];
  return widest_unit(static_cast<std::uint64_t>(counts * copy.element_bytes) | reinterpret_cast<std::uintptr_t>(from) |
                     reinterpret_cast<std::uintptr_t>(to));
}

void copy_directly(const Queue& queue, const core_cuda_copy& copy, const void* from, void* to) {
  const std::int64_t bytes = unit_bytes(copy, from, to);
  const std::int64_t lanes = bytes / copy.element_bytes;
  const int last = copy.rank - 1;
  CopyNest nest;
  wrap(nest, copy.extents[last] / lanes, copy.from_strides[last], copy.to_strides[last]);
  for (int loop = last - 1; loop >= 0; --loop) {
    wrap(nest, copy.extents[loop], copy.from_strides[loop] / lanes, copy.to_strides[loop] / lanes);
  }
  with_unit(bytes, [&](auto unit) { launch_each(queue, nest.count, CopyUnit<decltype(unit)>{nest, from, to}); });
}

constexpr int tile_side = 32;

/// Rows are along the target's innermost loop, and columns along the source's.
struct Tiles {
  /// Loop 0 goes through the tiles of a row, and loop 1 through those of a column.
  CopyNest nest;
  std::int64_t row_length;
  std::int64_t column_length;
  std::int64_t from_stride_in_row;
  std::int64_t to_stride_in_column;
};

template <class Element>
struct TransposeTile {
  /// A little more than a side, so that a column lies in different banks.
  static constexpr int pitch = tile_side + (sizeof(Element) < 4 ? 4 / sizeof(Element) : 1);
  static constexpr int turns = tile_side * tile_side / block_threads;

  MXCORE_HOST_DEVICE void operator()(const Block& block) const {
    const auto offsets = tiles.nest.offsets(block.index);
    const Division across = tiles.nest.extents[0].divide(block.index);
    const std::int64_t width = tiles.row_length - (across.remainder * tile_side);
    const std::int64_t height =
        tiles.column_length - (tiles.nest.extents[1].divide(across.quotient).remainder * tile_side);
    Element* const tile = block.shared<Element>();
    const auto slow_of = [](int thread, int turn) { return (thread + (turn * block_threads)) / tile_side; };
    block.each([&](int thread) {
      const int y = thread % tile_side;
      Element read[turns] = {};
      MXCORE_UNROLL
      for (int turn = 0; turn < turns; ++turn) {
        const int x = slow_of(thread, turn);
        if (x < width && y < height) read[turn] = load<Element>(from, offsets[0] + (x * tiles.from_stride_in_row) + y);
      }
      MXCORE_UNROLL
      for (int turn = 0; turn < turns; ++turn) tile[(slow_of(thread, turn) * pitch) + y] = read[turn];
    });
    block.each([&](int thread) {
      const int x = thread % tile_side;
      MXCORE_UNROLL
      for (int turn = 0; turn < turns; ++turn) {
        const int y = slow_of(thread, turn);
        if (x < width && y < height) store(to, offsets[1] + (y * tiles.to_stride_in_column) + x, tile[(x * pitch) + y]);
      }
    });
  }

  Tiles tiles;
  const void* from;
  void* to;
};

/// The loop in which the source is dense, if tiles are worth their idle threads; otherwise -1.
int column_loop(const core_cuda_copy& copy) {
  constexpr std::int64_t shortest_side = 12;
  const int last = copy.rank - 1;
  if (copy.to_strides[last] != 1 || std::abs(copy.from_strides[last]) <= 1 || copy.extents[last] < shortest_side)
    return -1;
  for (int loop = 0; loop < last; ++loop) {
    if (copy.from_strides[loop] == 1 && copy.extents[loop] >= shortest_side) return loop;
  }
  return -1;
}

Tiles tiles_of(const core_cuda_copy& copy, int column) {
  const int row = copy.rank - 1;
  Tiles tiles{{}, copy.extents[row], copy.extents[column], copy.from_strides[row], copy.to_strides[column]};
  for (const int loop : {row, column}) {
    wrap(tiles.nest, divide_up(copy.extents[loop], tile_side), copy.from_strides[loop] * tile_side,
         copy.to_strides[loop] * tile_side);
  }
  for (int loop = row - 1; loop >= 0; --loop) {
    if (loop != column) wrap(tiles.nest, copy.extents[loop], copy.from_strides[loop], copy.to_strides[loop]);
  }
  return tiles;
}

}  // namespace

std::unique_ptr<Kernel> make_copy(const core_cuda_copy& copy) {
  const int column = column_loop(copy);
  if (column < 0) {
    return kernel_of("copy", 0, [copy](const Queue& queue, const core_cuda_operands& operands) {
      copy_directly(queue, copy, operands.reads[0], operands.writes[0]);
    });
  }
  const Tiles tiles = tiles_of(copy, column);
  return kernel_of(
      "transpose", 0, [tiles, bytes = copy.element_bytes](const Queue& queue, const core_cuda_operands& operands) {
        with_unit(bytes, [&](auto element) {
          if constexpr (sizeof(element) < vector_bytes) {
            using Body = TransposeTile<decltype(element)>;
            launch_blocks(queue, {tiles.nest.count, block_threads, sizeof(element) * tile_side * Body::pitch},
                          Body{tiles, operands.reads[0], operands.writes[0]});
          }
        });
      });
}

}  // namespace mxcore::cuda
