// Serving a model that carries its preprocessing: encoded images in, classes out.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/data/images/normalizer.h"
#include "core/data/images/preprocessor.h"
#include "core/graph/model.h"

namespace mxcore {

/// A model with the same weights. `options` are those of a Preprocessing that draws nothing, or empty for none.
/// Fails unless the model runs on the samples that they give.
Model with_preprocessing(const Model& model, const Options& options);
/// The same for the names of the classes. Fails if they are not as many as the model is known to have.
Model with_class_names(const Model& model, const Strings& names);

struct ImageFile {
  /// How a message about it begins.
  std::string title;
  std::string_view bytes;
};

/// Makes a model's input from encoded images, by the code that an iterator uses.
class ImageReader {
 public:
  /// Fails if the model has no preprocessing. The lower of `max_pixels` and the model's own limit holds.
  explicit ImageReader(const Model& model, std::int64_t max_pixels = most_pixels);

  /// In host memory, or on the device of `normalizer` if there is one that can do its part.
  NamedTensor read(std::span<const ImageFile> images, int threads, Normalizer* normalizer = nullptr) const;

 private:
  std::string input_name_;
  Preprocessor preprocessor_;
};

/// Both are [images, top], the best first.
struct Ranking {
  Tensor classes;
  Tensor scores;
};

/// The scores of all the classes for each of `images` images, one after another. `output` is the model's first, and
/// unless it holds probabilities, it goes through a softmax.
Reals class_scores(const Model& model, const NamedTensor& output, std::int64_t images);

/// `scores` is [images, classes]. Of equal scores, the lower class comes first.
Ranking rank_classes(const Reals& scores, std::int64_t images, std::int64_t top);

}  // namespace mxcore
