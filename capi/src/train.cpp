#include "mxcore/train.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "capi/src/training_handles.h"
#include "core/train/metric.h"
#include "core/train/trainer.h"

using namespace mxcore;
using namespace mxcore::capi;

struct core_metric : Handle<Metric> {
  using Handle::Handle;
  Exclusive use;
};

struct core_trainer : Handle<Trainer> {
  core_trainer(Trainer trainer, Exclusive optimizer_use) : Handle(std::move(trainer)), use(std::move(optimizer_use)) {}
  /// That of the optimizer, so it guards both.
  Exclusive use;
};

namespace {

Exclusive::Turn take(const core_metric* metric) { return not_null(metric, "metric").use.take("metric"); }

Exclusive::Turn take(const core_trainer* trainer) {
  return not_null(trainer, "trainer").use.take("trainer or its optimizer");
}

/// The metrics of one call, which it has to itself.
struct HeldMetrics {
  HeldMetrics(core_metric* const* handles, int64_t count) {
    for (core_metric* handle : read_array(handles, count, "metrics")) {
      Metric* const metric = &not_null(handle, text("metrics[{}]", metrics.size())).value;
      if (std::ranges::find(metrics, metric) != metrics.end()) fail("metric {} is given twice", quote(metric->name()));
      turns.push_back(take(handle));
      metrics.push_back(metric);
    }
  }

  std::vector<Metric*> metrics;
  std::vector<Exclusive::Turn> turns;
};

/// An iterator that may be NULL, which the call has to itself.
struct HeldIterator {
  explicit HeldIterator(const core_iterator* handle) {
    if (handle == nullptr) return;
    turn = handle->use.take("iterator");
    iterator = handle->value.get();
  }

  Iterator* iterator = nullptr;
  Exclusive::Turn turn;
};

}  // namespace

core_status core_metric_create(const char* name, const char* const* options, core_metric** out) {
  return guard([&] {
    auto& metric = result(out, "out");
    metric = new core_metric(Metric(read_text(name, "name"), read_options(options)));
  });
}

void core_metric_free(core_metric* metric) { delete metric; }

core_status core_metric_update(core_metric* metric, const core_tensors* labels, const core_tensors* outputs,
                               int64_t padding) {
  return guard([&] {
    const auto turn = take(metric);
    metric->value.update(value_or_empty(labels), not_null(outputs, "outputs").value, padding);
  });
}

core_status core_metric_name(const core_metric* metric, const char** name) {
  return guard([&] { not_null(name, "name") = not_null(metric, "metric").value.name().c_str(); });
}

core_status core_metric_value(const core_metric* metric, double* value) {
  return guard([&] {
    const auto turn = take(metric);
    not_null(value, "value") = metric->value.value();
  });
}

core_status core_metric_totals(const core_metric* metric, double* sum, double* count) {
  return guard([&] {
    const auto turn = take(metric);
    const Totals totals = metric->value.totals();
    not_null(sum, "sum");
    not_null(count, "count") = totals.count;
    *sum = totals.sum;
  });
}

core_status core_metric_reset(core_metric* metric) {
  return guard([&] {
    const auto turn = take(metric);
    metric->value.reset();
  });
}

core_status core_metric_combine(core_metric* const* metrics, int64_t count) {
  return guard([&] { Metric::combine(HeldMetrics(metrics, count).metrics, Ranks::launched()); });
}

core_status core_trainer_create(const core_symbol* symbol, const core_types* data, const core_types* labels,
                                const core_tensors* weights, const core_initializer* initializer,
                                core_optimizer* optimizer, const char* const* options, core_trainer** out) {
  return guard([&] {
    auto& trainer = result(out, "out");
    const Symbol& graph = not_null(symbol, "symbol").value;
    const BatchTypes inputs{not_null(data, "data").value, value_or_empty(labels)};
    const auto turn = not_null(optimizer, "optimizer").use.take("optimizer");
    TrainerSettings settings;
    within([] { return "trainer"; }, [&] { configure(settings, read_options(options)); });
    const Initializer* const rule = initializer == nullptr ? nullptr : initializer->value.get();
    trainer = new core_trainer(Trainer(graph, inputs, value_or_empty(weights), rule, optimizer->value, settings),
                               optimizer->use);
  });
}

