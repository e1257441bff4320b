#include "core/executor/bindings.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/base/error.h"
#include "core/base/name_index.h"
#include "core/graph/storage.h"
#include "core/tensor/sparse.h"

namespace mxcore {
namespace {

using TensorsByName = std::unordered_map<std::string_view, Tensor>;

TensorsByName by_name(const NamedTensors& tensors, std::string_view what, const Device& device) {
  TensorsByName result;
  for (const auto& [name, tensor] : tensors) {
    if (&tensor.device() != &device)
      fail("the {} of {} is on {}, expected {}", what, quote(name), tensor.device(), device);
    if (!result.emplace(name, tensor).second) fail("the {} of {} is given twice", what, quote(name));
  }
  return result;
}

void expect_whole(const NamedTypes& types) {
  Strings open;
  for (const NamedType& each : types) {
    if (!each.type.whole()) open.push_back(each.name);
  }
  if (!open.empty()) fail("the shape of {} cannot be worked out; give the shape of each input", quote_all(open));
}

/// `tensor` if it has the type, which is whole; otherwise zeros, of its storage if it exists.
Tensor keep_or_allocate(const Tensor& tensor, const PartialType& type, Device& device) {
  if (tensor && PartialType(tensor.type()) == type) return tensor;
  return zeros_with(tensor ? tensor.storage() : Storage::dense, type.whole().value_or(TensorType()), device);
}

/// Gives `allocate` a tensor of no size to take the storage from, wherever the graph calls for a sparse one.
void choose_storage(const Symbol& symbol, BoundTensors& bound, Device& device) {
  const auto placeholder = [&](Storage storage) { return zeros_with(storage, {DType::float32, {0, 0}}, device); };
  std::map<std::string, Storage, std::less<>> storages;
  for (std::size_t index = 0; const Variable& variable : symbol.variables()) {
    Tensor& value = bound.values[index++].tensor;
    const Storage declared = within([&] { return "variable " + quote(variable.name); },
                                    [&] { return declared_storage(variable.attributes); });
    // A row-sparse weight has all its rows once it is initialized, and is then best kept dense.
    if (!value && declared == Storage::csr) value = placeholder(declared);
    if (!value || !value.is_sparse()) continue;
    if (variable.role == Role::auxiliary)
      fail("{} is an auxiliary state, which is dense, but has {} storage", quote(variable.name), value.storage());
    storages[variable.name] = value.storage();
  }
  const Strings sparse = row_sparse_gradients(symbol, storages);
  NameIndex sparse_names(sparse);
  for (auto& [name, gradient] : bound.gradients) {
    if (gradient && gradient.storage() == Storage::csr)
      fail("the gradient of {} has csr storage, expected a dense or row_sparse tensor", quote(name));
    if (!gradient && sparse_names.contains(name)) gradient = placeholder(Storage::row_sparse);
  }
}

/// Replaces each tensor that is missing or has another type than inference found.
void allocate(BoundTensors& bound, const GraphTypes& types, Device& device) {
  expect_whole(types.variables);
  expect_whole(types.outputs);
  auto gradient = bound.gradients.begin();
  for (std::size_t index = 0; index < bound.values.size(); ++index) {
    const PartialType& type = types.variables[index].type;
    NamedTensor& value = bound.values[index];
    value.tensor = within([&] { return "variable " + quote(value.name); },
                          [&] { return keep_or_allocate(value.tensor, type, device); });
    if (bound.requests[index] == GradientRequest::null) continue;
    gradient->tensor = keep_or_allocate(gradient->tensor, type, device);
    ++gradient;
  }
  bound.outputs.resize(types.outputs.size());
  for (std::size_t index = 0; index < bound.outputs.size(); ++index) {
    const auto& [name, type] = types.outputs[index];
    bound.outputs[index] = {name, keep_or_allocate(bound.outputs[index].tensor, type, device)};
  }
}

void expect_variables(const Bindings& bindings, const Strings& variables) {
  const std::unordered_set<std::string_view> known(variables.begin(), variables.end());
  for (const auto& [name, request] : bindings.requests) {
    if (known.contains(name)) continue;
    fail("a gradient is requested for {}, which is no variable of the graph{}", quote(name),
         suggestion(name, variables));
  }
  for (const NamedTensor& gradient : bindings.gradients) {
    if (known.contains(gradient.name)) continue;
    fail("a gradient is given for {}, which is no variable of the graph{}", quote(gradient.name),
         suggestion(gradient.name, variables));
  }
}

}  // namespace

GradientRequest parse_gradient_request(std::string_view word) {
  if (word == "null") return GradientRequest::null;
  if (word == "write") return GradientRequest::write;
  if (word == "add") return GradientRequest::add;
  fail(R"(the gradient request is {}, expected "write", "add" or "null")", quote(word));
}

NamedTypes types_of(const NamedTensors& tensors) {
  NamedTypes types;
  types.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) types.push_back({name, tensor.type()});
  return types;
}

