#include "core/predict/bound_predictor.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/base/error.h"
#include "core/base/name_index.h"
#include "core/formats/model_file.h"
#include "core/predict/predictor.h"

namespace mxcore {
namespace {

PartialType given_for(const NamedTypes& given, std::string_view name) {
  PartialType type;
  for (const NamedType& each : given) {
    if (each.name != name) continue;
    if (each.type.dtype) type.dtype = each.type.dtype;
    if (each.type.shape) type.shape = each.type.shape;
  }
  return type;
}

/// The dtypes of inputs come from the caller alone, since they say how its buffers are read.
Model make_model(const Symbol& symbol, NamedTensors weights, const NamedTypes& given) {
  weights = weights_for(symbol, std::move(weights));
  std::map<std::string, Entry, std::less<>> inputs;
  NameIndex stored_weights(weights);
  NamedTensors zeros;
  for (Variable& variable : symbol.variables()) {
    const PartialType type = given_for(given, variable.name);
    const DType dtype = type.dtype.value_or(DType::float32);
    const bool stored = variable.name != "data" && stored_weights.contains(variable.name);
    if (stored || variable.role == Role::label) continue;
    if (variable.role == Role::data) {
      variable.attributes["__dtype__"] = std::to_string(static_cast<int>(dtype));
      inputs.emplace(variable.name, Symbol::variable(variable.name, variable.attributes).only_output());
    } else if (type.shape && type.shape->is_known()) {
      zeros.push_back({variable.name, Tensor::zeros({dtype, *type.shape})});
    }
  }
  weights.insert(weights.end(), zeros.begin(), zeros.end());
  return {symbol.substitute(inputs), std::move(weights)};
}

void expect_count(std::string_view what, const TensorType& type, std::int64_t count) {
  if (count == type.shape.count()) return;
  fail("{} is {}, which has {} elements, but the size given is {}", what, type, type.shape.count(), count);
}

}  // namespace

Symbol outputs_of_nodes(const Symbol& symbol, const Strings& names) {
  if (names.empty()) return symbol;
  const Symbol internals = symbol.internals();
  const Strings all = internals.output_names();
  std::vector<Entry> outputs;
  for (const std::string& name : names) {
    auto found = std::ranges::find(all, name + "_output");
    if (found == all.end()) found = std::ranges::find(all, name);
    if (found == all.end()) fail("the graph has no node {}{}", quote(name), suggestion(name + "_output", all));
    outputs.push_back(internals.outputs()[found - all.begin()]);
  }
  return Symbol(std::move(outputs));
}

/// What the predictors that came from one another by reshaping have in common.
class BoundPredictor::Engine {
 public:
  Engine(Model model, RunSettings settings) : model_(std::move(model)), settings_(std::move(settings)) {
    settings_.find_device();
  }

  const RunSettings& settings() const { return settings_; }

  Model model() {
    const std::scoped_lock lock(mutex_);
    return current_model();
  }

  /// False if there is no such parameter.
  bool set_parameter(std::string_view name, const void* elements, std::int64_t count) {
    const std::scoped_lock lock(mutex_);
    if (!model_.has_weight(name)) return false;
    const TensorType type = *given_for(model_.weight_types(), name).whole();
    expect_count(quote(name), type, count);
    Tensor tensor = Tensor::empty(type);
    tensor.write(elements, tensor.dtype(), count);
    changes_[std::string(name)] = std::move(tensor);
    return true;
  }

  NamedTensors run(const NamedTensors& inputs) {
    const std::scoped_lock lock(mutex_);
    const Model& model = current_model();
    if (!predictor_) predictor_.emplace(model, settings_);
    return predictor_->run(inputs);
  }

 private:
  const Model& current_model() {
    if (changes_.empty()) return model_;
    NamedTensors weights = model_.weights();
    for (auto& [name, tensor] : weights) {
      if (const auto change = changes_.find(name); change != changes_.end()) tensor = change->second;
    }
    model_ = Model(model_.symbol(), std::move(weights));
    predictor_.reset();
    changes_.clear();
    return model_;
  }

