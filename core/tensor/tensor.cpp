#include "core/tensor/tensor.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/base/error.h"
#include "core/tensor/sparse.h"
#include "core/tensor/stream_device.h"

namespace mxcore {
namespace {

std::atomic<std::int64_t> allocated_bytes = 0;

void expect_count(const Tensor& tensor, std::int64_t count) {
  if (count != tensor.count())
    fail("the tensor is {}, which has {} elements, not {}", tensor.type(), tensor.count(), count);
}

/// In the order of both main streams, so that the host need not wait. False if the devices cannot do that.
bool copy_between_peers(const Tensor& target, const Tensor& source) {
  StreamDevice* const to = with_streams(target.device());
  StreamDevice* const from = with_streams(source.device());
  if (to == nullptr || from == nullptr || to->kind() != from->kind() || target.dtype() != source.dtype()) return false;
  if (target.bytes() == 0) return true;
  to->main_stream().follow(*from->main_stream().mark());
  to->main_stream().copy(target.address(), source.address(), *from, target.bytes());
  from->main_stream().follow(*to->main_stream().mark());
  return true;
}

}  // namespace

Tensor::Tensor(std::shared_ptr<void> memory, TensorType type, Device& device)
    : memory_(std::move(memory)), type_(std::move(type)), bytes_(type_.bytes()), device_(&device) {}

Tensor Tensor::empty(TensorType type, Device& device) {
  const std::size_t bytes = type.bytes();
  void* const memory = device.allocate(bytes);
  allocated_bytes += static_cast<std::int64_t>(bytes);
  const auto release = [&device, bytes](void* block) {
    device.release(block, bytes);
    allocated_bytes -= static_cast<std::int64_t>(bytes);
  };
  return {std::shared_ptr<void>(memory, release), std::move(type), device};
}

Tensor Tensor::zeros(TensorType type, Device& device) {
  Tensor result = empty(std::move(type), device);
  result.set_zero();
  return result;
}

Tensor Tensor::borrow(void* memory, TensorType type, Device& device, std::function<void()> release) {
  if (type.bytes() > 0 && memory == nullptr) fail("the memory of a {} tensor is null", type);
  if (reinterpret_cast<std::uintptr_t>(memory) % size_of(type.dtype) != 0) {
    fail("the memory of a {} tensor must be aligned to {} bytes", type, size_of(type.dtype));
  }
  struct Loan {
    std::function<void()> release;
    ~Loan() {
      if (release) release();
    }
  };
  const auto loan = std::make_shared<Loan>();
  loan->release = std::move(release);
  return {std::shared_ptr<void>(loan, memory), std::move(type), device};
}

Tensor Tensor::from_parts(Storage storage, Shape shape, SparseParts parts) {
  ensure(storage != Storage::dense, "only a sparse tensor has parts");
  TensorType type{parts.values.dtype(), std::move(shape)};
  Device& device = parts.values.device();
  Tensor result(std::make_shared<SparseParts>(std::move(parts)), std::move(type), device);
  result.storage_ = storage;
  return result;
}

SparseParts& Tensor::parts() const {
  ensure(is_sparse(), "only a sparse tensor has parts");
  return *static_cast<SparseParts*>(memory_.get());
}

void Tensor::refuse_sparse() const {
  fail("the tensor, {}, has {} storage, and this needs a dense one; convert it first", type_, storage_);
}

void* Tensor::host_address(DType dtype) const {
  ensure(device_->is_host(), "the host touches only host memory");
  ensure(dtype == type_.dtype, "elements are read as their own type");
  return address();
}

Tensor Tensor::reshaped(Shape shape) const {
  if (shape == type_.shape) return *this;
  if (shape.count() != count()) fail("a tensor of shape {} cannot be viewed as {}", type_.shape, shape);
  return view(0, {dtype(), std::move(shape)});
}

Tensor Tensor::rows(std::int64_t begin, std::int64_t end) const {
  if (shape().rank() == 0 || begin < 0 || begin > end || end > shape()[0]) {
    fail("a tensor of shape {} has no rows from {} to {}", shape(), begin, end);
  }
  if (end - begin == shape()[0]) return *this;
  Shape part = shape();
  part[0] = end - begin;
  return view(static_cast<std::size_t>(begin * part.count(1, part.rank())) * size_of(dtype()), {dtype(), part});
}

Tensor Tensor::view(std::size_t byte_offset, TensorType type) const {
  ensure(byte_offset <= bytes_ && type.bytes() <= bytes_ - byte_offset, "a view lies inside its tensor");
  return {std::shared_ptr<void>(memory_, static_cast<std::byte*>(address()) + byte_offset), std::move(type), *device_};
}

bool Tensor::overlaps(const Tensor& other) const {
  if (is_sparse()) return memory_ == other.memory_ || other.overlaps(current_parts(*this).values);
  if (other.is_sparse()) return other.overlaps(*this);
  const auto mine = reinterpret_cast<std::uintptr_t>(address());
  const auto theirs = reinterpret_cast<std::uintptr_t>(other.address());
  return std::max(mine, theirs) < std::min(mine + bytes_, theirs + other.bytes_);
}

void Tensor::write(const void* values, DType dtype, std::int64_t count) const {
  expect_count(*this, count);
  if (is_sparse()) {
    const Tensor dense = empty(type_);
    dense.write(values, dtype, count);
    copy_from(dense);
  } else if (dtype == type_.dtype) {
    device_->upload(address(), values, bytes_);
  } else if (device_->is_host()) {
    convert(values, dtype, address(), type_.dtype, count);
  } else {
    const Tensor staged = empty(type_);
    staged.write(values, dtype, count);
    device_->upload(address(), staged.address(), bytes_);
  }
}

void Tensor::read(void* values, DType dtype, std::int64_t count) const {
  expect_count(*this, count);
  if (is_sparse()) {
    to_dense(on(cpu())).read(values, dtype, count);
  } else if (dtype == type_.dtype) {
    device_->download(values, address(), bytes_);
    device_->wait();
  } else {
    const Tensor host = device_->is_host() ? *this : clone(cpu());
    convert(host.address(), type_.dtype, values, dtype, count);
  }
}

void Tensor::copy_from(const Tensor& source) const {
  if (source.shape() != shape()) fail("cannot copy a tensor of shape {} into one of shape {}", source.shape(), shape());
  if (is_sparse() || source.is_sparse()) {
    copy_with_sparse(*this, source);
  } else if (source.device_ == device_ && source.dtype() == dtype()) {
    if (source.address() != address()) device_->copy(address(), source.address(), bytes_);
  } else if (source.device_->is_host() && !overlaps(source)) {
    write(source.address(), source.dtype(), count());
  } else if (device_->is_host() && !overlaps(source)) {
    source.read(address(), dtype(), count());
  } else if (!copy_between_peers(*this, source)) {
    copy_from(source.clone(cpu()));
  }
}

void Tensor::set_zero() const {
  if (is_sparse()) {
    replace_parts(*this, zeros_with(storage_, type_, *device_).parts());
  } else {
    device_->zero(address(), bytes_);
  }
}

Tensor Tensor::clone(Device& device) const {
  Tensor result = is_sparse() ? zeros_with(storage_, type_, device) : empty(type_, device);
  result.copy_from(*this);
  return result;
}

const Tensor* find_tensor(const NamedTensors& tensors, std::string_view name) {
  const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
  return found == tensors.end() ? nullptr : &found->tensor;
}

std::vector<std::string> names_of(const NamedTensors& tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const NamedTensor& each : tensors) names.push_back(each.name);
  return names;
}

std::int64_t memory_in_use() { return allocated_bytes; }

}  // namespace mxcore
