#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "core/base/error.h"
#include "core/data/images/codecs.h"

namespace mxcore {
namespace {

constexpr std::size_t file_header_size = 14;
/// OS/2's header, with 16-bit extents and three bytes for each colour of the palette.
constexpr std::size_t short_header_size = 12;
/// The masks follow the common header of 40 bytes, and longer headers have them in the same place.
constexpr std::size_t masks_offset = file_header_size + 40;

enum class Coding : std::uint8_t { plain = 0, runs_of_8 = 1, runs_of_4 = 2, masks = 3, masks_with_alpha = 6 };

class BmpDecoder final : public Decoder {
 public:
  explicit BmpDecoder(std::string_view bytes) : bytes_(bytes) {
    const std::size_t header_size = field(file_header_size, 4);
    const bool is_short = header_size == short_header_size;
    const std::int64_t width = static_cast<std::int32_t>(is_short ? field(18, 2) : field(18, 4));
    const std::int64_t height = static_cast<std::int32_t>(is_short ? field(20, 2) : field(22, 4));
    if (width <= 0 || height == 0) fail(Fault::bad_file, "the BMP image is damaged: it is {} by {}", width, height);
    top_down_ = height < 0;
    bits_ = field(is_short ? 24 : 28, 2);
    read_coding(header_size < 40 ? 0 : field(30, 4));
    if (bits_ <= 8) {
      const std::size_t colours = header_size < 40 ? 0 : field(46, 4);
      read_palette(file_header_size + header_size, colours, is_short ? 3 : 4);
    } else {
      read_masks(header_size);
    }
    const auto is_grey = [](const Colour& colour) { return colour[0] == colour[1] && colour[1] == colour[2]; };
    const bool grey = bits_ <= 8 && std::ranges::all_of(palette_, is_grey);
    header_ = {{std::abs(height), width}, masks_[3] != 0 ? 4 : grey ? 1 : 3};
  }

  Picture decode(Region region, int /*channels*/) override {
    const bool has_runs = coding_ == Coding::runs_of_8 || coding_ == Coding::runs_of_4;
    return (has_runs ? read_runs(field(10, 4)) : read_rows(field(10, 4))).part(region);
  }

 private:
  using Colour = std::array<std::uint8_t, 3>;

  void require(std::size_t end) const {
    if (end > bytes_.size()) fail(Fault::bad_file, "the BMP image is cut off after {} bytes", bytes_.size());
  }

  std::uint32_t field(std::size_t offset, std::size_t length) const {
    require(offset + length);
    return read_number(bytes_, offset, length, false);
  }

  void read_coding(std::uint32_t code) {
    const bool known_depth = bits_ == 24 || (std::has_single_bit(bits_) && bits_ <= 32);
    const bool known_coding = code == 0 || (code == 1 && bits_ == 8) || (code == 2 && bits_ == 4) ||
                              ((code == 3 || code == 6) && bits_ >= 16);
    if (!known_depth || !known_coding) {
      fail(Fault::unsupported, "a BMP image with {} bits a pixel and compression {} cannot be read", bits_, code);
    }
    coding_ = static_cast<Coding>(code);
  }

  void read_palette(std::size_t offset, std::size_t colours, std::size_t entry_size) {
    const std::size_t most = std::size_t{1} << bits_;
    const std::size_t pixels_offset = field(10, 4);
    for (std::size_t index = 0; index < (colours == 0 ? most : std::min(colours, most)); ++index) {
      if (offset + entry_size > pixels_offset) break;
      for (std::size_t channel = 0; channel < 3; ++channel) {
        palette_[index][channel] = static_cast<std::uint8_t>(field(offset + 2 - channel, 1));
      }
      offset += entry_size;
    }
  }

