// The file formats, behind one interface.
#pragma once

#include <csetjmp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/data/images/picture.h"

namespace mxcore {

struct ImageHeader {
  /// As stored, before any EXIF orientation.
  Size size;
  /// 4 with alpha, else 3 in colour, else 1.
  int channels = 0;
  /// The EXIF data, from its TIFF header on; may be empty.
  std::string_view exif;
  /// Whether colour is decoded faster with a fourth channel than without.
  bool prefers_four_channels = false;
};

/// One file whose header has been read. It refers to the file's bytes.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  const ImageHeader& header() const { return header_; }
  /// Called at most once. The result has `channels` channels where that costs nothing, and otherwise the file's own.
  virtual Picture decode(Region region, int channels) = 0;

 protected:
  ImageHeader header_;
};

std::unique_ptr<Decoder> open_jpeg(std::string_view bytes);
std::unique_ptr<Decoder> open_png(std::string_view bytes);
std::unique_ptr<Decoder> open_webp(std::string_view bytes);
std::unique_ptr<Decoder> open_bmp(std::string_view bytes);

std::string encode_jpeg(const Picture& picture, int quality);
std::string encode_png(const Picture& picture, int compression);

/// The number in up to four bytes at `offset`. Bytes past the end count as zeros.
inline std::uint32_t read_number(std::string_view bytes, std::size_t offset, std::size_t length, bool big_endian) {
  std::uint32_t number = 0;
  for (std::size_t index = 0; index < length; ++index) {
    const std::size_t place = offset + (big_endian ? index : length - 1 - index);
    number = (number << 8U) | (place < bytes.size() ? static_cast<std::uint8_t>(bytes[place]) : 0U);
  }
  return number;
}

/// Fails with Fault::bad_file if an image of this size takes at least `needed` bytes, and its file has fewer.
/// Decoders call it before they allocate, so that a few bytes cannot claim a gigabyte.
void expect_room(std::string_view format, Size size, std::int64_t needed, std::string_view bytes);

/// Runs calls of a C library that reports failure by a jump to `escape`. The jump runs no destructors, so `calls`
/// must make no object that has one.
template <class Calls>
[[nodiscard]] bool completes(std::jmp_buf& escape, const Calls& calls) {
  if (setjmp(escape) != 0) return false;  // NOLINT(modernize-avoid-setjmp-longjmp): exceptions must not cross C.
  calls();
  return true;
}

}  // namespace mxcore
