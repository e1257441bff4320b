// Tensors, and views that share their memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/shape.h"
#include "core/tensor/device.h"

namespace mxcore {

/// The values are the codes in MXNet's files, and those of `core_storage`.
enum class Storage : std::uint8_t { dense = 0, row_sparse = 1, csr = 2 };
struct SparseParts;

/// A reference to elements on a device. Copying a Tensor shares them, and `const` does not protect them; `clone`
/// makes new ones. A default Tensor refers to nothing, and converts to false.
///
/// It is dense and row-major unless it comes from sparse.h. A sparse one has the type, count and bytes of the dense
/// one that it stands for. Reading, writing and copying convert; whatever needs its address, or a view, fails.
class Tensor {
 public:
  Tensor() = default;
  /// With undefined contents.
  static Tensor empty(TensorType type, Device& device = cpu());
  static Tensor zeros(TensorType type, Device& device = cpu());
  /// Uses someone else's memory, which must be aligned to the element size. `release`, if any, is called once when the
  /// last reference is gone, and not at all if this call fails.
  static Tensor borrow(void* memory, TensorType type, Device& device = cpu(), std::function<void()> release = {});
  /// Shares `parts`, which the caller knows to be well formed. `make_sparse` checks them.
  static Tensor from_parts(Storage storage, Shape shape, SparseParts parts);
  /// A copy of `values`, converted to `dtype`. `T` is a type that `dtype_of` knows.
  template <class T>
  static Tensor of(const std::vector<T>& values, Shape shape, DType dtype = dtype_of<T>(), Device& device = cpu()) {
    Tensor result = empty({dtype, std::move(shape)}, device);
    result.write(values.data(), dtype_of<T>(), std::ssize(values));
    return result;
  }

  explicit operator bool() const { return device_ != nullptr; }
  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  std::int64_t count() const { return static_cast<std::int64_t>(bytes_ / size_of(type_.dtype)); }
  std::size_t bytes() const { return bytes_; }
  Device& device() const { return *device_; }
  Storage storage() const { return storage_; }
  bool is_sparse() const { return storage_ != Storage::dense; }

  /// The first element's address on the device, for kernels.
  void* address() const {
    if (is_sparse()) refuse_sparse();
    return memory_.get();
  }
  /// The elements of a tensor in host memory. Fails on another device or element type.
  template <class T>
  std::span<T> elements() const {
    return {static_cast<T*>(host_address(dtype_of<std::remove_const_t<T>>())), bytes_ / sizeof(T)};
  }

  /// A view with another shape of the same count.
  Tensor reshaped(Shape shape) const;
  /// A view of [begin, end) along the first axis.
  Tensor rows(std::int64_t begin, std::int64_t end) const;
  /// A view of some of the bytes, as `type`.
  Tensor view(std::size_t byte_offset, TensorType type) const;
  /// Whether the two have a byte in common, or are the same sparse tensor.
  bool overlaps(const Tensor& other) const;

  /// Sets every element from `count` values in host memory, converting them.
  void write(const void* values, DType dtype, std::int64_t count) const;
  /// Copies every element to host memory, converting them. Waits for the device.
  void read(void* values, DType dtype, std::int64_t count) const;
  template <class T>
  std::vector<T> to_vector() const {
    std::vector<T> values(static_cast<std::size_t>(count()));
    read(values.data(), dtype_of<T>(), count());
    return values;
  }
  /// Sets every element from a tensor of the same shape, of any storage and on any device, converting them.
  void copy_from(const Tensor& source) const;
  void set_zero() const;

  /// With the same storage.
  Tensor clone(Device& device) const;
  Tensor clone() const { return clone(*device_); }
  /// This tensor if it is on `device` already, otherwise a copy.
  Tensor on(Device& device) const { return &device == device_ ? *this : clone(device); }

 private:
  friend SparseParts current_parts(const Tensor& tensor);
  friend void replace_parts(const Tensor& tensor, SparseParts parts);

  Tensor(std::shared_ptr<void> memory, TensorType type, Device& device);
  void* host_address(DType dtype) const;
  SparseParts& parts() const;
  [[noreturn]] void refuse_sparse() const;

  /// The elements, or for a sparse tensor its SparseParts.
  std::shared_ptr<void> memory_;
  TensorType type_;
  std::size_t bytes_ = 0;
  Device* device_ = nullptr;
  Storage storage_ = Storage::dense;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};
/// In the order of the file, graph or caller that it came from.
using NamedTensors = std::vector<NamedTensor>;

/// The first tensor called `name`, or null.
const Tensor* find_tensor(const NamedTensors& tensors, std::string_view name);
std::vector<std::string> names_of(const NamedTensors& tensors);

/// The bytes that tensors, arenas and packed weights now hold, on all devices.
std::int64_t memory_in_use();

}  // namespace mxcore
