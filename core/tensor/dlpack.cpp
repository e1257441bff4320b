#include "core/tensor/dlpack.h"

#include <dlpack/dlpack.h>

#include <exception>

#include "core/base/error.h"
#include "core/tensor/stream_device.h"

namespace mxcore {
namespace {

DLDataType to_dlpack_type(DType dtype) {
  DLDataTypeCode code = is_floating(dtype) ? kDLFloat : kDLInt;
  if (dtype == DType::bfloat16) code = kDLBfloat;
  if (dtype == DType::boolean) code = kDLBool;
  if (dtype == DType::uint8 || dtype == DType::uint16 || dtype == DType::uint32 || dtype == DType::uint64)
    code = kDLUInt;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

DType from_dlpack_type(DLDataType type) {
  for (std::int64_t code = 0; const std::optional<DType> dtype = dtype_from_code(code); ++code) {
    const DLDataType ours = to_dlpack_type(*dtype);
    if (ours.code == type.code && ours.bits == type.bits && ours.lanes == type.lanes) return *dtype;
  }
  fail(Fault::unsupported, "the DLPack element type (code {}, {} bits, {} lanes) is not supported", type.code,
       type.bits, type.lanes);
}

void expect_row_major(const Shape& shape, const std::int64_t* strides) {
  if (strides == nullptr || shape.count() == 0) return;
  const Ints given(strides, strides + shape.rank());
  const Ints expected = shape.strides();
  for (std::size_t axis = 0; axis < given.size(); ++axis) {
    if (shape.extents()[axis] > 1 && given[axis] != expected[axis]) {
      fail(Fault::unsupported, "the DLPack tensor of shape {} has the strides {}; make it contiguous first", shape,
           tuple_text(given));
    }
  }
}

DLDevice to_dlpack_device(const Device& device) {
  if (device.is_host()) return {kDLCPU, 0};
  if (device.kind() != "gpu") fail(Fault::unsupported, "a tensor on {} cannot be shared through DLPack", device);
  return {kDLCUDA, device.index()};
}

Device& from_dlpack_device(DLDevice device, const std::function<Device&(int)>& find_gpu) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return cpu();
  if (device.device_type == kDLCUDA && find_gpu) return find_gpu(device.device_id);
  fail(Fault::unsupported, "the DLPack tensor is on a device of type {}, expected host memory or CUDA's",
       static_cast<int>(device.device_type));
}

/// Another library's allocator knows nothing of our streams.
void wait_for_queued_work(Device& device) noexcept {
  try {
    if (StreamDevice* const streams = with_streams(device)) streams->main_stream().mark()->wait();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a device that has failed touches nothing more.
  }
}

struct Export {
  Tensor tensor;
  Ints extents;
  Ints strides;
  DLManagedTensorVersioned managed{};
};

}  // namespace

DLManagedTensorVersioned* to_dlpack(const Tensor& tensor) {
  const DLDevice device = to_dlpack_device(tensor.device());
  void* const memory = tensor.address();
  auto* const owner = new Export{tensor, tensor.shape().extents(), tensor.shape().strides()};
  DLManagedTensorVersioned& managed = owner->managed;
  managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed.manager_ctx = owner;
  managed.deleter = [](DLManagedTensorVersioned* self) { delete static_cast<Export*>(self->manager_ctx); };
  managed.dl_tensor = {.data = memory,
                       .device = device,
                       .ndim = static_cast<std::int32_t>(tensor.shape().rank()),
                       .dtype = to_dlpack_type(tensor.dtype()),
                       .shape = owner->extents.data(),
                       .strides = owner->strides.data(),
                       .byte_offset = 0};
  return &managed;
}

Tensor from_dlpack(DLManagedTensorVersioned* managed, const std::function<Device&(int index)>& find_gpu) {
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    fail(Fault::unsupported, "the tensor has DLPack version {}, expected {}", managed->version.major,
         DLPACK_MAJOR_VERSION);
  }
  if ((managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0) fail("the DLPack tensor is read-only; copy it first");
  const DLTensor& source = managed->dl_tensor;
  Device& device = from_dlpack_device(source.device, find_gpu);
  if (source.ndim < 0 || source.ndim > max_rank)
    fail("the DLPack tensor has {} axes, expected 0 to {}", source.ndim, max_rank);
  if (source.ndim > 0 && source.shape == nullptr) fail("the DLPack tensor has no shape");
  const TensorType type{from_dlpack_type(source.dtype), Shape(Ints(source.shape, source.shape + source.ndim))};
  if (type.bytes() > 0) expect_row_major(type.shape, source.strides);
  void* const memory = source.data == nullptr ? nullptr : static_cast<std::byte*>(source.data) + source.byte_offset;
  return Tensor::borrow(memory, type, device, [managed, &device] {
    wait_for_queued_work(device);
    if (managed->deleter != nullptr) managed->deleter(managed);
  });
}

}  // namespace mxcore
