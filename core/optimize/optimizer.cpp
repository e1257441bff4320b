#include "core/optimize/optimizer.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <set>
#include <utility>

#include "core/base/error.h"
#include "core/optimize/update_program.h"
#include "core/primitives/elementwise.h"
#include "core/tensor/sparse.h"

namespace mxcore {
namespace {

constexpr std::string_view master_name = "master";

/// Numbers that reach a device in one copy, and are scalars of any floating dtype there.
class ScalarPack {
 public:
  /// Appends a place to `inputs`, which `upload` fills.
  void add(double number, DType dtype, std::vector<Tensor>& inputs) {
    convert(&number, DType::float64, &words_.emplace_back(), dtype, 1);
    places_.emplace_back(inputs.size(), dtype);
    inputs.emplace_back();
  }

  void upload(Device& device, std::vector<Tensor>& inputs) const {
    const Tensor pack = Tensor::of(words_, {std::ssize(words_)}, DType::uint64, device);
    for (std::size_t index = 0; index < places_.size(); ++index) {
      inputs[places_[index].first] = pack.view(index * sizeof(std::uint64_t), {places_[index].second, {}});
    }
  }

 private:
  std::vector<std::uint64_t> words_;
  std::vector<std::pair<std::size_t, DType>> places_;
};

struct Operand {
  Tensor tensor;
  const std::string* name;
  bool is_weight;
};

Tensor stored_values(const Tensor& tensor) { return tensor.is_sparse() ? current_parts(tensor).values : tensor; }

/// An update in place is defined only if no weight shares memory with anything else.
void expect_separate(std::vector<Operand> operands) {
  const auto begin = [](const Operand& each) { return reinterpret_cast<std::uintptr_t>(each.tensor.address()); };
  const auto end = [&](const Operand& each) { return begin(each) + each.tensor.bytes(); };
  const auto describe = [](const Operand& each) {
    return text("{} {}", each.is_weight ? "weight" : "gradient", quote(*each.name));
  };
  std::erase_if(operands, [](const Operand& each) { return each.tensor.bytes() == 0; });
  std::ranges::sort(operands, {}, begin);
  const Operand* furthest = nullptr;
  for (const Operand& each : operands) {
    if (furthest != nullptr && begin(each) < end(*furthest) && (each.is_weight || furthest->is_weight)) {
      fail("{} and {} share memory", describe(*furthest), describe(each));
    }
    if (furthest == nullptr || end(each) > end(*furthest)) furthest = &each;
  }
}

void expect_state_fits(const OptimizerState& state, const std::string& name, const Tensor& weight) {
  const auto found = state.by_name.find(name);
  if (found == state.by_name.end()) return;
  for (const NamedTensor& kept : found->second.tensors) {
    if (kept.tensor.type() != TensorType{working_dtype(weight.dtype()), weight.shape()}) {
      fail("weight {} is {}, but the optimizer's {} for that name is {}", quote(name), weight.type(), quote(kept.name),
           kept.tensor.type());
    }
  }
}

std::string describe_names(const Strings& names) { return names.empty() ? "nothing" : quote_all(names); }

}  // namespace

void check_multipliers(const std::string& name, const Multipliers& multipliers) {
  for (const double factor : {multipliers.rate.value_or(1), multipliers.decay.value_or(1)}) {
    if (!std::isfinite(factor) || factor < 0) {
      fail("a multiplier of {} is {}, expected a finite number of at least 0", quote(name), factor);
    }
  }
}

Optimizer::Optimizer(std::string_view name, const Options& options)
    : options_(options), rule_(update_rules().create(name, options)), state_{update_rules().describe(name).name, {}} {}

void Optimizer::reconfigure(const Options& changes) {
  Options options = options_;
  bool plans_hold = true;
  for (const auto& [key, word] : changes) {
    const bool is_plan_input = key == "learning_rate" || key == "wd" || key == "rescale_grad";
    if (std::exchange(options[key], word) != word && !is_plan_input) plans_hold = false;
  }
  std::unique_ptr<const UpdateRule> rule = update_rules().create(state_.kind, options);
  if (!state_.by_name.empty() && rule->state_names() != rule_->state_names()) {
    fail("optimizer {} keeps {} for each tensor, and with these options would keep {}; make a new optimizer",
         quote(state_.kind), describe_names(rule_->state_names()), describe_names(rule->state_names()));
  }
  options_ = std::move(options);
  rule_ = std::move(rule);
  if (!plans_hold) plans_.clear();
}

void Optimizer::follow(const Optimizer& other) {
  if (options_ != other.options_) reconfigure(other.options_);
  multipliers_ = other.multipliers_;
  suggested_multipliers_ = other.suggested_multipliers_;
}

void Optimizer::set_multipliers(const std::string& name, Multipliers multipliers) {
  check_multipliers(name, multipliers);
  multipliers_[name] = multipliers;
}

void Optimizer::suggest_multipliers(const std::string& name, Multipliers multipliers) {
  check_multipliers(name, multipliers);
  suggested_multipliers_[name] = multipliers;
}

std::int64_t Optimizer::updates() const {
  if (state_.by_name.empty()) return rule_->settings.begin_num_update;
  std::int64_t most = 0;
  for (const auto& entry : state_.by_name) most = std::max(most, entry.second.updates);
  return most;
}

double Optimizer::rate_at(std::int64_t update) const {
  return schedule_ ? schedule_->rate(update) : rule_->settings.learning_rate;
}

Reals Optimizer::coefficients(const std::string& name, double rate, std::int64_t count) const {
  Multipliers factors;
  for (const auto* table : {&suggested_multipliers_, &multipliers_}) {
    if (const auto found = table->find(name); found != table->end()) factors = found->second;
  }
  return rule_->coefficients_of(name, rate * factors.rate.value_or(1),
                                rule_->settings.wd * factors.decay.value_or(rule_->decays(name) ? 1 : 0), count);
}

std::vector<Optimizer::Pair> Optimizer::match(const NamedTensors& weights, const NamedTensors& gradients) const {
  std::map<std::string_view, const Tensor*> by_name;
  for (const auto& [name, weight] : weights) {
    if (!by_name.emplace(name, &weight).second) fail("two weights are called {}", quote(name));
  }
  std::set<std::string_view> seen;
  std::vector<Pair> pairs;
  std::vector<Operand> operands;
  for (const auto& [name, gradient] : gradients) {
    if (name.empty()) fail("a gradient has no name, and the optimizer keeps its state by name");
    if (!seen.insert(name).second) fail("two gradients are called {}", quote(name));
    const auto found = by_name.find(name);
    if (found == by_name.end()) fail("gradient {} has no weight{}", quote(name), suggestion(name, names_of(weights)));
    const Tensor& weight = *found->second;
    if (!is_floating(weight.dtype()) || !is_floating(gradient.dtype()) || weight.shape() != gradient.shape()) {
      fail("weight {} is {} and its gradient is {}, expected floating-point tensors of one shape", quote(name),
           weight.type(), gradient.type());
    }
    pairs.push_back({&name, &weight, &gradient});
    Device& device = pairs.front().weight->device();
    if (&weight.device() != &device) {
      fail("weight {} is on {}, but {} is on {}; update each device's weights in a call of their own", quote(name),
           weight.device(), quote(*pairs.front().name), device);
    }
    expect_state_fits(state_, name, weight);
    if (weight.storage() == Storage::csr) fail("weight {} has csr storage, expected dense or row_sparse", quote(name));
    if (weight.is_sparse() && gradient.is_sparse() && weight.overlaps(gradient))
      fail("weight {} and its gradient share memory", quote(name));
    operands.push_back({stored_values(weight), &name, true});
    if (&gradient.device() == &device) operands.push_back({stored_values(gradient), &name, false});
  }
  expect_separate(std::move(operands));
  return pairs;
}

/// The count after this update, and the tensors that it will work on.
TensorState Optimizer::next_state(const Pair& pair) const {
  const auto found = state_.by_name.find(*pair.name);
  const bool is_new = found == state_.by_name.end();
  TensorState next{(is_new ? rule_->settings.begin_num_update : found->second.updates) + 1, {}};
  Strings names = rule_->state_names();
  if (has_master_copy(*rule_, pair.weight->dtype())) names.emplace_back(master_name);
  Device& device = pair.weight->device();
  for (const std::string& name : names) {
    const Tensor* kept = is_new ? nullptr : find_tensor(found->second.tensors, name);
    const TensorType type{working_dtype(pair.weight->dtype()), pair.weight->shape()};
    next.tensors.push_back({name, kept != nullptr ? kept->on(device) : Tensor::zeros(type, device)});
  }
  return next;
}

void Optimizer::update(const NamedTensors& weights, const NamedTensors& gradients, const UpdateContext& context) {
  const std::vector<Pair> pairs = match(weights, gradients);
  if (pairs.empty()) return;
  Device& device = pairs.front().weight->device();
  const OptimizerSettings& settings = rule_->settings;

  PlanKey key{&device,
              settings.threads > 0 ? static_cast<int>(settings.threads) : context.threads,
              static_cast<bool>(context.condition),
              {}};
  std::vector<TensorState> states;
  std::vector<Tensor> operands;
  std::int64_t latest = updates();
  for (const Pair& pair : pairs) {
    key.types.emplace_back(operands.emplace_back(store_all_rows(*pair.weight)));
    key.types.emplace_back(operands.emplace_back(padded_for_plans(pair.gradient->on(device))));
    latest = std::max(latest, states.emplace_back(next_state(pair)).updates);
  }
  Plan& plan = plans_.get(key, [&] {
    return Plan(update_program(*rule_, key.types, key.is_conditional), device,
                {.threads = key.threads, .phase = "update"});
  });

  const double rate = context.rate ? *context.rate : rate_at(latest);
  std::vector<Tensor> inputs;
  ScalarPack scalars;
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    const Pair& pair = pairs[index];
    append_input(inputs, operands[2 * index]);
    append_input(inputs, operands[(2 * index) + 1]);
    for (const NamedTensor& kept : states[index].tensors) inputs.push_back(kept.tensor);
    const DType dtype = working_dtype(pair.weight->dtype());
    scalars.add(settings.rescale_grad * context.scale, dtype, inputs);
    for (const double number : coefficients(*pair.name, rate, states[index].updates))
      scalars.add(number, dtype, inputs);
  }
  scalars.upload(device, inputs);
  if (context.condition) inputs.push_back(context.condition);
  // Nothing allocates once the weights have changed, so that a lack of memory cannot leave the state behind them.
  decltype(state_.by_name) added;
  for (const Pair& pair : pairs) {
    if (!state_.by_name.contains(*pair.name)) added[*pair.name];
  }
  plan.run(inputs, {}, arena_);
  state_.by_name.merge(added);
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    state_.by_name.at(*pairs[index].name) = std::move(states[index]);
  }
}

void Optimizer::check_state(const OptimizerState& state, const NamedTensors& weights) const {
  if (state.kind != state_.kind) fail("the state is of optimizer {}, not {}", quote(state.kind), quote(state_.kind));
  const Strings expected = rule_->state_names();
  for (const auto& [name, kept] : state.by_name) {
    Strings found = names_of(kept.tensors);
    std::erase(found, master_name);
    if (found != expected) {
      fail("the state has {} for {}, but optimizer {} with these options keeps {}", describe_names(found), quote(name),
           quote(state_.kind), describe_names(expected));
    }
  }
  for (const auto& [name, weight] : weights) expect_state_fits(state, name, weight);
}

void Optimizer::restore(OptimizerState state) {
  check_state(state);
  if (state_.loss_scale) {
    if (state.loss_scale) state_.loss_scale.copy_from(state.loss_scale);
    state.loss_scale = state_.loss_scale;
  }
  state_ = std::move(state);
}

const Tensor& Optimizer::loss_scale(double first, Device& device) {
  Tensor& scale = state_.loss_scale;
  scale = scale ? scale.on(device) : Tensor::of(Reals{first, 0}, loss_scale_type.shape, loss_scale_type.dtype, device);
  return scale;
}

}  // namespace mxcore
