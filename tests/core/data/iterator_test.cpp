#include "core/data/iterator.h"

#include <zlib.h>

#include <numeric>
#include <string>
#include <vector>

#include "core/base/file.h"
#include "core/data/tensor_iterator.h"
#include "tests/core/graph/graphs.h"
#include "tests/core/support/scratch_folder.h"

namespace mxcore {
namespace {

using namespace graphs;

std::unique_ptr<Iterator> three_rows(const Options& options, float first = 0) {
  return TensorIterator::create({{"x", Tensor::of<float>({first, 1, 10, 11, 20, 21}, {3, 2})}},
                                {{"y", Tensor::of<std::int64_t>({7, 8, 9}, {3})}}, options);
}

TEST(TensorIterator, KeepsRowsLabelsAndIdsTogether) {
  const auto iterator = three_rows({{"batch_size", "2"}, {"shuffle", "True"}, {"seed", "5"}});
  EXPECT_EQ(type_in(iterator->types().data, "x"), "float32[2, 2]");
  EXPECT_EQ(type_in(iterator->types().labels, "y"), "int64[2]");
  const std::vector<Batch> batches{iterator->next().value(), iterator->next().value()};
  EXPECT_FALSE(iterator->next());
  EXPECT_EQ(batches[1].padding, 1);
  for (const Batch& batch : batches) {
    const Reals id = batch.ids.to_vector<double>();
    EXPECT_THAT(batch.data[0].tensor.to_vector<double>(),
                ElementsAre(10 * id[0], (10 * id[0]) + 1, 10 * id[1], (10 * id[1]) + 1));
    EXPECT_THAT(batch.labels[0].tensor.to_vector<double>(), ElementsAre(7 + id[0], 7 + id[1]));
  }
}

TEST(TensorIterator, ResetStartsTheNextEpochOnlyAfterReading) {
  const auto iterator = three_rows({});
  iterator->reset();
  EXPECT_EQ(iterator->position(), (Position{0, 0}));
  iterator->next();
  EXPECT_EQ(iterator->position(), (Position{0, 1}));
  iterator->reset();
  iterator->reset();
  EXPECT_EQ(iterator->position(), (Position{1, 0}));
}

TEST(TensorIterator, IdentityFollowsTheSamplesAndTheirOrder) {
  const Options identity = three_rows({{"shuffle", "1"}})->identity();
  EXPECT_EQ(three_rows({{"shuffle", "1"}, {"batch_size", "2"}, {"num_parts", "2"}})->identity(), identity);
  EXPECT_NE(three_rows({{"shuffle", "1"}}, 0.5F)->identity(), identity);
  EXPECT_NE(three_rows({{"shuffle", "1"}, {"seed", "1"}})->identity(), identity);
  EXPECT_NE(three_rows({})->identity(), identity);
}

TEST(TensorIterator, RefusesTensorsThatAreNoSamples) {
  const auto refusal = [](const NamedTensors& data, const NamedTensors& labels) {
    return error_of([&] { TensorIterator::create(data, labels, {}); });
  };
  const Tensor three = Tensor::zeros({DType::float32, {3}});
  EXPECT_THAT(refusal({}, {}), HasSubstr("no data"));
  EXPECT_THAT(refusal({{"", three}}, {}), HasSubstr("no name"));
  EXPECT_THAT(refusal({{"x", three}}, {{"x", three}}), HasSubstr("two tensors are called \"x\""));
  EXPECT_THAT(refusal({{"x", three}}, {{"y", three.rows(0, 2)}}), HasSubstr("\"y\" has 2 rows, but \"x\" has 3"));
  EXPECT_THAT(refusal({{"x", Tensor::zeros({})}}, {}), HasSubstr("no rows"));
  EXPECT_THAT(error_of([] { three_rows({{"batchsize", "2"}}); }), HasSubstr("did you mean \"batch_size\""));
  EXPECT_THAT(error_of([] { create_iterator("NDArrayIter", {}); }), HasSubstr("made from tensors"));
}

std::string idx_bytes(const std::vector<std::uint32_t>& shape, const std::string& elements) {
  std::string bytes{0, 0, 8, static_cast<char>(shape.size())};
  for (const std::uint32_t extent : shape) {
    for (const unsigned shift : {24U, 16U, 8U, 0U}) bytes += static_cast<char>(extent >> shift);
  }
  return bytes + elements;
}

class MnistFiles : public testing::Test {
 protected:
  std::string gzipped(const std::string& bytes) const {
    const std::string path = folder_ / "packed";
    gzFile file = gzopen(path.c_str(), "wb");
    gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
    gzclose(file);
    return read_file(path);
  }

  std::unique_ptr<Iterator> open(const std::string& images, const std::string& labels, Options options = {}) const {
    write_file(folder_ / "images", images);
    write_file(folder_ / "labels", labels);
    options.insert(
        {{"image", folder_ / "images"}, {"label", folder_ / "labels"}, {"batch_size", "2"}, {"shuffle", "0"}});
    return create_iterator("MNISTIter", options);
  }

  std::string refusal(const std::string& images, const std::string& labels, Fault fault = Fault::bad_file) const {
    return error_of([&] { open(images, labels); }, fault);
  }

