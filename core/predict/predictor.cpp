#include "core/predict/predictor.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/base/error.h"
#include "core/base/name_index.h"
#include "core/base/random.h"
#include "core/executor/lower.h"
#include "core/executor/promote.h"
#include "core/executor/staging.h"
#include "core/primitives/flops.h"

namespace mxcore {
namespace {

constexpr std::size_t absent = SIZE_MAX;

template <class Named>
std::vector<std::string_view> names_in(const std::vector<Named>& list) {
  std::vector<std::string_view> names;
  names.reserve(list.size());
  for (const Named& each : list) names.emplace_back(each.name);
  return names;
}

Strings label_names_of(const Model& model) {
  std::unordered_set<std::string_view> others;
  for (const NamedType& weight : model.weight_types()) others.insert(weight.name);
  for (const NamedType& input : model.input_types()) others.insert(input.name);
  Strings labels = model.symbol().argument_names();
  std::erase_if(labels, [&](const std::string& name) { return others.contains(name); });
  return labels;
}

/// The inputs but those that only give an operator its first state, which is zeros unless a caller has another.
Strings required_names_of(const Model& model) {
  Strings names = model.input_names();
  if (names.size() < 2) return names;
  std::unordered_set<std::string_view> required;
  for (const Node* const node : model.prediction_graph().nodes()) {
    if (node->is_variable()) continue;
    const std::vector<InputSlot> slots = node->op->inputs();
    for (std::size_t index = 0; index < slots.size(); ++index) {
      const Node& source = *node->inputs[index].node;
      const bool is_state = slots[index].role == Role::data && !slots[index].initializer.empty();
      if (source.is_variable() && !is_state) required.insert(source.name);
    }
  }
  for (const Entry& output : model.prediction_graph().outputs()) required.insert(output.node->name);
  std::erase_if(names, [&](const std::string& name) { return !required.contains(name); });
  return names;
}

/// Stands for the shape of a state that was not given.
Shape omitted() { return {unknown}; }

std::string describe_inputs(const NamedTypes& inputs) {
  Strings parts;
  for (const auto& [name, type] : inputs) {
    if (type.shape && type.shape->is_known()) parts.push_back(text("{} of shape {}", quote(name), *type.shape));
  }
  return text("the model cannot run on {}", parts.empty() ? "no input" : join(parts, " and "));
}

/// Whether one core needs at most about 100 microseconds, in which handing steps and their data to another costs more
/// than it saves.
bool is_brief(const Program& program) {
  constexpr double flops_per_element = 16;
  double work = 0;
  for (const Instruction& instruction : program.instructions()) {
    work += flops_of(program, std::array{&instruction});
    for (const ValueId output : instruction.outputs)
      work += flops_per_element * static_cast<double>(program.type(output).shape.count());
  }
  return work < 8e6;
}

}  // namespace

void PredictorSettings::declare(Fields& fields) {
  run.declare(fields);
  fields
      .optional("max_pixels", max_pixels, "A larger image is refused before it is decoded, whatever the model allows.")
      .at_least(1)
      .at_most(most_pixels);
}

Predictor::Predictor(Model model, const RunSettings& settings, std::int64_t max_pixels)
    : model_(std::move(model)),
      device_(&settings.find_device()),
      threads_(settings.thread_count()),
      kernels_(settings.kernels),
      precision_(settings.precision_dtype()),
      seed_(settings.seed),
      max_pixels_(max_pixels),
      input_names_(model_.input_names()),
      required_names_(required_names_of(model_)),
      label_names_(label_names_of(model_)),
      output_names_(model_.symbol().output_names()),
      normalizer_(device_->is_host() ? nullptr : std::make_unique<Normalizer>(*device_)),
      random_key_(Tensor::zeros(random_key_type, *device_)) {}

NamedTensors Predictor::run(const NamedTensors& inputs) {
  const std::vector<std::size_t> positions = match(names_in(inputs));
  std::vector<Shape> shapes;
  shapes.reserve(positions.size());
  for (const std::size_t position : positions) {
    shapes.push_back(position == absent ? omitted() : inputs[position].tensor.shape());
  }
  Plan& plan = plan_for(shapes);

  std::vector<Tensor> tensors = {random_key_};
  for (std::size_t index = 0; index < positions.size(); ++index) {
    if (positions[index] != absent) tensors.push_back(staged(inputs[positions[index]].tensor, index));
  }
  const bool draws = plan.uses_input(0);
  if (draws) {
    const std::uint64_t key = random_key(seed_, Purpose::operators, random_counter_);
    random_key_.write(&key, DType::uint64, 1);
  }
  std::vector<Tensor> results = plan.run(tensors, arena_);
  if (draws) ++random_counter_;

  NamedTensors outputs;
  outputs.reserve(results.size());
  for (Tensor& result : results) outputs.push_back({output_names_[outputs.size()], std::move(result)});
  return outputs;
}

Ranking Predictor::classify(std::span<const ImageFile> images, std::int64_t top) {
  if (top < 1) fail("top is {}, expected at least 1", top);
  if (!image_reader_) image_reader_.emplace(model_, max_pixels_);
  // A long list runs in pieces, so that the arena does not grow with it.
  constexpr std::size_t most_at_once = 32;
  Reals scores;
  for (std::size_t first = 0; first < images.size(); first += most_at_once) {
    const auto piece = images.subspan(first, std::min(most_at_once, images.size() - first));
    const NamedTensor input = image_reader_->read(piece, threads_, normalizer_.get());
    const Reals more = class_scores(model_, run({input}).front(), std::ssize(piece));
    scores.insert(scores.end(), more.begin(), more.end());
  }
  return rank_classes(scores, std::ssize(images), top);
}

std::string Predictor::explain(const NamedTypes& inputs) {
  std::vector<Shape> shapes;
  for (const std::size_t position : match(names_in(inputs))) {
    if (position == absent) {
      shapes.push_back(omitted());
      continue;
    }
    const std::optional<Shape>& shape = inputs[position].type.shape;
    if (!shape || !shape->is_known()) {
      fail("input {} is {}, but a plan needs all of its shape", quote(input_names_[shapes.size()]),
           inputs[position].type);
    }
    shapes.push_back(*shape);
  }
  return plan_for(shapes).listing();
}

std::vector<std::size_t> Predictor::match(std::span<const std::string_view> names) const {
  std::vector<std::size_t> positions(input_names_.size(), absent);
  NameIndex inputs(input_names_);
  NameIndex labels(label_names_);
  NameIndex required(required_names_);
  for (std::size_t position = 0; position < names.size(); ++position) {
    const std::string_view name = names[position];
    const bool implied = name.empty() && required_names_.size() == 1;
    const std::string* const input = inputs.find(implied ? required_names_.front() : name);
    if (input == nullptr) {
      if (!labels.contains(name)) fail_unknown(name);
    } else if (std::exchange(positions[input - input_names_.data()], position) != absent) {
      fail("input {} is given twice", quote(*input));
    }
  }
  for (std::size_t index = 0; index < positions.size(); ++index) {
    if (positions[index] != absent || !required.contains(input_names_[index])) continue;
    fail("input {} is missing{}", quote(input_names_[index]),
         required_names_.size() == 1 ? "" : "; the model needs " + quote_all(required_names_));
  }
  return positions;
}

void Predictor::fail_unknown(std::string_view name) const {
  const std::string all =
      input_names_.empty() ? "; the model takes none" : "; the model takes " + quote_all(input_names_);
  if (name.empty()) fail("an input has no name{}", all);
  if (model_.has_weight(name)) fail("{} is a weight, not an input{}", quote(name), all);
  const std::string nearest = suggestion(name, input_names_);
  fail("unknown input {}{}", quote(name), nearest.empty() ? all : nearest);
}

Plan& Predictor::plan_for(const std::vector<Shape>& shapes) {
  return plans_.get(shapes, [&] { return compile(shapes); });
}

Plan Predictor::compile(const std::vector<Shape>& shapes) const {
  NamedTypes inputs = model_.input_types();
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    if (shapes[index] != omitted()) inputs[index].type.shape = shapes[index];
  }
  const GraphTypes types = within([&] { return describe_inputs(inputs); }, [&] { return model_.infer(inputs); });

