#include <array>

#include "tests/core/support/deferred_device.h"
#include "tests/core/support/scratch_folder.h"
#include "tests/core/train/training_run.h"

namespace mxcore {
namespace {

using namespace graphs;
using test::deferred_device;
using testing::DoubleNear;
using testing::Pointwise;

Symbol perceptron() {
  const Symbol hidden = node("Activation", "tanh", {dense("fc1", var("data"), 6)}, {{"act_type", "tanh"}});
  return node("SoftmaxOutput", "softmax", {dense("fc2", hidden, 3)}, {{"normalization", "batch"}});
}

Recipe on(const std::vector<const Device*>& devices, Symbol network, std::int64_t accumulate = 1) {
  Recipe recipe{.network = std::move(network)};
  for (const Device* device : devices) recipe.settings.devices.push_back(to_string(*device));
  recipe.settings.accumulate = accumulate;
  recipe.settings.bucket_bytes = 16;
  return recipe;
}

TEST(SeveralDevices, ThatDeferTheirWorkTrainAsOneDoes) {
  TrainingRun alone({.network = perceptron()});
  Metric expected("ce", {});
  alone.train(10, std::array{&expected});
  for (const std::int64_t accumulate : {1, 2}) {
    TrainingRun run(on({&deferred_device(0), &deferred_device(1), &cpu(1)}, perceptron(), accumulate));
    Metric loss("ce", {});
    run.train(10, std::array{&loss});
    EXPECT_THAT(run.weights(), Pointwise(DoubleNear(1e-6), alone.weights()));
    EXPECT_NEAR(loss.value(), expected.value(), 1e-6);
    EXPECT_EQ(loss.totals().count, 44);
    EXPECT_THAT(run.trainer.outputs()[0].tensor.to_vector<double>(),
                Pointwise(DoubleNear(1e-6), alone.trainer.outputs()[0].tensor.to_vector<double>()));
  }
}

TEST(SeveralDevices, EvaluateSaveAndResumeWithStatisticsOfTheirOwn) {
  const Recipe recipe = on({&deferred_device(2), &deferred_device(3)}, small_network());
  TrainingRun unbroken(on({&cpu(0), &cpu(1)}, small_network()));
  unbroken.train(8);

  const test::ScratchFolder folder;
  TrainingRun first(recipe);
  first.train(3);
  first.trainer.evaluate(small_data()->next().value());
  first.trainer.save(folder / "net", 3, first.data.get());
  TrainingRun second(recipe);
  EXPECT_EQ(second.trainer.resume(folder / "net", std::nullopt, second.data.get()), 3);
  second.train(5);
  EXPECT_EQ(second.weights(), unbroken.weights());
}

// mxnet#11338
TEST(Gradients, ThatAreAddedAreTheSumOfTheSeparatePassesOnEveryBackEnd) {
  for (Device* const device : {&cpu(), &deferred_device(1)}) {
    const auto gradient_of = [&](GradientRequest request, const std::vector<int>& batches) {
      Executor executor(perceptron(), {.types = {shaped("data", {5, 4})}, .requests = {{"fc1_weight", request}}},
                        {.device = to_string(*device)});
      for (const NamedTensor& each : executor.values()) {
        initializers().create("Uniform", {{"scale", "1"}})->fill(each.tensor, 1, 0);
      }
      for (const int number : batches) {
        const Batch batch = small_data(std::to_string(number))->next().value();
        for (const NamedTensor& input : {batch.data[0], batch.labels[0]}) {
          find_tensor(executor.values(), input.name)->copy_from(input.tensor);
        }
        executor.forward(true);
        executor.backward();
      }
      return executor.gradients()[0].tensor.to_vector<double>();
    };
    Reals sum = gradient_of(GradientRequest::write, {1});
    const Reals second = gradient_of(GradientRequest::write, {2});
    ASSERT_NE(sum, second);
    for (std::size_t index = 0; index < sum.size(); ++index) sum[index] += second[index];
    EXPECT_THAT(gradient_of(GradientRequest::add, {1, 2}), Pointwise(DoubleNear(1e-6), sum));
  }
}

/// Two ranks with the same gradients, which notes what happens when.
class Twins final : public Collective {
 public:
  int rank() const override { return 0; }
  int size() const override { return 2; }
  void start_sum(std::string_view /*purpose*/, const NamedTensors& bucket, const Compression& /*compression*/,
                 const std::vector<Tensor>& /*residuals*/) override {
    for (const auto& [name, tensor] : bucket) {
      events.push_back("sum " + name);
      for (float& value : tensor.elements<float>()) value *= 2;
    }
  }
  void finish() override { events.emplace_back("finish"); }
  void broadcast(std::string_view /*purpose*/, const NamedTensors& /*tensors*/, int /*root*/) override {}
  Strings all_gather(std::string_view /*purpose*/, std::string_view bytes) override {
    return Strings(2, std::string(bytes));
  }

