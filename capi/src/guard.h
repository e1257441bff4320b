// What every function of the C ABI does at the boundary: check arguments, and let no exception out.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "core/base/options.h"
#include "mxcore/common.h"

namespace mxcore::capi {

/// Sets up what this thread needs to report an error, while there is still memory for that.
void prepare_to_report() noexcept;
/// Turns the exception in flight into a status and this thread's message.
core_status report_current_exception() noexcept;

template <class Body>
core_status guard(const Body& body) noexcept {
  prepare_to_report();
  try {
    body();
    return CORE_OK;
  } catch (...) {
    return report_current_exception();
  }
}

[[noreturn]] void fail_null(std::string_view argument);

template <class T>
T& not_null(T* pointer, std::string_view argument) {
  if (pointer == nullptr) fail_null(argument);
  return *pointer;
}

/// Where a new handle goes. Call it first, so that the caller finds NULL there after any failure.
template <class Handle>
Handle*& result(Handle** out, std::string_view argument) {
  return not_null(out, argument) = nullptr;
}

/// A C array, which may be NULL if it is empty.
template <class T>
std::span<T> read_array(T* elements, std::int64_t count, std::string_view argument) {
  if (count < 0) fail("argument \"{}\" is given {} elements", argument, count);
  if (count > 0 && elements == nullptr) fail_null(argument);
  return {elements, static_cast<std::size_t>(count)};
}

std::string read_text(const char* text, std::string_view argument);
/// Keys and values in turn, up to a NULL.
Options read_options(const char* const* pairs, std::string_view argument = "options");
/// Fails unless 0 <= index < count.
std::size_t read_index(std::int64_t index, std::size_t count);

/// The base of every handle, for core_live_handles().
class Counted {
 public:
  Counted() { ++count; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --count; }
  static std::int64_t live() { return count; }

 private:
  static inline std::atomic<std::int64_t> count = 0;
};

/// Guards an object that serves one thread at a time. Copies guard the same object.
class Exclusive {
 public:
  struct Release {
    void operator()(std::atomic_flag* flag) const { flag->clear(); }
  };
  using Turn = std::unique_ptr<std::atomic_flag, Release>;

  /// Hold the result for the call. Fails if another thread holds one; `what` is the object's noun.
  [[nodiscard]] Turn take(std::string_view what) const;

 private:
  std::shared_ptr<std::atomic_flag> busy_ = std::make_shared<std::atomic_flag>();
};

}  // namespace mxcore::capi
