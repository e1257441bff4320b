// The steps of a safe write, which AtomicFile and FileSet share. `path` is always the user's name, for messages.
#pragma once

#include <string>
#include <string_view>

struct stat;  // NOLINT(readability-identifier-naming): the system's.

namespace mxcore {

/// Fails with Fault::input_output, for an `errno`.
[[noreturn]] void refuse_file(std::string_view action, const std::string& path, int code);

/// False if the path leads nowhere. A fault of the disk is an error, since absence would be the wrong conclusion.
bool find_status(const std::string& path, struct stat& status);

/// With its parents. What is there already stays as it is.
void make_folder(const std::string& path);
bool can_list_folder(const std::string& path);

/// The file that a symbolic link leads to, and any other path as it is.
std::string following_links(const std::string& path);

/// A hidden file that is to replace another. It is locked while it is open, which tells it from what a killed process
/// has left.
struct PartialFile {
  std::string name;
  int descriptor = -1;
};

/// Beside `target`, and with its permissions. A process's first in a folder removes the abandoned ones there.
PartialFile create_partial_file(const std::string& path, const std::string& target);
void write_all(int descriptor, const std::string& path, std::string_view bytes);
/// Fails for whatever `fsync` or `close` would report, and leaves the file open.
void put_on_disk(int descriptor, const std::string& path);
/// Makes a rename survive a loss of power, where the file system can.
void sync_folder_of(const std::string& path);

}  // namespace mxcore
