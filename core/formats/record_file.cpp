#include "core/formats/record_file.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "core/base/error.h"
#include "core/formats/foreign_file.h"
#include "core/formats/text_file.h"

namespace mxcore {
namespace {

// A record is one or more parts. A part is the magic, a word with its role and length, its bytes, and zeros up to a
// multiple of four. A payload is cut into parts wherever it has the magic at a multiple of four, which is left out.
constexpr std::string_view magic = "\x0a\x23\xd7\xce";
constexpr std::size_t header_bytes = 8;
constexpr unsigned length_bits = 29;
constexpr std::uint32_t length_limit = 1U << length_bits;
enum class Role : std::uint8_t { whole, first, middle, last };

constexpr std::size_t buffer_bytes = std::size_t{1} << 18U;

struct PartHeader {
  bool has_magic() const { return std::string_view(mark.data(), mark.size()) == magic; }
  Role role() const { return static_cast<Role>(word >> length_bits); }
  bool begins_record() const { return has_magic() && (role() == Role::whole || role() == Role::first); }
  bool continues_record() const { return has_magic() && (role() == Role::middle || role() == Role::last); }
  std::uint32_t length() const { return word % length_limit; }

  std::array<char, 4> mark;
  std::uint32_t word;
};
static_assert(sizeof(PartHeader) == header_bytes);

std::uint64_t padded(std::uint64_t length) { return (length + 3) / 4 * 4; }

/// Fails unless the index would give this key back.
void expect_readable_key(std::string_view key, bool is_first) {
  if (key.empty() || key.find_first_of("\t\r\n\"") != std::string_view::npos || trim_field(key) != key ||
      without_byte_order_mark(key) != key) {
    fail(
        "an index cannot hold the key {}: it must have no tab, line end or double quote, no space at either end, "
        "and no byte-order mark before it",
        quote(key));
  }
  if (const std::optional<std::string> kind = is_first ? other_than_text(text("{}\t0\n", key)) : std::nullopt) {
    fail("an index cannot hold the key {} first: a reader would say that the file is {}", quote(key), *kind);
  }
}

PartHeader header_at(const InputFile& file, std::uint64_t offset) {
  PartHeader header{};
  file.read(offset, &header, header_bytes);
  return header;
}

bool is_plain_text(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](char byte) { return (byte >= ' ' && byte <= '~') || trim({&byte, 1}).empty(); });
}

/// Whether a part begins here that ends just where the file does or another part begins.
bool is_followed_by_part(const InputFile& file, std::uint64_t offset) {
  const std::uint64_t end = offset + header_bytes + padded(header_at(file, offset).length());
  return end == file.size() || (end + header_bytes <= file.size() && header_at(file, end).has_magic());
}

void append_part(std::string& to, Role role, std::string_view bytes) {
  const std::uint32_t word =
      (static_cast<std::uint32_t>(role) << length_bits) | static_cast<std::uint32_t>(bytes.size());
  std::array<char, sizeof word> word_bytes{};
  std::memcpy(word_bytes.data(), &word, sizeof word);
  to.append(magic).append(word_bytes.data(), word_bytes.size()).append(bytes);
  to.append(padded(bytes.size()) - bytes.size(), '\0');
}

void append_record(std::string& to, std::string_view payload) {
  std::size_t start = 0;
  for (std::size_t at = payload.find(magic); at != std::string_view::npos; at = payload.find(magic, at + 1)) {
    if (at % 4 != 0) continue;
    append_part(to, start == 0 ? Role::first : Role::middle, payload.substr(start, at - start));
    start = at + magic.size();
  }
  append_part(to, start == 0 ? Role::whole : Role::last, payload.substr(start));
}

}  // namespace

RecordFile::RecordFile(std::string path) : file_(std::move(path)) {
  const std::string beginning = beginning_of(file_);
  // Zeros at the start are damage, and there may be records after them.
  if (beginning.empty() || beginning.starts_with(magic.substr(0, beginning.size())) || beginning[0] == '\0') return;
  std::optional<std::string> kind = recognize_file(beginning);
  if (!kind && is_plain_text(beginning)) kind = "text, as an .idx or .lst file is";
  if (kind) fail(Fault::bad_file, "{} ({} bytes) is not a RecordIO file: it is {}", quote(file_.path()), size(), *kind);
}

std::string RecordFile::describe(std::uint64_t offset, std::string_view key) const {
  const std::string name = key.empty() ? "record" : "key " + (parse_integer(key) ? std::string(key) : quote(key));
  return text("{} ({} bytes), {} at offset {}", quote(path()), size(), name, offset);
}

