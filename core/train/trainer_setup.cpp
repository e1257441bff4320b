#include "core/train/trainer_setup.h"

#include <algorithm>
#include <map>

#include "core/base/error.h"
#include "core/base/name_index.h"
#include "core/optimize/initialize.h"

namespace mxcore {
namespace {

bool contains(const Strings& names, std::string_view name) { return std::ranges::find(names, name) != names.end(); }

/// The types of the inputs that the graph reads. A label that it does not read can still serve a metric.
NamedTypes read_input_types(const Symbol& symbol, const BatchTypes& inputs) {
  const Strings arguments = symbol.argument_names();
  if (inputs.data.empty()) fail("there is no data input");
  NamedTypes types = inputs.data;
  for (const auto& [name, type] : inputs.data) {
    if (!contains(arguments, name)) fail("the graph has no input {}{}", quote(name), suggestion(name, arguments));
  }
  Strings label_names;
  for (const NamedType& label : inputs.labels) {
    label_names.push_back(label.name);
    if (contains(arguments, label.name)) types.push_back(label);
  }
  for (const Variable& variable : symbol.variables()) {
    if (variable.role != Role::label || std::ranges::find(types, variable.name, &NamedType::name) != types.end())
      continue;
    fail("the graph reads the label {}, but {}", quote(variable.name),
         label_names.empty() ? "no labels are given" : "the labels are called " + quote_all(label_names));
  }
  return types;
}

std::optional<double> multiplier(const Variable& variable, std::string_view key) {
  const auto found = variable.attributes.find(key);
  if (found == variable.attributes.end()) return std::nullopt;
  const std::optional<double> factor = parse_real(found->second);
  if (!factor) fail("the {} of {} is {}, expected a number", key, quote(variable.name), quote(found->second));
  return factor;
}

}  // namespace

Strings input_names(const BatchTypes& inputs) {
  Strings names;
  for (const NamedTypes* types : {&inputs.data, &inputs.labels}) {
    for (const NamedType& input : *types) {
      if (contains(names, input.name)) fail("two inputs are called {}", quote(input.name));
      names.push_back(input.name);
    }
  }
  return names;
}

Bindings training_bindings(const Symbol& symbol, BatchTypes inputs, std::int64_t pieces, const NamedTensors& weights,
                           const Strings& fixed) {
  const Strings names = input_names(inputs);
  for (NamedTypes* types : {&inputs.data, &inputs.labels}) {
    for (NamedType& input : *types) {
      std::optional<Shape>& shape = input.type.shape;
      if (shape && shape->rank() > 0 && (*shape)[0] > 0) (*shape)[0] = part_of((*shape)[0], 0, pieces).count();
    }
  }
  Bindings bindings{.types = read_input_types(symbol, inputs)};
  const std::vector<Variable> variables = symbol.variables();
  Strings stored;
  NameIndex given_weights(weights);
  for (const Variable& variable : variables) {
    if (contains(names, variable.name)) continue;
    stored.push_back(variable.name);
    // The shape may be one that the graph leaves open. The dtype stays the graph's choice.
    if (const NamedTensor* given = given_weights.find(variable.name)) {
      bindings.types.push_back({variable.name, {std::nullopt, given->tensor.shape()}});
    }
  }
  NameIndex stored_names(stored);
  NameIndex fixed_names(fixed);
  for (const std::string& name : fixed) {
    if (!stored_names.contains(name))
      fail("option \"fixed\": {} is no parameter{}", quote(name), suggestion(name, stored));
  }
  bindings.types = infer_types(symbol, bindings.types).variables;
  for (std::size_t index = 0; index < variables.size(); ++index) {
    const std::string& name = variables[index].name;
    const bool is_learned = variables[index].role != Role::auxiliary && is_floating(*bindings.types[index].type.dtype);
    if (is_learned && !contains(names, name) && !fixed_names.contains(name)) {
      bindings.requests[name] = GradientRequest::write;
    }
  }
  return bindings;
}

void set_first_values(const Symbol& symbol, const NamedTensors& stored, const NamedTensors& given,
                      const Initializer* initializer, std::uint64_t seed) {
  NamedTensors lacking;
  NameIndex sources(given);
  for (const NamedTensor& each : stored) {
    if (const NamedTensor* source = sources.find(each.name)) {
      each.tensor.copy_from(source->tensor);
    } else {
      lacking.push_back(each);
    }
  }
  if (lacking.empty()) return;
  if (!given.empty() && lacking.size() == stored.size()) {
    fail("none of the given weights, {}, is one of the graph's, {}", quote_all(names_of(given)),
         quote_all(names_of(stored)));
  }
  if (initializer == nullptr) fail("there is no value for {}, and no initializer", quote_all(names_of(lacking)));
  initialize(*initializer, &symbol, lacking, seed);
}

void suggest_multipliers(const Symbol& symbol, Optimizer& optimizer) {
  std::map<std::string, Multipliers> annotated;
  for (const Variable& variable : symbol.variables()) {
    const Multipliers multipliers{multiplier(variable, "__lr_mult__"), multiplier(variable, "__wd_mult__")};
    check_multipliers(variable.name, multipliers);
    if (multipliers.rate || multipliers.decay) annotated[variable.name] = multipliers;
  }
  for (const auto& [name, multipliers] : annotated) optimizer.suggest_multipliers(name, multipliers);
}

}  // namespace mxcore
