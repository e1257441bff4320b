// Image files: decoded whole and in part, and made into a sample.
#include <algorithm>
#include <array>
#include <optional>

#include "core/data/images/codecs.h"
#include "core/data/images/encoded_image.h"
#include "core/data/images/preprocessor.h"
#include "tests/fuzz/bytes.h"
#include "tests/fuzz/sample_images.h"
#include "tests/fuzz/target.h"

namespace mxcore::fuzz {
namespace {

/// More would only make each run slower.
DecodeRules rules() { return {.max_pixels = 1 << 16}; }

std::optional<Picture> decoded(std::string_view input, int channels, std::optional<Region> region = std::nullopt) {
  std::optional<Picture> picture;
  attempt_reading([&] {
    EncodedImage image(input, rules());
    picture = image.decode(region.value_or(Region{0, 0, image.size()}), channels);
  });
  return picture;
}

bool have_same_pixels(const Picture& left, const Picture& right) {
  if (left.size() != right.size()) return false;
  for (std::int64_t y = 0; y < left.size().height; ++y) {
    if (!std::equal(left.row(y), left.row(y) + (left.size().width * left.channels()), right.row(y))) return false;
  }
  return true;
}

int channels_for(std::string_view input) { return std::array{1, 3, 4}[input.size() % 3]; }

bool follow_image(std::string_view input) {
  const std::optional<Picture> whole = decoded(input, channels_for(input));
  if (whole) {
    const auto [height, width] = whole->size();
    const Region region = {height / 2, width / 3, {(height + 3) / 4, (width + 1) / 2}};
    const std::optional<Picture> part = decoded(input, channels_for(input), region);
    expect(part && have_same_pixels(*part, whole->part(region)), "a part has the pixels that it has in the whole");
  }
  static const Preprocessor preprocessor = [] {
    Preprocessing options;
    configure(options, {{"data_shape", "(3, 6, 5)"}, {"resize", "8"}});
    options.decoding = rules();
    return Preprocessor(options);
  }();
  const Tensor batch = Tensor::empty(preprocessor.batch_type(1));
  return attempt_reading([&] { preprocessor.run(input, batch, 0); }) && whole;
}

bool run_jpeg(std::string_view input) {
  if (!input.starts_with("\xFF\xD8") || !follow_image(input)) return false;
  // A byte after the end marker leaves the Huffman code to libjpeg, which so judges our own reader.
  const std::optional<Picture> theirs = decoded(std::string(input) + '\0', channels_for(input));
  expect(!theirs || have_same_pixels(*theirs, *decoded(input, channels_for(input))), "libjpeg gives the same pixels");
  return true;
}

/// libpng would refuse nearly any change for its checksum, so each chunk gets the true one.
bool run_png(std::string_view input) {
  std::string bytes(input);
  for (std::size_t chunk = 8; chunk + 12 <= bytes.size();) {
    const std::size_t end = chunk + 8 + read_number(bytes, chunk, 4, true);
    if (end + 4 > bytes.size()) break;
    const std::string reversed = number_bytes(crc_of(bytes.substr(chunk + 4, end - chunk - 4)), 4);
    bytes.replace(end, 4, std::string(reversed.rbegin(), reversed.rend()));
    chunk = end + 4;
  }
  return input.starts_with("\x89PNG") && follow_image(bytes);
}

}  // namespace

Targets image_targets() {
  return {{"bmp", [] { return sample_images(".bmp"); },
           [](std::string_view input) { return input.starts_with("BM") && follow_image(input); }},
          {"jpeg", [] { return sample_images(".jpg"); }, run_jpeg},
          {"png", [] { return sample_images(".png"); }, run_png},
          {"webp", [] { return sample_images(".webp"); },
           [](std::string_view input) { return input.starts_with("RIFF") && follow_image(input); }}};
}

}  // namespace mxcore::fuzz
