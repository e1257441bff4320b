#include "core/backends/cuda/plugin/cudnn/descriptor.h"

#include <algorithm>

namespace mxcore::cuda::cudnn {
namespace {

std::vector<cudnnBackendDescriptor_t> handles_of(const std::vector<Descriptor>& descriptors) {
  std::vector<cudnnBackendDescriptor_t> handles;
  handles.reserve(descriptors.size());
  for (const Descriptor& descriptor : descriptors) handles.push_back(descriptor.handle());
  return handles;
}

}  // namespace

Descriptor::Descriptor(cudnnBackendDescriptorType_t kind) {
  cudnnBackendDescriptor_t made = nullptr;
  api().create_descriptor(kind, &made);
  handle_ = owned(made, api().destroy_descriptor);
}

Descriptor& Descriptor::set(Name name, const std::vector<Descriptor>& parts) {
  for (const Descriptor& part : parts) needed_.push_back(std::make_shared<Descriptor>(part));
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(parts), static_cast<void*>(handles_of(parts).data()));
}

Descriptor& Descriptor::set(Name name, cudnnBackendAttributeType_t type, std::int64_t count, const void* values) {
  api().set_attribute(handle(), name, type, count, values);
  return *this;
}

Descriptor& Descriptor::finalize() {
  api().finalize(handle());
  return *this;
}

std::vector<Descriptor> Descriptor::get_parts(Name name, cudnnBackendDescriptorType_t kind) const {
  const std::int64_t most = read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
  if (most == 0) return {};
  // cuDNN fills descriptors that the caller has made.
  const auto source = std::make_shared<Descriptor>(*this);
  std::vector<Descriptor> parts;
  while (std::ssize(parts) < most) parts.emplace_back(kind).needed_.push_back(source);
  const std::int64_t count =
      read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, static_cast<void*>(handles_of(parts).data()));
  parts.erase(parts.begin() + count, parts.end());
  return parts;
}

std::int64_t Descriptor::read(Name name, cudnnBackendAttributeType_t type, std::int64_t room, void* values) const {
  std::int64_t count = 0;
  api().get_attribute(handle(), name, type, room, &count, values);
  return values == nullptr ? count : std::min(count, room);
}

}  // namespace mxcore::cuda::cudnn
