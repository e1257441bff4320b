#include "core/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "core/base/error.h"
#include "core/base/file_calls.h"
#include "core/base/folder.h"

namespace mxcore {

// O_NONBLOCK keeps the open of a named pipe from hanging, and means nothing for a regular file.
InputFile::InputFile(std::string path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) refuse_file("read", path_, errno);
  struct stat status{};
  const int code = ::fstat(descriptor_, &status) == 0 ? 0 : errno;
  if (code != 0 || !S_ISREG(status.st_mode)) {
    ::close(descriptor_);
    if (code != 0) refuse_file("read", path_, code);
    if (S_ISDIR(status.st_mode)) refuse_file("read", path_, EISDIR);
    fail(Fault::input_output, "cannot read {}: it is not a regular file", quote(path_));
  }
  size_ = static_cast<std::uint64_t>(status.st_size);
}

InputFile::~InputFile() { ::close(descriptor_); }

void InputFile::read(std::uint64_t offset, void* to, std::size_t bytes) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count =
        ::pread(descriptor_, static_cast<char*>(to) + done, bytes - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) refuse_file("read", path_, errno);
    if (count == 0) fail(Fault::bad_file, "{} ends before byte {}", quote(path_), offset + bytes);
    done += static_cast<std::size_t>(count);
  }
}

AtomicFile::AtomicFile(std::string path)
    : process_(::getpid()), path_(std::move(path)), target_(following_links(path_)) {
  PartialFile file = create_partial_file(path_, target_);
  temporary_ = std::move(file.name);
  descriptor_ = file.descriptor;
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty() && process_ == ::getpid()) ::unlink(temporary_.c_str());
}

void AtomicFile::check_process() const {
  if (process_ != ::getpid()) fail("cannot write {} from a forked child: the parent process opened it", quote(path_));
}

void AtomicFile::write(const void* from, std::size_t bytes) {
  check_process();
  write_all(descriptor_, path_, {static_cast<const char*>(from), bytes});
}

void AtomicFile::flush() {
  check_process();
  put_on_disk(descriptor_, path_);
}

void AtomicFile::commit() {
  flush();
  rename_file(temporary_, target_);
  temporary_.clear();
  ::close(std::exchange(descriptor_, -1));
}

std::string read_file(const std::string& path) {
  const InputFile file(path);
  std::string bytes(file.size(), '\0');
  file.read(0, bytes.data(), bytes.size());
  return bytes;
}

void write_file(const std::string& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

bool is_file(const std::string& path) {
  struct stat status{};
  return find_status(path, status) && S_ISREG(status.st_mode);
}

bool is_folder(const std::string& path) {
  struct stat status{};
  return find_status(path, status) && S_ISDIR(status.st_mode);
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  if (!is_folder(path)) return names;
  if (const int fault = read_folder(path, names); fault != 0) refuse_file("list", path, fault);
  std::ranges::sort(names);
  return names;
}

void rename_file(const std::string& from, const std::string& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) refuse_file("write", to, errno);
  sync_folder_of(to);
}

void remove_file(const std::string& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) refuse_file("remove", path, errno);
}

std::string folder_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<std::size_t>(slash, 1)));
}

std::string file_name_of(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

}  // namespace mxcore
