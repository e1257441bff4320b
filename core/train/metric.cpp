#include "core/train/metric.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <optional>

#include "core/base/error.h"
#include "core/optimize/states_file.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/movement.h"

namespace mxcore {
namespace {

NamedTensors choose(const NamedTensors& tensors, const Strings& names, std::string_view noun) {
  if (names.empty()) return tensors;
  NamedTensors chosen;
  for (const std::string& name : names) {
    const Tensor* tensor = find_tensor(tensors, name);
    if (tensor == nullptr) fail("there is no {} {}{}", noun, quote(name), suggestion(name, names_of(tensors)));
    chosen.push_back({name, *tensor});
  }
  return chosen;
}

TensorTypes types_of(const NamedTensors& tensors) {
  TensorTypes types;
  for (const NamedTensor& each : tensors) types.push_back(each.tensor.type());
  return types;
}

std::int64_t rows_of(const Shape& shape) { return shape.rank() == 0 ? 1 : shape[0]; }

/// A sample may have several consecutive rows of one side, as where a sequence model flattens batch and time.
/// So the side with fewer rows has one for each sample.
std::int64_t samples_of(const Shape& output, const Shape& label) {
  const std::int64_t samples = std::min(rows_of(output), rows_of(label));
  if (samples == 0 || rows_of(output) % samples != 0 || rows_of(label) % samples != 0) {
    fail("padded rows cannot be left out of an output of shape {} with a label of shape {}", output, label);
  }
  return samples;
}

Value first_samples(Value x, std::int64_t kept, std::int64_t samples) {
  return !x || x.rank() == 0 ? x : slice_axis(x, 0, 0, x.shape()[0] / samples * kept);
}

/// Nothing if no element is left.
std::optional<Observation> without_padding(Value output, Value label, std::int64_t padding) {
  if (output.shape().count() == 0 && (!label || label.shape().count() == 0)) return std::nullopt;
  // A loss that the graph has already reduced to one number has no rows to leave out.
  if (padding == 0 || (!label && output.shape().count() == 1)) return Observation{output, label};
  const std::int64_t samples = label ? samples_of(output.shape(), label.shape()) : rows_of(output.shape());
  if (padding > samples) fail("the padding is {}, but there are {} rows", padding, samples);
  if (padding == samples) return std::nullopt;
  const std::int64_t kept = samples - padding;
  return Observation{first_samples(output, kept, samples), first_samples(label, kept, samples),
                     static_cast<double>(kept) / static_cast<double>(samples)};
}

/// The inputs are the sum, the count, and then each output followed by its label, if any.
Program metric_program(const Measure& measure, const NamedTensors& labels, const NamedTensors& outputs,
                       std::int64_t padding, double weight) {
  Program program;
  const Tally before{program.input({DType::float64, {}}), program.input({DType::float64, {}})};
  Tally after = before;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const Value output = program.input(outputs[index].tensor.type());
    const Value label = measure.reads_labels() ? program.input(labels[index].tensor.type()) : Value();
    const std::string& name = outputs[index].name;
    within([&] { return name.empty() ? text("output {}", index) : "output " + quote(name); },
           [&] {
             std::optional<Observation> observation = without_padding(output, label, padding);
             if (!observation) return;
             observation->share *= weight;
             const Tally tally = measure.tally(*observation);
             after = {after.sum + tally.sum, after.count + tally.count};
           });
  }
  if (after.sum.id() != before.sum.id()) {
    program.update(before.sum, after.sum);
    program.update(before.count, after.count);
  }
  return program;
}

/// The rows of `label` that are not padding, once `without_padding` has accepted the pair.
Tensor counted_labels(const Tensor& label, const Shape& output, std::int64_t padding) {
  if (padding == 0 || label.count() == 0 || label.shape().rank() == 0) return label;
  const std::int64_t samples = samples_of(output, label.shape());
  return label.rows(0, label.shape()[0] / samples * (samples - padding));
}

}  // namespace

Metric::Metric(std::string_view name, const Options& options)
    : measure_(measures().create(name, options)),
      name_(measure_->name.value_or(measures().describe(name).name + measure_->name_suffix())) {}

Metric::Prepared Metric::prepare(const NamedTensors& labels, const NamedTensors& outputs, std::int64_t padding,
                                 double weight) {
  const auto place = [&] { return text("metric {}", quote(name_)); };
  return within(place, [&] {
    Prepared prepared{nullptr, {}, choose(outputs, measure_->output_names, "output")};
    if (prepared.outputs.empty()) fail("there are no outputs");
    if (padding < 0) fail("the padding is {}, expected at least 0", padding);
    if (measure_->reads_labels()) {
      prepared.labels = choose(labels, measure_->label_names, "label");
      if (prepared.labels.size() != prepared.outputs.size()) {
        fail("it pairs labels with outputs, but has {} and {}; \"label_names\" and \"output_names\" can choose them",
             prepared.labels.size(), prepared.outputs.size());
      }
    }
    Device& device = prepared.outputs.front().tensor.device();
    const PlanKey key{&device, padding, weight, types_of(prepared.outputs), types_of(prepared.labels)};
    // The work is small, and on one thread its sums do not depend on a thread count.
    prepared.plan = &plans_.get(key, [&] {
      return Plan(metric_program(*measure_, prepared.labels, prepared.outputs, padding, weight), device,
                  {.threads = 1, .phase = "metric"});
    });
    for (std::size_t index = 0; index < prepared.labels.size(); ++index) {
      const auto& [name, label] = prepared.labels[index];
      const Shape& output = prepared.outputs[index].tensor.shape();
      if (const std::optional<ClassRange> range = measure_->label_range(output)) {
        check_class_labels(name, counted_labels(label, output, padding), *range);
      }
    }
    return prepared;
  });
}

