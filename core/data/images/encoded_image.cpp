#include "core/data/images/encoded_image.h"

#include <algorithm>
#include <array>

#include "core/base/error.h"

namespace mxcore {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::size_t offset;
  std::string_view bytes;
  std::string_view format;
};

constexpr Signature other_formats[] = {
    {0, "GIF8", "GIF"},
    {0, "II*\0"sv, "TIFF"},
    {0, "MM\0*"sv, "TIFF"},
    {0, "II+\0"sv, "TIFF"},
    {0, "MM\0+"sv, "TIFF"},
    {4, "ftypavi", "AVIF"},
    {4, "ftyphei", "HEIC"},
    {4, "ftyphev", "HEIC"},
    {4, "ftypmif1", "HEIF"},
    {4, "ftypmsf1", "HEIF"},
    {4, "ftypcrx", "Canon raw"},
    {4, "ftyp", "MP4 or QuickTime"},
    {4, "jP  ", "JPEG 2000"},
    {0, "\xFF\x4F\xFF\x51", "JPEG 2000"},
    {4, "JXL ", "JPEG XL"},
    {0, "\xFF\x0A", "JPEG XL"},
    {0, "8BPS", "Photoshop"},
    {0, "\0\0\1\0"sv, "ICO"},
    {0, "\x76\x2F\x31\x01", "OpenEXR"},
    {0, "#?RADIANCE", "Radiance HDR"},
    {0, "qoif", "QOI"},
    {0, "P4\n", "PBM"},
    {0, "P5\n", "PGM"},
    {0, "P6\n", "PPM"},
    {128, "DICM", "DICOM"},
    {0, "%PDF", "PDF"},
    {0, "<svg", "SVG"},
    {0, "<?xml", "SVG or other XML"},
    {0, "<!DOCTYPE", "HTML"},
    {0, "<!doctype", "HTML"},
    {0, "<html", "HTML"},
    {0, "version https://git-lfs", "Git LFS pointer"},
    {0, "\x93NUMPY", "NumPy"},
};

bool has_at(std::string_view bytes, std::size_t offset, std::string_view mark) {
  return offset <= bytes.size() && bytes.substr(offset).starts_with(mark);
}

std::unique_ptr<Decoder> open_by_content(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xD8")) return open_jpeg(bytes);
  if (bytes.starts_with("\x89PNG")) return open_png(bytes);
  if (bytes.starts_with("RIFF") && has_at(bytes, 8, "WEBP")) return open_webp(bytes);
  constexpr std::uint32_t longest_bmp_header = 124;
  if (bytes.starts_with("BM") && read_number(bytes, 14, 4, false) <= longest_bmp_header) return open_bmp(bytes);

  if (bytes.empty()) fail(Fault::bad_file, "the image is empty");
  for (const auto& [offset, mark, format] : other_formats) {
    if (has_at(bytes, offset, mark)) {
      fail(Fault::unsupported, "the image is in {} format; only JPEG, PNG, WebP and BMP can be read", format);
    }
  }
  fail(Fault::bad_file, "the {} bytes are no JPEG, PNG, WebP or BMP image: they begin with {}", bytes.size(),
       quote(bytes.substr(0, 12)));
}

/// From 1 to 8. Damaged EXIF data says nothing, since the pixels are still good.
std::size_t exif_orientation(std::string_view exif) {
  constexpr std::uint32_t orientation_tag = 0x112;
  constexpr std::uint32_t long_type = 4;
  constexpr std::size_t entry_size = 12;
  const auto number = [&](std::size_t offset, std::size_t length) -> std::size_t {
    return read_number(exif, offset, length, exif.starts_with("MM"));
  };
  const std::size_t first = number(4, 4) + 2;
  const std::size_t end = std::min(first + (number(first - 2, 2) * entry_size), exif.size());
  for (std::size_t entry = first; entry < end; entry += entry_size) {
    if (number(entry, 2) != orientation_tag) continue;
    const std::size_t value = number(entry + 8, number(entry + 2, 2) == long_type ? 4 : 2);
    if (value >= 1 && value <= 8) return value;
  }
  return 1;
}

}  // namespace

void expect_room(std::string_view format, Size size, std::int64_t needed, std::string_view bytes) {
  if (needed <= std::ssize(bytes)) return;
  fail(Fault::bad_file, "the {} image is cut off or damaged: {} bytes cannot hold one {} wide and {} high", format,
       bytes.size(), size.width, size.height);
}

EncodedImage::EncodedImage(std::string_view bytes, const DecodeRules& rules) : decoder_(open_by_content(bytes)) {
  check_pixel_count(decoder_->header().size, rules.max_pixels);
  constexpr std::array<Orientation, 8> orientations = {{{false, false, false},
                                                        {false, false, true},
                                                        {false, true, true},
                                                        {false, true, false},
                                                        {true, false, false},
                                                        {true, true, false},
                                                        {true, true, true},
                                                        {true, false, true}}};
  if (rules.exif_orientation) orientation_ = orientations[exif_orientation(decoder_->header().exif) - 1];
}

Size EncodedImage::size() const {
  const Size stored = decoder_->header().size;
  return orientation_.swaps_axes ? Size{stored.width, stored.height} : stored;
}

Picture EncodedImage::decode(Region region, int channels) {
  const Size stored = decoder_->header().size;
  if (orientation_.swaps_axes) region = {region.left, region.top, {region.size.width, region.size.height}};
  if (orientation_.reverses_rows) region.top = stored.height - region.top - region.size.height;
  if (orientation_.reverses_columns) region.left = stored.width - region.left - region.size.width;
  return upright(with_channels(decoder_->decode(region, channels), channels));
}

Picture EncodedImage::upright(const Picture& stored) const {
  const auto [swaps_axes, reverses_rows, reverses_columns] = orientation_;
  if (!swaps_axes && !reverses_rows && !reverses_columns) return stored;
  const auto [height, width] = stored.size();
  const int channels = stored.channels();
  const std::uint8_t* const origin =
      stored.row(reverses_rows ? height - 1 : 0) + (reverses_columns ? (width - 1) * channels : 0);
  std::int64_t down = reverses_rows ? -stored.stride() : stored.stride();
  std::int64_t across = reverses_columns ? -channels : channels;
  if (swaps_axes) std::swap(down, across);

  Picture result(swaps_axes ? Size{width, height} : stored.size(), channels);
  for (std::int64_t y = 0; y < result.size().height; ++y) {
    std::uint8_t* to = result.row(y);
    for (std::int64_t x = 0; x < result.size().width; ++x) {
      const std::uint8_t* const from = origin + (y * down) + (x * across);
      for (int channel = 0; channel < channels; ++channel) *to++ = from[channel];
    }
  }
  return result;
}

}  // namespace mxcore
