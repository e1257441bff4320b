// Reading and writing at positions that a tensor gives. Writers sort their indices first, so that one thread owns each
// place and applies its updates in their order.
#include "core/backends/cuda/kernels/faults.h"
#include "core/backends/cuda/kernels/makers.h"
#include "core/backends/cuda/kernels/nest.h"
#include "core/backends/cuda/kernels/ordering.h"
#include "core/backends/cuda/kernels/teams.h"
#include "core/primitives/function.h"

namespace mxcore::cuda {
namespace {

/// The three arrays of an indexing. Where a row shares one index, `lanes` elements of it may count as one.
struct Places {
  Places(const core_cuda_indexing& indexing, std::int64_t lanes)
      : data(indexing.length, indexing.inner / lanes),
        gathered(indexing.count, indexing.inner / lanes),
        count(indexing.outer * indexing.count * gathered.inner.value()),
        index_outer(indexing.index_outer),
        index_inner(indexing.index_inner) {}

  MXCORE_HOST_DEVICE Spot in_indices(const Spot& spot) const {
    return {index_outer == 1 ? 0 : spot.outer, spot.position, index_inner == 1 ? 0 : spot.inner};
  }
  MXCORE_HOST_DEVICE bool holds(std::int64_t index) const { return index >= 0 && index < data.length.value(); }

  Sections data;
  Sections gathered;
  std::int64_t count;
  std::int64_t index_outer;
  std::int64_t index_inner;
};

/// How many elements can be moved as one.
std::int64_t lanes_of(const core_cuda_indexing& indexing) {
  const std::int64_t bytes = element_bytes(static_cast<DType>(indexing.dtype));
  return indexing.index_inner == 1 ? widest_unit(static_cast<std::uint64_t>(bytes * indexing.inner)) / bytes : 1;
}

template <class Unit>
struct GatherUnit {
  MXCORE_HOST_DEVICE void operator()(std::int64_t at) const {
    const Spot spot = places.gathered.spot(at);
    const Spot own = places.in_indices(spot);
    const auto index = load<std::int64_t>(
        indices, (((own.outer * places.gathered.length.value()) + own.position) * places.index_inner) + own.inner);
    store(output, at,
          places.holds(index) ? load<Unit>(data, places.data.index({spot.outer, index, spot.inner})) : Unit{});
  }

  Places places;
  const void* data;
  const void* indices;
  void* output;
};

/// A thread stands for one of the sorted updates, and has work only if that is the last for its place.
struct Updates {
  /// Calls `apply(place in the data, sorted line, spot of the update in it)` if so.
  template <class Apply>
  MXCORE_HOST_DEVICE void if_last(std::int64_t at, const Apply& apply) const {
    const Spot spot = places.gathered.spot(at);
    const Spot own = places.in_indices(spot);
    const std::int64_t count = places.gathered.length.value();
    const Ranked* const line = sorted + (((own.outer * places.index_inner) + own.inner) * count);
    const std::uint64_t key = line[spot.position].key;
    if (!places.holds(integer_of_key(key)) || (spot.position + 1 < count && line[spot.position + 1].key == key)) return;
    apply(places.data.index({spot.outer, integer_of_key(key), spot.inner}), line, spot);
  }

  Places places;
  const Ranked* sorted;
  const void* values;
  void* data;
};

template <class Unit>
struct Overwrite {
  MXCORE_HOST_DEVICE void operator()(std::int64_t at) const {
    updates.if_last(at, [&](std::int64_t place, const Ranked* line, const Spot& spot) {
      const std::int64_t source = updates.places.gathered.index({spot.outer, line[spot.position].position, spot.inner});
      store(updates.data, place, load<Unit>(updates.values, source));
    });
  }

  Updates updates;
};

template <class T>
struct AddUp {
  MXCORE_HOST_DEVICE void operator()(std::int64_t at) const {
    updates.if_last(at, [&](std::int64_t place, const Ranked* line, const Spot& spot) {
      const std::int64_t last = spot.position;
      const bool is_alone = last == 0 || line[last - 1].key != line[last].key;
      const std::int64_t first = is_alone ? last : count_before(line, last, {line[last].key, 0});
      T sum = read_as<T>(updates.data, dtype, place);
      walk(
          {first, last + 1, 1, 0, 0},
          [&](std::int64_t turn) {
            return read_as<T>(updates.values, dtype,
                              updates.places.gathered.index({spot.outer, line[turn].position, spot.inner}));
          },
          [&](T value, std::int64_t) { sum = evaluate(Function::add, sum, value, T{}); });
      write_as(updates.data, dtype, place, sum);
    });
  }

  Updates updates;
  DType dtype;
};

core_cuda_along_axis ascending_indices(std::int64_t outer, std::int64_t count, std::int64_t inner) {
  return {static_cast<std::int32_t>(DType::int64), 0, outer, count, inner, count};
}

/// Copies, and finds the first bad index, so that the error is the same in every run.
struct IndexChecker {
  using State = std::int64_t;

  MXCORE_HOST_DEVICE static State nothing() { return INT64_MAX; }
  MXCORE_HOST_DEVICE static State join(State a, State b) { return lesser(a, b); }

  MXCORE_HOST_DEVICE State gather(const Share& share) const {
    State first = nothing();
    walk(
        share, [&](std::int64_t at) { return load<std::int64_t>(indices, at); },
        [&](std::int64_t index, std::int64_t at) {
          store(copy, at, index);
          if (index < -length || index >= length) first = join(first, at);
        });
    return first;
  }

