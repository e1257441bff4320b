// The `.states` file: tagged sections under one checksum. docs/checkpoints.md gives the layout.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/array_file.h"
#include "core/tensor/tensor.h"

namespace mxcore {

/// The size and the CRC-32 of some bytes.
struct Checksum {
  void add(std::string_view bytes);
  bool operator==(const Checksum&) const = default;

  std::uint64_t size = 0;
  std::uint64_t crc = 0;
};

/// Builds the contents of a section.
class SectionWriter {
 public:
  void number(std::uint64_t value);
  /// Of something that is never negative.
  void count(std::int64_t value) { number(static_cast<std::uint64_t>(value)); }
  void string(std::string_view value);
  /// From any device.
  void tensor(const Tensor& value);

  std::string_view bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

/// Reads what SectionWriter wrote. Anything that does not fit fails with Fault::bad_file before it is allocated.
class SectionReader {
 public:
  /// Both `bytes` and `path`, which is for messages, outlive the reader.
  SectionReader(std::string_view bytes, std::string_view path) : bytes_(bytes), path_(path) {}

  std::uint64_t number();
  std::int64_t count();
  std::string_view string() { return take(number()); }
  /// In host memory.
  Tensor tensor();
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  std::string_view take(std::uint64_t size);

  std::string_view bytes_;
  std::string_view path_;
};

struct Section {
  std::string_view tag;
  SectionWriter contents;
  /// Whether a reader that does not know the tag must refuse the file, rather than pass over the section.
  bool essential = false;
};

void write_states(const ByteSink& sink, std::span<const Section> sections);

/// A file that has been read whole and has passed its checksum.
class StatesFile {
 public:
  /// A cut, damaged or foreign file fails with Fault::bad_file. MXNet's pickled state, a later version, and an
  /// essential section that is not among `known_tags` fail with Fault::unsupported.
  StatesFile(std::string path, std::span<const std::string_view> known_tags);
  StatesFile(const StatesFile&) = delete;
  StatesFile& operator=(const StatesFile&) = delete;

  const std::string& path() const { return path_; }
  bool has(std::string_view tag) const;
  /// Fails if there is no such section. The reader refers to this object.
  SectionReader section(std::string_view tag) const;

 private:
  struct Stored {
    std::string_view tag;
    std::string_view contents;
  };

  std::string path_;
  std::string bytes_;
  std::vector<Stored> sections_;
};

}  // namespace mxcore
