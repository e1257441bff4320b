#include <atomic>
#include <fstream>
#include <iterator>
#include <thread>

#include "tests/capi/owned.h"
#include "tests/core/support/scratch_folder.h"

namespace owned {
namespace {

using mxcore::test::ScratchFolder;
using testing::ElementsAre;
using testing::HasSubstr;
using ModelApi = NoLeaks;

const char* const tiny = "tests/data/formats/tiny";
const char* const tiny_params = "tests/data/formats/tiny-0003.params";

std::string bytes_in(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// The scores of a batch of two.
std::vector<float> scores_in(const core_tensors* tensors, const char* name) {
  Tensor tensor;
  std::vector<float> scores(6);
  EXPECT_TRUE(ok(core_tensors_find(tensors, name, tensor.out())));
  EXPECT_TRUE(ok(core_tensor_read(tensor, scores.data(), CORE_FLOAT32, std::ssize(scores))));
  return scores;
}

void make_inputs(const std::vector<int64_t>& shape, Tensors& inputs) {
  Tensor data;
  ASSERT_TRUE(ok(core_tensor_create(CORE_FLOAT32, shape.data(), std::ssize(shape), nullptr, data.out())));
  ASSERT_TRUE(ok(core_tensors_create(inputs.out())));
  ASSERT_TRUE(ok(core_tensors_append(inputs, "data", data)));
}

/// Frees the model once it has its predictor.
void expect_output_of_mxnet(Model& model) {
  Predictor predictor;
  ASSERT_TRUE(ok(core_predictor_create(model, nullptr, predictor.out())));
  model.reset();
  Tensors recorded;
  Tensor data;
  Tensors inputs;
  Tensors outputs;
  ASSERT_TRUE(ok(core_tensors_load("tests/data/formats/tiny-run.nd", recorded.out())));
  ASSERT_TRUE(ok(core_tensors_find(recorded, "data", data.out())));
  ASSERT_TRUE(ok(core_tensors_create(inputs.out())));
  ASSERT_TRUE(ok(core_tensors_append(inputs, nullptr, data)));
  ASSERT_TRUE(ok(core_predictor_run(predictor, inputs, outputs.out())));
  predictor.reset();
  EXPECT_THAT(scores_in(outputs, "softmax_output"),
              testing::Pointwise(testing::FloatNear(1e-6), scores_in(recorded, "output")));
}

TEST_F(ModelApi, LoadsAndPredicts) {
  Model model;
  ASSERT_TRUE(ok(core_model_load(tiny, nullptr, model.out())));
  EXPECT_THAT(listed(core_model_inputs, model), ElementsAre("data"));
  expect_output_of_mxnet(model);
}

TEST_F(ModelApi, GoesThroughOnnxAndBack) {
  const ScratchFolder folder;
  const std::string path = folder / "model.onnx";
  Model original;
  Model back;
  ASSERT_TRUE(ok(core_model_load(tiny, nullptr, original.out())));
  ASSERT_TRUE(ok(core_model_save(original, path.c_str(), nullptr)));
  ASSERT_TRUE(ok(core_model_load(path.c_str(), nullptr, back.out())));
  expect_output_of_mxnet(back);
}

std::string bytes_of(const core_model* model) {
  Bytes bytes;
  const void* data = nullptr;
  int64_t size = 0;
  EXPECT_TRUE(ok(core_model_to_bytes(model, bytes.out())));
  EXPECT_TRUE(ok(core_bytes_get(bytes, &data, &size)));
  return {static_cast<const char*>(data), static_cast<std::size_t>(size)};
}

TEST_F(ModelApi, BytesKeepTheWeights) {
  Model loaded;
  Model copy;
  ASSERT_TRUE(ok(core_model_load(tiny, nullptr, loaded.out())));
  const std::string bytes = bytes_of(loaded);
  ASSERT_TRUE(ok(core_model_from_bytes(bytes.data(), std::ssize(bytes), copy.out())));
  expect_output_of_mxnet(copy);
}

TEST_F(ModelApi, BytesKeepPreprocessingAndClassNames) {
  Symbol data;
  Symbol means;
  Tensors no_weights;
  Model plain;
  Model prepared;
  Model named;
  Model copy;
  const char* const options[] = {"data_shape", "(3, 4, 4)", "mean_r", "7", nullptr};
  const char* const names[] = {"cat", "dog", "caf\xc3\xa9", nullptr};
  const char* const axes[] = {"axis", "(2, 3)", nullptr};
  ASSERT_TRUE(ok(core_symbol_variable("data", nullptr, data.out())));
  const core_symbol* const inputs[] = {data};
  ASSERT_TRUE(ok(core_symbol_apply("mean", "means", inputs, 1, axes, means.out())));
  ASSERT_TRUE(ok(core_tensors_create(no_weights.out())));
  ASSERT_TRUE(ok(core_model_create(means, no_weights, plain.out())));
  ASSERT_TRUE(ok(core_model_with_preprocessing(plain, options, prepared.out())));
  ASSERT_TRUE(ok(core_model_with_class_names(prepared, names, named.out())));
  const std::string bytes = bytes_of(named);
  ASSERT_TRUE(ok(core_model_from_bytes(bytes.data(), std::ssize(bytes), copy.out())));
  EXPECT_THAT(listed(core_model_class_names, copy), ElementsAre(names[0], names[1], names[2]));
  EXPECT_THAT(listed(core_model_preprocessing, copy), testing::IsSupersetOf({"data_shape", "mean_r"}));
  EXPECT_EQ(listed(core_model_preprocessing, copy), listed(core_model_preprocessing, named));
  EXPECT_EQ(bytes_of(copy), bytes);
}

TEST_F(ModelApi, CutForeignAndNewerBytesAreRefused) {
  Model model;
  Model copy;
  ASSERT_TRUE(ok(core_model_load(tiny, nullptr, model.out())));
  std::string bytes = bytes_of(model);
  for (int64_t size = 0; size < std::ssize(bytes); size += 7) {
    ASSERT_EQ(core_model_from_bytes(bytes.data(), size, copy.out()), CORE_BAD_FILE) << size;
  }
  const std::string params = bytes_in(tiny_params);
  EXPECT_EQ(core_model_from_bytes(params.data(), std::ssize(params), copy.out()), CORE_BAD_FILE);
  EXPECT_THAT(core_last_error(), HasSubstr("do not begin as a model's bytes do"));
  bytes[8] = 2;
  EXPECT_EQ(core_model_from_bytes(bytes.data(), std::ssize(bytes), copy.out()), CORE_UNSUPPORTED);
  EXPECT_THAT(core_last_error(), HasSubstr("version 2"));
}

TEST_F(ModelApi, NoWriteToAWeightReachesAModel) {
  Model loaded;
  Symbol symbol;
  Tensors weights;
  Model created;
  ASSERT_TRUE(ok(core_model_load(tiny, nullptr, loaded.out())));
  ASSERT_TRUE(ok(core_model_symbol(loaded, symbol.out())));
  ASSERT_TRUE(ok(core_model_weights(loaded, weights.out())));
  ASSERT_TRUE(ok(core_model_create(symbol, weights, created.out())));
  Tensor bias;
  const float others[] = {9, 0, -9};
  ASSERT_TRUE(ok(core_tensors_find(weights, "fc_bias", bias.out())));
  ASSERT_TRUE(ok(core_tensor_write(bias, others, CORE_FLOAT32, 3)));
  expect_output_of_mxnet(loaded);
  expect_output_of_mxnet(created);
}

TEST_F(ModelApi, SavesTheBytesThatItRead) {
  const ScratchFolder folder;
  const std::string bytes = bytes_in(tiny_params);
  Tensors arrays;
  ASSERT_TRUE(ok(core_tensors_load_bytes(bytes.data(), std::ssize(bytes), arrays.out())));
  ASSERT_TRUE(ok(core_tensors_save(arrays, (folder / "arrays.nd").c_str())));
  EXPECT_EQ(bytes_in(folder / "arrays.nd"), bytes);

  Model model;
  const char* const fifth[] = {"epoch", "5", nullptr};
  ASSERT_TRUE(ok(core_model_load(tiny_params, nullptr, model.out())));
  ASSERT_TRUE(ok(core_model_save(model, (folder / "net").c_str(), fifth)));
  EXPECT_EQ(bytes_in(folder / "net-0005.params"), bytes);
  EXPECT_TRUE(ok(core_model_load((folder / "net").c_str(), fifth, model.out())));
}

// mxnet#4354
TEST_F(ModelApi, AWrongCallSaysWhyAndLeavesTheHandlesWorking) {
  Model model;
  Predictor predictor;
  Tensors inputs;
  Tensors outputs;
  const char* const misspelt[] = {"epochs", "3", nullptr};
  const char* const negative[] = {"epoch", "-1", nullptr};
  EXPECT_TRUE(refused(core_model_load(tiny, misspelt, model.out()), "did you mean \"epoch\""));
  EXPECT_TRUE(refused(core_model_load(tiny, negative, model.out()), "at least 0"));
  EXPECT_TRUE(refused(core_model_load(nullptr, nullptr, model.out()), "\"path\" is NULL"));
  EXPECT_TRUE(refused(core_model_load("absent/net", nullptr, model.out()), "absent/net", CORE_IO_ERROR));
  EXPECT_TRUE(refused(core_predictor_create(nullptr, nullptr, predictor.out()), "\"model\" is NULL"));
  EXPECT_TRUE(refused(core_tensors_load_bytes(nullptr, 8, outputs.out()), "\"bytes\" is NULL"));
  EXPECT_TRUE(refused(core_tensors_load_bytes(nullptr, 0, outputs.out()), "empty", CORE_BAD_FILE));

  ASSERT_TRUE(ok(core_model_load(tiny, nullptr, model.out())));
  const char* const elsewhere[] = {"device", "gpu:99", nullptr};
  EXPECT_TRUE(refused(core_predictor_create(model, elsewhere, predictor.out()), "gpu:99", CORE_DEVICE_ERROR));
  ASSERT_TRUE(ok(core_predictor_create(model, nullptr, predictor.out())));
  make_inputs({1, 3, 8, 8}, inputs);
  EXPECT_TRUE(refused(core_predictor_run(predictor, inputs, outputs.out()), "node \"conv\" (Convolution)"));
  EXPECT_TRUE(refused(core_predictor_run(nullptr, inputs, outputs.out()), "\"predictor\" is NULL"));
  EXPECT_TRUE(refused(core_predictor_run(predictor, nullptr, outputs.out()), "\"inputs\" is NULL"));
  make_inputs({1, 2, 8, 8}, inputs);
  EXPECT_TRUE(ok(core_predictor_run(predictor, inputs, outputs.out())));

  Types types;
  const int64_t shape[] = {1, 2, 8, 8};
  ASSERT_TRUE(ok(core_types_create(types.out())));
  ASSERT_TRUE(ok(core_types_append(types, "data", CORE_UNKNOWN, shape, 4)));
  EXPECT_THAT(listed(core_predictor_explain, predictor, types), ElementsAre(HasSubstr("conv")));
}

// mxnet#19591
TEST_F(ModelApi, APathMayHaveSpacesChineseAndAnEmoji) {
  const ScratchFolder folder;
  const std::string prefix = folder / "网 🙂";
  Model model;
  EXPECT_TRUE(refused(core_model_load(prefix.c_str(), nullptr, model.out()), prefix, CORE_IO_ERROR));
  ASSERT_TRUE(ok(core_model_load(tiny, nullptr, model.out())));
  ASSERT_TRUE(ok(core_model_save(model, prefix.c_str(), nullptr)));
  EXPECT_EQ(bytes_in(prefix + "-0000.params"), bytes_in(tiny_params));
  ASSERT_TRUE(ok(core_model_load(prefix.c_str(), nullptr, model.out())));
  expect_output_of_mxnet(model);
}

TEST_F(ModelApi, ASecondThreadOnOnePredictorIsRefused) {
  Model model;
  Predictor predictor;
  Tensors inputs;
  ASSERT_TRUE(ok(core_model_load(tiny, nullptr, model.out())));
  ASSERT_TRUE(ok(core_predictor_create(model, nullptr, predictor.out())));
  make_inputs({4, 2, 128, 128}, inputs);
  std::atomic<bool> collided = false;
  const auto run_until_collision = [&] {
    for (int round = 0; round < 10000 && !collided; ++round) {
      Tensors outputs;
      const core_status status = core_predictor_run(predictor, inputs, outputs.out());
      if (status == CORE_OK) continue;
      EXPECT_TRUE(refused(status, "in use by another thread"));
      collided = true;
    }
  };
  std::thread other(run_until_collision);
  run_until_collision();
  other.join();
  EXPECT_TRUE(collided);
  Tensors outputs;
  EXPECT_TRUE(ok(core_predictor_run(predictor, inputs, outputs.out())));
}

TEST_F(ModelApi, RoundsOfCreateRunAndFreeLeaveNothing) {
  Model model;
  ASSERT_TRUE(ok(core_model_load(tiny, nullptr, model.out())));
  constexpr int64_t rounds = 300;
  int64_t halfway = 0;
  for (int64_t round = 0; round < rounds; ++round) {
    if (round == rounds / 2) halfway = core_memory_in_use();
    Predictor predictor;
    Tensors inputs;
    Tensors outputs;
    make_inputs({1 + (round % 3), 2, 3 + (round * 7 % 19), 3 + (round * 5 % 17)}, inputs);
    ASSERT_TRUE(ok(core_predictor_create(model, nullptr, predictor.out())));
    ASSERT_TRUE(ok(core_predictor_run(predictor, inputs, outputs.out())));
  }
  EXPECT_EQ(core_memory_in_use(), halfway);
}

}  // namespace
}  // namespace owned
