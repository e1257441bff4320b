#include "core/base/process.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "core/base/error.h"

namespace mxcore {
namespace {

struct Status {
  bool is_running = false;
  std::int64_t parent = 0;
};

Status status_of(std::int64_t process) {
  // "ID (NAME) STATE PARENT ...", where the name may hold anything.
  const std::string line = read_kernel_file(text("/proc/{}/stat", process));
  const std::size_t name_end = line.rfind(')');
  if (name_end == std::string::npos) return {};
  const std::vector<std::string_view> words = split(std::string_view(line).substr(name_end), ' ');
  if (words.size() < 3) return {};
  return {words[1] != "Z", parse_integer(words[2]).value_or(0)};
}

bool is_unread_pipe(int descriptor) {
  struct stat file{};
  int unread = 0;
  return ::fstat(descriptor, &file) == 0 && S_ISFIFO(file.st_mode) && ::ioctl(descriptor, FIONREAD, &unread) == 0 &&
         unread > 0;
}

constexpr int standard_signals = 32;

}  // namespace

int process_id() { return ::getpid(); }

std::optional<std::string> environment_variable(const char* name) {
  const char* const value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::string read_kernel_file(const std::string& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {};
  std::string contents;
  std::array<char, 4096> bytes{};
  for (ssize_t count = 0; (count = ::read(descriptor, bytes.data(), bytes.size())) > 0;) {
    contents.append(bytes.data(), static_cast<std::size_t>(count));
  }
  ::close(descriptor);
  return contents;
}

std::vector<Ancestor> ancestors() {
  std::vector<Ancestor> found;
  for (std::int64_t process = ::getppid(); process > 0; process = status_of(process).parent) {
    std::array<char, PATH_MAX> path{};
    if (::readlink(text("/proc/{}/exe", process).c_str(), path.data(), path.size() - 1) > 0) {
      found.push_back({process, path.data()});
    }
  }
  return found;
}

std::optional<std::int64_t> running_children(std::int64_t process) {
  const std::string children = read_kernel_file(text("/proc/{0}/task/{0}/children", process));
  if (children.empty()) return std::nullopt;
  std::int64_t count = 0;
  for (const std::string_view child : split(trim(children), ' ')) {
    if (status_of(parse_integer(child).value_or(0)).is_running) ++count;
  }
  return count;
}

void call_at_exit(void (*handler)(int status)) {
  const auto call = [](int status, void* function) { reinterpret_cast<void (*)(int)>(function)(status); };
  ensure(::on_exit(call, reinterpret_cast<void*>(handler)) == 0, "a handler of exit is installed");
}

void flush_standard_streams(std::chrono::milliseconds patience) {
  std::fflush(nullptr);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while ((is_unread_pipe(STDOUT_FILENO) || is_unread_pipe(STDERR_FILENO)) &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

DefaultVariable::DefaultVariable(const char* name, const char* value)
    : name_(name), was_set_(std::getenv(name) != nullptr) {
  ::setenv(name, value, 0);
}

DefaultVariable::~DefaultVariable() {
  if (!was_set_) ::unsetenv(name_);
}

struct KeptSignalHandlers::Saved {
  std::array<struct sigaction, standard_signals> actions{};
};

KeptSignalHandlers::KeptSignalHandlers() : saved_(std::make_unique<Saved>()) {
  for (int number = 1; number < standard_signals; ++number) ::sigaction(number, nullptr, &saved_->actions[number]);
}

KeptSignalHandlers::~KeptSignalHandlers() {
  for (int number = 1; number < standard_signals; ++number) {
    struct sigaction now{};
    const struct sigaction& before = saved_->actions[number];
    if (::sigaction(number, nullptr, &now) == 0 && now.sa_handler != before.sa_handler) {
      ::sigaction(number, &before, nullptr);
    }
  }
}

}  // namespace mxcore
