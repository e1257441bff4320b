#include "core/predict/images.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <initializer_list>
#include <limits>
#include <numeric>
#include <utility>

#include "core/base/error.h"
#include "core/base/thread_pool.h"
#include "core/graph/image_input.h"

namespace mxcore {
namespace {

ImageInput image_input_of(const Model& model) {
  if (std::optional<ImageInput> input = find_image_input(model.symbol())) return std::move(*input);
  const Strings names = model.input_names();
  if (names.size() == 1) return {names.front()};
  if (std::ranges::find(names, "data") != names.end()) return {"data"};
  fail("an image goes to a model's only input, or to \"data\", but this one has {}",
       names.empty() ? "none" : quote_all(names));
}

Preprocessor preprocessor_from(const Options& options, std::int64_t max_pixels = most_pixels) {
  Preprocessing preprocessing;
  configure(preprocessing, options);
  const Options fixed = preprocessing.for_evaluation().options();
  Strings random;
  for (const auto& [key, value] : preprocessing.options()) {
    const auto found = fixed.find(key);
    if (found == fixed.end() || found->second != value) random.push_back(key);
  }
  if (!random.empty()) fail("a model draws nothing at random, so it cannot have {} as given", quote_all(random));
  preprocessing.decoding.max_pixels = std::min(preprocessing.decoding.max_pixels, max_pixels);
  return Preprocessor(std::move(preprocessing));
}

Preprocessor stored_preprocessor(const Model& model, std::int64_t max_pixels = most_pixels) {
  const std::optional<ImageInput> input = find_image_input(model.symbol());
  if (!input || input->preprocessing.empty()) {
    fail(
        "the model does not say how an image becomes its input: attach preprocessing to it, such as data_shape, "
        "resize and mean_r");
  }
  return within([] { return "the model's preprocessing"; },
                [&] { return preprocessor_from(input->preprocessing, max_pixels); });
}

/// The model with `input`, if its graph agrees with that as far as inference can tell.
Model annotated(const Model& model, const ImageInput& input) {
  Model result(with_image_input(model.symbol(), input), model.weights());
  NamedTypes given;
  if (!input.preprocessing.empty()) {
    given.push_back({input.name, {std::nullopt, stored_preprocessor(result).batch_type(1).shape}});
  }
  const GraphTypes types =
      within([] { return "data_shape does not fit the model"; }, [&] { return model.infer(given); });
  const std::optional<Shape>& shape = types.outputs.front().type.shape;
  // A detector's rows are anchors, with a class in each.
  const bool detects = model.symbol().outputs().front().node->definition == &find_operator("MultiBoxDetection");
  const std::int64_t classes = shape && shape->rank() >= 2 && !detects ? (*shape)[1] : unknown;
  if (!input.class_names.empty() && classes != unknown && classes != std::ssize(input.class_names)) {
    fail("the number of class names is {}, but the model has {} classes", input.class_names.size(), classes);
  }
  return result;
}

bool gives_probabilities(const Node* node) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return !node->is_variable() && std::ranges::find(names, node->definition->description.name) != names.end();
  };
  while (is_one_of({"Flatten", "Reshape", "squeeze", "expand_dims", "Cast", "BlockGrad", "_copy", "mean", "Pooling"}) ||
         is_one_of({"onnx::Flatten", "onnx::Reshape", "onnx::Squeeze", "onnx::Unsqueeze", "onnx::Cast",
                    "onnx::Identity", "onnx::ReduceMean", "onnx::GlobalAveragePool", "onnx::AveragePool"})) {
    node = node->inputs.front().node.get();
  }
  if (is_one_of({"onnx::Softmax", "onnx::Sigmoid"})) return true;
  if (is_one_of({"Activation"})) return node->attributes.at("act_type") == "sigmoid";
  return is_one_of({"SoftmaxOutput", "SoftmaxActivation", "softmax", "sigmoid", "LogisticRegressionOutput"});
}

void apply_softmax(std::span<double> values) {
  const double largest = std::ranges::max(values);
  for (double& value : values) value = std::exp(value - largest);
  const double sum = std::accumulate(values.begin(), values.end(), 0.);
  for (double& value : values) value /= sum;
}

}  // namespace

Model with_preprocessing(const Model& model, const Options& options) {
  ImageInput input = image_input_of(model);
  input.preprocessing = options.empty() ? Options() : preprocessor_from(options).evaluation_options();
  return annotated(model, input);
}

Model with_class_names(const Model& model, const Strings& names) {
  ImageInput input = image_input_of(model);
  input.class_names = names;
  return annotated(model, input);
}

ImageReader::ImageReader(const Model& model, std::int64_t max_pixels)
    : preprocessor_(stored_preprocessor(model, max_pixels)) {
  input_name_ = image_input_of(model).name;
}

NamedTensor ImageReader::read(std::span<const ImageFile> images, int threads, Normalizer* normalizer) const {
  const std::int64_t rows = std::ssize(images);
  const bool as_levels = normalizer != nullptr && preprocessor_.can_leave_unnormalized();
  const Tensor batch = Tensor::empty(as_levels ? preprocessor_.levels_type(rows) : preprocessor_.batch_type(rows));
  const Tensor factors = as_levels ? Tensor::empty(preprocessor_.factors_type(rows)) : Tensor();
  std::vector<std::exception_ptr> errors(images.size());
  parallel_shares(threads, rows, [&](std::int64_t row) {
    const ImageFile& image = images[row];
    try {
      within([&] { return image.title; }, [&] { preprocessor_.run_unnormalized(image.bytes, batch, factors, row); });
    } catch (...) {
      errors[row] = std::current_exception();
    }
  });
  // The first in the list, whichever thread failed first.
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return {input_name_, as_levels ? normalizer->run(batch, factors) : batch};
}

Reals class_scores(const Model& model, const NamedTensor& output, std::int64_t images) {
  const Shape& shape = output.tensor.shape();
  if (shape.rank() < 2 || shape[0] != images || shape[1] == 0 || shape.count(2, shape.rank()) != 1) {
    fail("the model is no classifier: its output {} is {}, expected [{}, classes]", quote(output.name),
         output.tensor.type(), images);
  }
  Reals scores = output.tensor.to_vector<double>();
  if (gives_probabilities(model.symbol().outputs().front().node.get())) return scores;
  for (std::int64_t image = 0; image < images; ++image) {
    const std::span<double> row = std::span(scores).subspan(image * shape[1], shape[1]);
    if (row.size() == 1) {
      row[0] = 1 / (1 + std::exp(-row[0]));  // The softmax of a lone logit would always be 1.
    } else {
      apply_softmax(row);
    }
  }
  return scores;
}

Ranking rank_classes(const Reals& scores, std::int64_t images, std::int64_t top) {
  const std::int64_t classes = images == 0 ? 0 : std::ssize(scores) / images;
  top = std::min(top, classes);
  Ints order(static_cast<std::size_t>(classes));
  Ints best;
  Reals best_scores;
  for (std::int64_t image = 0; image < images; ++image) {
    const std::span<const double> row = std::span(scores).subspan(image * classes, classes);
    const auto rank = [&](std::int64_t label) {
      return std::pair(std::isnan(row[label]) ? std::numeric_limits<double>::infinity() : -row[label], label);
    };
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + top, {}, rank);
    for (const std::int64_t label : std::span(order).first(top)) {
      best.push_back(label);
      best_scores.push_back(row[label]);
    }
  }
  return {Tensor::of(best, {images, top}), Tensor::of(best_scores, {images, top}, DType::float32)};
}

}  // namespace mxcore