BoundTensors bind_tensors(const Symbol& symbol, const Bindings& bindings, Device& device) {
  if (symbol.outputs().empty()) fail("the graph has no outputs");
  TensorsByName values = by_name(bindings.values, "value", device);
  TensorsByName gradients = by_name(bindings.gradients, "gradient", device);
  NamedTypes given = types_of(bindings.values);
  for (const auto& [name, type] : bindings.types) {
    const Tensor& value = values[name];
    if (!value) given.push_back({name, type});
    if (value && !merge(value.type(), type))
      fail("the value of {} is {}, but its type is given as {}", quote(name), value.type(), type);
  }
  const GraphTypes types = infer_types(symbol, given);

  BoundTensors bound;
  for (const Variable& variable : symbol.variables()) {
    const PartialType& type = types.variables[bound.values.size()].type;
    const auto listed = bindings.requests.find(variable.name);
    bound.values.push_back({variable.name, values[variable.name]});
    bound.roles.push_back(variable.role);
    bound.requests.push_back(listed == bindings.requests.end() ? GradientRequest::null : listed->second);
    if (bound.requests.back() == GradientRequest::null) continue;
    if (variable.role == Role::auxiliary) fail("{} is an auxiliary state, which has no gradient", quote(variable.name));
    const Tensor& gradient = gradients[variable.name];
    if (gradient && !merge(gradient.type(), type))
      fail("the gradient of {} is {}, expected {}", quote(variable.name), gradient.type(), type);
    bound.gradients.push_back({variable.name, gradient});
  }
  expect_variables(bindings, names_of(bound.values));
  choose_storage(symbol, bound, device);
  allocate(bound, types, device);
  return bound;
}

BoundTensors reshape_tensors(const Symbol& symbol, BoundTensors bound, const NamedTypes& inputs, Device& device) {
  NamedTypes given = types_of(bound.values);
  for (std::size_t index = 0; index < given.size(); ++index) {
    if (bound.roles[index] == Role::label) given[index].type.shape.reset();
  }
  NameIndex variables(bound.values);
  for (const NamedType& input : inputs) {
    const NamedTensor* const found = variables.find(input.name);
    if (found == nullptr)
      fail("{} is no variable of the graph{}", quote(input.name), suggestion(input.name, names_of(bound.values)));
    PartialType& type = given[found - bound.values.data()].type;
    type = {input.type.dtype ? input.type.dtype : type.dtype, input.type.shape};
  }
  GraphTypes types = infer_types(symbol, given);

  bool any_left_open = false;
  for (std::size_t index = 0; index < given.size(); ++index) {
    if (types.variables[index].type.whole() || given[index].type.shape) continue;
    given[index].type.shape = bound.values[index].tensor.shape();
    any_left_open = true;
  }
  allocate(bound, any_left_open ? infer_types(symbol, given) : types, device);
  return bound;
}

}  // namespace mxcore
