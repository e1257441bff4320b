#include "core/executor/executor.h"

#include <array>
#include <limits>
#include <optional>
#include <unordered_map>
#include <utility>

#include "core/base/error.h"
#include "core/base/lru_cache.h"
#include "core/base/name_index.h"
#include "core/base/random.h"
#include "core/executor/invoke.h"
#include "core/executor/lower.h"
#include "core/executor/plan.h"
#include "core/executor/promote.h"
#include "core/executor/staging.h"
#include "core/primitives/differentiate.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/sparse.h"
#include "core/tensor/sparse.h"

namespace mxcore {
namespace {

constexpr int forward_stage = 0;
constexpr int backward_stage = 1;
constexpr std::size_t loss_scale_input = 1;

/// A row-sparse gradient leaves a plan as two outputs, its values and its indices, whose sizes the plan decides.
struct SparseGradient {
  Tensor tensor;
  GradientRequest request;
  std::size_t first_output;
};

/// What a plan reads for a bound value.
Tensor as_plan_input(const Tensor& value) {
  const Tensor full = value.device().is_host() ? values_if_full(value) : Tensor();
  return full ? full : padded_for_plans(value);
}

/// The tensors of a run, in the order in which `build_program` declares them.
struct Arguments {
  Arguments() = default;
  Arguments(const BoundTensors& bound, const Tensor& random_key, const Tensor& loss_scale)
      : inputs{random_key, loss_scale} {
    for (const NamedTensor& value : bound.values) {
      const Tensor input = as_plan_input(value.tensor);
      value_types.emplace_back(input);
      append_input(inputs, input);
      has_sparse_values = has_sparse_values || value.tensor.is_sparse();
    }
    for (const NamedTensor& output : bound.outputs) outputs.push_back(output.tensor);
    auto next = bound.gradients.begin();
    for (const GradientRequest request : bound.requests) {
      if (request == GradientRequest::null) continue;
      const Tensor& gradient = (next++)->tensor;
      if (gradient.is_sparse()) {
        sparse_gradients.push_back({gradient, request, outputs.size()});
        outputs.resize(outputs.size() + 2);
      } else {
        (request == GradientRequest::add ? inputs : outputs).push_back(gradient);
      }
    }
    first_output_gradient = inputs.size();
    inputs.resize(inputs.size() + bound.outputs.size());
  }

  /// The random key, the loss scale, the variables, the dense gradients that are added to, and the outputs' gradients.
  std::vector<Tensor> inputs;
  /// The graph's outputs, and the other gradients. Those for row-sparse ones are set only during a backward pass.
  std::vector<Tensor> outputs;
  std::size_t first_output_gradient = 0;
  std::vector<StoredType> value_types;
  /// A write to a sparse value may replace its parts, so these arguments last for one forward pass and its backward.
  bool has_sparse_values = false;
  std::vector<SparseGradient> sparse_gradients;
};

void output_by_rows(Value gradient) {
  Program& program = gradient.program();
  const std::optional<SparseValue> sparse = find_sparse(gradient);
  const bool by_rows = sparse && sparse->storage == Storage::row_sparse;
  program.output(by_rows ? sparse->values : gradient);
  program.output(by_rows ? sparse->indices : iota(program, DType::int64, gradient.shape()[0]));
}

/// A step that overflows is skipped and the run goes on, but a moving average would never lose an infinity or a NaN.
Value where_finite(Value next, Value state) {
  return select(map(Function::less, map(Function::abs, next), std::numeric_limits<double>::infinity()), next, state);
}

Program build_program(const Symbol& symbol, const BoundTensors& bound, const Arguments& arguments, LoweringMode mode,
                      bool scales_loss) {
  Program program;
  const Value random_key = program.input(random_key_type);
  const Value loss_scale = program.input(arguments.inputs[loss_scale_input].type());
  std::unordered_map<std::string_view, Value> variables;
  for (std::size_t index = 0; index < bound.values.size(); ++index)
    variables[bound.values[index].name] = add_input(program, arguments.value_types[index]);
  Values sources;
  Values accumulators;
  for (std::size_t index = 0; index < bound.values.size(); ++index) {
    if (bound.requests[index] == GradientRequest::null) continue;
    const bool accumulates =
        bound.requests[index] == GradientRequest::add && !bound.gradients[sources.size()].tensor.is_sparse();
    sources.push_back(variables.at(bound.values[index].name));
    accumulators.push_back(accumulates ? program.input(sources.back().type()) : Value());
  }
  Values output_gradients;
  for (const NamedTensor& output : bound.outputs) output_gradients.push_back(program.input(output.tensor.type()));

  const LoweredGraph graph = lower(symbol, infer_types(symbol, types_of(bound.values)), mode, random_key,
                                   [&](const std::string& name) { return variables.at(name); });
  for (const Value output : graph.outputs) program.output(output);
  if (!mode.differentiated) return program;

  program.set_stage(backward_stage);
  const Values gradients = differentiate(graph.outputs, output_gradients, sources, scales_loss ? loss_scale : Value());
  for (std::size_t index = 0; index < gradients.size(); ++index) {
    if (accumulators[index]) {
      program.update(accumulators[index], accumulators[index] + gradients[index]);
    } else if (bound.gradients[index].tensor.is_sparse()) {
      output_by_rows(gradients[index]);
    } else {
      program.output(gradients[index]);
    }
  }
  for (const auto& [state, next] : graph.updates) program.update(state, scales_loss ? where_finite(next, state) : next);
  return program;
}

/// The plans for one set of input types, by mode.
using Plans = std::array<std::optional<Plan>, 4>;

}  // namespace

struct Executor::State {
  State(Symbol graph, RunSettings given)
      : symbol(std::move(graph)),
        settings(std::move(given)),
        device(&settings.find_device()),
        threads(settings.thread_count()) {}

