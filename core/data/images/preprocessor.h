// From an encoded image to a row of a batch. Training, validation and serving all go through here.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "core/data/images/preprocessing.h"
#include "core/tensor/tensor.h"

namespace mxcore {

/// All that a sample's random draws depend on.
struct Chance {
  std::uint64_t seed = 0;
  std::int64_t epoch = 0;
  std::int64_t record = 0;
};

/// Immutable, so threads may share it.
class Preprocessor {
 public:
  /// Checks the options, and reads the mean image.
  explicit Preprocessor(Preprocessing options);

  const Preprocessing& options() const { return options_; }
  /// What a model keeps: all chance is taken out, and the mean image itself stands in place of its path.
  Options evaluation_options() const;

  /// [rows, channels, height, width]
  TensorType batch_type(std::int64_t rows) const;
  /// Fills one row of a host tensor of that type.
  void run(std::string_view image, const Tensor& batch, std::int64_t row, Chance chance = {}) const;

  /// Whether samples are float32 that a Normalizer can finish, which they are unless there is a mean image.
  bool can_leave_unnormalized() const { return dtype_ == DType::float32 && mean_image_.empty(); }
  /// uint8, with the shape of `batch_type`.
  TensorType levels_type(std::int64_t rows) const { return {DType::uint8, batch_type(rows).shape}; }
  /// For each row and channel, the mean, gain and bias of (level - mean) * gain + bias.
  TensorType factors_type(std::int64_t rows) const { return {DType::float32, {rows, options_.channels(), 3}}; }
  /// Fills one row of host tensors of those types. If `factors` is none, it is `run`.
  void run_unnormalized(std::string_view image, const Tensor& levels, const Tensor& factors, std::int64_t row,
                        Chance chance = {}) const;

 private:
  Preprocessing options_;
  DType dtype_;
  /// As it was given; may be empty.
  std::vector<float> mean_image_;
  /// What is subtracted: for each channel a plane, or without a mean image one row.
  std::vector<float> means_;
  /// Mirroring comes after subtracting, so it turns the mean too.
  std::vector<float> mirrored_means_;
  /// One row, for when nothing is subtracted yet.
  std::vector<float> zeros_;
};

}  // namespace mxcore