void core_trainer_free(core_trainer* trainer) { delete trainer; }

core_status core_trainer_ranks(const core_trainer* trainer, int64_t* rank, int64_t* ranks) {
  return guard([&] {
    const Ranks& all = not_null(trainer, "trainer").value.ranks();
    not_null(rank, "rank");
    not_null(ranks, "ranks") = all.size();
    *rank = all.rank();
  });
}

core_status core_trainer_annotate(core_trainer* trainer, const core_iterator* training,
                                  const core_iterator* validation) {
  return guard([&] {
    const auto turn = take(trainer);
    const HeldIterator trained_on(training);
    const HeldIterator validated_on(validation == training ? nullptr : validation);
    trainer->value.annotate(trained_on.iterator, validated_on.iterator);
  });
}

core_status core_trainer_step(core_trainer* trainer, const core_batch* batch, core_metric* const* metrics,
                              int64_t count) {
  return guard([&] {
    const auto turn = take(trainer);
    const HeldMetrics held(metrics, count);
    trainer->value.step(not_null(batch, "batch").value, held.metrics);
  });
}

core_status core_trainer_evaluate(core_trainer* trainer, const core_batch* batch, core_metric* const* metrics,
                                  int64_t count) {
  return guard([&] {
    const auto turn = take(trainer);
    const HeldMetrics held(metrics, count);
    trainer->value.evaluate(not_null(batch, "batch").value, held.metrics);
  });
}

core_status core_trainer_outputs(const core_trainer* trainer, core_tensors** out) {
  return guard([&] {
    auto& outputs = result(out, "out");
    const auto turn = take(trainer);
    outputs = new core_tensors(trainer->value.outputs());
  });
}

core_status core_trainer_steps(const core_trainer* trainer, int64_t* steps) {
  return guard([&] {
    const auto turn = take(trainer);
    not_null(steps, "steps") = trainer->value.steps();
  });
}

core_status core_trainer_loss_scale(const core_trainer* trainer, double* scale) {
  return guard([&] {
    const auto turn = take(trainer);
    not_null(scale, "scale") = trainer->value.loss_scale();
  });
}

core_status core_trainer_model(const core_trainer* trainer, core_model** out) {
  return guard([&] {
    auto& model = result(out, "out");
    const auto turn = take(trainer);
    model = new core_model(trainer->value.model());
  });
}

core_status core_trainer_save(core_trainer* trainer, const char* prefix, int64_t number,
                              const core_iterator* iterator) {
  return guard([&] {
    const auto turn = take(trainer);
    const HeldIterator data(iterator);
    trainer->value.save(read_text(prefix, "prefix"), number, data.iterator);
  });
}

core_status core_trainer_resume(core_trainer* trainer, const char* prefix, int64_t number, core_iterator* iterator,
                                int64_t* resumed) {
  return guard([&] {
    int64_t& restored = not_null(resumed, "resumed");
    const auto turn = take(trainer);
    const HeldIterator data(iterator);
    const std::optional<int64_t> wanted = number == CORE_UNKNOWN ? std::nullopt : std::optional(number);
    restored = trainer->value.resume(read_text(prefix, "prefix"), wanted, data.iterator).value_or(CORE_UNKNOWN);
  });
}

core_status core_trainer_plan_checkpoints(core_trainer* trainer, const char* const* options) {
  return guard([&] {
    const auto turn = take(trainer);
    CheckpointPlan plan;
    configure(plan, read_options(options));
    trainer->value.plan_checkpoints(plan);
  });
}

core_status core_trainer_request_stop(core_trainer* trainer) {
  return guard([&] { not_null(trainer, "trainer").value.request_stop(); });
}

core_status core_trainer_due(core_trainer* trainer, int32_t* save, int32_t* stop) {
  return guard([&] {
    not_null(save, "save");
    not_null(stop, "stop");
    const auto turn = take(trainer);
    const Due due = trainer->value.take_due();
    *save = due.save ? 1 : 0;
    *stop = due.stop ? 1 : 0;
  });
}
