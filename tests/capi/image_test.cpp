#include <cstdint>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "tests/capi/owned.h"

namespace owned {
namespace {

using testing::ElementsAre;

constexpr int64_t height = 20;
constexpr int64_t width = 30;
/// tests/python/test_image_iterator.py expects the same of the same records, as every release must.
const std::vector<uint32_t> stream_checksums = {0x854C2A46, 0x64165954};

void extend_crc32(uint32_t& checksum, const void* bytes, std::size_t size) {
  checksum = ~checksum;
  for (std::size_t index = 0; index < size; ++index) {
    checksum ^= static_cast<const uint8_t*>(bytes)[index];
    for (int bit = 0; bit < 8; ++bit) checksum = (checksum >> 1U) ^ (checksum % 2 * 0xEDB88320);
  }
  checksum = ~checksum;
}

std::vector<uint8_t> pixels_of(int number) {
  std::vector<uint8_t> pixels(height * width * 3);
  for (std::size_t index = 0; index < pixels.size(); ++index) pixels[index] = (index * index / 7 + number) % 251;
  return pixels;
}

std::string string_of(const core_bytes* bytes) {
  const void* data = nullptr;
  int64_t size = 0;
  EXPECT_TRUE(ok(core_bytes_get(bytes, &data, &size)));
  return {static_cast<const char*>(data), static_cast<std::size_t>(size)};
}

std::string png_of(std::vector<uint8_t> pixels) {
  const int64_t shape[] = {height, width, 3};
  const char* options[] = {"format", "png", nullptr};
  Tensor image;
  Bytes file;
  EXPECT_TRUE(ok(core_tensor_wrap(pixels.data(), CORE_UINT8, shape, 3, nullptr, nullptr, image.out())));
  EXPECT_TRUE(ok(core_image_encode(image, options, file.out())));
  return string_of(file);
}

template <class T>
std::vector<T> elements(const core_tensor* tensor, core_dtype dtype, int64_t count) {
  std::vector<T> values(static_cast<std::size_t>(count));
  EXPECT_TRUE(ok(core_tensor_read(tensor, values.data(), dtype, count)));
  return values;
}

class ImageRecords : public NoLeaks {
 public:
  ~ImageRecords() override { std::filesystem::remove(path_); }

 protected:
  void SetUp() override {
    Writer writer;
    Tensor label;
    ASSERT_TRUE(ok(core_record_writer_create(path_.c_str(), nullptr, writer.out())));
    ASSERT_TRUE(ok(core_tensor_create(CORE_FLOAT32, nullptr, 0, nullptr, label.out())));
    for (int number = 0; number < 23; ++number) {
      const std::string image = png_of(pixels_of(number));
      Bytes record;
      ASSERT_TRUE(ok(core_image_record_pack(label, number, 0, image.data(), std::ssize(image), record.out())));
      const std::string payload = string_of(record);
      int64_t offset = 0;
      ASSERT_TRUE(ok(core_record_writer_write(writer, nullptr, payload.data(), std::ssize(payload), &offset)));
    }
    ASSERT_TRUE(ok(core_record_writer_commit(writer)));
  }

  void open(const char* threads, Iterator& iterator) const {
    // clang-format off
    const char* options[] = {
        "path_imgrec", path_.c_str(), "data_shape", "(3, 12, 17)", "batch_size", "5", "shuffle", "1", "seed", "7",
        "random_resized_crop", "1", "min_random_area", "0.1", "max_aspect_ratio", "0.25", "rand_mirror", "1",
        "mean_r", "123.68", "std_g", "57.12", "preprocess_threads", threads, nullptr};
    // clang-format on
    ASSERT_TRUE(ok(core_iterator_create("ImageRecordIter", options, iterator.out())));
  }

  /// Goes through at most `batches` batches of the epoch.
  static uint32_t checksum_of(core_iterator* iterator, uint32_t checksum = 0, int batches = 100) {
    for (Batch batch; batches-- > 0 && ok(core_iterator_next(iterator, batch.out())) && batch != nullptr;) {
      Tensors data;
      Tensor images;
      EXPECT_TRUE(ok(core_batch_data(batch, data.out())));
      EXPECT_TRUE(ok(core_tensors_find(data, "data", images.out())));
      const std::vector<float> values = elements<float>(images, CORE_FLOAT32, 5 * 3 * 12 * 17);
      extend_crc32(checksum, values.data(), values.size() * sizeof(float));
    }
    return checksum;
  }

