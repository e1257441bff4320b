#include "mxcore/tensor.h"

#include "capi/src/arguments.h"
#include "capi/src/handles.h"
#include "core/backends/backend.h"
#include "core/executor/invoke.h"
#include "core/executor/staging.h"
#include "core/tensor/dlpack.h"

using namespace mxcore;
using namespace mxcore::capi;

DType mxcore::capi::read_dtype(core_dtype code) {
  const std::optional<DType> dtype = dtype_from_code(code);
  if (!dtype) fail("argument \"dtype\" is {}, which is no element type", code);
  return *dtype;
}

Shape mxcore::capi::read_shape(const int64_t* shape, int64_t rank, int64_t least_extent) {
  if (rank < 0 || rank > max_rank) fail("argument \"rank\" is {}, expected 0 to {}", rank, max_rank);
  const std::span<const int64_t> given = read_array(shape, rank, "shape");
  const Ints extents(given.begin(), given.end());
  for (const int64_t extent : extents) {
    if (extent < least_extent) fail("argument \"shape\" is {}, which has a negative extent", tuple_text(extents));
  }
  return Shape(extents);
}

Device& mxcore::capi::read_device(const char* name) { return name == nullptr ? cpu() : find_device(name); }

namespace {

const Tensor& read_tensor(const core_tensor* tensor) { return not_null(tensor, "tensor").value; }

}  // namespace

core_status core_tensor_create(core_dtype dtype, const int64_t* shape, int64_t rank, const char* device,
                               core_tensor** out) {
  return guard([&] {
    auto& made = result(out, "out");
    made = new core_tensor(Tensor::zeros({read_dtype(dtype), read_shape(shape, rank, 0)}, read_device(device)));
  });
}

core_status core_tensor_wrap(void* data, core_dtype dtype, const int64_t* shape, int64_t rank,
                             void (*release)(void* context), void* context, core_tensor** out) {
  return guard([&] {
    auto& made = result(out, "out");
    const auto give_back = [release, context] {
      if (release != nullptr) release(context);
    };
    made = new core_tensor(Tensor::borrow(data, {read_dtype(dtype), read_shape(shape, rank, 0)}, cpu(), give_back));
  });
}

core_status core_tensor_from_dlpack(DLManagedTensorVersioned* managed, core_tensor** out) {
  return guard([&] {
    auto& made = result(out, "out");
    if (managed == nullptr) fail_null("managed");
    made =
        new core_tensor(from_dlpack(managed, [](int index) -> Device& { return find_device(text("gpu:{}", index)); }));
  });
}

core_status core_tensor_to_dlpack(const core_tensor* tensor, DLManagedTensorVersioned** managed) {
  return guard([&] {
    auto& made = result(managed, "managed");
    made = to_dlpack(read_tensor(tensor));
  });
}

void core_tensor_free(core_tensor* tensor) { delete tensor; }

core_status core_tensor_dtype(const core_tensor* tensor, core_dtype* dtype) {
  return guard([&] { not_null(dtype, "dtype") = static_cast<core_dtype>(read_tensor(tensor).dtype()); });
}

core_status core_tensor_shape(const core_tensor* tensor, const int64_t** shape, int64_t* rank) {
  return guard([&] {
    const Shape& own = read_tensor(tensor).shape();
    not_null(rank, "rank");
    not_null(shape, "shape") = own.extents().data();
    *rank = own.rank();
  });
}

core_status core_tensor_device(const core_tensor* tensor, const char** device) {
  return guard([&] { not_null(device, "device") = not_null(tensor, "tensor").device_name.c_str(); });
}

core_status core_tensor_data(const core_tensor* tensor, void** data) {
  return guard([&] {
    const Tensor& own = read_tensor(tensor);
    if (!own.device().is_host()) fail("the tensor is on {}, whose memory the host cannot touch", own.device());
    not_null(data, "data") = own.address();
  });
}

core_status core_tensor_write(core_tensor* tensor, const void* values, core_dtype dtype, int64_t count) {
  return guard([&] {
    if (values == nullptr && count != 0) fail_null("values");
    read_tensor(tensor).write(values, read_dtype(dtype), count);
  });
}

core_status core_tensor_read(const core_tensor* tensor, void* values, core_dtype dtype, int64_t count) {
  return guard([&] {
    if (values == nullptr && count != 0) fail_null("values");
    read_tensor(tensor).read(values, read_dtype(dtype), count);
  });
}

