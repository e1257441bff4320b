// A running sum and count, kept on the devices of the outputs that it is given.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/lru_cache.h"
#include "core/executor/plan.h"
#include "core/kvstore/gpu_group.h"
#include "core/tensor/tensor.h"
#include "core/train/adder.h"
#include "core/train/measure.h"
#include "core/train/ranks.h"

namespace mxcore {

struct Totals {
  double sum = 0;
  double count = 0;
};

/// One thread at a time may use it. A call that is refused changes nothing.
class Metric {
 public:
  Metric(std::string_view name, const Options& options);

  /// The name to report it under.
  const std::string& name() const { return name_; }

  /// Adds a batch, without waiting for the device. Labels and outputs are paired by position, and their last `padding`
  /// rows are left out. Everything is brought to the first output's device.
  /// `weight` is their share of a batch that comes in pieces, for the metrics that average over batches.
  void update(const NamedTensors& labels, const NamedTensors& outputs, std::int64_t padding = 0, double weight = 1);
  /// Fails if `update` would be refused. It does not read the outputs' elements.
  void check(const NamedTensors& labels, const NamedTensors& outputs, std::int64_t padding = 0, double weight = 1);

  /// Waits for the device.
  Totals totals() const;
  /// NaN if nothing has been counted. Waits for the device.
  double value() const;
  void reset();

  /// Collective. Adds to each metric what other ranks have added to theirs since the last such call, or a reset.
  static void combine(std::span<Metric* const> metrics, const Ranks& ranks);
  /// The same for what the group's GPUs have counted, without waiting for them.
  static void combine(std::span<Metric* const> metrics, GpuGroup& gpus);

 private:
  /// Everything that a plan depends on, other than the measure.
  struct PlanKey {
    Device* device;
    std::int64_t padding;
    double weight;
    TensorTypes outputs;
    TensorTypes labels;

    bool operator==(const PlanKey&) const = default;
  };
  struct Prepared {
    Plan* plan;
    NamedTensors labels;
    NamedTensors outputs;
  };
  /// What is kept on one device. All CPUs count as one.
  struct Counter {
    /// The sum and the count that this rank has added since the last `combine`.
    Tensor own;
    /// The same for all ranks until then, if they were combined on this device.
    Tensor combined;
    Arena arena;
  };
  Counter& counter_on(Device& device);
  /// The sum of one of their tensors over the counters. Waits for the devices.
  Totals read(Tensor Counter::* part) const;
  static std::string purpose_of(std::span<Metric* const> metrics);

  Prepared prepare(const NamedTensors& labels, const NamedTensors& outputs, std::int64_t padding, double weight);

  std::unique_ptr<const Measure> measure_;
  std::string name_;
  /// What all ranks have added, up to the last `combine` on the host.
  Totals combined_;
  std::deque<Counter> counters_;
  /// Enough for a few shapes on each of a machine's GPUs.
  LruCache<PlanKey, Plan> plans_{64};
  Adder adder_;
};

}  // namespace mxcore