 private:
  std::string path_ = testing::TempDir() + "mxcore images " + std::to_string(std::random_device()()) + ".rec";
};

// libffcv/ffcv#392
TEST_F(ImageRecords, TwoEpochsAreThoseOfPythonAtAnyThreadCount) {
  for (const char* threads : {"1", "2", "8"}) {
    Iterator iterator;
    open(threads, iterator);
    EXPECT_EQ(checksum_of(iterator), stream_checksums[0]);
    ASSERT_TRUE(ok(core_iterator_reset(iterator)));
    EXPECT_EQ(checksum_of(iterator), stream_checksums[1]);
  }
}

TEST_F(ImageRecords, AnotherIteratorResumesAtAnyBatch) {
  for (int given = 0; given <= 5; ++given) {
    Iterator stopped;
    Iterator resumed;
    open("2", stopped);
    open("8", resumed);
    const uint32_t begun = checksum_of(stopped, 0, given);
    int64_t epoch = 0;
    int64_t sample = 0;
    ASSERT_TRUE(ok(core_iterator_position(stopped, &epoch, &sample)));
    ASSERT_TRUE(ok(core_iterator_seek(resumed, epoch, sample)));
    EXPECT_EQ(checksum_of(resumed, begun), stream_checksums[0]);
    ASSERT_TRUE(ok(core_iterator_reset(resumed)));
    EXPECT_EQ(checksum_of(resumed), stream_checksums[1]);
  }
}

TEST_F(ImageRecords, AModelOfTheAnnotatedGraphClassifiesAFile) {
  Iterator iterator;
  open("1", iterator);
  int64_t samples = 0;
  ASSERT_TRUE(ok(core_iterator_sample_count(iterator, &samples)));
  EXPECT_EQ(samples, 23);

  // Its logits are the channels' means.
  Symbol data;
  Symbol means;
  Symbol annotated;
  const char* attributes[] = {"axis", "(2, 3)", nullptr};
  ASSERT_TRUE(ok(core_symbol_variable("data", nullptr, data.out())));
  const core_symbol* inputs[] = {data};
  ASSERT_TRUE(ok(core_symbol_apply("mean", "means", inputs, 1, attributes, means.out())));
  ASSERT_TRUE(ok(core_iterator_annotate(iterator, means, annotated.out())));
  Tensors weights;
  Model unnamed;
  Model model;
  const char* names[] = {"red", "green", "blue", nullptr};
  ASSERT_TRUE(ok(core_tensors_create(weights.out())));
  ASSERT_TRUE(ok(core_model_create(annotated, weights, unnamed.out())));
  ASSERT_TRUE(ok(core_model_with_class_names(unnamed, names, model.out())));
  EXPECT_THAT(listed(core_model_class_names, model), ElementsAre("red", "green", "blue"));
  EXPECT_THAT(listed(core_model_preprocessing, model),
              ElementsAre("data_shape", "(3, 12, 17)", "mean_r", "123.68", "resize", "19", "std_g", "57.12"));

  std::vector<uint8_t> pixels;
  for (int pixel = 0; pixel < height * width; ++pixel) pixels.insert(pixels.end(), {125, 0, 3});
  const std::string file = png_of(pixels);
  Predictor predictor;
  Tensor classes;
  Tensor scores;
  ASSERT_TRUE(ok(core_predictor_create(model, nullptr, predictor.out())));
  ASSERT_TRUE(ok(core_predictor_classify(predictor, file.data(), std::ssize(file), 2, classes.out(), scores.out())));
  EXPECT_THAT(elements<int64_t>(classes, CORE_INT64, 2), ElementsAre(2, 0));
  // The softmax of 1.32, 0 and 3.
  EXPECT_THAT(elements<float>(scores, CORE_FLOAT32, 2), testing::Pointwise(testing::FloatNear(1e-4), {0.8090, 0.1508}));

  EXPECT_TRUE(refused(core_predictor_classify(predictor, file.data(), 50, 2, classes.out(), scores.out()), "cut off",
                      CORE_BAD_FILE));
  EXPECT_TRUE(classes == nullptr && scores == nullptr);
  EXPECT_TRUE(refused(core_predictor_classify(predictor, nullptr, 9, 2, classes.out(), scores.out()), "\"bytes\""));
  EXPECT_TRUE(refused(core_predictor_classify_batch(nullptr, weights, 2, classes.out(), scores.out()), "predictor"));

  const char* const lowered[] = {"max_pixels", "9", nullptr};
  Predictor wary;
  ASSERT_TRUE(ok(core_predictor_create(model, lowered, wary.out())));
  EXPECT_TRUE(refused(core_predictor_classify(wary, file.data(), std::ssize(file), 2, classes.out(), scores.out()),
                      "more than the limit of 9 pixels", CORE_UNSUPPORTED));
}

class Images : public NoLeaks {};

// mxnet#11242
TEST_F(Images, APictureKeepsItsAxesAndItsColours) {
  const std::string file = png_of(pixels_of(0));
  Tensor image;
  ASSERT_TRUE(ok(core_image_decode(file.data(), std::ssize(file), nullptr, image.out())));
  const int64_t* shape = nullptr;
  int64_t rank = 0;
  ASSERT_TRUE(ok(core_tensor_shape(image, &shape, &rank)));
  EXPECT_THAT(std::vector(shape, shape + rank), ElementsAre(height, width, 3));
  EXPECT_EQ(elements<uint8_t>(image, CORE_UINT8, height * width * 3), pixels_of(0));
  EXPECT_TRUE(refused(core_image_decode("GIF89a", 6, nullptr, image.out()), "GIF", CORE_UNSUPPORTED));
}

}  // namespace
}  // namespace owned
