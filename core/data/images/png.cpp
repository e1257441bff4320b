#include <png.h>

#include <array>
#include <cstring>
#include <utility>

#include "core/base/error.h"
#include "core/data/images/codecs.h"
#include "core/formats/deflate.h"

namespace mxcore {
namespace {

/// libpng's error handler. Its warnings are all about chunks that hold no pixels.
struct Errors {
  [[noreturn]] static void stop(png_structp state, png_const_charp message) {
    auto& self = *static_cast<Errors*>(png_get_error_ptr(state));
    std::string_view(message).copy(self.message.data(), self.message.size() - 1);
    std::longjmp(self.escape, 1);  // NOLINT(modernize-avoid-setjmp-longjmp): see `completes`.
  }
  static void ignore(png_structp /*state*/, png_const_charp /*message*/) {}

  std::jmp_buf escape{};
  std::array<char, 200> message{};
};

/// The chunk may follow the pixels, where libpng would find it too late.
std::string_view find_exif(std::string_view bytes) {
  for (std::size_t offset = 8; offset + 12 <= bytes.size();) {
    const std::size_t length = read_number(bytes, offset, 4, true);
    if (bytes.substr(offset + 4, 4) == "eXIf") return bytes.substr(offset + 8, length);
    offset += length + 12;
  }
  return {};
}

class PngDecoder final : public Decoder {
 public:
  explicit PngDecoder(std::string_view bytes) : bytes_(bytes) {}
  ~PngDecoder() override { png_destroy_read_struct(&state_, &info_, nullptr); }

  void read_header() {
    call([&] {
      state_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, &errors_, Errors::stop, Errors::ignore);
      info_ = png_create_info_struct(state_);
    });
    if (info_ == nullptr) fail(Fault::out_of_memory, "out of memory for a PNG image");
    call([&] {
      png_set_read_fn(state_, this, supply);
      png_set_keep_unknown_chunks(state_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);  // All but those that hold pixels.
      png_read_info(state_, info_);
    });
    const unsigned colour_type = png_get_color_type(state_, info_);
    const bool has_alpha =
        (colour_type & PNG_COLOR_MASK_ALPHA) != 0 || png_get_valid(state_, info_, PNG_INFO_tRNS) != 0;
    header_ = {{png_get_image_height(state_, info_), png_get_image_width(state_, info_)},
               has_alpha                                   ? 4
               : (colour_type & PNG_COLOR_MASK_COLOR) != 0 ? 3
                                                           : 1,
               find_exif(bytes_)};
  }

  Picture decode(Region region, int /*channels*/) override {
    const auto row_bytes = static_cast<std::int64_t>(png_get_rowbytes(state_, info_));
    expect_room("PNG", header_.size, header_.size.height * row_bytes / greatest_inflation, bytes_);
    int passes = 1;
    call([&] {
      png_set_expand(state_);
      png_set_strip_16(state_);
      passes = png_set_interlace_handling(state_);
      png_read_update_info(state_, info_);
    });
    const Picture picture(header_.size, png_get_channels(state_, info_));
    call([&] {
      for (int pass = 0; pass < passes; ++pass) {
        for (std::int64_t y = 0; y < header_.size.height; ++y) png_read_row(state_, picture.row(y), nullptr);
      }
    });
    return picture.part(region);
  }

 private:
  static void supply(png_structp state, png_bytep to, std::size_t count) {
    auto& self = *static_cast<PngDecoder*>(png_get_io_ptr(state));
    self.ran_out_ = count > self.bytes_.size() - self.offset_;
    if (self.ran_out_) png_error(state, "");
    std::memcpy(to, self.bytes_.data() + self.offset_, count);
    self.offset_ += count;
  }

  template <class Calls>
  void call(const Calls& calls) {
    if (completes(errors_.escape, calls)) return;
    if (ran_out_) fail(Fault::bad_file, "the PNG image is cut off after {} bytes", bytes_.size());
    fail(Fault::bad_file, "the PNG image is damaged: {}", errors_.message.data());
  }

  std::string_view bytes_;
  std::size_t offset_ = 0;
  bool ran_out_ = false;
  Errors errors_;
  png_structp state_ = nullptr;
  png_infop info_ = nullptr;
};

struct Output {
  static void append(png_structp state, png_bytep from, std::size_t count) noexcept {
    auto& self = *static_cast<Output*>(png_get_io_ptr(state));
    try {
      self.bytes.append(reinterpret_cast<const char*>(from), count);
    } catch (const std::bad_alloc&) {
      self.complete = false;
    }
  }

  std::string bytes;
  bool complete = true;
  png_structp state = nullptr;
  png_infop info = nullptr;
};

}  // namespace

std::unique_ptr<Decoder> open_png(std::string_view bytes) {
  auto decoder = std::make_unique<PngDecoder>(bytes);
  decoder->read_header();
  return decoder;
}

std::string encode_png(const Picture& picture, int compression) {
  constexpr std::array colour_types = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
  Errors errors;
  Output output;
  const bool encoded = completes(errors.escape, [&] {
    output.state = png_create_write_struct(PNG_LIBPNG_VER_STRING, &errors, Errors::stop, Errors::ignore);
    output.info = png_create_info_struct(output.state);
    output.complete = output.info != nullptr;
    if (!output.complete) return;
    png_set_write_fn(output.state, &output, Output::append, [](png_structp /*state*/) {});
    png_set_compression_level(output.state, compression);
    png_set_IHDR(output.state, output.info, static_cast<png_uint_32>(picture.size().width),
                 static_cast<png_uint_32>(picture.size().height), 8, colour_types[picture.channels() - 1],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(output.state, output.info);
    for (std::int64_t y = 0; y < picture.size().height; ++y) png_write_row(output.state, picture.row(y));
    png_write_end(output.state, nullptr);
  });
  png_destroy_write_struct(&output.state, &output.info);
  if (!encoded) fail("the image cannot be stored as PNG: {}", errors.message.data());
  if (!output.complete) fail(Fault::out_of_memory, "out of memory for a PNG image");
  return std::move(output.bytes);
}

}  // namespace mxcore
