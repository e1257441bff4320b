#include "core/formats/zip_archive.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "core/base/error.h"
#include "core/formats/deflate.h"

namespace mxcore {
namespace {

constexpr std::uint64_t end_bytes = 22;
constexpr std::uint64_t locator_bytes = 20;
constexpr std::uint64_t wide_end_bytes = 56;
constexpr std::uint64_t entry_bytes = 46;
constexpr std::uint64_t header_bytes = 30;
constexpr std::uint64_t longest_comment = 0xFFFF;
/// In a field of 32 bits: the number is in the entry's 64-bit extension.
constexpr std::uint64_t elsewhere = 0xFFFFFFFF;

[[noreturn]] void fail_damaged(std::string_view why) {
  fail(Fault::bad_file, "the zip archive is cut short or damaged: {}", why);
}

/// A little-endian number of `width` bytes.
std::uint64_t number_at(std::string_view bytes, std::uint64_t offset, std::size_t width) {
  if (offset + width > bytes.size()) fail_damaged("a record ends early");
  std::uint64_t value = 0;
  std::memcpy(&value, bytes.data() + offset, width);
  return value;
}

struct Archive {
  std::string bytes(std::uint64_t offset, std::uint64_t count) const {
    expect_inside(offset, count);
    std::string result(count, '\0');
    read(offset, result.data(), result.size());
    return result;
  }

  void expect_inside(std::uint64_t offset, std::uint64_t count) const {
    if (offset > size || count > size - offset) {
      fail_damaged(text("it has {} bytes, but refers to {} from byte {}", size, count, offset));
    }
  }

  const ReadAt& read;
  std::uint64_t size;
};

std::string read_directory(const Archive& archive) {
  const std::uint64_t tail_size = std::min(archive.size, locator_bytes + end_bytes + longest_comment);
  const std::string tail = archive.bytes(archive.size - tail_size, tail_size);
  const std::size_t end = tail_size < end_bytes ? std::string::npos : tail.rfind("PK\x05\x06", tail_size - end_bytes);
  if (end == std::string::npos) fail_damaged("it does not end in a directory");
  if (end < locator_bytes || tail.compare(end - locator_bytes, 4, "PK\x06\x07") != 0) {
    return archive.bytes(number_at(tail, end + 16, 4), number_at(tail, end + 12, 4));
  }
  const std::string wide_end = archive.bytes(number_at(tail, end - locator_bytes + 8, 8), wide_end_bytes);
  if (!wide_end.starts_with("PK\x06\x06")) fail_damaged("its 64-bit directory is not where it says");
  return archive.bytes(number_at(wide_end, 48, 8), number_at(wide_end, 40, 8));
}

/// The 64-bit extension lists just those numbers that did not fit their fields.
void read_wide_numbers(std::string_view extensions, ZipMember& member) {
  while (extensions.size() >= 4) {
    const std::string_view body = extensions.substr(4, number_at(extensions, 2, 2));
    if (number_at(extensions, 0, 2) == 1) {
      std::uint64_t offset = 0;
      for (std::uint64_t* const number : {&member.size, &member.stored_size, &member.offset}) {
        if (*number != elsewhere) continue;
        *number = number_at(body, offset, 8);
        offset += 8;
      }
      return;
    }
    extensions.remove_prefix(4 + body.size());
  }
}

/// Takes the first entry off the directory.
ZipMember read_entry(const Archive& archive, std::string_view& directory) {
  if (!directory.starts_with("PK\x01\x02")) fail_damaged("its directory is malformed");
  const std::uint64_t name_size = number_at(directory, 28, 2);
  const std::uint64_t extensions_size = number_at(directory, 30, 2);
  const std::uint64_t whole = entry_bytes + name_size + extensions_size + number_at(directory, 32, 2);
  if (whole > directory.size()) fail_damaged("its directory ends early");
  const std::uint64_t method = number_at(directory, 10, 2);
  ZipMember member{.name = std::string(directory.substr(entry_bytes, name_size)),
                   .offset = number_at(directory, 42, 4),
                   .stored_size = number_at(directory, 20, 4),
                   .is_deflated = method == Z_DEFLATED,
                   .size = number_at(directory, 24, 4),
                   .checksum = static_cast<std::uint32_t>(number_at(directory, 16, 4))};
  if ((number_at(directory, 8, 2) & 1U) != 0 || (method != 0 && !member.is_deflated)) {
    fail(Fault::unsupported, "the member {} is encrypted, or compressed otherwise than by deflate", quote(member.name));
  }
  read_wide_numbers(directory.substr(entry_bytes + name_size, extensions_size), member);
  directory.remove_prefix(whole);

  const std::string header = archive.bytes(member.offset, header_bytes);
  if (!header.starts_with("PK\x03\x04")) fail_damaged(text("the member {} is not where it says", quote(member.name)));
  member.offset += header_bytes + number_at(header, 26, 2) + number_at(header, 28, 2);
  archive.expect_inside(member.offset, member.stored_size);
  if (member.is_deflated ? member.size / greatest_inflation > member.stored_size : member.size != member.stored_size) {
    fail_damaged(text("the {} bytes of {} cannot hold {}", member.stored_size, quote(member.name), member.size));
  }
  return member;
}

/// Members that shared their bytes could unpack a small file to any size.
void expect_apart(std::vector<ZipMember> members) {
  std::ranges::sort(members, {}, &ZipMember::offset);
  for (std::size_t index = 1; index < members.size(); ++index) {
    if (members[index - 1].offset + members[index - 1].stored_size >= members[index].offset) {
      fail_damaged(text("the members {} and {} overlap", quote(members[index - 1].name), quote(members[index].name)));
    }
  }
}

}  // namespace

std::vector<ZipMember> list_zip(const ReadAt& read, std::uint64_t size) {
  const Archive archive{read, size};
  const std::string directory = read_directory(archive);
  std::vector<ZipMember> members;
  for (std::string_view left = directory; !left.empty();) members.push_back(read_entry(archive, left));
  expect_apart(members);
  return members;
}

struct ZipReader::Inflater {
  Inflater() {
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) fail(Fault::out_of_memory, "there is no memory to inflate with");
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream); }

  z_stream stream{};
  std::array<unsigned char, 1 << 16> input{};
};

