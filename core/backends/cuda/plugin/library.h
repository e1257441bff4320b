// NVIDIA's libraries are loaded when they are first needed, so that one plug-in serves with and without them.
#pragma once

#include <memory>
#include <optional>
#include <type_traits>

#include "core/backends/cuda/kernels/kernel.h"

namespace mxcore::cuda {

class Library {
 public:
  /// Comes before any load.
  static void use_host(const core_cuda_host& host);
  static std::optional<Library> try_to_load(const char* file_name);
  /// This and `find` fail with CORE_CUDA_NO_LIBRARY.
  static Library load(const char* file_name);

  void* find(const char* symbol) const;

 private:
  Library(const void* handle, const char* file_name) : handle_(handle), file_name_(file_name) {}

  const void* handle_;
  const char* file_name_;
};

/// Throws the Failure for a status other than 0. Each library has its own.
template <class Status>
[[noreturn]] void fail_call(const char* function, Status status);

template <class Signature>
class Function;

template <class Result, class... Parameters>
class Function<Result(Parameters...)> {
 public:
  Function(const Library& library, const char* name)
      : name_(name), address_(reinterpret_cast<Result (*)(Parameters...)>(library.find(name))) {}

  void operator()(Parameters... arguments) const {
    const Result status = address_(arguments...);
    if (status != Result{}) fail_call(name_, status);
  }

  Result unchecked(Parameters... arguments) const { return address_(arguments...); }

 private:
  const char* name_;
  Result (*address_)(Parameters...);
};

/// Declares a member of a struct whose first member is `library`. The vendor's header gives it its type.
// NOLINTNEXTLINE(bugprone-macro-parentheses): `member` is a name, not an expression.
#define MXCORE_FUNCTION(member, symbol) Function<decltype(symbol)> member = {library, #symbol}

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// `destroy` lasts as long as the process.
template <class Status, class Handle>
Owned<Handle> owned(Handle handle, const Function<Status(Handle)>& destroy) {
  return Owned<Handle>(handle, [&destroy](Handle done) { destroy.unchecked(done); });
}

/// For a `create` whose first parameter is its result.
template <class Create, class Status, class Handle, class... Arguments>
Owned<Handle> created(const Create& create, const Function<Status(Handle)>& destroy, Arguments... arguments) {
  Handle handle = nullptr;
  create(&handle, arguments...);
  return owned(handle, destroy);
}

}  // namespace mxcore::cuda