  test::ScratchFolder folder_;
  std::string images_ = idx_bytes({3, 1, 2}, {0, 64, '\x80', '\xFF', 1, 2});
  std::string labels_ = idx_bytes({3}, {4, 9, 0});
};

TEST_F(MnistFiles, DividesBy256AndDropsThePartialBatch) {
  const std::string in_two_members = gzipped(images_.substr(0, 9)) + gzipped(images_.substr(9));
  for (const std::string& file : {images_, gzipped(images_), in_two_members, gzipped(images_) + std::string(9, 0)}) {
    const auto iterator = open(file, labels_);
    const Batch batch = iterator->next().value();
    EXPECT_EQ(type_in(iterator->types().data, "data"), "float32[2, 1, 1, 2]");
    EXPECT_EQ(type_in(iterator->types().labels, "softmax_label"), "float32[2]");
    EXPECT_EQ(to_string(batch.data[0].tensor.type()), "float32[2, 1, 1, 2]");
    EXPECT_THAT(batch.data[0].tensor.to_vector<float>(), ElementsAre(0, 0.25, 0.5, 255.0 / 256));
    EXPECT_THAT(batch.labels[0].tensor.to_vector<float>(), ElementsAre(4, 9));
    EXPECT_FALSE(iterator->next());
  }
}

TEST_F(MnistFiles, FlattensRenamesAndPads) {
  const auto iterator = open(images_, labels_, {{"flat", "1"}, {"data_name", "x"}, {"last_batch_handle", "pad"}});
  EXPECT_EQ(type_in(iterator->types().data, "x"), "float32[2, 2]");
  iterator->next();
  EXPECT_EQ(iterator->next().value().padding, 1);
}

TEST_F(MnistFiles, RefusesAFileCutAnywhere) {
  for (const std::string& file : {images_, gzipped(images_)}) {
    for (std::size_t size = 1; size < file.size(); ++size) {
      EXPECT_THAT(refusal(file.substr(0, size), labels_), HasSubstr("images\" is cut")) << size;
    }
  }
  EXPECT_THAT(refusal("", labels_), HasSubstr("is empty"));
}

TEST_F(MnistFiles, RefusesForeignDamagedAndMismatchedFiles) {
  EXPECT_THAT(refusal("<!DOCTYPE html><html>", labels_), HasSubstr("not an IDX file: it begins with \"<!DOCTYPE"));
  EXPECT_THAT(refusal(images_ + "x", labels_), HasSubstr("more bytes"));
  EXPECT_THAT(refusal(labels_, labels_), HasSubstr("expected images"));
  EXPECT_THAT(refusal(images_, images_), HasSubstr("expected labels"));
  EXPECT_THAT(refusal(labels_, images_, Fault::invalid_argument), HasSubstr("swapped"));
  EXPECT_THAT(refusal(images_, idx_bytes({2}, "ab"), Fault::invalid_argument),
              AllOf(HasSubstr("has 3 images"), HasSubstr("has 2 labels")));

  std::string of_floats = images_;
  of_floats[2] = 0x0D;
  EXPECT_THAT(refusal(of_floats, labels_, Fault::unsupported), HasSubstr("IDX type 13"));
  std::string wrong_checksum = gzipped(images_);
  ++wrong_checksum[wrong_checksum.size() - 6];
  EXPECT_THAT(refusal(wrong_checksum, labels_), HasSubstr("damaged gzip"));
  EXPECT_THAT(error_of([&] { create_iterator("MNISTIter", {{"image", folder_ / "absent"}}); }, Fault::input_output),
              HasSubstr("absent\": no such file"));
}

TEST_F(MnistFiles, BelievesNoHugeHeader) {
  const std::string terabytes = idx_bytes({0xFFFFFFFF, 1000, 1000}, "abc");
  EXPECT_THAT(refusal(terabytes, labels_), HasSubstr("which its 19 cannot hold"));
  EXPECT_THAT(refusal(gzipped(idx_bytes({4}, "abc")), labels_), HasSubstr("only 3 follow"));
  EXPECT_THAT(refusal(idx_bytes({1U << 29U, 1U << 29U, 0}, ""), labels_), HasSubstr("its header gives"));
  EXPECT_THAT(refusal(gzipped(terabytes), labels_), HasSubstr("cannot hold"));
  EXPECT_THAT(refusal(idx_bytes({0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF}, ""), labels_), HasSubstr("its header gives"));
}

TEST(MnistIterator, ReadsTheExampleDataByItsUnpackedName) {
  const auto iterator = create_iterator("mnistiter", {{"image", "examples/data/t10k-images-idx3-ubyte"},
                                                      {"label", "examples/data/t10k-labels-idx1-ubyte"},
                                                      {"batch_size", "5"},
                                                      {"shuffle", "False"}});
  EXPECT_EQ(iterator->length(), 200);
  const Batch batch = iterator->next().value();
  EXPECT_THAT(batch.labels[0].tensor.to_vector<float>(), ElementsAre(9, 2, 1, 1, 6));
  const Reals pixels = batch.data[0].tensor.rows(0, 1).to_vector<double>();
  EXPECT_EQ(std::accumulate(pixels.begin(), pixels.end(), 0.0) * 256, 33456);  // By Python's gzip and sum.
}

}  // namespace
}  // namespace mxcore