  void adopt(BoundTensors tensors) {
    take_arguments(tensors);
    bound = std::move(tensors);
    last_was_training.reset();
  }

  void take_arguments(const BoundTensors& tensors) {
    Arguments next(tensors, key, own_loss_scale);
    plans = &recent_plans.get(next.value_types, [] { return Plans(); });
    arguments = std::move(next);
  }

  Plan& plan(LoweringMode mode) {
    std::optional<Plan>& slot = plans->at((mode.training ? 2U : 0U) + (mode.differentiated ? 1U : 0U));
    if (slot) return *slot;
    const DType precision = settings.precision_dtype();
    Program program = build_program(symbol, bound, arguments, mode, precision == DType::float16);
    if (device->is_host() && !mode.differentiated) program = promote_to_float32(std::move(program));
    return slot.emplace(program, *device,
                        PlanSettings{.threads = threads, .kernels = settings.kernels, .precision = precision});
  }

  void run(Plan& chosen, int stage, std::span<const Tensor> inputs,
           const std::function<void(const Tensor&)>& finished = {}) {
    chosen.run_stage(stage, inputs, std::span(arguments.outputs).first(chosen.output_types().size()), arena, finished);
  }

  /// Gives the plan somewhere to put each row-sparse gradient: the tensor's own values, if they fit.
  void offer_parts(const Plan& chosen) {
    for (const auto& [tensor, request, first] : arguments.sparse_gradients) {
      const Tensor own = current_parts(tensor).values;
      const TensorType& type = chosen.output_types()[first];
      const bool fits = request == GradientRequest::write && own.type() == type;
      arguments.outputs[first] = fits ? own : Tensor::empty(type, *device);
      arguments.outputs[first + 1] = Tensor::empty(chosen.output_types()[first + 1], *device);
    }
  }

  void collect_parts() {
    for (const auto& [tensor, request, first] : arguments.sparse_gradients) {
      SparseParts parts{
          std::exchange(arguments.outputs[first], {}), std::exchange(arguments.outputs[first + 1], {}), {}};
      if (request == GradientRequest::add && current_parts(tensor).indices.count() > 0) {
        const std::array terms{padded_for_plans(tensor), Tensor::from_parts(tensor.storage(), tensor.shape(), parts)};
        parts = current_parts(invoke("add_n", terms, {}, {.threads = threads}).front());
      }
      replace_parts(tensor, std::move(parts));
    }
  }

  Symbol symbol;
  RunSettings settings;
  Device* device;
  int threads;
  std::uint64_t random_counter = 0;
  Tensor key = Tensor::zeros(random_key_type, *device);
  /// What plans read, which is a copy of `loss_scale` on this device.
  Tensor own_loss_scale = Tensor::of(std::vector{1.F}, {}, DType::float32, *device);
  Tensor loss_scale = own_loss_scale;

  BoundTensors bound;
  Arguments arguments;
  LruCache<std::vector<StoredType>, Plans> recent_plans{8};
  Plans* plans = nullptr;
  Arena arena;
  Stager stager{*device};

