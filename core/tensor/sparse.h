// Row-sparse and CSR tensors. They are Tensors, so they go wherever those go, and are made of dense ones.
// The functions here work on the host, and so wait for any other device. Plans use primitives/sparse.h instead.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/tensor/tensor.h"

namespace mxcore {

/// Dense tensors on one device. A plan cannot know how many entries it will store, so they may end in padding:
/// entries whose values are zero, and whose index is the extent that it counts along, one past the last real one.
struct SparseParts {
  /// Row-sparse: [entries, shape[1], ...], a row for each index. CSR: [entries].
  Tensor values;
  /// int64[entries]. Row-sparse: row ids, ascending. CSR: columns, ascending within each row.
  Tensor indices;
  /// CSR only: int64[rows + 1]. Row r has the entries from indptr[r] up to indptr[r + 1].
  Tensor indptr;
};

/// MXNet's words: "default", "row_sparse", "csr".
std::string to_string(Storage storage);
Storage parse_storage(std::string_view word);
std::optional<Storage> storage_from_code(std::int64_t code);

/// Fails unless a tensor of this shape can have this storage: CSR needs two axes, and row-sparse at least one.
void expect_storable(Storage storage, const Shape& shape);
/// The shape of SparseParts::values.
Shape values_shape(Storage storage, const Shape& shape, std::int64_t entries);

/// Zeros of any storage. A sparse tensor of them stores no entry.
Tensor zeros_with(Storage storage, const TensorType& type, Device& device = cpu());

/// A sparse tensor of a user's parts, which have no padding. Indices may be of any integer dtype and in any order.
/// Fails on one that is out of range or repeated. The result has indices of its own, and may share the values.
Tensor make_sparse(Storage storage, const Shape& shape, const SparseParts& parts);

/// A sparse tensor's parts at this moment, and the write that replaces them, which every reference sees. Both are safe
/// while another thread writes the tensor. Indices and indptr never change once they are a tensor's, so whatever a
/// reader holds stays well formed. Values may be written in place, as a dense tensor's are.
SparseParts current_parts(const Tensor& tensor);
void replace_parts(const Tensor& tensor, SparseParts parts);

/// Views of a sparse tensor's parts without their padding.
SparseParts stored_parts(const Tensor& tensor);

/// A sparse tensor, or a copy of it, padded to one of a few numbers of entries, so that tensors of nearly equal size
/// share a plan. A dense one is returned as it is. This does not wait for the device.
Tensor padded_for_plans(const Tensor& tensor);

/// The tensor itself if it has this storage, and otherwise a copy that has.
Tensor with_storage(const Tensor& tensor, Storage storage);
inline Tensor to_dense(const Tensor& tensor) { return with_storage(tensor, Storage::dense); }

/// The values of a row-sparse tensor that stores all its rows, which are the dense tensor; or else nothing.
Tensor values_if_full(const Tensor& tensor);

/// Makes a row-sparse tensor store all its rows, and returns their values: a dense tensor that is the same elements
/// until the next write to the sparse one. A dense tensor is returned as it is.
Tensor store_all_rows(const Tensor& tensor);

/// A row-sparse copy of those rows of a dense or row-sparse tensor that `ids` lists, in any shape, order and dtype,
/// and maybe more than once. It stores each of them, even one of zeros. Fails on an id that is no row.
Tensor retain_rows(const Tensor& tensor, const Tensor& ids);

/// A new tensor of the same storage with these rows, in this order.
Tensor select_rows(const Tensor& tensor, const Ints& rows);
/// The rows [begin, end), for reading: a view of a dense tensor, and a copy of a sparse one.
Tensor slice_rows(const Tensor& tensor, std::int64_t begin, std::int64_t end);

/// Tensor::copy_from where either is sparse. Between equal storages it keeps the entries as they are, and otherwise
/// leaves out zeros.
void copy_with_sparse(const Tensor& target, const Tensor& source);

}  // namespace mxcore
