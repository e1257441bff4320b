// Files that make sense only together, such as records and their index, and are replaced in one step.
//
// One is the main file and the others are its companions. When all are on the disk:
//   1. Each companion appears as "NAME.pending-TAG". The tag stands for the size and time of the new main file, and
//      of the companion that is to be replaced. No reader heeds it yet.
//   2. The main file replaces the old one. From now on the tags fit, and readers take the pending files.
//   3. The companions replace the old ones.
// Whatever else rewrites either file voids the tag, so a pending file that is left behind does no harm.
#pragma once

#include <functional>
#include <list>
#include <span>
#include <string>
#include <string_view>

#include "core/base/file_calls.h"

namespace mxcore {

/// Each file is treated as AtomicFile treats one: in its permissions, its links and a forked child.
class FileSet {
 public:
  using Sink = std::function<void(std::string_view)>;

  FileSet();
  FileSet(const FileSet&) = delete;
  FileSet& operator=(const FileSet&) = delete;
  /// Discards the files unless they were committed.
  ~FileSet();

  /// The first is the main file. The sink takes the bytes, and must not outlive the set.
  Sink add(const std::string& path);
  /// After a failure or a kill, readers find all the old files or all the new.
  void commit();
  /// Fails in a forked child.
  void check_process() const;

 private:
  struct Member {
    std::string path;
    std::string target;
    /// Its name is that of the moment, and empty once the file must stay.
    PartialFile file;
  };

  int process_;
  std::list<Member> members_;
};

/// Whether any save may have left a pending file for the companion. False if its folder cannot be listed.
bool has_pending_files(const std::string& companion);

/// The file to read for a companion: its pending one if a save was cut short after replacing one of `main_files`, and
/// otherwise the companion itself.
std::string current_companion(const std::string& companion, std::span<const std::string> main_files);
std::string current_companion(const std::string& companion, const std::string& main_file);

/// Puts such a pending file in its place.
void settle_companion(const std::string& companion, std::span<const std::string> main_files);

}  // namespace mxcore
