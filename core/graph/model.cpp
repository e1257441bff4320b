#include "core/graph/model.h"

#include <string_view>
#include <unordered_map>
#include <utility>

#include "core/base/error.h"
#include "core/base/thread_pool.h"
#include "core/graph/annotations.h"
#include "core/tensor/sparse.h"

namespace mxcore {
namespace {

using TensorsByName = std::unordered_map<std::string_view, const Tensor*>;

TensorsByName index_by_name(const NamedTensors& tensors) {
  TensorsByName index;
  for (const auto& [name, tensor] : tensors) {
    if (!index.emplace(name, &tensor).second) fail("there are two weights called {}", quote(name));
  }
  return index;
}

/// Someone who saves all of an executor's arguments also stores the last batch, which must not become a constant.
bool is_fed_by_caller(const Variable& variable) {
  return variable.role == Role::label || (variable.role == Role::data && variable.name == "data");
}

[[noreturn]] void fail_missing(const Strings& missing, const NamedTensors& offered, const NamedTensors& used) {
  const TensorsByName taken = index_by_name(used);
  Strings unused;
  for (const NamedTensor& each : offered) {
    if (!taken.contains(each.name)) unused.push_back(each.name);
  }
  fail("the {} {} {} missing{}", missing.size() == 1 ? "weight" : "weights", quote_all(missing),
       missing.size() == 1 ? "is" : "are", unused.empty() ? "" : "; the graph has no use for " + quote_all(unused));
}

NamedTensors select_weights(const Symbol& symbol, const NamedTensors& offered) {
  const TensorsByName index = index_by_name(offered);
  NamedTensors weights;
  Strings missing;
  for (const Variable& variable : symbol.variables()) {
    if (is_fed_by_caller(variable)) continue;
    const auto found = index.find(variable.name);
    if (found == index.end()) {
      if (variable.role != Role::data) missing.push_back(variable.name);
      continue;
    }
    const Tensor& tensor = *found->second;
    const std::optional<Shape> declared = declared_type(variable.attributes).shape;
    if (!merge({std::nullopt, declared}, tensor.type())) {
      fail("the weight {} is {}, but its \"__shape__\" in the graph is {}", quote(variable.name), tensor.type(),
           *declared);
    }
    weights.push_back({variable.name, tensor});
  }
  if (!missing.empty()) fail_missing(missing, offered, weights);
  return weights;
}

/// Converts the weights of float16 to float32, and says whether there were any.
bool widen(NamedTensors& weights) {
  bool changed = false;
  for (NamedTensor& weight : weights) {
    if (weight.tensor.dtype() != DType::float16) continue;
    const Tensor narrow =
        std::exchange(weight.tensor, Tensor::empty({DType::float32, weight.tensor.shape()}, weight.tensor.device()));
    weight.tensor.copy_from(narrow);
    changed = true;
  }
  return changed;
}

NamedTypes types_of_weights(const NamedTensors& weights, const Strings& names) {
  const TensorsByName stored = index_by_name(weights);
  NamedTypes types;
  for (const std::string& name : names) types.push_back({name, stored.at(name)->type()});
  return types;
}

/// A weight, or once a packed form holds all its bits, only the way to get it back. Any thread may call it.
class StoredWeight {
 public:
  explicit StoredWeight(Tensor contents) : fetch_([held = std::move(contents)] { return held; }) {}

  Tensor fetch() const {
    auto lock = lock_shared_state();
    const std::function<Tensor()> current = fetch_;
    lock.unlock();
    return current();
  }

  bool is_dropped() const {
    const auto lock = lock_shared_state();
    return is_dropped_;
  }

  void drop(std::function<Tensor()> recover) {
    const auto lock = lock_shared_state();
    // Swapped, so that the memory is freed after the lock.
    if (!std::exchange(is_dropped_, true)) fetch_.swap(recover);
  }

