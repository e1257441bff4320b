#include "core/predict/predictor.h"

#include <thread>

#include "core/formats/array_file.h"
#include "core/formats/model_file.h"
#include "tests/core/graph/graphs.h"
#include "tests/core/support/deferred_device.h"
#include "tests/core/support/tensors.h"

namespace mxcore::graphs {
namespace {

using test::seeded;
using testing::FloatNear;
using testing::Pointwise;

const std::string tiny = "tests/data/formats/tiny";

std::vector<float> predict(Predictor& predictor, const Tensor& data) {
  return predictor.run({{"data", data}}).at(0).tensor.to_vector<float>();
}

/// y = (x0 + 2 x1 + 10, -x1), under a loss. Both of its inputs declare a batch of 32.
Model regression() {
  const Symbol fc = dense("fc", var("data", {{"__shape__", "(32, 2)"}}), 2);
  return {node("LinearRegressionOutput", "y", {fc, var("target", {{"__shape__", "(32, 2)"}})}),
          {{"fc_weight", Tensor::of<float>({1, 2, 0, -1}, {2, 2})}, {"fc_bias", Tensor::of<float>({10, 0}, {2})}}};
}

TEST(Predictor, GivesMXNetsOutput) {
  const NamedTensors run = load_arrays(tiny + "-run.nd");
  Predictor predictor(load_model(tiny));
  const NamedTensors outputs = predictor.run({{"data", *find_tensor(run, "data")}});
  EXPECT_THAT(names_of(outputs), ElementsAre("softmax_output"));
  EXPECT_THAT(outputs[0].tensor.to_vector<float>(),
              Pointwise(FloatNear(1e-6), find_tensor(run, "output")->to_vector<float>()));
}

TEST(Predictor, TakesWeightsAndInputsFromAnyDeviceAndRunsOnItsOwn) {
  Device& device = test::deferred_device();
  const Model loaded = load_model(tiny);
  NamedTensors weights = loaded.weights();
  for (NamedTensor& weight : weights) weight.tensor = weight.tensor.clone(device);
  std::string bytes;
  write_arrays(weights, [&](std::string_view piece) { bytes += piece; });
  const NamedTensors run = load_arrays(tiny + "-run.nd");
  const Tensor data = *find_tensor(run, "data");

  Predictor away(snapshot_model(loaded.symbol(), weights), {.device = to_string(device)});
  const Tensor output = away.run({{"data", test::converted(data, DType::float64)}}).at(0).tensor;
  EXPECT_EQ(&output.device(), &device);
  EXPECT_TRUE(test::is_close(output, *find_tensor(run, "output")));
  Predictor home(Model(loaded.symbol(), parse_arrays(bytes)));
  EXPECT_TRUE(test::is_close(home.run({{"data", data.clone(device)}}).at(0).tensor, *find_tensor(run, "output")));
}

TEST(Predictor, TakesAnyBatchWhateverTheGraphDeclares) {
  Predictor predictor(regression());
  EXPECT_THAT(predict(predictor, Tensor::of<float>({1, 2}, {1, 2})), ElementsAre(15, -2));
  EXPECT_THAT(predict(predictor, Tensor::of<float>({1, 2, 3, 4}, {2, 2})), ElementsAre(15, -2, 21, -4));
  EXPECT_EQ(predictor.run({{"data", seeded({0, 2})}}).at(0).tensor.shape(), (Shape{0, 2}));
}

TEST(Predictor, ConvertsDtypesAndPassesOverLabels) {
  Predictor predictor(regression());
  const NamedTensors outputs =
      predictor.run({{"target", seeded({7})}, {"", Tensor::of<std::uint8_t>({1, 200}, {1, 2})}});
  EXPECT_EQ(outputs.at(0).tensor.dtype(), DType::float32);
  EXPECT_THAT(outputs[0].tensor.to_vector<float>(), ElementsAre(411, -200));
}

TEST(Predictor, FindsSeveralInputsByName) {
  Predictor predictor(Model(node("elemwise_sub", "d", {var("a"), var("b")}), {}));
  const Tensor five = Tensor::of<float>({5}, {1});
  const Tensor two = Tensor::of<float>({2}, {1});
  EXPECT_THAT(predictor.run({{"b", two}, {"a", five}}).at(0).tensor.to_vector<float>(), ElementsAre(3));
  EXPECT_EQ(error_of([&] { predictor.run({{"a", five}}); }), R"(input "b" is missing; the model needs "a" and "b")");
  EXPECT_EQ(error_of([&] { predictor.run({{"", five}, {"", two}}); }),
            R"(an input has no name; the model takes "a" and "b")");
}

TEST(Predictor, StillWorksAfterEachKindOfWrongCall) {
  Predictor predictor(regression());
  const Tensor good = Tensor::of<float>({1, 2}, {1, 2});
  const std::pair<NamedTensors, std::string> cases[] = {
      {{}, R"(input "data" is missing)"},
      {{{"date", good}}, R"(unknown input "date"; did you mean "data"?)"},
      {{{"data", good}, {"picture", good}}, R"(unknown input "picture"; the model takes "data")"},
      {{{"data", good}, {"data", good}}, R"(input "data" is given twice)"},
      {{{"data", good}, {"fc_bias", good}}, R"("fc_bias" is a weight, not an input)"},
      {{{"data", seeded({1, 3})}}, R"(cannot run on "data" of shape [1, 3]: node "fc" (FullyConnected))"},
  };
  for (const auto& wrong : cases) {
    EXPECT_THAT(error_of([&] { predictor.run(wrong.first); }), HasSubstr(wrong.second));
    EXPECT_THAT(predict(predictor, good), ElementsAre(15, -2));
  }
}

TEST(Predictor, OutputsShareNothingWithInputsWeightsOrLaterRuns) {
  const Model model = regression();
  Predictor predictor(
      Model(model.symbol().internals().substitute({{"target", var("data").only_output()}}), model.weights()));
  const Tensor data = Tensor::of<float>({1, 2}, {1, 2});
  const NamedTensors first = predictor.run({{"data", data}});
  const NamedTensors second = predictor.run({{"data", data}});
  for (const NamedTensor& output : second) output.tensor.set_zero();
  EXPECT_THAT(find_tensor(first, "fc_bias")->to_vector<float>(), ElementsAre(10, 0));
  EXPECT_THAT(find_tensor(first, "y_output")->to_vector<float>(), ElementsAre(15, -2));
  EXPECT_THAT(find_tensor(predictor.run({{"data", data}}), "y_output")->to_vector<float>(), ElementsAre(15, -2));
}

TEST(Predictor, RandomDrawsFollowTheSeedAndTheRun) {
  const Model model(node("Dropout", "drop", {var("data")}, {{"mode", "always"}}), {});
  const Tensor data = seeded({1, 200});
  Predictor predictor(model, {.seed = 1});
  Predictor same(model, {.seed = 1});
  Predictor other(model, {.seed = 2});
  const std::vector<float> first = predict(predictor, data);
  EXPECT_EQ(predict(same, data), first);
  EXPECT_NE(predict(other, data), first);
  EXPECT_NE(predict(predictor, data), first);
}

TEST(Predictor, ExplainsAPlanByTheUsersNames) {
  Predictor predictor(load_model(tiny));
  EXPECT_THAT(predictor.explain({shaped("data", {1, 2, 8, 8})}), AllOf(HasSubstr("conv"), HasSubstr("pool")));
  EXPECT_THAT(error_of([&] { predictor.explain({shaped("data", {unknown, 2, 8, 8})}); }),
              HasSubstr("all of its shape"));
}

// mxnet#11458
TEST(Predictor, FiftyThreadsGiveTheResultsOfOne) {
  constexpr int count = 50;
  const auto run = [](const Model& model, int index) {
    Predictor predictor(model, {.threads = 2});
    return predict(predictor, seeded({1 + (index % 3), 2, 5 + (index % 7), 8}, index));
  };
  const Model shared = load_model(tiny);
  std::vector<std::vector<float>> results(count);
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) threads.emplace_back([&, index] { results[index] = run(shared, index); });
  for (std::thread& thread : threads) thread.join();
  const Model own = load_model(tiny);
  for (int index = 0; index < count; ++index) EXPECT_EQ(results[index], run(own, index)) << index;
}

// insightface#732
TEST(Predictor, MemoryLevelsOffWhenEveryCallHasANewSize) {
  const std::int64_t at_start = memory_in_use();
  {
    Predictor predictor(load_model(tiny));
    std::int64_t early = 0;
    constexpr int sizes = 400;
    // The largest comes first, so that the arena has no reason to grow.
    for (int index = 0; index < sizes; ++index) {
      predict(predictor, seeded({1, 2, 24 - (index / 20), 24 - (index % 20)}));
      if (index == sizes / 4) early = memory_in_use() - at_start;
    }
    EXPECT_LE(memory_in_use() - at_start, early * 3 / 2);
  }
  EXPECT_EQ(memory_in_use(), at_start);
}

TEST(Predictor, MemoryLevelsOffWhenEachSizeMultipliesByAnotherPartOfAWeight) {
  const Symbol rows = node("slice_like", "rows", {var("table"), var("data")}, {{"axes", "(0,)"}});
  const Model model(node("dot", "scores", {var("data"), rows}, {{"transpose_b", "True"}}),
                    {{"table", seeded({256, 8})}});
  const std::int64_t at_start = memory_in_use();
  Predictor predictor(model, {.threads = 1});
  std::int64_t held_by_plans = 0;
  for (std::int64_t index = 0; index < 7 * std::int64_t{Predictor::kept_plans}; ++index) {
    predict(predictor, seeded({256 - index, 8}));
    if (index == Predictor::kept_plans) held_by_plans = memory_in_use() - at_start;
  }
  EXPECT_LE(memory_in_use() - at_start, held_by_plans * 2);
}

TEST(Predictor, WeightsArePackedOnceForAllPredictors) {
  const Symbol conv = node("Convolution", "conv", {var("data")}, {{"kernel", "(3, 3)"}, {"num_filter", "256"}});
  NamedTensors weights = {{"conv_weight", seeded({256, 256, 3, 3})}};
  for (const char* name : {"conv_bias", "bn_gamma", "bn_beta", "bn_moving_mean", "bn_moving_var"}) {
    weights.push_back({name, Tensor::of(std::vector<float>(256, 1), {256})});
  }
  const Model model(node("BatchNorm", "bn", {conv}), weights);
  const Tensor data = seeded({1, 256, 4, 4});
  Predictor first(model, {.threads = 1});
  const std::vector<float> expected = predict(first, data);
  const std::int64_t with_one = memory_in_use();
  Predictor second(model, {.threads = 1});
  EXPECT_EQ(predict(second, data), expected);
  EXPECT_LT(memory_in_use() - with_one, weights[0].tensor.bytes() / 4);
}

}  // namespace
}  // namespace mxcore::graphs
