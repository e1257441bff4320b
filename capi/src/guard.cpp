#include "capi/src/guard.h"

#include <new>

#include "core/base/exhaustion.h"
#include "core/base/per_thread.h"

namespace mxcore::capi {
namespace {

struct Message {
  std::string text;
};

thread_local const char* last_message = "";

core_status report(core_status status, const char* message) noexcept {
  try {
    last_message = per_thread<Message>().text.assign(message).c_str();
  } catch (const std::bad_alloc&) {
    last_message = "out of memory";
  }
  return status;
}

}  // namespace

void prepare_to_report() noexcept { prepare_to_throw(); }

core_status report_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(static_cast<core_status>(error.fault()), error.what());
  } catch (const std::bad_alloc&) {
    return report(CORE_OUT_OF_MEMORY, "out of memory");
  } catch (const std::length_error&) {
    return report(CORE_OUT_OF_MEMORY, "out of memory: a size is too large");
  } catch (const std::exception& error) {
    return report(CORE_INTERNAL_ERROR, error.what());
  } catch (...) {
    return report(CORE_INTERNAL_ERROR, "an unknown exception");
  }
}

void fail_null(std::string_view argument) { fail("argument \"{}\" is NULL", argument); }

std::string read_text(const char* text, std::string_view argument) { return &not_null(text, argument); }

Options read_options(const char* const* pairs, std::string_view argument) {
  Options options;
  for (; pairs != nullptr && pairs[0] != nullptr; pairs += 2) {
    if (pairs[1] == nullptr) fail("in argument \"{}\", the key {} has no value", argument, quote(pairs[0]));
    if (!options.emplace(pairs[0], pairs[1]).second) {
      fail("in argument \"{}\", the key {} is given twice", argument, quote(pairs[0]));
    }
  }
  return options;
}

std::size_t read_index(std::int64_t index, std::size_t count) {
  if (index < 0 || static_cast<std::size_t>(index) >= count)
    fail("index {} is out of range for a list of {}", index, count);
  return static_cast<std::size_t>(index);
}

Exclusive::Turn Exclusive::take(std::string_view what) const {
  if (busy_->test_and_set()) fail("the {} is in use by another thread; give each thread its own", what);
  return Turn(busy_.get());
}

}  // namespace mxcore::capi

const char* core_last_error() { return mxcore::capi::last_message; }