void Metric::check(const NamedTensors& labels, const NamedTensors& outputs, std::int64_t padding, double weight) {
  prepare(labels, outputs, padding, weight);
}

void Metric::update(const NamedTensors& labels, const NamedTensors& outputs, std::int64_t padding, double weight) {
  const Prepared prepared = prepare(labels, outputs, padding, weight);
  Device& device = prepared.outputs.front().tensor.device();
  Counter& counter = counter_on(device);
  const Tensor own = seen_from(counter.own, device);
  std::vector<Tensor> inputs{own.rows(0, 1).reshaped({}), own.rows(1, 2).reshaped({})};
  for (std::size_t index = 0; index < prepared.outputs.size(); ++index) {
    inputs.push_back(prepared.outputs[index].tensor.on(device));
    if (measure_->reads_labels()) inputs.push_back(prepared.labels[index].tensor.on(device));
  }
  prepared.plan->run(inputs, {}, counter.arena);
}

Metric::Counter& Metric::counter_on(Device& device) {
  Device& home = device.is_host() ? cpu() : device;
  for (Counter& counter : counters_) {
    if (&counter.own.device() == &home) return counter;
  }
  return counters_.emplace_back(Counter{Tensor::zeros({DType::float64, {2}}, home)});
}

Totals Metric::read(Tensor Counter::* part) const {
  Totals totals;
  for (const Counter& counter : counters_) {
    if (!(counter.*part)) continue;
    const Reals both = (counter.*part).to_vector<double>();
    totals = {totals.sum + both[0], totals.count + both[1]};
  }
  return totals;
}

Totals Metric::totals() const {
  const Totals earlier = read(&Counter::combined);
  const Totals own = read(&Counter::own);
  return {combined_.sum + earlier.sum + own.sum, combined_.count + earlier.count + own.count};
}

void Metric::reset() {
  combined_ = {};
  for (const Counter& counter : counters_) {
    counter.own.set_zero();
    if (counter.combined) counter.combined.set_zero();
  }
}

std::string Metric::purpose_of(std::span<Metric* const> metrics) {
  Strings names;
  for (const Metric* metric : metrics) names.push_back(quote(metric->name_));
  return "the totals of " + join(names, ", ");
}

void Metric::combine(std::span<Metric* const> metrics, const Ranks& ranks) {
  if (ranks.size() == 1 || metrics.empty()) return;
  SectionWriter writer;
  for (const Metric* metric : metrics) {
    const Totals own = metric->read(&Counter::own);
    for (const double number : {own.sum, own.count}) writer.number(std::bit_cast<std::uint64_t>(number));
  }
  const std::string purpose = purpose_of(metrics);
  for (const std::string& sent : ranks.collective()->all_gather(purpose, writer.bytes())) {
    SectionReader reader(sent, purpose);
    for (Metric* metric : metrics) {
      metric->combined_.sum += std::bit_cast<double>(reader.number());
      metric->combined_.count += std::bit_cast<double>(reader.number());
    }
  }
  for (const Metric* metric : metrics) {
    for (const Counter& counter : metric->counters_) counter.own.set_zero();
  }
}

void Metric::combine(std::span<Metric* const> metrics, GpuGroup& gpus) {
  if (metrics.empty()) return;
  std::vector<NamedTensors> lists;
  for (Device* const gpu : gpus.members()) {
    NamedTensors& list = lists.emplace_back();
    for (Metric* metric : metrics) list.push_back({metric->name_, metric->counter_on(*gpu).own});
  }
  gpus.sum(purpose_of(metrics), lists);
  for (Metric* metric : metrics) {
    Counter& first = metric->counter_on(*gpus.members().front());
    if (!first.combined) first.combined = Tensor::zeros(first.own.type(), first.own.device());
    const NamedTensors sums{{metric->name_, first.own}};
    metric->adder_.add({{metric->name_, first.combined}}, {&sums, 1}, 1);
  }
  for (const NamedTensors& list : lists) {
    for (const NamedTensor& each : list) each.tensor.set_zero();
  }
}

double Metric::value() const {
  const Totals now = totals();
  return now.count == 0 ? std::numeric_limits<double>::quiet_NaN() : measure_->finish(now.sum / now.count);
}

}  // namespace mxcore