ZipReader::ZipReader(const ReadAt& read, ZipMember member)
    : read_(read),
      member_(std::move(member)),
      inflater_(member_.is_deflated ? std::make_unique<Inflater>() : nullptr) {}

ZipReader::~ZipReader() = default;

void ZipReader::read(void* to, std::size_t bytes) {
  ensure(bytes <= member_.size - given_, "no more is read than a member has");
  if (bytes == 0) return;
  auto* const first = static_cast<unsigned char*>(to);
  if (inflater_) {
    inflate_into(first, bytes);
  } else {
    read_(member_.offset + given_, to, bytes);
  }
  checksum_ = static_cast<std::uint32_t>(crc32_z(checksum_, first, bytes));
  given_ += bytes;
  if (given_ == member_.size && checksum_ != member_.checksum) fail_damaged("its checksum is wrong");
}

void ZipReader::inflate_into(unsigned char* to, std::size_t bytes) {
  z_stream& stream = inflater_->stream;
  stream.next_out = to;
  while (stream.next_out != to + bytes) {
    if (stream.avail_in == 0) {
      stream.next_in = inflater_->input.data();
      stream.avail_in =
          static_cast<uInt>(std::min<std::uint64_t>(inflater_->input.size(), member_.stored_size - taken_));
      read_(member_.offset + taken_, stream.next_in, stream.avail_in);
      taken_ += stream.avail_in;
    }
    stream.avail_out = static_cast<uInt>(std::min<std::ptrdiff_t>(to + bytes - stream.next_out, 1 << 30));
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && (status != Z_STREAM_END || stream.next_out != to + bytes)) {
      fail_damaged("its compressed bytes do not give its contents");
    }
  }
}

}  // namespace mxcore
