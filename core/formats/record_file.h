// RecordIO: a file of byte strings, each framed so that a reader can find the next one from any position.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/file.h"
#include "core/base/file_set.h"

namespace mxcore {

/// A `.rec` file open for reading. It has no position, so threads and forked children may share one.
class RecordFile {
 public:
  /// Refuses a file that is recognisably something else. An empty file has no records.
  explicit RecordFile(std::string path);

  const std::string& path() const { return file_.path(); }
  std::uint64_t size() const { return file_.size(); }

  /// Puts the record at `offset` in `payload`, and returns the offset of the next one, which is `size()` after the
  /// last. `key`, if there is one, is for messages.
  std::uint64_t read(std::uint64_t offset, std::string& payload, std::string_view key = {}) const;
  /// As `read`, but gives no more than the first `limit` bytes. All the framing is checked.
  std::uint64_t read_start(std::uint64_t offset, std::size_t limit, std::string& payload,
                           std::string_view key = {}) const;

  /// Whether a whole record begins at `offset` and ends by `end`.
  bool has_record(std::uint64_t offset, std::uint64_t end) const;
  /// The first offset from `offset` on at which a record begins, or `size()`. This is the way past damage.
  std::uint64_t find_record(std::uint64_t offset) const;

  /// `"a.rec" (900 bytes), key 7 at offset 120`: how a message about a record begins.
  std::string describe(std::uint64_t offset, std::string_view key = {}) const;

 private:
  InputFile file_;
};

/// Writes a `.rec` file, and its `.idx` if asked. Until `commit`, whatever is at the paths stays as it was.
/// The index is a companion, as FileSet has them.
class RecordWriter {
 public:
  /// `index_path` is empty for no index.
  RecordWriter(const std::string& path, const std::string& index_path);

  /// Appends a record. With a key, the index lists it. After a failure of the disk, every call fails.
  void write(std::string_view payload, std::optional<std::string_view> key = std::nullopt);
  /// A small file, such as that of the class names, which takes its place together with the records.
  void attach(const std::string& path, std::string_view bytes);
  /// The offset that the next record will have.
  std::uint64_t size() const { return size_; }
  void commit();

 private:
  void check_usable() const;
  void drain();

  std::string path_;
  FileSet files_;
  FileSet::Sink records_;
  /// Empty for no index.
  FileSet::Sink index_;
  std::string pending_records_;
  std::string pending_index_;
  std::uint64_t size_ = 0;
  bool has_key_ = false;
  bool broken_ = false;
  bool committed_ = false;
};

}  // namespace mxcore