core_status core_tensor_copy(core_tensor* tensor, const core_tensor* source) {
  return guard([&] {
    const Tensor& target = read_tensor(tensor);
    copy_converting(target, not_null(source, "source").value);
  });
}

core_status core_tensor_reshape(const core_tensor* tensor, const int64_t* shape, int64_t rank, core_tensor** out) {
  return guard([&] {
    auto& made = result(out, "out");
    made = new core_tensor(read_tensor(tensor).reshaped(read_shape(shape, rank, 0)));
  });
}

core_status core_tensor_rows(const core_tensor* tensor, int64_t begin, int64_t end, core_tensor** out) {
  return guard([&] {
    auto& made = result(out, "out");
    made = new core_tensor(read_tensor(tensor).rows(begin, end));
  });
}

core_status core_device_wait(const char* device) {
  return guard([&] { read_device(device).wait(); });
}

core_status core_tensors_create(core_tensors** out) {
  return guard([&] {
    auto& made = result(out, "out");
    made = new core_tensors(NamedTensors());
  });
}

core_status core_tensors_append(core_tensors* tensors, const char* name, const core_tensor* tensor) {
  return guard(
      [&] { not_null(tensors, "tensors").value.push_back({name == nullptr ? "" : name, read_tensor(tensor)}); });
}

core_status core_tensors_count(const core_tensors* tensors, int64_t* count) {
  return guard([&] { not_null(count, "count") = std::ssize(not_null(tensors, "tensors").value); });
}

core_status core_tensors_name(const core_tensors* tensors, int64_t index, const char** name) {
  return guard([&] { not_null(name, "name") = element(not_null(tensors, "tensors").value, index).name.c_str(); });
}

core_status core_tensors_get(const core_tensors* tensors, int64_t index, core_tensor** out) {
  return guard([&] {
    auto& made = result(out, "out");
    made = new core_tensor(element(not_null(tensors, "tensors").value, index).tensor);
  });
}

core_status core_tensors_find(const core_tensors* tensors, const char* name, core_tensor** out) {
  return guard([&] {
    auto& made = result(out, "out");
    const NamedTensors& all = not_null(tensors, "tensors").value;
    const Tensor* const found = find_tensor(all, read_text(name, "name"));
    if (found == nullptr) fail("the list has no tensor {}{}", quote(name), suggestion(name, names_of(all)));
    made = new core_tensor(*found);
  });
}

void core_tensors_free(core_tensors* tensors) { delete tensors; }

core_status core_types_create(core_types** out) {
  return guard([&] {
    auto& made = result(out, "out");
    made = new core_types(NamedTypes());
  });
}

core_status core_types_append(core_types* types, const char* name, core_dtype dtype, const int64_t* shape,
                              int64_t rank) {
  return guard([&] {
    PartialType type;
    if (dtype != CORE_UNKNOWN) type.dtype = read_dtype(dtype);
    if (rank != CORE_UNKNOWN) type.shape = read_shape(shape, rank, unknown);
    not_null(types, "types").value.push_back({read_text(name, "name"), type});
  });
}

core_status core_types_count(const core_types* types, int64_t* count) {
  return guard([&] { not_null(count, "count") = std::ssize(not_null(types, "types").value); });
}

core_status core_types_get(const core_types* types, int64_t index, const char** name, core_dtype* dtype,
                           const int64_t** shape, int64_t* rank) {
  return guard([&] {
    const auto& [own_name, type] = element(not_null(types, "types").value, index);
    not_null(name, "name");
    not_null(dtype, "dtype");
    not_null(shape, "shape");
    not_null(rank, "rank") = type.shape ? type.shape->rank() : int64_t{CORE_UNKNOWN};
    *name = own_name.c_str();
    *dtype = type.dtype ? static_cast<core_dtype>(*type.dtype) : core_dtype{CORE_UNKNOWN};
    *shape = type.shape ? type.shape->extents().data() : nullptr;
  });
}

void core_types_free(core_types* types) { delete types; }

core_status core_invoke(const char* op, const core_tensors* inputs, const char* const* attributes,
                        const char* const* options, core_tensors** outputs) {
  return guard([&] {
    auto& made = result(outputs, "outputs");
    const auto settings = read_settings<RunSettings>(options);
    NamedTensors results;
    for (Tensor& output : invoke(read_text(op, "op"), without_names(value_or_empty(inputs)),
                                 read_options(attributes, "attributes"), settings)) {
      results.push_back({"", std::move(output)});
    }
    made = new core_tensors(std::move(results));
  });
}
