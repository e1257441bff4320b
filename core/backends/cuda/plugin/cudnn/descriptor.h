// The one kind of object of cuDNN's graph API.
#pragma once

#include <vector>

#include "core/backends/cuda/plugin/cudnn/functions.h"

namespace mxcore::cuda::cudnn {

/// Attributes are set, then it is finalized, and then they can be read. Copies share the object, which keeps alive
/// those that it refers to.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t kind);

  template <class T>
  Descriptor& set(Name name, const T& value) {
    return set(name, attribute_type<T>(), 1, static_cast<const void*>(&value));
  }
  template <class T>
  Descriptor& set(Name name, const std::vector<T>& values) {
    return set(name, attribute_type<T>(), std::ssize(values), static_cast<const void*>(values.data()));
  }
  Descriptor& set(Name name, const Descriptor& part) { return set(name, std::vector{part}); }
  Descriptor& set(Name name, const std::vector<Descriptor>& parts);
  Descriptor& set(Name name, cudnnBackendAttributeType_t type, std::int64_t count, const void* values);
  Descriptor& finalize();

  template <class T>
  std::vector<T> get(Name name) const {
    std::vector<T> values(read(name, attribute_type<T>(), 0, nullptr));
    if (!values.empty()) values.resize(read(name, attribute_type<T>(), std::ssize(values), values.data()));
    return values;
  }
  /// Of an attribute that holds descriptors of this kind.
  std::vector<Descriptor> get_parts(Name name, cudnnBackendDescriptorType_t kind) const;

  cudnnBackendDescriptor_t handle() const { return handle_.get(); }

 private:
  template <class T>
  static constexpr cudnnBackendAttributeType_t attribute_type();

  /// Gives the count. With no `values`, that is a bound.
  std::int64_t read(Name name, cudnnBackendAttributeType_t type, std::int64_t room, void* values) const;

  std::vector<Owned<cudnnBackendDescriptor_t>> needed_;
  Owned<cudnnBackendDescriptor_t> handle_;
};

template <class T>
constexpr cudnnBackendAttributeType_t Descriptor::attribute_type() {
  if constexpr (std::is_same_v<T, std::int64_t>) {
    return CUDNN_TYPE_INT64;
  } else if constexpr (std::is_same_v<T, bool>) {
    return CUDNN_TYPE_BOOLEAN;
  } else if constexpr (std::is_same_v<T, void*>) {
    return CUDNN_TYPE_VOID_PTR;
  } else if constexpr (std::is_same_v<T, cudnnHandle_t>) {
    return CUDNN_TYPE_HANDLE;
  } else if constexpr (std::is_same_v<T, cudnnDataType_t>) {
    return CUDNN_TYPE_DATA_TYPE;
  } else if constexpr (std::is_same_v<T, cudnnConvolutionMode_t>) {
    return CUDNN_TYPE_CONVOLUTION_MODE;
  } else if constexpr (std::is_same_v<T, cudnnPointwiseMode_t>) {
    return CUDNN_TYPE_POINTWISE_MODE;
  } else if constexpr (std::is_same_v<T, cudnnNanPropagation_t>) {
    return CUDNN_TYPE_NAN_PROPOGATION;
  } else if constexpr (std::is_same_v<T, cudnnBackendHeurMode_t>) {
    return CUDNN_TYPE_HEUR_MODE;
  } else if constexpr (std::is_same_v<T, cudnnBackendNumericalNote_t>) {
    return CUDNN_TYPE_NUMERICAL_NOTE;
  } else {
    static_assert(std::is_same_v<T, cudnnBackendBehaviorNote_t>);
    return CUDNN_TYPE_BEHAVIOR_NOTE;
  }
}

}  // namespace mxcore::cuda::cudnn