std::uint64_t RecordFile::read_start(std::uint64_t offset, std::size_t limit, std::string& payload,
                                     std::string_view key) const {
  payload.clear();
  const auto refuse = [&](std::string_view cause) { fail(Fault::bad_file, "{}: {}", describe(offset, key), cause); };
  if (offset >= size()) refuse("the file ends before that offset");
  std::uint64_t length = 0;
  for (std::uint64_t at = offset;;) {
    if (size() - at < header_bytes) refuse("the file is cut inside this record");
    const PartHeader header = header_at(file_, at);
    if (at == offset && !header.begins_record()) {
      refuse(at == 0 ? "no record begins there, so this is not a RecordIO file or its start is damaged"
                     : "no record begins there");
    }
    if (at != offset && !header.continues_record()) refuse(text("its part at offset {} is damaged", at));
    const std::uint64_t end = at + header_bytes + padded(header.length());
    if (end > size()) refuse(text("the file is cut inside this record, which reaches to offset {}", end));
    length += header.length() + (at == offset ? 0 : magic.size());
    if (length >= length_limit) refuse("its parts come to 512 MiB or more, which no record may have");
    // The framing of all the parts is checked before any memory is taken.
    if (header.role() == Role::first && limit > 0) read_start(offset, 0, payload, key);
    if (at != offset) payload.append(magic.substr(0, limit - payload.size()));
    const std::size_t kept = payload.size();
    payload.resize(std::min<std::size_t>(kept + header.length(), limit));
    file_.read(at + header_bytes, payload.data() + kept, payload.size() - kept);
    if (header.role() == Role::whole || header.role() == Role::last) return end;
    at = end;
  }
}

std::uint64_t RecordFile::read(std::uint64_t offset, std::string& payload, std::string_view key) const {
  return read_start(offset, std::string::npos, payload, key);
}

bool RecordFile::has_record(std::uint64_t offset, std::uint64_t end) const {
  try {
    std::string nothing;
    return read_start(offset, 0, nothing) <= end;
  } catch (const Error& error) {
    if (error.fault() != Fault::bad_file) throw;
    return false;
  }
}

std::uint64_t RecordFile::find_record(std::uint64_t offset) const {
  std::string window;
  for (; offset < size() && size() - offset >= header_bytes; offset += window.size() - (magic.size() - 1)) {
    window.resize(std::min<std::uint64_t>(buffer_bytes, size() - offset));
    file_.read(offset, window.data(), window.size());
    for (std::size_t at = window.find(magic); at != std::string::npos; at = window.find(magic, at + 1)) {
      const std::uint64_t found = offset + at;
      if (found + header_bytes > size() || !header_at(file_, found).begins_record()) continue;
      // Off a multiple of four, it is a record only if damage has shifted the file; otherwise it is some payload's.
      if (found % 4 == 0 || is_followed_by_part(file_, found)) return found;
    }
  }
  return size();
}

RecordWriter::RecordWriter(const std::string& path, const std::string& index_path)
    : path_(path), records_(files_.add(path)) {
  if (index_path == path) fail("the records and their index cannot both be written to {}", quote(path));
  if (!index_path.empty()) index_ = files_.add(index_path);
}

void RecordWriter::check_usable() const {
  files_.check_process();
  if (committed_) fail("{} has been committed, and cannot be written any more", quote(path_));
  if (broken_) fail(Fault::input_output, "cannot write {}: an earlier write failed", quote(path_));
}

void RecordWriter::write(std::string_view payload, std::optional<std::string_view> key) {
  check_usable();
  if (payload.size() >= length_limit) {
    fail("cannot write a record of {} bytes to {}: RecordIO holds less than 512 MiB in one", payload.size(),
         quote(path_));
  }
  if (key && !index_) fail("the key {} has nowhere to go: {} is written without an index", quote(*key), quote(path_));
  if (key) expect_readable_key(*key, !has_key_);
  broken_ = true;
  has_key_ = has_key_ || key.has_value();
  if (key) pending_index_.append(*key).append("\t").append(std::to_string(size_)).append("\n");
  const std::size_t before = pending_records_.size();
  append_record(pending_records_, payload);
  size_ += pending_records_.size() - before;
  if (pending_records_.size() >= buffer_bytes) drain();
  broken_ = false;
}

void RecordWriter::attach(const std::string& path, std::string_view bytes) {
  check_usable();
  const FileSet::Sink sink = files_.add(path);
  broken_ = true;
  sink(bytes);
  broken_ = false;
}

void RecordWriter::drain() {
  records_(pending_records_);
  pending_records_.clear();
  if (index_) index_(pending_index_);
  pending_index_.clear();
}

void RecordWriter::commit() {
  check_usable();
  broken_ = true;
  drain();
  files_.commit();
  committed_ = true;
}

}  // namespace mxcore
