// Data, optimizers, metrics and trainers as a C program meets them.
#include <atomic>
#include <cmath>
#include <string>
#include <thread>
#include <vector>

#include "tests/capi/owned.h"
#include "tests/core/support/scratch_folder.h"

namespace {

using namespace owned;
using testing::ElementsAre;

using Schedule = Owned<core_schedule, core_schedule_free>;

/// Keys and values in turn, for the length of one call.
struct Pairs {
  Pairs(std::initializer_list<const char*> given) : words(given) { words.push_back(nullptr); }
  operator const char* const*() const { return words.data(); }
  std::vector<const char*> words;
};

/// Makes `list` one float32 tensor.
void set_one(Tensors& list, const char* name, const std::vector<float>& values, const std::vector<int64_t>& shape) {
  Tensor tensor;
  ASSERT_TRUE(ok(core_tensor_create(CORE_FLOAT32, shape.data(), std::ssize(shape), nullptr, tensor.out())));
  ASSERT_TRUE(ok(core_tensor_write(tensor, values.data(), CORE_FLOAT32, std::ssize(values))));
  ASSERT_TRUE(ok(core_tensors_create(list.out())));
  ASSERT_TRUE(ok(core_tensors_append(list, name, tensor)));
}

std::vector<float> values_of(const core_tensor* tensor, std::size_t count) {
  std::vector<float> values(count);
  EXPECT_TRUE(ok(core_tensor_read(tensor, values.data(), CORE_FLOAT32, std::ssize(values))));
  return values;
}

std::vector<float> first_of(const core_tensors* list, std::size_t count) {
  Tensor tensor;
  EXPECT_TRUE(ok(core_tensors_get(list, 0, tensor.out())));
  return values_of(tensor, count);
}

/// Five points of y = 2x + 1, in batches of two.
void open_points(Iterator& iterator, const char* shuffle) {
  Tensors data;
  Tensors labels;
  set_one(data, "data", {-1, -0.5, 0, 0.5, 1}, {5, 1});
  set_one(labels, "line_label", {-1, 0, 1, 2, 3}, {5});
  ASSERT_TRUE(
      ok(core_iterator_from_tensors(data, labels, Pairs{"batch_size", "2", "shuffle", shuffle}, iterator.out())));
}

/// Fits a line to those points.
struct Fit {
  Fit() {
    open_points(data, "True");
    Symbol net;
    Symbol layer;
    EXPECT_TRUE(ok(core_symbol_variable("data", nullptr, net.out())));
    const core_symbol* input = net;
    EXPECT_TRUE(ok(core_symbol_apply("FullyConnected", "fc", &input, 1, Pairs{"num_hidden", "1"}, layer.out())));
    input = layer;
    EXPECT_TRUE(ok(core_symbol_apply("LinearRegressionOutput", "line", &input, 1, nullptr, net.out())));
    Types data_types;
    Types label_types;
    Initializer initializer;
    EXPECT_TRUE(ok(core_iterator_types(data, data_types.out(), label_types.out())));
    EXPECT_TRUE(ok(core_initializer_create("Xavier", nullptr, initializer.out())));
    EXPECT_TRUE(ok(core_optimizer_create("sgd", Pairs{"learning_rate", "0.3", "momentum", "0.5"}, optimizer.out())));
    EXPECT_TRUE(ok(core_trainer_create(net, data_types, label_types, nullptr, initializer, optimizer,
                                       Pairs{"seed", "3"}, trainer.out())));
  }

  void next(Batch& batch) const {
    EXPECT_TRUE(ok(core_iterator_next(data, batch.out())));
    if (batch != nullptr) return;
    EXPECT_TRUE(ok(core_iterator_reset(data)));
    EXPECT_TRUE(ok(core_iterator_next(data, batch.out())));
  }

  void train(int steps) const {
    for (int step = 0; step < steps; ++step) {
      Batch batch;
      next(batch);
      ASSERT_TRUE(ok(core_trainer_step(trainer, batch, nullptr, 0)));
    }
  }

  float slope() const {
    Model model;
    Tensors weights;
    EXPECT_TRUE(ok(core_trainer_model(trainer, model.out())));
    EXPECT_TRUE(ok(core_model_weights(model, weights.out())));
    return first_of(weights, 1)[0];
  }

  Iterator data;
  Optimizer optimizer;
  Trainer trainer;
};

class Training : public NoLeaks {
 public:
  ~Training() override { EXPECT_EQ(core_memory_in_use(), memory_); }

 protected:
  mxcore::test::ScratchFolder folder_;

