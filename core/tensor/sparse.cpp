#include "core/tensor/sparse.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/thread_pool.h"

namespace mxcore {
namespace {

Tensor on_host(const Tensor& tensor) { return tensor.device().is_host() ? tensor : tensor.clone(cpu()); }

Tensor index_tensor(const Ints& indices, Device& device = cpu()) {
  return Tensor::of(indices, {std::ssize(indices)}, DType::int64, device);
}

/// A dense host tensor, taken as equal pieces: its rows, or its elements.
class Pieces {
 public:
  Pieces(const Tensor& tensor, std::int64_t elements)
      : first_(static_cast<std::byte*>(tensor.address())),
        bytes_(static_cast<std::size_t>(elements) * size_of(tensor.dtype())) {}

  std::byte* at(std::int64_t piece) const { return first_ + (static_cast<std::size_t>(piece) * bytes_); }
  void copy(std::int64_t piece, const Pieces& source, std::int64_t source_piece) const {
    if (bytes_ > 0) std::memcpy(at(piece), source.at(source_piece), bytes_);
  }
  void clear(std::int64_t piece) const {
    if (bytes_ > 0) std::memset(at(piece), 0, bytes_);
  }

 private:
  std::byte* first_;
  std::size_t bytes_;
};

std::int64_t row_size(const Shape& shape) { return shape.count(1, shape.rank()); }

/// Stands for a row of zeros in `gathered`.
constexpr std::int64_t no_row = -1;

/// Rows of a dense tensor, on its device.
Tensor gathered(const Tensor& tensor, const Ints& rows) {
  const Tensor source = on_host(tensor);
  const Tensor result =
      Tensor::empty({tensor.dtype(), values_shape(Storage::row_sparse, tensor.shape(), std::ssize(rows))});
  const Pieces from(source, row_size(tensor.shape()));
  const Pieces to(result, row_size(tensor.shape()));
  for (std::int64_t next = 0; const std::int64_t row : rows) {
    if (row == no_row) {
      to.clear(next++);
    } else {
      to.copy(next++, from, row);
    }
  }
  return result.on(tensor.device());
}

/// Sets `target`, which is dense and in host memory, from a sparse tensor of its type there.
void expand(const Tensor& target, const Tensor& source) {
  const SparseParts parts = stored_parts(source);
  const auto indices = parts.indices.elements<const std::int64_t>();
  const std::int64_t width = row_size(source.shape());
  const bool by_row = source.storage() == Storage::row_sparse;
  const Pieces from(parts.values, by_row ? width : 1);
  const Pieces to(target, by_row ? width : 1);
  target.set_zero();
  if (by_row) {
    for (std::int64_t entry = 0; const std::int64_t row : indices) to.copy(row, from, entry++);
    return;
  }
  const auto indptr = parts.indptr.elements<const std::int64_t>();
  for (std::int64_t row = 0; row < source.shape()[0]; ++row) {
    for (std::int64_t entry = indptr[row]; entry < indptr[row + 1]; ++entry)
      to.copy((row * width) + indices[entry], from, entry);
  }
}

/// The parts that store what is not zero in a dense host tensor.
SparseParts compress(const Tensor& dense, Storage storage) {
  const std::int64_t width = row_size(dense.shape());
  const Pieces rows(dense, width);
  std::vector<std::uint8_t> nonzero(static_cast<std::size_t>(dense.count() == 0 ? 0 : width));
  Ints indices;
  Ints indptr{0};
  Ints offsets;
  for (std::int64_t row = 0; row < dense.shape()[0]; ++row) {
    convert(rows.at(row), dense.dtype(), nonzero.data(), DType::boolean, width);
    if (storage == Storage::row_sparse) {
      if (std::ranges::any_of(nonzero, std::identity())) indices.push_back(row);
      continue;
    }
    for (std::int64_t column = 0; column < width; ++column) {
      if (nonzero[column] == 0) continue;
      indices.push_back(column);
      offsets.push_back((row * width) + column);
    }
    indptr.push_back(std::ssize(indices));
  }
  if (storage == Storage::row_sparse) return {gathered(dense, indices), index_tensor(indices), {}};
  return {gathered(dense.reshaped({dense.count()}), offsets), index_tensor(indices), index_tensor(indptr)};
}

/// Writes to the values that `target` has if they fit, and shares the indices, so that a steady stream of copies
/// allocates nothing.
void assign_parts(const Tensor& target, const SparseParts& source) {
  Device& device = target.device();
  Tensor values = current_parts(target).values;
  if (values.shape() != source.values.shape()) values = Tensor::empty({target.dtype(), source.values.shape()}, device);
  values.copy_from(source.values);
  replace_parts(target, {values, source.indices.on(device), source.indptr ? source.indptr.on(device) : Tensor()});
}

Ints read_indices(const Tensor& tensor, std::string_view what, std::int64_t count) {
  if (!tensor) fail("the {} are missing", what);
  if (is_floating(tensor.dtype()) || tensor.shape() != Shape{count}) {
    fail("the {} are {}, expected {} integers", what, tensor.type(), count);
  }
  return tensor.to_vector<std::int64_t>();
}

void expect_below(const Ints& indices, std::string_view what, std::int64_t extent) {
  for (const std::int64_t index : indices) {
    if (index < 0 || index >= extent) fail("there is no {} {}: the tensor has {} {}s", what, index, extent, what);
  }
}

void expect_offsets(const Ints& indptr, std::int64_t entries) {
  if (indptr.front() != 0 || indptr.back() != entries) {
    fail("indptr runs from {} to {}, expected 0 to {}, the number of values", indptr.front(), indptr.back(), entries);
  }
  const auto fall = std::ranges::adjacent_find(indptr, std::greater());
  if (fall != indptr.end()) fail("indptr falls from {} to {} at row {}", fall[0], fall[1], fall - indptr.begin());
}

/// Sorts the indices between each two `bounds`, and the values with them.
void sort_entries(Ints& indices, Tensor& values, const Ints& bounds, std::string_view what) {
  Ints order;
  for (std::size_t run = 0; run + 1 < bounds.size(); ++run) {
    const auto first = indices.begin() + bounds[run];
    const auto last = indices.begin() + bounds[run + 1];
    if (!std::is_sorted(first, last)) {
      if (order.empty()) {
        order.resize(indices.size());
        std::iota(order.begin(), order.end(), 0);
      }
      std::sort(order.begin() + bounds[run], order.begin() + bounds[run + 1],
                [&](std::int64_t left, std::int64_t right) { return indices[left] < indices[right]; });
      std::sort(first, last);
    }
    const auto repeated = std::adjacent_find(first, last);
    if (repeated == last) continue;
    fail("{} {} is stored twice{}", what, *repeated, what == "row" ? "" : text(" in row {}", run));
  }
  if (!order.empty()) values = gathered(values, order);
}

/// Where each of `rows` is among the values of a row-sparse tensor, or `no_row`.
Ints entries_of(const SparseParts& parts, Ints rows) {
  const Tensor indices = on_host(parts.indices);
  const auto stored = indices.elements<const std::int64_t>();
  for (std::int64_t& row : rows) {
    if (row < std::ssize(stored) && stored[row] == row) continue;  // As it is where all rows are stored.
    const auto found = std::ranges::lower_bound(stored, row);
    row = found != stored.end() && *found == row ? found - stored.begin() : no_row;
  }
  return rows;
}

/// `rows` ascend.
Tensor with_rows_stored(const Tensor& tensor, const Ints& rows) {
  const SparseParts parts = tensor.is_sparse() ? current_parts(tensor) : SparseParts{tensor};
  Tensor values = gathered(parts.values, tensor.is_sparse() ? entries_of(parts, rows) : rows);
  return Tensor::from_parts(Storage::row_sparse, tensor.shape(),
                            {std::move(values), index_tensor(rows, tensor.device()), {}});
}

}  // namespace

std::string to_string(Storage storage) {
  return storage == Storage::dense ? "default" : storage == Storage::row_sparse ? "row_sparse" : "csr";
}

Storage parse_storage(std::string_view word) {
  for (const Storage storage : {Storage::dense, Storage::row_sparse, Storage::csr}) {
    if (word == to_string(storage)) return storage;
  }
  fail(R"(the storage is {}, expected "default", "row_sparse" or "csr")", quote(word));
}

std::optional<Storage> storage_from_code(std::int64_t code) {
  if (code < 0 || code > static_cast<std::int64_t>(Storage::csr)) return std::nullopt;
  return static_cast<Storage>(code);
}

void expect_storable(Storage storage, const Shape& shape) {
  if (storage == Storage::csr && shape.rank() != 2) fail("a csr tensor has 2 axes, but the shape is {}", shape);
  if (storage == Storage::row_sparse && shape.rank() == 0) fail("a row_sparse tensor needs an axis, and has none");
  // Programs spell an extent as a double.
  if (storage != Storage::dense && std::ranges::max(shape) >= std::int64_t{1} << 53)
    fail("a sparse tensor's extents are below 2^53, but the shape is {}", shape);
}

Shape values_shape(Storage storage, const Shape& shape, std::int64_t entries) {
  Shape result = storage == Storage::csr ? Shape{0} : shape;
  result[0] = entries;
  return result;
}

Tensor zeros_with(Storage storage, const TensorType& type, Device& device) {
  if (storage == Storage::dense) return Tensor::zeros(type, device);
  expect_storable(storage, type.shape);
  type.bytes();  // Refuses a shape that no tensor can have.
  SparseParts parts{Tensor::empty({type.dtype, values_shape(storage, type.shape, 0)}, device),
                    Tensor::empty({DType::int64, {0}}, device),
                    {}};
  if (storage == Storage::csr) parts.indptr = Tensor::zeros({DType::int64, {type.shape[0] + 1}}, device);
  return Tensor::from_parts(storage, type.shape, std::move(parts));
}

Tensor make_sparse(Storage storage, const Shape& shape, const SparseParts& parts) {
  if (storage == Storage::dense) fail("a dense tensor has no indices");
  expect_storable(storage, shape);
  Tensor values = to_dense(parts.values);
  TensorType{values.dtype(), shape}.bytes();  // Refuses a shape that no tensor can have.
  const std::int64_t entries = values.shape().rank() == 0 ? 1 : values.shape()[0];
  if (const Shape expected = values_shape(storage, shape, entries); values.shape() != expected) {
    fail("the values are {}, expected the shape {} for a {} tensor of shape {}", values.type(), expected, storage,
         shape);
  }
  Ints indices = read_indices(parts.indices, "indices", entries);
  Tensor indptr;
  if (storage == Storage::row_sparse) {
    if (parts.indptr) fail("a row_sparse tensor has no indptr");
    expect_below(indices, "row", shape[0]);
    sort_entries(indices, values, {0, entries}, "row");
  } else {
    const Ints offsets = read_indices(parts.indptr, "offsets in indptr", shape[0] + 1);
    expect_offsets(offsets, entries);
    expect_below(indices, "column", shape[1]);
    sort_entries(indices, values, offsets, "column");
    indptr = index_tensor(offsets, values.device());
  }
  return Tensor::from_parts(storage, shape, {values, index_tensor(indices, values.device()), indptr});
}

SparseParts current_parts(const Tensor& tensor) {
  const auto lock = lock_shared_state();
  return tensor.parts();
}

void replace_parts(const Tensor& tensor, SparseParts parts) {
  const auto lock = lock_shared_state();
  std::swap(tensor.parts(), parts);  // The old ones are freed after the lock.
}

SparseParts stored_parts(const Tensor& tensor) {
  const SparseParts parts = current_parts(tensor);
  const Tensor indices = on_host(parts.indices);
  const auto all = indices.elements<const std::int64_t>();
  const std::int64_t extent = tensor.shape()[tensor.storage() == Storage::csr ? 1 : 0];
  const std::int64_t entries =
      std::ranges::partition_point(all, [&](std::int64_t index) { return index < extent; }) - all.begin();
  return {parts.values.rows(0, entries), parts.indices.rows(0, entries), parts.indptr};
}

Tensor padded_for_plans(const Tensor& tensor) {
  if (!tensor.is_sparse()) return tensor;
  const SparseParts parts = current_parts(tensor);
  const bool by_row = tensor.storage() == Storage::row_sparse;
  const std::int64_t entries = parts.indices.count();
  // 16, 24, 32, 48, 64, ...
  const std::int64_t wanted = std::max<std::int64_t>(entries, 16);
  const auto step = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(wanted)) / 2);
  const std::int64_t room = std::min((wanted + step - 1) / step * step, by_row ? tensor.shape()[0] : tensor.count());
  if (room <= entries) return tensor;

  SparseParts padded{
      Tensor::empty({tensor.dtype(), values_shape(tensor.storage(), tensor.shape(), room)}, tensor.device()),
      Tensor::empty({DType::int64, {room}}, tensor.device()), parts.indptr};
  padded.values.rows(0, entries).copy_from(parts.values);
  padded.values.rows(entries, room).set_zero();
  padded.indices.rows(0, entries).copy_from(parts.indices);
  const Ints padding(static_cast<std::size_t>(room - entries), tensor.shape()[by_row ? 0 : 1]);
  padded.indices.rows(entries, room).write(padding.data(), DType::int64, std::ssize(padding));
  return Tensor::from_parts(tensor.storage(), tensor.shape(), std::move(padded));
}

