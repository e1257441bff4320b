// This process and its surroundings.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace mxcore {

int process_id();

/// None if it is not set, or empty.
std::optional<std::string> environment_variable(const char* name);

/// A file of /proc or /sys, which reports no size. Empty if it is absent.
std::string read_kernel_file(const std::string& path);

struct Ancestor {
  std::int64_t process;
  std::string program;
};
/// The processes that started this one, its parent first, as far as the system tells.
std::vector<Ancestor> ancestors();

/// How many of the processes that one has started are still running, if the system tells.
std::optional<std::int64_t> running_children(std::int64_t process);

/// Has `exit` call `handler` with its status. A forked child inherits that.
void call_at_exit(void (*handler)(int status));

/// Writes out what C's streams hold. Where the standard output or error is a pipe, waits until it has been read.
void flush_standard_streams(std::chrono::milliseconds patience);

/// Gives an environment variable that is not set a value, for as long as the object lives.
class DefaultVariable {
 public:
  DefaultVariable(const char* name, const char* value);
  DefaultVariable(const DefaultVariable&) = delete;
  DefaultVariable& operator=(const DefaultVariable&) = delete;
  ~DefaultVariable();

 private:
  const char* name_;
  bool was_set_;
};

/// Puts back the host's signal handlers when it is destroyed. It surrounds the start of a library that installs some.
class KeptSignalHandlers {
 public:
  KeptSignalHandlers();
  KeptSignalHandlers(const KeptSignalHandlers&) = delete;
  KeptSignalHandlers& operator=(const KeptSignalHandlers&) = delete;
  ~KeptSignalHandlers();

 private:
  struct Saved;
  std::unique_ptr<Saved> saved_;
};

}  // namespace mxcore
