#pragma once

#include <memory>
#include <string_view>

#include "core/backends/constant_pool.h"
#include "core/graph/infer.h"
#include "core/graph/symbol.h"
#include "core/tensor/tensor.h"

namespace mxcore {

/// A graph with an immutable snapshot of its weights. Copies are cheap and share everything, also between threads.
class Model {
 public:
  /// `weights` are parameters and auxiliary states by variable name. The model takes them over: they are in host
  /// memory, and nobody may write to them again. Those that the graph does not read are dropped, as are values for
  /// labels and for the input "data". Fails if a weight is missing, or cannot fit the graph at any size of input.
  Model(Symbol symbol, NamedTensors weights);

  const Symbol& symbol() const;
  /// In the order of Symbol::variables. Dense, and never to be written, so hand users clones. Those that the model
  /// keeps only in a packed form are unpacked for each call, so prefer `weight_types` where that will do.
  NamedTensors weights() const;
  const NamedTypes& weight_types() const;
  bool has_weight(std::string_view name) const;
  /// One of the weights, as a constant of a program whose plan will keep its constants in `constants`.
  Value weight(Program& program, std::string_view name) const;
  /// The variables that have no weight and that prediction reads.
  Strings input_names() const;
  /// Their dtypes, and as much of their shapes as the weights decide.
  const NamedTypes& input_types() const;
  /// The graph that prediction runs: no label and no `__shape__` of an input constrains it.
  const Symbol& prediction_graph() const;
  /// The types in that graph, for `inputs` and the weights.
  GraphTypes infer(NamedTypes inputs) const;
  /// The folded and packed weights, which all the model's predictors share.
  ConstantPool& constants() const;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace mxcore
