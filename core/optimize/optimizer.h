// An update rule with its state for each named tensor. It needs no graph.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/lru_cache.h"
#include "core/executor/plan.h"
#include "core/optimize/schedule.h"
#include "core/optimize/update_rule.h"
#include "core/primitives/sparse.h"
#include "core/tensor/tensor.h"

namespace mxcore {

/// What an optimizer keeps for one tensor.
struct TensorState {
  /// `begin_num_update` included.
  std::int64_t updates = 0;
  /// Those that the rule names, and then any master copy. They are float64 for float64 weights, and else float32.
  NamedTensors tensors;
};

/// The factor, and how many steps in a row it has given finite gradients.
inline const TensorType loss_scale_type{DType::float32, {2}};

struct OptimizerState {
  /// The rule's registered name.
  std::string kind;
  std::map<std::string, TensorState, std::less<>> by_name;
  /// Of `loss_scale_type`, once the optimizer has trained in float16; otherwise none.
  Tensor loss_scale;
};

/// Factors of one tensor's rate and weight decay. None stands for the default.
struct Multipliers {
  std::optional<double> rate;
  std::optional<double> decay;
};

/// What the caller of an update adds to the optimizer's own options.
struct UpdateContext {
  /// Multiplies `rescale_grad`.
  double scale = 1;
  /// Used if the option `threads` is 0.
  int threads = 0;
  /// Stands in for the optimizer's own rate or schedule.
  std::optional<double> rate;
  /// None, or a float32 scalar on the weights' device. If it is 0, the update is counted but changes no tensor.
  Tensor condition;
};

/// One thread at a time may use it. A call that is refused changes nothing.
class Optimizer {
 public:
  Optimizer(std::string_view name, const Options& options);

  /// Changes some options. Once there is state, a change of its form is refused.
  void reconfigure(const Options& changes);
  /// With null, the rate is the option `learning_rate`.
  void set_schedule(std::shared_ptr<const RateSchedule> schedule) { schedule_ = std::move(schedule); }
  /// By default both are 1, except that only a name that ends in "_weight" or "_gamma" decays.
  void set_multipliers(const std::string& name, Multipliers multipliers);
  /// The same, unless `set_multipliers` has been called for that name.
  void suggest_multipliers(const std::string& name, Multipliers multipliers);

  /// One step for each gradient, on the weight of the same name, in place. The weights are on one device, and all
  /// the work is one plan there. Gradients may be sparse. A row-sparse weight stores all its rows from then on.
  void update(const NamedTensors& weights, const NamedTensors& gradients, const UpdateContext& context = {});
  /// Fails if `update` would be refused.
  void check(const NamedTensors& weights, const NamedTensors& gradients) const { match(weights, gradients); }

  /// The largest count of any tensor.
  std::int64_t updates() const;
  /// The rate that the present options give for the last update, or before any, for the first.
  double rate() const { return rate_at(updates() + (state_.by_name.empty() ? 1 : 0)); }

  const OptimizerSettings& settings() const { return rule_->settings; }
  /// Takes up the options and multipliers of another optimizer of this kind.
  void follow(const Optimizer& other);
  /// Sets a tensor's count alone, for when another optimizer makes its updates and has the rest of its state.
  void set_updates(const std::string& name, std::int64_t count) { state_.by_name[name].updates = count; }

  /// The state's loss scale, moved to `device`, or if it has none a new one at `first`. `restore` writes into it.
  const Tensor& loss_scale(double first, Device& device);

  const OptimizerState& state() const { return state_; }
  /// Fails unless this rule could have left `state` behind, on any of `weights` that it names.
  void check_state(const OptimizerState& state, const NamedTensors& weights = {}) const;
  /// The tensors are taken over. They may be on any device, and move to their weight's at its next update.
  void restore(OptimizerState state);

 private:
  struct Pair {
    const std::string* name;
    const Tensor* weight;
    const Tensor* gradient;
  };
  /// Everything that a plan depends on, other than the rule.
  struct PlanKey {
    Device* device;
    int threads;
    bool is_conditional;
    /// Each weight's, and then its gradient's.
    std::vector<StoredType> types;

    bool operator==(const PlanKey&) const = default;
  };

  std::vector<Pair> match(const NamedTensors& weights, const NamedTensors& gradients) const;
  double rate_at(std::int64_t update) const;
  Reals coefficients(const std::string& name, double rate, std::int64_t count) const;
  TensorState next_state(const Pair& pair) const;

  Options options_;
  std::unique_ptr<const UpdateRule> rule_;
  std::shared_ptr<const RateSchedule> schedule_;
  std::map<std::string, Multipliers, std::less<>> multipliers_;
  std::map<std::string, Multipliers, std::less<>> suggested_multipliers_;
  OptimizerState state_;
  /// Large enough for a caller who updates a network's tensors one at a time.
  LruCache<PlanKey, Plan> plans_{64};
  Arena arena_;
};

/// Fails unless both factors are finite and not negative.
void check_multipliers(const std::string& name, const Multipliers& multipliers);

}  // namespace mxcore