  Strings events;
};

TEST(Gradients, AreReducedWhileTheBackwardPassGoesOn) {
  // The gradient of "shift" is the very tensor that the first layer's gradients are computed from.
  const Symbol shifted = node("elemwise_add", "sum", {dense("fc1", var("data"), 6), var("shift")});
  const Symbol net = node("MakeLoss", "loss", {dense("fc2", shifted, 3)});
  Bindings bindings{.types = {shaped("data", {5, 4})}};
  for (const char* name : {"fc1_weight", "shift", "fc2_weight"}) bindings.requests[name] = GradientRequest::write;
  Executor executor(net, bindings);
  for (const NamedTensor& each : executor.values()) initializers().create("Normal", {})->fill(each.tensor, 1, 0);
  executor.forward(true);
  executor.backward();
  std::vector<Reals> expected;
  for (const NamedTensor& gradient : executor.gradients()) {
    for (double& value : expected.emplace_back(gradient.tensor.to_vector<double>())) value *= 2;
  }

  const auto twins = std::make_shared<Twins>();
  Reducer reducer(executor.gradients(), Ranks(twins), {}, 1, 1);
  reducer.reduce("a test", {executor.gradients()}, 1, [&](std::size_t /*replica*/, const Finished& finished) {
    executor.backward({}, [&](const Tensor& gradient) {
      if (gradient.overlaps(executor.gradients()[0].tensor)) twins->events.emplace_back("made fc1_weight");
      finished(gradient);
    });
  });
  EXPECT_THAT(twins->events, ElementsAre("sum fc2_weight", "made fc1_weight", "sum shift", "sum fc1_weight", "finish"));
  for (std::size_t index = 0; index < expected.size(); ++index) {
    EXPECT_EQ(executor.gradients()[index].tensor.to_vector<double>(), expected[index]);
  }
}

/// One of two ranks that run one after the other: the second hears what the first has said.
class Replay final : public Collective {
 public:
  Replay(int rank, Strings heard) : rank_(rank), heard_(std::move(heard)) {}
  int rank() const override { return rank_; }
  int size() const override { return 2; }
  void start_sum(std::string_view /*purpose*/, const NamedTensors& /*bucket*/, const Compression& /*compression*/,
                 const std::vector<Tensor>& /*residuals*/) override {}
  void finish() override {}
  void broadcast(std::string_view /*purpose*/, const NamedTensors& /*tensors*/, int /*root*/) override {}
  Strings all_gather(std::string_view /*purpose*/, std::string_view bytes) override {
    EXPECT_LE(bytes.size(), most_bytes);
    Strings all(2, heard_.empty() ? "" : heard_.at(said.size()));
    all[rank_] = said.emplace_back(bytes);
    return all;
  }

  static constexpr std::size_t most_bytes = std::size_t{1} << 22U;
  Strings said;

 private:
  int rank_;
  Strings heard_;
};

TEST(Ranks, CollectAndDealMoreThanAMessageHolds) {
  for (const std::size_t size : {std::size_t{0}, 2 * Replay::most_bytes, (2 * Replay::most_bytes) + 5}) {
    std::string bytes(size, 'a');
    for (std::size_t index = 0; index < size; index += 1000) bytes[index] = static_cast<char>(index % 251);

    const auto giver = std::make_shared<Replay>(1, Strings());
    EXPECT_TRUE(Ranks(giver).collect("a test", bytes).empty());
    const auto collector = std::make_shared<Replay>(0, giver->said);
    EXPECT_TRUE(Ranks(collector).collect("a test", "own") == (Strings{"own", bytes}));
    EXPECT_EQ(collector->said.size(), giver->said.size());

    const auto dealer = std::make_shared<Replay>(0, Strings());
    EXPECT_EQ(Ranks(dealer).deal("a test", {"own", bytes}), "own");
    EXPECT_TRUE(Ranks(std::make_shared<Replay>(1, dealer->said)).deal("a test", {}) == bytes);
  }
}

}  // namespace
}  // namespace mxcore