  Program program;
  const Value key = program.input(random_key_type);
  std::unordered_map<std::string_view, Value> fed;
  NameIndex variables(types.variables);
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    const std::string& name = inputs[index].name;
    const std::optional<TensorType> type = variables.at(name).type.whole();
    if (!type) fail("input {} is missing, and its shape does not follow from the others", quote(name));
    fed.emplace(name, shapes[index] == omitted() ? full(program, *type, 0) : program.input(*type));
  }
  const auto variable = [&](const std::string& name) {
    const auto input = fed.find(name);
    return input != fed.end() ? input->second : model_.weight(program, name);
  };
  for (const Value output : lower(model_.prediction_graph(), types, {}, key, variable).outputs) program.output(output);
  if (device_->is_host()) program = promote_to_float32(std::move(program));
  return Plan(program, *device_,
              {.threads = is_brief(program) ? 1 : threads_,
               .constants = &model_.constants(),
               .kernels = kernels_,
               .precision = precision_});
}

Tensor Predictor::staged(const Tensor& input, std::size_t index) const {
  const DType dtype = *model_.input_types()[index].type.dtype;
  if (&input.device() == device_ && input.dtype() == dtype && !input.is_sparse()) return input;
  Tensor copy = Tensor::empty({dtype, input.shape()}, *device_);
  copy_converting(copy, input);
  return copy;
}

}  // namespace mxcore
