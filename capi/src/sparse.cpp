#include "mxcore/sparse.h"

#include <array>

#include "capi/src/arguments.h"
#include "capi/src/handles.h"
#include "core/tensor/sparse.h"

using namespace mxcore;
using namespace mxcore::capi;

namespace {

const Tensor& read_sparse(const core_tensor* tensor) {
  const Tensor& own = not_null(tensor, "tensor").value;
  if (!own.is_sparse()) fail("the tensor, {}, is dense, expected a sparse one", own.type());
  return own;
}

}  // namespace

core_status core_tensor_storage(const core_tensor* tensor, const char** storage) {
  return guard([&] {
    static const std::array words{to_string(Storage::dense), to_string(Storage::row_sparse), to_string(Storage::csr)};
    not_null(storage, "storage") =
        words.at(static_cast<std::size_t>(not_null(tensor, "tensor").value.storage())).c_str();
  });
}

core_status core_sparse_zeros(const char* storage, core_dtype dtype, const int64_t* shape, int64_t rank,
                              const char* device, core_tensor** out) {
  return guard([&] {
    auto& made = result(out, "out");
    made = new core_tensor(zeros_with(parse_storage(read_text(storage, "storage")),
                                      {read_dtype(dtype), read_shape(shape, rank, 0)}, read_device(device)));
  });
}

core_status core_sparse_create(const char* storage, const int64_t* shape, int64_t rank, const core_tensor* values,
                               const core_tensor* indices, const core_tensor* indptr, core_tensor** out) {
  return guard([&] {
    auto& made = result(out, "out");
    const SparseParts parts{not_null(values, "values").value.clone(), not_null(indices, "indices").value,
                            indptr == nullptr ? Tensor() : indptr->value};
    made =
        new core_tensor(make_sparse(parse_storage(read_text(storage, "storage")), read_shape(shape, rank, 0), parts));
  });
}

core_status core_sparse_part(const core_tensor* tensor, const char* part, core_tensor** out) {
  return guard([&] {
    auto& made = result(out, "out");
    const std::string name(read_text(part, "part"));
    const auto [values, indices, indptr] = stored_parts(read_sparse(tensor));
    const Tensor found = name == "values" ? values : name == "indices" ? indices : name == "indptr" ? indptr : Tensor();
    if (!found) fail("a {} tensor has no part {}", tensor->value.storage(), quote(name));
    made = new core_tensor(found.clone());
  });
}

core_status core_sparse_rows(const core_tensor* tensor, int64_t begin, int64_t end, core_tensor** out) {
  return guard([&] {
    auto& made = result(out, "out");
    made = new core_tensor(slice_rows(read_sparse(tensor), begin, end));
  });
}
