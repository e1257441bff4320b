// Serving a model: tensors or encoded images in, results out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/lru_cache.h"
#include "core/executor/plan.h"
#include "core/executor/settings.h"
#include "core/graph/model.h"
#include "core/predict/images.h"

namespace mxcore {

struct PredictorSettings {
  void declare(Fields& fields);

  RunSettings run;
  std::int64_t max_pixels = most_pixels;
};

/// Runs a model for inference, on inputs of any shapes that fit it. All the predictors of a model share its packed
/// weights. One thread at a time may use one, and a call that fails leaves it as it was.
class Predictor {
 public:
  /// How many plans a predictor keeps, each for one set of input shapes. They share one arena.
  static constexpr std::size_t kept_plans = 32;

  explicit Predictor(Model model, const RunSettings& settings = {}, std::int64_t max_pixels = most_pixels);

  /// `inputs` are found by name, though a model's only input needs none. They may have any dtype and device, and
  /// labels among them are passed over. An RNN's first state may be left out, and is then zeros. The outputs are new
  /// tensors on the predictor's device.
  NamedTensors run(const NamedTensors& inputs);

  /// The `top` likeliest classes of each image, or all if there are fewer. The model must carry its preprocessing.
  Ranking classify(std::span<const ImageFile> images, std::int64_t top);

  /// The steps that `run` would take on inputs of these shapes.
  std::string explain(const NamedTypes& inputs);

 private:
  /// For each of the model's inputs, its position among the names that a caller gave.
  std::vector<std::size_t> match(std::span<const std::string_view> names) const;
  [[noreturn]] void fail_unknown(std::string_view name) const;
  Plan& plan_for(const std::vector<Shape>& shapes);
  Plan compile(const std::vector<Shape>& shapes) const;
  /// The input as the plan reads it, which is the tensor itself if that will do.
  Tensor staged(const Tensor& input, std::size_t index) const;

  Model model_;
  Device* device_;
  int threads_;
  KernelOptions kernels_;
  DType precision_;
  std::uint64_t seed_;
  std::int64_t max_pixels_;
  Strings input_names_;
  Strings required_names_;
  /// The variables that only training reads.
  Strings label_names_;
  Strings output_names_;
  /// Made when it is first needed.
  std::optional<ImageReader> image_reader_;
  /// Null on the CPU.
  std::unique_ptr<Normalizer> normalizer_;

  LruCache<std::vector<Shape>, Plan> plans_{kept_plans};
  Arena arena_;
  Tensor random_key_;
  /// How many runs have drawn random numbers, as Dropout does with mode "always".
  std::uint64_t random_counter_ = 0;
};

}  // namespace mxcore
