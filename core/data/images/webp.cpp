#include <webp/decode.h>

#include <cerrno>

#include "core/base/error.h"
#include "core/data/images/codecs.h"

namespace mxcore {
namespace {

std::string_view find_exif(std::string_view bytes) {
  for (std::size_t offset = 12; offset + 8 <= bytes.size();) {
    const std::size_t length = read_number(bytes, offset + 4, 4, false);
    if (bytes.substr(offset, 4) == "EXIF") {
      const std::string_view exif = bytes.substr(offset + 8, length);
      // Some writers keep the mark that the data has in a JPEG file.
      return exif.starts_with(std::string_view("Exif\0\0", 6)) ? exif.substr(6) : exif;
    }
    offset += 8 + length + (length % 2);
  }
  return {};
}

class WebpDecoder final : public Decoder {
 public:
  explicit WebpDecoder(std::string_view bytes) : bytes_(bytes) {
    ensure(WebPInitDecoderConfig(&config_) != 0, "libwebp is of the version that its header is");
    errno = 0;
    check(WebPGetFeatures(data(), bytes_.size(), &config_.input));
    if (config_.input.has_animation != 0) fail(Fault::unsupported, "an animated WebP image cannot be read");
    header_ = {{config_.input.height, config_.input.width}, config_.input.has_alpha != 0 ? 4 : 3, find_exif(bytes)};
  }

  Picture decode(Region region, int channels) override {
    expect_whole();
    // A lossy file spends more than a bit on the modes of each block of 16x16. A lossless one can be of any size.
    constexpr int lossy = 1;
    if (config_.input.format == lossy) {
      expect_room("WebP", header_.size, header_.size.height * header_.size.width / 256 / 8, bytes_);
    }
    const Picture picture(header_.size, channels == 4 ? 4 : 3);
    config_.output.colorspace = channels == 4 ? MODE_RGBA : MODE_RGB;
    config_.output.is_external_memory = 1;
    config_.output.u.RGBA = {picture.row(0), static_cast<int>(picture.stride()),
                             static_cast<std::size_t>(picture.stride() * header_.size.height)};
    errno = 0;
    check(WebPDecode(data(), bytes_.size(), &config_));
    return picture.part(region);
  }

 private:
  const std::uint8_t* data() const { return reinterpret_cast<const std::uint8_t*>(bytes_.data()); }

  void expect_whole() const {
    if (bytes_.size() < std::size_t{8} + read_number(bytes_, 4, 4, false)) {
      fail(Fault::bad_file, "the WebP image is cut off after {} bytes", bytes_.size());
    }
  }

  void check(VP8StatusCode status) const {
    if (status == VP8_STATUS_OK) return;
    // libwebp also gives this status for a damaged alpha channel, so only malloc can tell.
    if (status == VP8_STATUS_OUT_OF_MEMORY && errno == ENOMEM) {
      fail(Fault::out_of_memory, "out of memory for a WebP image");
    }
    expect_whole();
    fail(Fault::bad_file, "the WebP image is damaged");
  }

  std::string_view bytes_;
  WebPDecoderConfig config_{};
};

}  // namespace

std::unique_ptr<Decoder> open_webp(std::string_view bytes) { return std::make_unique<WebpDecoder>(bytes); }

}  // namespace mxcore
