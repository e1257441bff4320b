#include "core/base/file_set.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <ranges>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/file.h"

namespace mxcore {
namespace {

constexpr std::string_view pending_mark = ".pending-";
constexpr std::size_t tag_digits = 16;

std::string stamp_of(const struct stat& status) {
  return text("{} {} {}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

/// Empty if there is no such file.
std::string stamp_of(const std::string& path) {
  struct stat status{};
  return find_status(path, status) ? stamp_of(status) : std::string();
}

/// Neither path is a link. The tag is FNV-1a, which later versions can repeat.
std::string pending_path(const std::string& companion, const std::string& main_file, const std::string& main_stamp) {
  std::uint64_t tag = 0xcbf29ce484222325;
  for (const char letter : text("{}/{}/{}", file_name_of(main_file), main_stamp, stamp_of(companion))) {
    tag = (tag ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  }
  return text("{}{}{:0{}x}", companion, pending_mark, tag, tag_digits);
}

/// The stamp of a file that is on the disk. Where the clock is too coarse to tell it from the old, its time is moved.
std::string distinct_stamp(int descriptor, const std::string& path, const std::string& old_stamp) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) refuse_file("write", path, errno);
  if (stamp_of(status) != old_stamp) return stamp_of(status);
  std::array<timespec, 2> times = {status.st_atim, status.st_mtim};
  times[1].tv_sec += 2;  // FAT's step, which is the largest.
  ::futimens(descriptor, times.data());
  if (::fsync(descriptor) != 0 || ::fstat(descriptor, &status) != 0) refuse_file("write", path, errno);
  return stamp_of(status);
}

/// The workers of a job may all save the same files, so another may have placed or removed this one.
void place_pending(const std::string& pending, const std::string& target) {
  if (::rename(pending.c_str(), target.c_str()) != 0 && errno != ENOENT) refuse_file("write", target, errno);
  sync_folder_of(target);
}

/// Those of saves that were cut short, whatever their tags. The path is no link.
std::vector<std::string> pending_files(const std::string& companion) {
  const std::string start = file_name_of(companion) + std::string(pending_mark);
  std::vector<std::string> paths;
  for (const std::string& name : list_folder(folder_of(companion))) {
    if (name.starts_with(start) && name.size() == start.size() + tag_digits) {
      paths.push_back(text("{}/{}", folder_of(companion), name));
    }
  }
  return paths;
}

/// No fault here undoes a save.
void remove_pending_files(const std::string& companion) {
  try {
    for (const std::string& path : pending_files(companion)) remove_file(path);
  } catch (const Error&) {
    return;
  }
}

}  // namespace

FileSet::FileSet() : process_(::getpid()) {}

FileSet::~FileSet() {
  for (const Member& member : members_) {
    ::close(member.file.descriptor);
    if (!member.file.name.empty() && process_ == ::getpid()) ::unlink(member.file.name.c_str());
  }
}

void FileSet::check_process() const {
  if (process_ != ::getpid() && !members_.empty()) {
    fail("cannot write {} from a forked child: the parent process opened it", quote(members_.front().path));
  }
}

FileSet::Sink FileSet::add(const std::string& path) {
  check_process();
  std::list<Member> added = {{path, following_links(path), {}}};
  Member& member = added.front();
  for (const Member& other : members_) {
    if (other.target == member.target) fail("two different files cannot both be written to {}", quote(path));
  }
  member.file = create_partial_file(path, member.target);
  members_.splice(members_.end(), added);
  return [this, &member](std::string_view bytes) {
    check_process();
    write_all(member.file.descriptor, member.path, bytes);
  };
}

void FileSet::commit() {
  check_process();
  for (const Member& member : members_) put_on_disk(member.file.descriptor, member.path);

  Member& main = members_.front();
  const std::string old_stamp = stamp_of(main.target);
  const std::string stamp = members_.size() > 1 ? distinct_stamp(main.file.descriptor, main.path, old_stamp) : "";
  std::vector<std::pair<std::string, Member*>> pending;
  for (Member& companion : members_ | std::views::drop(1)) {
    // With nothing to replace, a companion need only be there before its main file.
    const bool is_first = old_stamp.empty() && !is_file(companion.target);
    const std::string next = is_first ? companion.target : pending_path(companion.target, main.target, stamp);
    if (::rename(companion.file.name.c_str(), next.c_str()) != 0) refuse_file("write", companion.path, errno);
    companion.file.name = is_first ? "" : next;
    if (!is_first) pending.emplace_back(next, &companion);
    sync_folder_of(companion.target);
  }

  if (::rename(main.file.name.c_str(), main.target.c_str()) != 0) refuse_file("write", main.path, errno);
  for (Member& member : members_) member.file.name.clear();
  sync_folder_of(main.target);

  for (const auto& [name, companion] : pending) {
    place_pending(name, companion->target);
    remove_pending_files(companion->target);
  }
  for (Member& member : members_) ::close(std::exchange(member.file.descriptor, -1));
}

bool has_pending_files(const std::string& companion) {
  const std::string target = following_links(companion);
  return can_list_folder(folder_of(target)) && !pending_files(target).empty();
}

std::string current_companion(const std::string& companion, std::span<const std::string> main_files) {
  const std::string target = following_links(companion);
  for (const std::string& main_file : main_files) {
    const std::string stamp = stamp_of(main_file);
    if (stamp.empty()) continue;
    std::string pending = pending_path(target, following_links(main_file), stamp);
    if (is_file(pending)) return pending;
  }
  return companion;
}

std::string current_companion(const std::string& companion, const std::string& main_file) {
  return current_companion(companion, {&main_file, 1});
}

void settle_companion(const std::string& companion, std::span<const std::string> main_files) {
  const std::string current = current_companion(companion, main_files);
  if (current != companion) place_pending(current, following_links(companion));
}

}  // namespace mxcore