  /// None before the first forward pass with the present tensors.
  std::optional<bool> last_was_training;
  /// Whether the arena holds what the backward stage needs.
  bool ready_for_backward = false;
};

Executor::Executor(Symbol symbol, const Bindings& bindings, const RunSettings& settings)
    : state_(std::make_unique<State>(std::move(symbol), settings)) {
  state_->adopt(bind_tensors(state_->symbol, bindings, *state_->device));
}

Executor::Executor(Executor&&) noexcept = default;
Executor& Executor::operator=(Executor&&) noexcept = default;
Executor::~Executor() = default;

const Symbol& Executor::symbol() const { return state_->symbol; }
Device& Executor::device() const { return *state_->device; }
const RunSettings& Executor::settings() const { return state_->settings; }
const Tensor& Executor::loss_scale() const { return state_->loss_scale; }
void Executor::set_loss_scale(Tensor scale) { state_->loss_scale = std::move(scale); }
const NamedTensors& Executor::values() const { return state_->bound.values; }
const NamedTensors& Executor::gradients() const { return state_->bound.gradients; }
const NamedTensors& Executor::outputs() const { return state_->bound.outputs; }
std::uint64_t Executor::random_counter() const { return state_->random_counter; }
void Executor::set_random_counter(std::uint64_t counter) { state_->random_counter = counter; }
std::string Executor::listing(bool training) { return state_->plan({training, training}).listing(); }

void Executor::reshape(const NamedTypes& inputs) {
  state_->adopt(reshape_tensors(state_->symbol, state_->bound, inputs, *state_->device));
}

void Executor::feed(const NamedTensors& inputs) {
  NameIndex variables(values());
  for (const auto& [name, input] : inputs) {
    const NamedTensor* const target = variables.find(name);
    if (target == nullptr) fail("the graph has no variable {}{}", quote(name), suggestion(name, names_of(values())));
    if (input.shape() != target->tensor.shape()) {
      fail("the input {} has the shape {}, expected {}", quote(name), input.shape(), target->tensor.shape());
    }
  }
  for (const auto& [name, input] : inputs) state_->stager.copy(variables.at(name).tensor, input);
}

void Executor::forward(bool training) {
  State& state = *state_;
  if (state.arguments.has_sparse_values) {
    state.last_was_training.reset();
    state.take_arguments(state.bound);
  }
  Plan& plan = state.plan({.training = training, .differentiated = training});
  const bool draws = plan.uses_input(0);
  if (draws) {
    const std::uint64_t key = random_key(state.settings.seed, Purpose::operators, state.random_counter);
    state.key.write(&key, DType::uint64, 1);
  }
  state.ready_for_backward = false;
  state.run(plan, forward_stage, state.arguments.inputs);
  state.ready_for_backward = training;
  state.last_was_training = training;
  if (training || draws) ++state.random_counter;
}

void Executor::backward(std::span<const Tensor> output_gradients, const std::function<void(const Tensor&)>& finished) {
  State& state = *state_;
  if (!state.last_was_training) fail("backward needs a forward pass before it");
  const NamedTensors& heads = state.bound.outputs;
  if (output_gradients.size() > heads.size()) {
    fail("the graph has {} outputs, but {} gradients are given for them", heads.size(), output_gradients.size());
  }
  Plan& plan = state.plan({.training = *state.last_was_training, .differentiated = true});

  std::vector<Tensor> with_gradients;
  for (std::size_t index = 0; index < heads.size(); ++index) {
    const std::size_t input = state.arguments.first_output_gradient + index;
    if (!plan.uses_input(input)) continue;
    const auto& [name, head] = heads[index];
    if (index >= output_gradients.size() || !output_gradients[index]) {
      fail("the output {} is not a loss, so backward needs its gradient", quote(name));
    }
    const Tensor& given = output_gradients[index];
    if (given.shape() != head.shape())
      fail("the gradient of the output {} is {}, expected {}", quote(name), given.type(), head.type());
    if (with_gradients.empty()) with_gradients = state.arguments.inputs;
    // A copy, since callers pass the outputs themselves, or gradients that this very pass overwrites.
    with_gradients[input] = Tensor::empty(head.type(), *state.device);
    with_gradients[input].copy_from(given);
  }
  const std::vector<Tensor>& inputs = with_gradients.empty() ? state.arguments.inputs : with_gradients;
  // The forward stage changes no state and draws from the same key, so it can be run again.
  if (!std::exchange(state.ready_for_backward, false)) state.run(plan, forward_stage, inputs);
  if (plan.uses_input(loss_scale_input)) state.own_loss_scale.copy_from(state.loss_scale);
  state.offer_parts(plan);
  state.run(plan, backward_stage, inputs, finished);
  state.collect_parts();
}

}  // namespace mxcore
