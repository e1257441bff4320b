#include "core/base/file_calls.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <ctime>
#include <filesystem>
#include <functional>
#include <system_error>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/process.h"

namespace mxcore {
namespace {

constexpr std::string_view partial_start = ".mxcore-";
constexpr std::string_view partial_end = ".partial";
constexpr std::time_t patience_seconds = std::time_t{60} * 60;

/// Our own words for the usual causes, since the C library's follow the locale.
std::string cause_of(int code) {
  switch (code) {
    case ENOENT:
      return "no such file or folder";
    case EACCES:
    case EPERM:
      return "permission denied";
    case EISDIR:
      return "it is a folder";
    case ENOTDIR:
      return "a part of the path is not a folder";
    case ENOSPC:
      return "the disk is full";
    case EDQUOT:
      return "the disk quota is used up";
    case EROFS:
      return "the file system is read-only";
    case EFBIG:
      return "the file would exceed the size limit";
    case ENAMETOOLONG:
      return "the name is too long";
    case EIO:
      return "the disk or the network has failed";
    default:
      return std::generic_category().message(code);
  }
}

/// How the names of the partial files begin that were made under this very kernel, in whatever container.
std::string local_start() {
  return text("{}{}-", partial_start, read_kernel_file("/proc/sys/kernel/random/boot_id").substr(0, 8));
}

/// Whether this process has yet to look. Listing a folder for each of many files would take quadratic time.
bool is_first_visit(const std::string& folder) {
  static std::array<std::atomic<std::size_t>, 256> visited;
  const std::size_t key = std::hash<std::string>()(text("{} {}", ::getpid(), folder));
  return visited[key % visited.size()].exchange(key) != key;
}

/// Some network file systems keep locks to one machine, so another's file must also have been idle for long.
void remove_if_abandoned(const std::string& path, bool is_local) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (descriptor < 0) return;
  struct stat status{};
  const bool is_idle =
      is_local || (::fstat(descriptor, &status) == 0 && std::time(nullptr) - status.st_mtime > patience_seconds);
  if (is_idle && ::flock(descriptor, LOCK_EX | LOCK_NB) == 0) ::unlink(path.c_str());
  ::close(descriptor);
}

/// No fault here stops a save.
void remove_abandoned_files(const std::string& folder, std::string_view local) {
  try {
    for (const std::string& name : list_folder(folder)) {
      if (name.starts_with(partial_start) && name.ends_with(partial_end)) {
        remove_if_abandoned(text("{}/{}", folder, name), name.starts_with(local));
      }
    }
  } catch (const Error&) {
    return;
  }
}

/// False if another process took the new file for an abandoned one first. Without locks, nobody removes any.
bool claim(int descriptor) {
  if (::flock(descriptor, LOCK_EX | LOCK_NB) != 0) return errno != EWOULDBLOCK;
  struct stat status{};
  return ::fstat(descriptor, &status) != 0 || status.st_nlink > 0;
}

}  // namespace

void refuse_file(std::string_view action, const std::string& path, int code) {
  fail(Fault::input_output, "cannot {} {}: {}", action, quote(path), cause_of(code));
}

bool find_status(const std::string& path, struct stat& status) {
  if (::stat(path.c_str(), &status) == 0) return true;
  if (errno == EIO || errno == ESTALE || errno == ETIMEDOUT || errno == ENOMEM) refuse_file("reach", path, errno);
  return false;
}

void make_folder(const std::string& path) {
  std::filesystem::path made;
  for (const std::filesystem::path& part : std::filesystem::path(path)) {
    made /= part;
    if (is_folder(made.string())) continue;
    if (::mkdir(made.c_str(), 0777) != 0 && errno != EEXIST) refuse_file("make the folder", made.string(), errno);
    sync_folder_of(made.string());
  }
}

bool can_list_folder(const std::string& path) {
  return ::faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) == 0 || errno != EACCES;
}

std::string following_links(const std::string& path) {
  std::error_code fault;
  if (!std::filesystem::is_symlink(path, fault)) return path;
  const std::filesystem::path target = std::filesystem::canonical(path, fault);
  return fault ? path : target.string();
}

PartialFile create_partial_file(const std::string& path, const std::string& target) {
  if (path.empty()) fail("the path to write is empty");
  struct stat old{};
  const bool exists = find_status(target, old);
  if (exists && S_ISDIR(old.st_mode)) refuse_file("write", path, EISDIR);
  if (exists && !S_ISREG(old.st_mode)) {
    fail(Fault::input_output, "cannot write {}: it is not a regular file", quote(path));
  }
  // A rename would replace a file that its owner has made read-only.
  if (exists && ::faccessat(AT_FDCWD, target.c_str(), W_OK, AT_EACCESS) != 0) refuse_file("write", path, errno);

  const std::string folder = folder_of(target);
  const std::string start = local_start();
  if (is_first_visit(folder)) remove_abandoned_files(folder, start);

  for (int attempts = 100; attempts > 0; --attempts) {
    // Containers repeat process numbers, so the time keeps a name from being used twice.
    const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
    PartialFile file{text("{}/{}{}-{:x}{}", folder, start, ::getpid(), now, partial_end)};
    file.descriptor = ::open(file.name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file.descriptor < 0 && errno == EEXIST) continue;
    if (file.descriptor < 0) refuse_file("write", path, errno);
    if (claim(file.descriptor)) {
      if (exists) ::fchmod(file.descriptor, old.st_mode & 0777U);
      return file;
    }
    ::close(file.descriptor);
    ::unlink(file.name.c_str());
  }
  refuse_file("write", path, EBUSY);
}

void write_all(int descriptor, const std::string& path, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) refuse_file("write", path, errno);
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void put_on_disk(int descriptor, const std::string& path) {
  if (::fsync(descriptor) != 0) refuse_file("write", path, errno);
  // Some file systems tell of a full disk only at a close, and closing the last descriptor would drop the lock.
  const int copy = ::fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (copy < 0 || ::close(copy) != 0) refuse_file("write", path, errno);
}

void sync_folder_of(const std::string& path) {
  const int folder = ::open(folder_of(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const int code = folder < 0 || ::fsync(folder) != 0 ? errno : 0;
  if (folder >= 0) ::close(folder);
  // The other codes say that this cannot be done here, as in a folder that may be written but not read.
  if (code == EIO || code == ENOSPC || code == EDQUOT) refuse_file("write", path, code);
}

}  // namespace mxcore