  MXCORE_HOST_DEVICE void finish(std::int64_t /*line*/, State first) const {
    if (first != nothing()) report_fault(faults, {CORE_CUDA_BAD_INDEX, load<std::int64_t>(indices, first), 0, length});
  }

  std::int64_t length;
  const void* indices;
  void* copy;
  FaultSlot* faults;
};

template <class T, int Lanes>
struct SumEntries {
  using Row = Pack<T, Lanes>;

  MXCORE_HOST_DEVICE void operator()(std::int64_t at) const {
    const Division place = columns.divide(at);
    const std::int64_t first = count_before(sorted, entries, {key_of_integer(place.quotient), 0});
    const std::int64_t end = count_before(sorted, entries, {key_of_integer(place.quotient + 1), 0});
    const auto term = [&](std::int64_t turn) {
      const std::int64_t entry = sorted[turn].position;
      const auto source = load<std::int64_t>(sources, entry);
      if (source < 0 || source >= source_rows) return Row{};
      const T factor = load<T>(factors, entry);
      Row row = load<Row>(matrix, (source * columns.value()) + place.remainder);
      MXCORE_UNROLL
      for (int lane = 0; lane < Lanes; ++lane) row[lane] *= factor;
      return row;
    };
    Row sum{};
    walk({first, end, 1, 0, 0}, term, [&](const Row& row, std::int64_t) {
      MXCORE_UNROLL
      for (int lane = 0; lane < Lanes; ++lane) sum[lane] += row[lane];
    });
    store(output, at, sum);
  }

  Divisor columns;
  std::int64_t source_rows;
  std::int64_t entries;
  const Ranked* sorted;
  const void* matrix;
  const void* factors;
  const void* sources;
  void* output;
};

template <class T, int Lanes>
std::unique_ptr<Kernel> make_sparse_product_in(const core_cuda_sparse_product& product) {
  const core_cuda_along_axis targets = ascending_indices(1, product.entries, 1);
  return kernel_of(
      "sorted sparse product", sort_workspace_bytes(targets),
      [=](const Queue& queue, const core_cuda_operands& operands) {
        const Ranked* const sorted = sort_lines(queue, targets, operands.reads[3], operands.workspace);
        const std::int64_t columns = product.columns / Lanes;
        launch_each(queue, product.rows * columns,
                    SumEntries<T, Lanes>{Divisor(columns), product.source_rows, product.entries, sorted,
                                         operands.reads[0], operands.reads[1], operands.reads[2], operands.writes[0]});
      });
}

}  // namespace

std::unique_ptr<Kernel> make_gather(const core_cuda_indexing& indexing) {
  const std::int64_t lanes = lanes_of(indexing);
  const std::int64_t bytes = lanes * element_bytes(static_cast<DType>(indexing.dtype));
  const Places places(indexing, lanes);
  return kernel_of("gather", 0, [places, bytes](const Queue& queue, const core_cuda_operands& operands) {
    with_unit(bytes, [&](auto unit) {
      launch_each(queue, places.count,
                  GatherUnit<decltype(unit)>{places, operands.reads[0], operands.reads[1], operands.writes[0]});
    });
  });
}

std::unique_ptr<Kernel> make_scatter(const core_cuda_indexing& indexing) {
  const auto dtype = static_cast<DType>(indexing.dtype);
  const bool adds = indexing.update == adding_code;
  const std::int64_t lanes = adds ? 1 : lanes_of(indexing);
  const Places places(indexing, lanes);
  const core_cuda_along_axis indices = ascending_indices(indexing.index_outer, indexing.count, indexing.index_inner);
  return kernel_of(
      "sorted scatter", sort_workspace_bytes(indices), [=](const Queue& queue, const core_cuda_operands& operands) {
        const Updates updates{places, sort_lines(queue, indices, operands.reads[0], operands.workspace),
                              operands.reads[1], operands.writes[0]};
        if (!adds) {
          with_unit(lanes * element_bytes(dtype),
                    [&](auto unit) { launch_each(queue, places.count, Overwrite<decltype(unit)>{updates}); });
        } else if (dtype == DType::float64) {
          launch_each(queue, places.count, AddUp<double>{updates, dtype});
        } else if (is_real(dtype)) {
          launch_each(queue, places.count, AddUp<float>{updates, dtype});
        } else {
          launch_each(queue, places.count, AddUp<std::int64_t>{updates, dtype});
        }
      });
}

std::unique_ptr<Kernel> make_check_indices(const core_cuda_check_indices& check) {
  const Fold<IndexChecker> fold({1, check.count, true, sizeof(std::int64_t)});
  return kernel_of("check", fold.workspace_bytes(), [=](const Queue& queue, const core_cuda_operands& operands) {
    fold.launch(queue, {check.length, operands.reads[0], operands.writes[0], queue.faults}, operands.workspace);
  });
}

std::unique_ptr<Kernel> make_sparse_product(const core_cuda_sparse_product& product) {
  if (static_cast<DType>(product.dtype) == DType::float64) return make_sparse_product_in<double, 1>(product);
  return product.columns % 4 == 0 ? make_sparse_product_in<float, 4>(product)
                                  : make_sparse_product_in<float, 1>(product);
}

}  // namespace mxcore::cuda
