#include "core/train/trainer.h"

#include <array>
#include <cmath>

#include "tests/core/support/deferred_device.h"
#include "tests/core/support/scratch_folder.h"
#include "tests/core/train/training_run.h"

namespace mxcore {
namespace {

using namespace graphs;
using test::deferred_device;
using testing::DoubleNear;
using testing::Pointwise;

Tensor floats(const Reals& values, const Shape& shape) { return Tensor::of(values, shape, DType::float32); }

Reals weight_of(const Trainer& trainer, std::string_view name) {
  return find_tensor(trainer.model().weights(), name)->to_vector<double>();
}

/// y = w * x + b from w = 1 and b = 0, on squared error, at rate 0.5.
Trainer line(const Options& weight_attributes = {}, Options options = {}, const Strings& fixed = {}) {
  const Symbol product =
      node("FullyConnected", "fc", {var("x"), var("fc_weight", weight_attributes)}, {{"num_hidden", "1"}});
  options.emplace("learning_rate", "0.5");
  return {node("LinearRegressionOutput", "loss", {product, var("y")}),
          {{shaped("x", {2, 1})}, {shaped("y", {2})}},
          {{"arg:fc_weight", floats({1}, {1, 1})}, {"fc_bias", floats({0}, {1})}, {"unused", floats({0}, {1})}},
          nullptr,
          std::make_shared<Optimizer>("sgd", options),
          {.fixed = fixed}};
}

/// Its errors are 1 and -2, so the mean gradients are -1.5 for w and -0.5 for b.
Batch two_points(std::int64_t padding = 0) {
  return make_batch({{"x", floats({1, 2}, {2, 1})}}, {{"y", floats({0, 4}, {2})}}, padding);
}

TEST(Trainer, StepsAlongTheMeanGradientAndMeasuresBeforeTheUpdate) {
  Trainer trainer = line();
  Metric error("mse", {});
  trainer.step(two_points(), std::array{&error});
  EXPECT_THAT(weight_of(trainer, "fc_weight"), ElementsAre(1.75));
  EXPECT_THAT(weight_of(trainer, "fc_bias"), ElementsAre(0.25));
  EXPECT_THAT(trainer.outputs()[0].tensor.to_vector<double>(), ElementsAre(1, 2));
  EXPECT_EQ(error.value(), 2.5);
  EXPECT_EQ(trainer.steps(), 1);
}

TEST(Trainer, TakesBatchesOfOtherSizesAndDtypes) {
  Trainer trainer = line();
  trainer.step(make_batch({{"x", Tensor::of<double>({2}, {1, 1})}}, {{"y", Tensor::of<std::int64_t>({4}, {1})}}));
  EXPECT_THAT(weight_of(trainer, "fc_weight"), ElementsAre(3));
  trainer.evaluate(make_batch({{"x", floats({0, 1, 2}, {3, 1})}}, {}));
  EXPECT_THAT(trainer.outputs()[0].tensor.to_vector<double>(), ElementsAre(1, 4, 7));
}

TEST(Trainer, NeitherTrainsOnPaddedRowsNorMeasuresThem) {
  Trainer trainer = line();
  Metric error("mse", {});
  trainer.step(two_points(1), std::array{&error});
  EXPECT_THAT(weight_of(trainer, "fc_weight"), ElementsAre(0.5));
  EXPECT_THAT(trainer.outputs()[0].tensor.to_vector<double>(), ElementsAre(1, 0));
  EXPECT_EQ(error.value(), 1);
}

TEST(Trainer, HonoursMultipliersRescalingAndFixedParameters) {
  const auto stepped = [](Trainer trainer) {
    trainer.step(two_points());
    return Reals{weight_of(trainer, "fc_weight")[0], weight_of(trainer, "fc_bias")[0]};
  };
  EXPECT_THAT(stepped(line({{"__lr_mult__", "2.0"}})), ElementsAre(2.5, 0.25));
  EXPECT_THAT(stepped(line({{"__wd_mult__", "0.5"}}, {{"wd", "1"}})), ElementsAre(1.5, 0.25));
  EXPECT_THAT(stepped(line({}, {{"rescale_grad", "2"}})), ElementsAre(2.5, 0.5));
  EXPECT_THAT(stepped(line({}, {{"wd", "1"}}, {"fc_weight"})), ElementsAre(1, 0.25));
  EXPECT_THAT(error_of([] { line({}, {}, {"fc_wieght"}); }), HasSubstr("did you mean \"fc_weight\""));
  EXPECT_THAT(error_of([] { line({{"__lr_mult__", "fast"}}); }), HasSubstr("__lr_mult__ of \"fc_weight\" is \"fast\""));
}

TEST(Trainer, NamesWhatIsWrongWithItsInputsAndWeights) {
  const auto refusal = [](const BatchTypes& inputs, const NamedTensors& weights = {}) {
    return error_of(
        [&] { Trainer(small_network(), inputs, weights, nullptr, std::make_shared<Optimizer>("sgd", Options())); });
  };
  const NamedTypes data{shaped("data", {5, 4})};
  const NamedTypes labels{shaped("softmax_label", {5})};
  EXPECT_THAT(refusal({{shaped("dat", {5, 4})}, labels}), HasSubstr("no input \"dat\"; did you mean \"data\""));
  EXPECT_THAT(refusal({data, {shaped("label", {5})}}),
              HasSubstr("\"softmax_label\", but the labels are called \"label\""));
  EXPECT_THAT(refusal({data, {}}), HasSubstr("no labels are given"));
  EXPECT_THAT(refusal({data, labels}), HasSubstr("no value for \"fc1_weight\""));
  EXPECT_THAT(refusal({data, labels}, {{"fc2_bias", floats({0, 0}, {2})}}), HasSubstr("fc2_bias"));
  EXPECT_THAT(refusal({data, labels}, {{"dense0_bias", floats({0}, {1})}}), HasSubstr("none of the given weights"));
}

TEST(Trainer, NeitherEvaluationsNorRefusedStepsDisturbTraining) {
  TrainingRun plain;
  plain.train(4);

  TrainingRun run;
  EXPECT_THAT(error_of([&] { run.trainer.outputs(); }), HasSubstr("no outputs"));
  run.train(2);
  const NamedTensors two_rows{{"data", Tensor::zeros({DType::float32, {2, 4}})}};
  Metric squared_error("mse", {});
  const auto refusal = [&](const NamedTensors& data, const Reals& labels, std::span<Metric* const> metrics = {}) {
    const NamedTensors named = labels.empty() ? NamedTensors() : NamedTensors{{"softmax_label", floats(labels, {2})}};
    return error_of([&] { run.trainer.step(make_batch(data, named), metrics); });
  };
  EXPECT_THAT(refusal(two_rows, {}), HasSubstr("lacks the input \"softmax_label\""));
  EXPECT_THAT(refusal({{"image", two_rows[0].tensor}}, {0, 1}), HasSubstr("the batch has \"image\""));
  EXPECT_THAT(refusal({{"data", Tensor::zeros({DType::float32, {2, 5}})}}, {0, 1}), HasSubstr("does not fit"));
  EXPECT_THAT(refusal(two_rows, {0, 3}),
              AllOf(HasSubstr("node \"softmax\""), HasSubstr("\"softmax_label\" is 3 in row 1")));
  for (const double label : Reals{-1, 0.5, NAN}) EXPECT_THAT(refusal(two_rows, {label, 0}), HasSubstr("from 0 to 2"));
  EXPECT_THAT(refusal(two_rows, {0, 1}, std::array{&squared_error}), HasSubstr("metric \"mse\""));
  run.trainer.evaluate(make_batch(two_rows, {}));
  run.train(2);
  EXPECT_EQ(run.weights(), plain.weights());
}

TEST(Trainer, AcceptsIgnoredLabelsAndDistributions) {
  const auto steps_with = [](const Options& attributes, const Tensor& labels) {
    Trainer trainer(node("SoftmaxOutput", "softmax", {dense("fc", var("data"), 2)}, attributes),
                    {{shaped("data", {1, 1})}, {shaped("softmax_label", labels.shape())}}, {},
                    initializers().create("Zero", {}).get(), std::make_shared<Optimizer>("sgd", Options()));
    trainer.step(make_batch({{"data", floats({1}, {1, 1})}}, {{"softmax_label", labels}}));
    return trainer.steps();
  };
  EXPECT_EQ(steps_with({{"use_ignore", "True"}, {"ignore_label", "255"}}, floats({255}, {1})), 1);
  EXPECT_EQ(steps_with({}, floats({0.25, 0.75}, {1, 2})), 1);
}

TEST(Trainer, DropsOtherUnitsAtEachStepAndForEachSeed) {
  const auto mask = [](std::uint64_t seed, int steps) {
    Trainer trainer(node("MakeLoss", "loss", {node("Dropout", "dropout", {var("x")})}), {{shaped("x", {1, 64})}, {}},
                    {}, nullptr, std::make_shared<Optimizer>("sgd", Options()), {.run = {.seed = seed}});
    for (int step = 0; step < steps; ++step) trainer.step(make_batch({{"x", floats(Reals(64, 1), {1, 64})}}, {}));
    return trainer.outputs()[0].tensor.to_vector<float>();
  };
  EXPECT_EQ(mask(1, 2), mask(1, 2));
  EXPECT_NE(mask(1, 2), mask(1, 1));
  EXPECT_NE(mask(1, 2), mask(2, 2));
}

/// LeNet with fewer channels, which is quicker.
TrainingRun lenet_on(const Device& device) {
  Symbol net = var("data");
  for (const std::string layer : {"1", "2"}) {
    net = node("Convolution", "conv" + layer, {net}, {{"kernel", "(5, 5)"}, {"num_filter", layer == "1" ? "4" : "8"}});
    net = node("Activation", "relu" + layer, {net}, {{"act_type", "relu"}});
    net = node("Pooling", "pool" + layer, {net}, {{"kernel", "(2, 2)"}, {"stride", "(2, 2)"}});
  }
  net = node("Activation", "relu3", {dense("fc1", node("Flatten", "flatten", {net}), 32)}, {{"act_type", "relu"}});
  net = node("SoftmaxOutput", "softmax", {dense("fc2", node("Dropout", "dropout", {net}, {{"p", "0.1"}}), 10)});
  return TrainingRun({.network = net,
                      .optimizer_options = {{"momentum", "0.5"}, {"clip_global_norm", "2"}},
                      .settings = {.run = {.device = to_string(device), .seed = 1}}},
                     create_iterator("MNISTIter", {{"image", "examples/data/t10k-images-idx3-ubyte.gz"},
                                                   {"label", "examples/data/t10k-labels-idx1-ubyte.gz"},
                                                   {"batch_size", "16"}}));
}

TEST(Trainer, TrainsSavesAndResumesLenetOnADeviceThatDefersItsWork) {
  Metric expected_loss("ce", {});
  TrainingRun on_cpu = lenet_on(cpu());
  on_cpu.train(6, std::array{&expected_loss});

  const test::ScratchFolder folder;
  Metric loss("ce", {});
  TrainingRun unbroken = lenet_on(deferred_device());
  unbroken.train(3, std::array{&loss});
  unbroken.trainer.save(folder / "lenet", 3, unbroken.data.get());
  const std::int64_t waits = test::deferred_waits();
  unbroken.train(3, std::array{&loss});
  EXPECT_EQ(test::deferred_waits(), waits) << "a step, metrics included, only queues work";
  EXPECT_EQ(&unbroken.trainer.outputs()[0].tensor.device(), &deferred_device());
  EXPECT_NEAR(loss.value(), expected_loss.value(), 1e-5);
  EXPECT_THAT(unbroken.weights(), Pointwise(DoubleNear(1e-5), on_cpu.weights()));

  TrainingRun resumed = lenet_on(deferred_device());
  EXPECT_EQ(resumed.trainer.resume(folder / "lenet", std::nullopt, resumed.data.get()), 3);
  resumed.train(3);
  EXPECT_EQ(resumed.weights(), unbroken.weights());

  resumed.train(54);
  Metric accuracy("acc", {});
  for (int batch = 0; batch < 10; ++batch) resumed.trainer.evaluate(resumed.next_batch(), std::array{&accuracy});
  EXPECT_GT(accuracy.value(), 0.45);
}

}  // namespace
}  // namespace mxcore