 private:
  std::function<Tensor()> fetch_;
  bool is_dropped_ = false;
};

}  // namespace

struct Model::Shared {
  Symbol symbol;
  NamedTypes weight_types;
  /// In the same order.
  std::vector<std::shared_ptr<StoredWeight>> weights;
  std::unordered_map<std::string_view, std::size_t> weight_indices;
  Symbol prediction_graph;
  NamedTypes read_types;  ///< Of the weights in `prediction_graph`.
  NamedTypes input_types;
  ConstantPool constants;
};

Model::Model(Symbol symbol, NamedTensors weights) : shared_(std::make_shared<Shared>()) {
  if (symbol.outputs().empty()) fail("the graph has no outputs");
  shared_->symbol = std::move(symbol);
  const NamedTensors offered = std::move(weights);
  weights = select_weights(shared_->symbol, offered);

  const TensorsByName stored = index_by_name(weights);
  const Symbol unlabelled = shared_->symbol.without_labels();
  std::map<std::string, Entry, std::less<>> inputs;
  Strings read;
  for (Variable& variable : unlabelled.variables()) {
    if (stored.contains(variable.name)) {
      read.push_back(variable.name);
    } else if (variable.role != Role::label) {
      variable.attributes.erase("__shape__");
      inputs.emplace(variable.name, Symbol::variable(variable.name, variable.attributes).only_output());
    }
  }
  shared_->prediction_graph = unlabelled.substitute(inputs);

  const auto fit = [&] {
    shared_->read_types = types_of_weights(weights, read);
    return within([] { return "the weights do not fit the graph"; }, [&] { return infer({}); });
  };
  GraphTypes types;
  try {
    types = fit();
  } catch (const Error&) {
    // People halve a file by storing the weights of a float32 graph as float16, which MXNet's Module converts back.
    if (!widen(weights)) throw;
    types = fit();
  }
  for (NamedType& variable : types.variables) {
    if (inputs.contains(variable.name)) shared_->input_types.push_back(std::move(variable));
  }
  // Last, since a sparse weight can claim any shape.
  for (const auto& [name, tensor] : weights) {
    shared_->weight_types.push_back({name, tensor.type()});
    shared_->weights.push_back(std::make_shared<StoredWeight>(to_dense(tensor)));
  }
  for (const NamedType& each : shared_->weight_types)
    shared_->weight_indices.emplace(each.name, shared_->weight_indices.size());
}

const Symbol& Model::symbol() const { return shared_->symbol; }
const NamedTypes& Model::weight_types() const { return shared_->weight_types; }
bool Model::has_weight(std::string_view name) const { return shared_->weight_indices.contains(name); }
const NamedTypes& Model::input_types() const { return shared_->input_types; }
const Symbol& Model::prediction_graph() const { return shared_->prediction_graph; }
ConstantPool& Model::constants() const { return shared_->constants; }

NamedTensors Model::weights() const {
  NamedTensors all;
  all.reserve(shared_->weights.size());
  for (const auto& stored : shared_->weights) all.push_back({shared_->weight_types[all.size()].name, stored->fetch()});
  return all;
}

Value Model::weight(Program& program, std::string_view name) const {
  const std::size_t index = shared_->weight_indices.at(name);
  const std::shared_ptr<StoredWeight> stored = shared_->weights[index];
  const auto primitive = std::make_shared<Constant>(std::string(name), *shared_->weight_types[index].type.whole(),
                                                    [stored] { return stored->fetch(); });
  if (!stored->is_dropped()) {
    primitive->on_kept = [stored](const Tensor& /*contents*/, std::function<Tensor()> recover) {
      stored->drop(std::move(recover));
    };
  }
  return program.apply(primitive, {}).front();
}

Strings Model::input_names() const {
  Strings names;
  for (const NamedType& input : shared_->input_types) names.push_back(input.name);
  return names;
}

GraphTypes Model::infer(NamedTypes inputs) const {
  inputs.insert(inputs.end(), shared_->read_types.begin(), shared_->read_types.end());
  return infer_types(shared_->prediction_graph, inputs);
}

}  // namespace mxcore
