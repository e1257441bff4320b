#include "mxcore/image.h"

#include <memory>
#include <utility>
#include <vector>

#include "capi/src/arguments.h"
#include "capi/src/bytes_handle.h"
#include "capi/src/predictor_handle.h"
#include "capi/src/training_handles.h"
#include "core/base/thread_pool.h"
#include "core/data/images/image.h"

using namespace mxcore;
using namespace mxcore::capi;

namespace {

std::vector<ImageFile> read_images(const core_tensors* inputs) {
  std::vector<ImageFile> images;
  for (const auto& [name, tensor] : not_null(inputs, "inputs").value) {
    std::string title = name.empty() ? text("image {}", images.size()) : quote(name);
    if (tensor.dtype() != DType::uint8 || tensor.shape().rank() != 1 || !tensor.device().is_host()) {
      fail("{} is {} on {}, expected the bytes of a file: uint8 with one axis, in host memory", title, tensor.type(),
           tensor.device());
    }
    images.push_back({std::move(title), read_bytes(tensor.address(), tensor.count())});
  }
  return images;
}

Strings keys_and_values(const Options& options) {
  Strings words;
  for (const auto& [key, value] : options) words.insert(words.end(), {key, value});
  return words;
}

ImageInput image_input(const core_model* model) {
  return find_image_input(not_null(model, "model").value.symbol()).value_or(ImageInput());
}

Exclusive::Turn take(const core_iterator* iterator) { return not_null(iterator, "iterator").use.take("iterator"); }

std::optional<ImageInput> image_input(const core_iterator* iterator) {
  const auto turn = take(iterator);
  return iterator->value->image_input();
}

/// Gives out the two tensors of `rank()`, or neither.
template <class Rank>
core_status classify(core_predictor* predictor, core_tensor** classes, core_tensor** scores, const Rank& rank) {
  return guard([&] {
    if (scores != nullptr) *scores = nullptr;
    auto& best = result(classes, "classes");
    auto& their_scores = result(scores, "scores");
    const auto turn = not_null(predictor, "predictor").exclusive.take("predictor");
    const Ranking ranking = rank();
    auto first = std::make_unique<core_tensor>(ranking.classes);
    their_scores = new core_tensor(ranking.scores);
    best = first.release();
  });
}

}  // namespace

core_status core_image_decode(const void* bytes, int64_t size, const char* const* options, core_tensor** out) {
  return guard([&] {
    auto& image = result(out, "out");
    image = new core_tensor(decode_image(read_bytes(bytes, size), read_settings<DecodeOptions>(options)));
  });
}

core_status core_image_encode(const core_tensor* image, const char* const* options, core_bytes** out) {
  return guard([&] {
    auto& file = result(out, "out");
    file = new core_bytes(encode_image(not_null(image, "image").value, read_settings<EncodeOptions>(options)));
  });
}

core_status core_image_resize(const core_tensor* image, int64_t height, int64_t width, const char* const* options,
                              core_tensor** out) {
  return guard([&] {
    auto& resized = result(out, "out");
    const auto settings = read_settings<ResizeOptions>(options);
    resized = new core_tensor(resize_image(not_null(image, "image").value, height, width, settings));
  });
}

core_status core_image_pad(const core_tensor* image, const char* const* options, core_tensor** out) {
  return guard([&] {
    auto& padded = result(out, "out");
    padded = new core_tensor(pad_image(not_null(image, "image").value, read_settings<PadOptions>(options)));
  });
}

core_status core_model_with_preprocessing(const core_model* model, const char* const* options, core_model** out) {
  return guard([&] {
    auto& changed = result(out, "out");
    changed = new core_model(with_preprocessing(not_null(model, "model").value, read_options(options)));
  });
}

core_status core_model_with_class_names(const core_model* model, const char* const* names, core_model** out) {
  return guard([&] {
    auto& changed = result(out, "out");
    Strings list;
    while (names != nullptr && names[list.size()] != nullptr) list.emplace_back(names[list.size()]);
    changed = new core_model(with_class_names(not_null(model, "model").value, list));
  });
}

core_status core_model_preprocessing(const core_model* model, core_strings** options) {
  return guard([&] {
    auto& list = result(options, "options");
    list = new core_strings(keys_and_values(image_input(model).preprocessing));
  });
}

core_status core_model_class_names(const core_model* model, core_strings** names) {
  return guard([&] {
    auto& list = result(names, "names");
    list = new core_strings(image_input(model).class_names);
  });
}

core_status core_model_preprocess(const core_model* model, const core_tensors* inputs, core_tensor** out) {
  return guard([&] {
    auto& batch = result(out, "out");
    const ImageReader reader(not_null(model, "model").value);
    batch = new core_tensor(reader.read(read_images(inputs), default_threads()).tensor);
  });
}

core_status core_predictor_classify(core_predictor* predictor, const void* bytes, int64_t size, int64_t top,
                                    core_tensor** classes, core_tensor** scores) {
  return classify(predictor, classes, scores, [&] {
    const ImageFile image = {"cannot classify", read_bytes(bytes, size)};
    const Ranking ranking = predictor->value.classify({&image, 1}, top);
    const Shape shape = {ranking.classes.count()};
    return Ranking{ranking.classes.reshaped(shape), ranking.scores.reshaped(shape)};
  });
}

core_status core_predictor_classify_batch(core_predictor* predictor, const core_tensors* inputs, int64_t top,
                                          core_tensor** classes, core_tensor** scores) {
  return classify(predictor, classes, scores, [&] { return predictor->value.classify(read_images(inputs), top); });
}

core_status core_iterator_sample_count(const core_iterator* iterator, int64_t* samples) {
  return guard([&] {
    const auto turn = take(iterator);
    not_null(samples, "samples") = iterator->value->sample_count();
  });
}

core_status core_iterator_skipped(const core_iterator* iterator, int64_t* records) {
  return guard([&] {
    const auto turn = take(iterator);
    not_null(records, "records") = iterator->value->skipped();
  });
}

core_status core_iterator_preprocessing(const core_iterator* iterator, core_strings** options) {
  return guard([&] {
    auto& list = result(options, "options");
    list = new core_strings(keys_and_values(image_input(iterator).value_or(ImageInput()).preprocessing));
  });
}

core_status core_iterator_class_names(const core_iterator* iterator, core_strings** names) {
  return guard([&] {
    auto& list = result(names, "names");
    list = new core_strings(image_input(iterator).value_or(ImageInput()).class_names);
  });
}

core_status core_iterator_annotate(const core_iterator* iterator, const core_symbol* symbol, core_symbol** out) {
  return guard([&] {
    auto& annotated = result(out, "out");
    const Symbol& graph = not_null(symbol, "symbol").value;
    const std::optional<ImageInput> input = image_input(iterator);
    annotated = new core_symbol(input ? with_image_input(graph, *input) : graph);
  });
}