Tensor with_storage(const Tensor& tensor, Storage storage) {
  if (tensor.storage() == storage) return tensor;
  Tensor result = storage == Storage::dense ? Tensor::empty(tensor.type(), tensor.device())
                                            : zeros_with(storage, tensor.type(), tensor.device());
  result.copy_from(tensor);
  return result;
}

Tensor values_if_full(const Tensor& tensor) {
  if (tensor.storage() != Storage::row_sparse) return {};
  const Tensor values = stored_parts(tensor).values;
  return values.shape() == tensor.shape() ? values : Tensor();
}

Tensor store_all_rows(const Tensor& tensor) {
  if (!tensor.is_sparse()) return tensor;
  if (tensor.storage() == Storage::csr) fail("the tensor, {}, has csr storage, expected rows", tensor.type());
  if (Tensor values = values_if_full(tensor)) return values;
  Ints all(static_cast<std::size_t>(tensor.shape()[0]));
  std::iota(all.begin(), all.end(), 0);
  const SparseParts full = current_parts(with_rows_stored(tensor, all));
  replace_parts(tensor, full);
  return full.values;
}

Tensor retain_rows(const Tensor& tensor, const Tensor& ids) {
  if (tensor.storage() == Storage::csr) fail("the tensor, {}, has csr storage, expected rows", tensor.type());
  expect_storable(Storage::row_sparse, tensor.shape());
  if (is_floating(ids.dtype())) {
    for (const double id : ids.to_vector<double>()) {
      if (!(std::abs(id) < 0x1p62)) fail("there is no row {}", id);
    }
  }
  Ints rows = ids.to_vector<std::int64_t>();
  expect_below(rows, "row", tensor.shape()[0]);
  if (!std::ranges::is_sorted(rows)) std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  return with_rows_stored(tensor, rows);
}