  std::mutex mutex_;
  Model model_;
  const RunSettings settings_;
  /// Weights that are not yet in `model_`, so that setting many makes one new model.
  std::map<std::string, Tensor> changes_;
  std::optional<Predictor> predictor_;
};

BoundPredictor::BoundPredictor(const Symbol& symbol, NamedTensors weights, const NamedTypes& given,
                               const RunSettings& settings)
    : BoundPredictor(std::make_shared<Engine>(make_model(symbol, std::move(weights), given), settings), given) {}

BoundPredictor::BoundPredictor(std::shared_ptr<Engine> engine, const NamedTypes& shapes)
    : engine_(std::move(engine)), shapes_(shapes) {
  const Model model = engine_->model();
  for (const auto& [name, weight] : model.weight_types()) {
    const PartialType wanted(std::nullopt, given_for(shapes, name).shape);
    if (!merge(wanted, weight)) fail("{} is given as {}, but its weight is {}", quote(name), wanted, weight);
  }
  NamedTypes known = model.input_types();
  for (auto& [name, type] : known) type.shape = given_for(shapes, name).shape;
  const GraphTypes types = model.infer(known);

  Strings shapeless;
  for (const auto& [name, wanted] : known) {
    const std::optional<TensorType> type = given_for(types.variables, name).whole();
    if (!type) shapeless.push_back(name);
    inputs_.push_back({name, type.value_or(TensorType()), wanted.shape && type ? Tensor::zeros(*type) : Tensor()});
  }
  if (!shapeless.empty()) fail("the shape of the input {} is needed", quote_all(shapeless));
  for (const auto& [name, type] : types.outputs) {
    if (!type.whole()) fail("the output {} cannot be worked out beyond {}", quote(name), type);
    output_types_.push_back(*type.whole());
  }
}

BoundPredictor BoundPredictor::sibling() const {
  return {std::make_shared<Engine>(engine_->model(), engine_->settings()), shapes_};
}

BoundPredictor BoundPredictor::reshaped(const NamedTypes& shapes) const {
  BoundPredictor other(engine_, shapes);
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    const Input& old = inputs_[index];
    if (old.value && old.type == other.inputs_[index].type) other.inputs_[index].value = old.value.clone();
  }
  return other;
}

void BoundPredictor::set(std::string_view name, const void* elements, std::int64_t count) {
  if (const auto input = std::ranges::find(inputs_, name, &Input::name); input != inputs_.end()) {
    expect_count(text("the input {}", quote(name)), input->type, count);
    if (!input->value) input->value = Tensor::empty(input->type);
    input->value.write(elements, input->type.dtype, count);
  } else if (!engine_->set_parameter(name, elements, count)) {
    const Strings arguments = engine_->model().symbol().argument_names();
    if (std::ranges::find(arguments, name) != arguments.end()) return;
    fail("the graph has no input {}{}", quote(name), suggestion(name, arguments));
  }
}

void BoundPredictor::forward(const Observer& observer, bool inputs_too) {
  NamedTensors values;
  for (const Input& input : inputs_) {
    if (input.value) values.push_back({input.name, input.value});
  }
  outputs_ = observer ? observed_run(engine_->model(), engine_->settings(), values, inputs_too, observer)
                      : engine_->run(values);
}

const TensorType& BoundPredictor::output_type(std::size_t index) const {
  if (index >= output_types_.size()) fail("there is no output {}; the graph has {}", index, output_types_.size());
  return output_types_[index];
}

void BoundPredictor::read_output(std::size_t index, void* elements, std::int64_t count) const {
  const TensorType& type = output_type(index);
  expect_count(text("output {}", index), type, count);
  if (outputs_.empty()) fail("there are no outputs until the predictor has run forward");
  outputs_[index].tensor.read(elements, type.dtype, count);
}

}  // namespace mxcore
