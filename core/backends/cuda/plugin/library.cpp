#include "core/backends/cuda/plugin/library.h"

#include <string>

namespace mxcore::cuda {
namespace {

const core_cuda_host* current_host = nullptr;

}  // namespace

void Library::use_host(const core_cuda_host& host) { current_host = &host; }

std::optional<Library> Library::try_to_load(const char* file_name) {
  const void* const handle = current_host->load_library(file_name);
  if (handle == nullptr) return std::nullopt;
  return Library(handle, file_name);
}

Library Library::load(const char* file_name) {
  if (const std::optional<Library> library = try_to_load(file_name)) return *library;
  throw Failure(CORE_CUDA_NO_LIBRARY, std::string(file_name) + " cannot be loaded");
}

void* Library::find(const char* symbol) const {
  if (void* const address = current_host->find_symbol(handle_, symbol)) return address;
  throw Failure(CORE_CUDA_NO_LIBRARY, std::string(file_name_) + " is too old, since it has no " + symbol);
}

}  // namespace mxcore::cuda
