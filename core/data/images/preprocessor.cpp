#include "core/data/images/preprocessor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/base/error.h"
#include "core/data/images/augment.h"
#include "core/data/images/mean_image.h"

namespace mxcore {

Preprocessor::Preprocessor(Preprocessing options)
    : options_(std::move(options)), dtype_(*dtype_from_name(options_.dtype.value_or("float32"))) {
  options_.check();
  const std::int64_t width = options_.size().width;
  if (options_.mean_img.empty()) {
    for (int channel = 0; channel < options_.channels(); ++channel) {
      means_.insert(means_.end(), width, static_cast<float>(options_.means[channel]));
    }
  } else {
    mean_image_ = within([] { return "mean_img"; },
                         [&] { return read_mean_image(options_.mean_img, Shape(options_.data_shape)); });
    means_ = mean_image_;
  }
  if (dtype_ != DType::float32) {
    for (float& mean : means_) mean = dtype_ == DType::int8 ? std::round(mean) : 0;
  }
  zeros_.resize(static_cast<std::size_t>(width));
  mirrored_means_ = means_;
  for (auto row = mirrored_means_.begin(); row != mirrored_means_.end(); row += width) std::reverse(row, row + width);
}

Options Preprocessor::evaluation_options() const {
  Preprocessing fixed = options_.for_evaluation();
  if (!mean_image_.empty()) fixed.mean_img = spell_mean_image(mean_image_);
  return fixed.options();
}

TensorType Preprocessor::batch_type(std::int64_t rows) const {
  return {dtype_, {rows, options_.channels(), options_.size().height, options_.size().width}};
}

void Preprocessor::run(std::string_view image, const Tensor& batch, std::int64_t row, Chance chance) const {
  run_unnormalized(image, batch, {}, row, chance);
}

void Preprocessor::run_unnormalized(std::string_view image, const Tensor& levels, const Tensor& factors,
                                    std::int64_t row, Chance chance) const {
  const int channels = options_.channels();
  Draws draws(chance.seed, chance.epoch, chance.record);
  Canvas canvas(image, options_.decoding, channels);
  change_geometry(canvas, options_, draws);
  change_colour(canvas, options_, draws);
  const bool mirrored = options_.mirror || (options_.rand_mirror && draws.coin());
  const double contrast = draws.around(1, options_.max_random_contrast);
  const double illumination = draws.around(0, options_.max_random_illumination);

  const auto [height, width] = options_.size();
  const std::size_t plane_bytes = height * width * size_of(levels.dtype());
  const std::vector<float>& means = mirrored ? mirrored_means_ : means_;
  const bool reverses_colours = options_.decoding.channel_order == "bgr" && channels >= 3;
  Planes planes{levels.dtype(), channels};
  for (int channel = 0; channel < channels; ++channel) {
    Plane& plane = planes.channels[channel];
    const int place = reverses_colours && channel < 3 ? 2 - channel : channel;
    plane.elements = static_cast<std::byte*>(levels.address()) + (((row * channels) + place) * plane_bytes);
    plane.mean = &means[means.size() / channels * channel];
    plane.mean_stride = mean_image_.empty() ? 0 : width;
    if (dtype_ != DType::float32) continue;
    plane.gain = static_cast<float>(contrast * options_.scale / options_.deviations[channel]);
    plane.bias = static_cast<float>(illumination * options_.scale / options_.deviations[channel]);
    if (!factors) continue;
    std::ranges::copy(std::array{*plane.mean, plane.gain, plane.bias},
                      &factors.elements<float>()[((row * channels) + place) * 3]);
    plane = {plane.elements, zeros_.data()};
  }
  canvas.write(mirrored, planes);
}

}  // namespace mxcore