Tensor select_rows(const Tensor& tensor, const Ints& rows) {
  expect_storable(Storage::row_sparse, tensor.shape());
  expect_below(rows, "row", tensor.shape()[0]);
  if (!tensor.is_sparse()) return gathered(tensor, rows);
  const SparseParts parts = current_parts(tensor);
  Shape shape = tensor.shape();
  shape[0] = std::ssize(rows);
  Ints entries;
  if (tensor.storage() == Storage::row_sparse) {
    Ints stored;
    for (std::int64_t row = 0; const std::int64_t entry : entries_of(parts, rows)) {
      if (entry != no_row) {
        entries.push_back(entry);
        stored.push_back(row);
      }
      ++row;
    }
    return Tensor::from_parts(Storage::row_sparse, shape,
                              {gathered(parts.values, entries), index_tensor(stored, tensor.device()), {}});
  }
  const Tensor host_indptr = on_host(parts.indptr);
  const auto offsets = host_indptr.elements<const std::int64_t>();
  Ints indptr{0};
  for (const std::int64_t row : rows) {
    for (std::int64_t entry = offsets[row]; entry < offsets[row + 1]; ++entry) entries.push_back(entry);
    indptr.push_back(std::ssize(entries));
  }
  return Tensor::from_parts(
      Storage::csr, shape,
      {gathered(parts.values, entries), gathered(parts.indices, entries), index_tensor(indptr, tensor.device())});
}

Tensor slice_rows(const Tensor& tensor, std::int64_t begin, std::int64_t end) {
  if (!tensor.is_sparse()) return tensor.rows(begin, end);
  if (begin < 0 || begin > end || end > tensor.shape()[0]) {
    fail("a tensor of shape {} has no rows from {} to {}", tensor.shape(), begin, end);
  }
  Ints rows(static_cast<std::size_t>(end - begin));
  std::iota(rows.begin(), rows.end(), begin);
  return select_rows(tensor, rows);
}

void copy_with_sparse(const Tensor& target, const Tensor& source) {
  if (target.storage() == source.storage()) {
    assign_parts(target, current_parts(source));
  } else if (target.is_sparse()) {
    assign_parts(target, compress(to_dense(on_host(source)), target.storage()));
  } else if (target.device().is_host() && target.dtype() == source.dtype() && !target.overlaps(source)) {
    expand(target, on_host(source));
  } else {
    const Tensor staged = Tensor::empty(source.type());
    expand(staged, on_host(source));
    target.copy_from(staged);
  }
}

}  // namespace mxcore
