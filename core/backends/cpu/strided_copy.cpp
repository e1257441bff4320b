#include "core/backends/cpu/strided_copy.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <utility>

#include "core/backends/cpu/transposing.h"
#include "core/base/thread_pool.h"

namespace mxcore::cpu_kernels {

StridedCopier::StridedCopier(const StridedView& to, const StridedView& from, DType dtype, int threads)
    : to_offset_(to.offset), from_offset_(from.offset), element_size_(size_of(dtype)), threads_(threads) {
  Ints order = axis_order(to.shape.rank(), Layout::row_major);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::int64_t axis) { return std::abs(to.strides[static_cast<std::size_t>(axis)]); });
  outer_ = coalesce(to.shape, order, {to.strides, from.strides});

  // Columns are adjacent in the destination, and rows are the nearest together in the source.
  columns_ = take_loop(outer_.extents.size() - 1);
  const Ints& source = outer_.strides[1];
  const auto nearest = std::ranges::min_element(source, {}, [](std::int64_t stride) { return std::abs(stride); });
  if (nearest != source.end()) rows_ = take_loop(static_cast<std::size_t>(nearest - source.begin()));
  const bool transposes =
      rows_.extent > 1 && std::abs(rows_.from_stride) < std::abs(columns_.from_stride) && rows_.from_stride != 0;
  if (columns_.extent < 8 && rows_.extent > columns_.extent) std::swap(rows_, columns_);
  constexpr std::int64_t block_elements = 4096;
  columns_.block = std::clamp<std::int64_t>(columns_.extent, 1, transposes && rows_.extent >= 8 ? 64 : block_elements);
  rows_.block = std::clamp<std::int64_t>(rows_.extent, 1, std::max<std::int64_t>(block_elements / columns_.block, 8));
}

StridedCopier::Axis StridedCopier::take_loop(std::size_t loop) {
  const Axis axis{outer_.extents[loop], outer_.strides[0][loop], outer_.strides[1][loop]};
  for (Ints* const list : {&outer_.extents, &outer_.strides.front(), &outer_.strides.back()}) {
    list->erase(list->begin() + static_cast<std::ptrdiff_t>(loop));
  }
  return axis;
}

template <class Element>
void StridedCopier::copy(Element* to, const Element* from) const {
  const std::int64_t column_blocks = divide_up(columns_.extent, columns_.block);
  const std::int64_t row_blocks = divide_up(rows_.extent, rows_.block);
  std::int64_t blocks = column_blocks * row_blocks;
  for (const std::int64_t extent : outer_.extents) blocks *= extent;

  const auto copy_block = [&](std::int64_t block) {
    const std::int64_t column = block % column_blocks * columns_.block;
    const std::int64_t first_row = block / column_blocks % row_blocks * rows_.block;
    std::int64_t to_at = to_offset_ + (column * columns_.to_stride);
    std::int64_t from_at = from_offset_ + (column * columns_.from_stride);
    block /= column_blocks * row_blocks;
    for (std::size_t loop = outer_.extents.size(); loop-- > 0; block /= outer_.extents[loop]) {
      to_at += block % outer_.extents[loop] * outer_.strides[0][loop];
      from_at += block % outer_.extents[loop] * outer_.strides[1][loop];
    }
    const std::int64_t count = std::min(columns_.block, columns_.extent - column);
    const std::int64_t to_step = columns_.to_stride;
    const std::int64_t from_step = columns_.from_stride;
    const std::int64_t rows = std::min(rows_.block, rows_.extent - first_row);
    to_at += first_row * rows_.to_stride;
    from_at += first_row * rows_.from_stride;
    if (sizeof(Element) == sizeof(float) && to_step == 1 && rows_.from_stride == 1) {
      transpose_words(to + to_at, rows_.to_stride, from + from_at, from_step, rows, count);
      return;
    }
    if (sizeof(Element) == sizeof(float) && from_step == 1 && rows_.to_stride == 1) {
      transpose_words(to + to_at, to_step, from + from_at, rows_.from_stride, count, rows);
      return;
    }
    for (std::int64_t row = 0; row < rows; ++row) {
      Element* const target = to + (to_at + (row * rows_.to_stride));
      const Element* const source = from + (from_at + (row * rows_.from_stride));
      if (to_step == 1 && from_step == 1) {
        std::memcpy(target, source, static_cast<std::size_t>(count) * sizeof(Element));
      } else {
        for (std::int64_t index = 0; index < count; ++index) {
          std::memcpy(target + (index * to_step), source + (index * from_step), sizeof(Element));
        }
      }
    }
  };
  parallel_ranges(threads_, blocks, divide_up(parallel_grain, rows_.block * columns_.block),
                  [&](std::int64_t begin, std::int64_t end) {
                    for (std::int64_t block = begin; block < end; ++block) copy_block(block);
                  });
}

void StridedCopier::operator()(void* to, const void* from) const {
  const auto copy_as = [&]<class Element>(Element) {
    copy(static_cast<Element*>(to), static_cast<const Element*>(from));
  };
  switch (element_size_) {
    case 1:
      copy_as(std::uint8_t{});
      break;
    case 2:
      copy_as(std::uint16_t{});
      break;
    case 4:
      copy_as(std::uint32_t{});
      break;
    default:
      copy_as(std::uint64_t{});
  }
}

}  // namespace mxcore::cpu_kernels