  void read_masks(std::size_t header_size) {
    if (coding_ == Coding::plain) {
      masks_ = bits_ == 16 ? decltype(masks_){0x7C00, 0x3E0, 0x1F} : decltype(masks_){0xFF0000, 0xFF00, 0xFF};
      return;
    }
    const std::size_t count = coding_ == Coding::masks_with_alpha || header_size >= 56 ? 4 : 3;
    for (std::size_t channel = 0; channel < count; ++channel) masks_[channel] = field(masks_offset + (4 * channel), 4);
  }

  std::uint8_t* pixel(const Picture& picture, std::int64_t line, std::int64_t x) const {
    return picture.row(top_down_ ? line : header_.size.height - 1 - line) + (x * header_.channels);
  }

  void paint(std::uint8_t* to, std::uint32_t value) const {
    for (int channel = 0; channel < header_.channels; ++channel) {
      const std::uint64_t mask = masks_[channel];
      if (bits_ <= 8) {
        to[channel] = palette_[value][channel];
      } else if (mask == 0) {
        to[channel] = 0;
      } else if (const int shift = std::countr_zero(mask); mask >> shift == 0xFF) {
        to[channel] = static_cast<std::uint8_t>(value >> shift);
      } else {
        to[channel] = static_cast<std::uint8_t>((((value & mask) * 255) + (mask / 2)) / mask);
      }
    }
  }

  /// Pixel `index` of those that are packed from `offset` on, the leftmost in the highest bits.
  std::uint32_t packed(std::size_t offset, std::size_t index) const {
    const std::size_t bit = index * bits_;
    if (bits_ >= 8) return field(offset + (bit / 8), bits_ / 8);
    return (field(offset + (bit / 8), 1) >> (8 - bits_ - (bit % 8))) & ((1U << bits_) - 1);
  }

  Picture read_rows(std::size_t offset) const {
    const auto [height, width] = header_.size;
    const std::size_t stride = ((width * bits_) + 31) / 32 * 4;
    require(offset + ((height - 1) * stride) + (((width * bits_) + 7) / 8));
    Picture picture(header_.size, header_.channels);
    for (std::int64_t line = 0; line < height; ++line, offset += stride) {
      for (std::int64_t x = 0; x < width; ++x) paint(pixel(picture, line, x), packed(offset, x));
    }
    return picture;
  }

  /// Pixels that the runs pass over are black.
  Picture read_runs(std::size_t offset) const {
    const auto [height, width] = header_.size;
    // Two bytes paint at most 255 pixels. They can pass over any number, but no real file leaves so many out.
    constexpr std::int64_t most_passed_over = 1 << 22;
    expect_room("BMP", header_.size, ((height * width) - most_passed_over) / 128, bytes_);
    Picture picture(header_.size, header_.channels);
    std::fill(picture.row(0), picture.row(height), 0);
    std::int64_t line = 0;
    std::int64_t x = 0;
    const auto put = [&](std::uint32_t value) {
      if (x < width) paint(pixel(picture, line, x++), value);
    };
    while (line < height) {
      const std::size_t count = field(offset, 1);
      const std::size_t code = field(offset + 1, 1);
      offset += 2;
      if (count > 0) {
        for (std::size_t index = 0; index < count; ++index) put(packed(offset - 1, index % (8 / bits_)));
      } else if (code == 0) {  // The end of a line.
        ++line;
        x = 0;
      } else if (code == 1) {  // The end of the image.
        break;
      } else if (code == 2) {  // A move.
        x += field(offset, 1);
        line += field(offset + 1, 1);
        offset += 2;
      } else {  // That many pixels as they are, padded to a pair of bytes.
        for (std::size_t index = 0; index < code; ++index) put(packed(offset, index));
        offset += ((code * bits_) + 15) / 16 * 2;
      }
    }
    return picture;
  }

  std::string_view bytes_;
  std::size_t bits_ = 0;
  Coding coding_ = Coding::plain;
  bool top_down_ = false;
  std::array<Colour, 256> palette_{};
  std::array<std::uint32_t, 4> masks_{};
};

}  // namespace

std::unique_ptr<Decoder> open_bmp(std::string_view bytes) { return std::make_unique<BmpDecoder>(bytes); }

}  // namespace mxcore