 private:
  int64_t memory_ = core_memory_in_use();
};

TEST_F(Training, ABatchOutlivesItsIterator) {
  Iterator iterator;
  open_points(iterator, "False");
  int64_t length = 0;
  int64_t epoch = 0;
  int64_t sample = 0;
  Batch batch;
  Batch none;
  ASSERT_TRUE(ok(core_iterator_length(iterator, &length)));
  ASSERT_TRUE(ok(core_iterator_seek(iterator, 3, 4)));
  ASSERT_TRUE(ok(core_iterator_next(iterator, batch.out())));
  ASSERT_TRUE(ok(core_iterator_next(iterator, none.out())));
  ASSERT_TRUE(ok(core_iterator_position(iterator, &epoch, &sample)));
  EXPECT_THAT((std::vector{length, epoch, sample}), ElementsAre(3, 3, 5));
  EXPECT_TRUE(none == nullptr);
  iterator.reset();

  Tensors data;
  Tensors labels;
  Tensor ids;
  int64_t padding = 0;
  ASSERT_TRUE(ok(core_batch_data(batch, data.out())));
  ASSERT_TRUE(ok(core_batch_labels(batch, labels.out())));
  ASSERT_TRUE(ok(core_batch_ids(batch, ids.out())));
  ASSERT_TRUE(ok(core_batch_padding(batch, &padding)));
  EXPECT_THAT(first_of(data, 2), ElementsAre(1, -1));
  EXPECT_THAT(first_of(labels, 2), ElementsAre(3, -1));
  EXPECT_THAT(values_of(ids, 2), ElementsAre(4, 0));
  EXPECT_EQ(padding, 1);

  EXPECT_TRUE(refused(core_batch_create(data, labels, 3, batch.out()), "padding is 3"));
  ASSERT_TRUE(ok(core_batch_create(data, nullptr, 0, batch.out())));
  ASSERT_TRUE(ok(core_batch_ids(batch, ids.out())));
  EXPECT_TRUE(ids == nullptr);
  EXPECT_TRUE(refused(core_iterator_create("MNISTIter", Pairs{"image", "meson.build"}, iterator.out()),
                      "not an IDX file", CORE_BAD_FILE));
}

TEST_F(Training, AnOptimizerNeedsNoGraph) {
  Tensors weights;
  Tensors gradients;
  Initializer initializer;
  set_one(weights, "a_weight", {0, 0}, {2});
  set_one(gradients, "a_weight", {1, 2}, {2});
  ASSERT_TRUE(ok(core_initializer_create("Constant", Pairs{"value", "8"}, initializer.out())));
  ASSERT_TRUE(ok(core_initializer_apply(initializer, nullptr, weights, 0)));

  Optimizer optimizer;
  Schedule schedule;
  double rate = 0;
  ASSERT_TRUE(ok(core_optimizer_create("SGD", Pairs{"momentum", "1"}, optimizer.out())));
  ASSERT_TRUE(ok(core_schedule_create("factor", Pairs{"base_lr", "1", "step", "1", "factor", "0.5"}, schedule.out())));
  ASSERT_TRUE(ok(core_schedule_rate(schedule, 3, &rate)));
  EXPECT_EQ(rate, 0.25);
  ASSERT_TRUE(ok(core_optimizer_set_schedule(optimizer, schedule)));
  schedule.reset();
  ASSERT_TRUE(ok(core_optimizer_set_multipliers(optimizer, "a_weight", 2, 0)));
  ASSERT_TRUE(ok(core_optimizer_update(optimizer, weights, gradients)));
  EXPECT_THAT(first_of(weights, 2), ElementsAre(6, 4));

  int64_t updates = 0;
  ASSERT_TRUE(ok(core_optimizer_save_state(optimizer, (folder_ / "sgd.states").c_str())));
  ASSERT_TRUE(ok(core_optimizer_create("sgd", Pairs{"momentum", "1"}, optimizer.out())));
  ASSERT_TRUE(ok(core_optimizer_load_state(optimizer, (folder_ / "sgd.states").c_str())));
  ASSERT_TRUE(ok(core_optimizer_configure(optimizer, Pairs{"learning_rate", "1"})));
  ASSERT_TRUE(ok(core_optimizer_update(optimizer, weights, gradients)));
  ASSERT_TRUE(ok(core_optimizer_updates(optimizer, &updates)));
  ASSERT_TRUE(ok(core_optimizer_rate(optimizer, &rate)));
  EXPECT_THAT(first_of(weights, 2), ElementsAre(3, -2));
  EXPECT_EQ(updates, 2);
  EXPECT_EQ(rate, 1);
  EXPECT_TRUE(refused(core_optimizer_create("adam", Pairs{"beta_1", "0"}, optimizer.out()), "did you mean \"beta1\""));
}

TEST_F(Training, AMetricReportsItsNameAndTotals) {
  Metric metric;
  Tensors outputs;
  set_one(outputs, nullptr, {1, 2, 9}, {3});
  ASSERT_TRUE(ok(core_metric_create("loss", Pairs{"name", "hinge"}, metric.out())));
  ASSERT_TRUE(ok(core_metric_update(metric, nullptr, outputs, 1)));
  const char* name = nullptr;
  double sum = 0;
  double count = 0;
  ASSERT_TRUE(ok(core_metric_name(metric, &name)));
  ASSERT_TRUE(ok(core_metric_totals(metric, &sum, &count)));
  EXPECT_STREQ(name, "hinge");
  EXPECT_THAT((std::vector{sum, count}), ElementsAre(3, 2));
  ASSERT_TRUE(ok(core_metric_reset(metric)));
  ASSERT_TRUE(ok(core_metric_value(metric, &sum)));
  EXPECT_TRUE(std::isnan(sum));
}

TEST_F(Training, ATrainerLearnsAndResumesInMidEpoch) {
  const std::string prefix = folder_ / "line";
  Fit unbroken;
  unbroken.optimizer.reset();
  int64_t number = 0;
  ASSERT_TRUE(ok(core_trainer_resume(unbroken.trainer, prefix.c_str(), CORE_UNKNOWN, unbroken.data, &number)));
  EXPECT_EQ(number, CORE_UNKNOWN);
  unbroken.train(4);
  ASSERT_TRUE(ok(core_trainer_save(unbroken.trainer, prefix.c_str(), 12, unbroken.data)));
  unbroken.train(4);

  const Fit resumed;
  ASSERT_TRUE(ok(core_trainer_resume(resumed.trainer, prefix.c_str(), CORE_UNKNOWN, resumed.data, &number)));
  EXPECT_EQ(number, 12);
  resumed.train(4);
  EXPECT_EQ(resumed.slope(), unbroken.slope());
  ASSERT_TRUE(ok(core_trainer_steps(resumed.trainer, &number)));
  EXPECT_EQ(number, 8);

  resumed.train(60);
  Metric error;
  Batch batch;
  Tensors labels;
  Tensors outputs;
  double value = 1;
  resumed.next(batch);
  ASSERT_TRUE(ok(core_metric_create("mae", nullptr, error.out())));
  core_metric* const twice[] = {error, error};
  EXPECT_TRUE(refused(core_trainer_evaluate(resumed.trainer, batch, twice, 2), "given twice"));
  ASSERT_TRUE(ok(core_trainer_evaluate(resumed.trainer, batch, twice, 1)));
  ASSERT_TRUE(ok(core_metric_value(error, &value)));
  ASSERT_TRUE(ok(core_trainer_outputs(resumed.trainer, outputs.out())));
  ASSERT_TRUE(ok(core_batch_labels(batch, labels.out())));
  EXPECT_LT(value, 1e-4);
  EXPECT_NEAR(resumed.slope(), 2, 1e-4);
  EXPECT_NEAR(first_of(outputs, 2)[0], first_of(labels, 2)[0], 1e-4);
}

TEST_F(Training, AnOptimizerIsBusyWhileItsTrainerSteps) {
  const Fit fit;
  Batch batch;
  fit.next(batch);
  std::atomic<bool> clashed = false;
  int64_t accepted = 0;
  std::thread stepping([&] {
    while (!clashed) accepted += core_trainer_step(fit.trainer, batch, nullptr, 0) == CORE_OK ? 1 : 0;
  });
  int64_t updates = 0;
  while (core_optimizer_updates(fit.optimizer, &updates) == CORE_OK && updates < 100000) std::this_thread::yield();
  clashed = true;
  stepping.join();
  EXPECT_THAT(core_last_error(), testing::HasSubstr("the optimizer is in use by another thread"));
  ASSERT_TRUE(ok(core_optimizer_updates(fit.optimizer, &updates)));
  EXPECT_EQ(updates, accepted);
}

TEST_F(Training, NullArgumentsAreNamed) {
  const Fit fit;
  Batch batch;
  Initializer initializer;
  Iterator iterator;
  Metric metric;
  Model model;
  Optimizer optimizer;
  Schedule schedule;
  Tensor tensor;
  Tensors tensors;
  Trainer trainer;
  Types types;
  int64_t number = 0;
  double real = 0;
  const char* text = nullptr;
  core_metric* const no_metric = nullptr;
  const auto names = [](core_status status, const std::string& argument) {
    return refused(status, "argument \"" + argument + "\" is NULL");
  };
  EXPECT_TRUE(names(core_batch_create(nullptr, nullptr, 0, batch.out()), "data"));
  EXPECT_TRUE(names(core_batch_data(nullptr, tensors.out()), "batch"));
  EXPECT_TRUE(names(core_batch_labels(nullptr, tensors.out()), "batch"));
  EXPECT_TRUE(names(core_batch_padding(nullptr, &number), "batch"));
  EXPECT_TRUE(names(core_batch_ids(nullptr, tensor.out()), "batch"));
  EXPECT_TRUE(names(core_iterator_create(nullptr, nullptr, iterator.out()), "name"));
  EXPECT_TRUE(names(core_iterator_from_tensors(nullptr, nullptr, nullptr, iterator.out()), "data"));
  EXPECT_TRUE(names(core_iterator_types(fit.data, types.out(), nullptr), "labels"));
  EXPECT_TRUE(names(core_iterator_length(nullptr, &number), "iterator"));
  EXPECT_TRUE(names(core_iterator_next(fit.data, nullptr), "out"));
  EXPECT_TRUE(names(core_iterator_reset(nullptr), "iterator"));
  EXPECT_TRUE(names(core_iterator_position(fit.data, nullptr, &number), "epoch"));
  EXPECT_TRUE(names(core_iterator_seek(nullptr, 0, 0), "iterator"));
  EXPECT_TRUE(names(core_initializer_create(nullptr, nullptr, initializer.out()), "name"));
  EXPECT_TRUE(names(core_initializer_fill(nullptr, nullptr, 0, 0), "initializer"));
  EXPECT_TRUE(names(core_initializer_apply(nullptr, nullptr, nullptr, 0), "initializer"));
  EXPECT_TRUE(names(core_schedule_create(nullptr, nullptr, schedule.out()), "name"));
  EXPECT_TRUE(names(core_schedule_rate(nullptr, 1, &real), "schedule"));
  EXPECT_TRUE(names(core_optimizer_create(nullptr, nullptr, optimizer.out()), "name"));
  EXPECT_TRUE(names(core_optimizer_configure(nullptr, nullptr), "optimizer"));
  EXPECT_TRUE(names(core_optimizer_set_schedule(nullptr, nullptr), "optimizer"));
  EXPECT_TRUE(names(core_optimizer_set_multipliers(fit.optimizer, nullptr, 1, 1), "name"));
  EXPECT_TRUE(names(core_optimizer_update(fit.optimizer, nullptr, nullptr), "weights"));
  EXPECT_TRUE(names(core_optimizer_updates(fit.optimizer, nullptr), "count"));
  EXPECT_TRUE(names(core_optimizer_rate(nullptr, &real), "optimizer"));
  EXPECT_TRUE(names(core_optimizer_save_state(fit.optimizer, nullptr), "path"));
  EXPECT_TRUE(names(core_optimizer_load_state(fit.optimizer, nullptr), "path"));
  EXPECT_TRUE(names(core_metric_create(nullptr, nullptr, metric.out()), "name"));
  EXPECT_TRUE(names(core_metric_update(nullptr, nullptr, nullptr, 0), "metric"));
  EXPECT_TRUE(names(core_metric_name(nullptr, &text), "metric"));
  EXPECT_TRUE(names(core_metric_value(nullptr, &real), "metric"));
  EXPECT_TRUE(names(core_metric_totals(nullptr, &real, &real), "metric"));
  EXPECT_TRUE(names(core_metric_reset(nullptr), "metric"));
  EXPECT_TRUE(names(core_trainer_create(nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, trainer.out()),
                    "symbol"));
  EXPECT_TRUE(names(core_trainer_step(fit.trainer, nullptr, nullptr, 0), "batch"));
  EXPECT_TRUE(names(core_trainer_step(fit.trainer, nullptr, nullptr, 1), "metrics"));
  EXPECT_TRUE(names(core_trainer_evaluate(fit.trainer, nullptr, &no_metric, 1), "metrics[0]"));
  EXPECT_TRUE(names(core_trainer_outputs(nullptr, tensors.out()), "trainer"));
  EXPECT_TRUE(names(core_trainer_steps(fit.trainer, nullptr), "steps"));
  EXPECT_TRUE(names(core_trainer_model(nullptr, model.out()), "trainer"));
  EXPECT_TRUE(names(core_trainer_save(fit.trainer, nullptr, 0, nullptr), "prefix"));
  EXPECT_TRUE(names(core_trainer_resume(fit.trainer, "net", 0, nullptr, nullptr), "resumed"));
  fit.train(1);
}

}  // namespace
