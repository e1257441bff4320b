#include "core/optimize/states_file.h"

#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/formats/claimed_type.h"

namespace mxcore {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers and elements are stored as they are in memory");

constexpr std::string_view magic = "MXCSTATE";
constexpr std::uint64_t format_version = 1;
constexpr std::size_t number_bytes = sizeof(std::uint64_t);

/// MXNet pickles a dict or a tuple. Protocols from 2 on announce themselves, and the older ones open with a mark.
bool is_pickle(std::string_view start) {
  const bool announced = start.size() >= 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5;
  return announced || start.starts_with("(dp") || start.starts_with("((dp") || start.starts_with("}q");
}

/// Looks at the start alone, so that a large file of another kind is not read.
void expect_states_file(const InputFile& file) {
  std::string start(std::min<std::uint64_t>(file.size(), magic.size() + (3 * number_bytes)), '\0');
  file.read(0, start.data(), start.size());
  if (is_pickle(start)) {
    fail(Fault::unsupported,
         "{} is MXNet's pickled optimizer state, which cannot be read; load the weights alone, and set the "
         "optimizer's begin_num_update to continue a schedule",
         quote(file.path()));
  }
  if (!start.starts_with(magic.substr(0, start.size()))) {
    fail(Fault::bad_file, "{} is not a \".states\" file: it begins with {}", quote(file.path()), quote(start));
  }
  if (start.size() < magic.size() + (3 * number_bytes)) {
    fail(Fault::bad_file, "{} is cut: it has only {} bytes", quote(file.path()), start.size());
  }
}

}  // namespace

void Checksum::add(std::string_view bytes) {
  if (bytes.empty()) return;  // zlib takes a null pointer as a request to start again.
  size += bytes.size();
  crc = crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

void SectionWriter::number(std::uint64_t value) { bytes_.append(reinterpret_cast<const char*>(&value), sizeof value); }

void SectionWriter::string(std::string_view value) {
  number(value.size());
  bytes_ += value;
}

void SectionWriter::tensor(const Tensor& value) {
  number(static_cast<std::uint64_t>(value.dtype()));
  count(value.shape().rank());
  for (const std::int64_t extent : value.shape()) count(extent);
  const Tensor host = value.device().is_host() ? value : value.clone(cpu());
  string({static_cast<const char*>(host.address()), host.bytes()});
}

void SectionReader::refuse(std::string_view cause) const {
  fail(Fault::bad_file, "{} is damaged: {}", quote(path_), cause);
}

std::string_view SectionReader::take(std::uint64_t size) {
  if (size > bytes_.size()) refuse("a section is shorter than its contents");
  const std::string_view taken = bytes_.substr(0, size);
  bytes_.remove_prefix(size);
  return taken;
}

std::uint64_t SectionReader::number() {
  std::uint64_t value = 0;
  std::memcpy(&value, take(sizeof value).data(), sizeof value);
  return value;
}

std::int64_t SectionReader::count() {
  const std::uint64_t value = number();
  // Half the range leaves room to go on counting.
  if (value > std::numeric_limits<std::int64_t>::max() / 2) refuse("a count is out of range");
  return static_cast<std::int64_t>(value);
}

Tensor SectionReader::tensor() {
  const std::optional<DType> dtype = dtype_from_code(count());
  const std::int64_t rank = count();
  if (!dtype || rank > max_rank) refuse("a tensor has no valid type");
  TensorType type{*dtype, {}};
  for (std::int64_t axis = 0; axis < rank; ++axis) type.shape.push_back(count());
  const std::string_view elements = string();
  if (claimed_bytes(type) != elements.size()) refuse("a tensor's size is not that of its type");
  Tensor result = Tensor::empty(type);
  std::memcpy(result.address(), elements.data(), elements.size());
  return result;
}

void write_states(const ByteSink& sink, std::span<const Section> sections) {
  Checksum checksum;
  const auto write = [&](std::string_view bytes) {
    checksum.add(bytes);
    sink(bytes);
  };
  write(magic);
  SectionWriter header;
  header.number(format_version);
  header.number(sections.size());
  write(header.bytes());
  for (const Section& section : sections) {
    SectionWriter heading;
    heading.string(section.tag);
    heading.number(section.essential ? 1 : 0);
    heading.number(section.contents.bytes().size());
    write(heading.bytes());
    write(section.contents.bytes());
  }
  SectionWriter trailer;
  trailer.number(checksum.crc);
  sink(trailer.bytes());
}

StatesFile::StatesFile(std::string path, std::span<const std::string_view> known_tags) : path_(std::move(path)) {
  const InputFile file(path_);
  expect_states_file(file);
  bytes_.resize(file.size());
  file.read(0, bytes_.data(), bytes_.size());

  const std::string_view covered = std::string_view(bytes_).substr(0, bytes_.size() - number_bytes);
  Checksum checksum;
  checksum.add(covered);
  if (SectionReader(std::string_view(bytes_).substr(covered.size()), path_).number() != checksum.crc) {
    fail(Fault::bad_file, "{} is cut or damaged: its checksum does not match", quote(path_));
  }

  SectionReader reader(covered.substr(magic.size()), path_);
  if (const std::uint64_t version = reader.number(); version != format_version) {
    fail(Fault::unsupported, "{} has format version {}, and this library reads version {}", quote(path_), version,
         format_version);
  }
  for (std::int64_t left = reader.count(); left > 0; --left) {
    const std::string_view tag = reader.string();
    if (reader.number() != 0 && std::ranges::find(known_tags, tag) == known_tags.end()) {
      fail(Fault::unsupported, "{} has the section {}, which takes a later version of the library", quote(path_),
           quote(tag));
    }
    sections_.push_back({tag, reader.string()});
  }
}

bool StatesFile::has(std::string_view tag) const {
  return std::ranges::find(sections_, tag, &Stored::tag) != sections_.end();
}

SectionReader StatesFile::section(std::string_view tag) const {
  const auto found = std::ranges::find(sections_, tag, &Stored::tag);
  if (found == sections_.end()) fail(Fault::bad_file, "{} has no section {}", quote(path_), quote(tag));
  return {found->contents, path_};
}

}  // namespace mxcore
