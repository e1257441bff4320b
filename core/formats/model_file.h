// A model as MXNet keeps it: a symbol JSON file and a `.params` file.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "core/base/options.h"
#include "core/formats/array_file.h"
#include "core/graph/model.h"

namespace mxcore {

/// The weights as a `.params` file names them: "aux:NAME" for the graph's auxiliary states and "arg:NAME" for all
/// others, those first. The tensors are shared.
NamedTensors with_role_prefixes(const Symbol& symbol, const NamedTensors& weights);
/// Takes "arg:" or "aux:" off the names that have one.
NamedTensors without_role_prefixes(NamedTensors weights);
/// The same, but refuses the kinds of array list that no graph could use, such as one without names.
NamedTensors weights_for(const Symbol& symbol, NamedTensors arrays);

/// A model with its own copies of `weights`, which may be on any device, and named with or without role prefixes.
Model snapshot_model(Symbol symbol, const NamedTensors& weights);

struct ModelLoadOptions {
  void declare(Fields& fields);

  std::optional<std::int64_t> epoch;
};

/// `path` is an ONNX file, or whatever `find_model_files` takes.
Model load_model(const std::string& path, const ModelLoadOptions& options = {});

struct ModelSaveOptions {
  void declare(Fields& fields);

  std::int64_t epoch = 0;
  std::string input_shapes;
};

/// Writes "PREFIX-NNNN.params", with "PREFIX-symbol.json" if there is a graph and "PREFIX-NNNN.states" if there is a
/// writer for it, all in one step. Refuses to change a graph file on which a trainer's checkpoint depends.
/// `arrays` have their role prefixes.
void save_checkpoint_files(const std::string& prefix, std::int64_t number, const Symbol* symbol,
                           const NamedTensors& arrays, const std::function<void(const ByteSink&)>& write_states = {});

/// As `save_checkpoint_files`. A prefix that ends in ".onnx" is the path of an ONNX file.
void save_model(const Model& model, const std::string& prefix, const ModelSaveOptions& options = {});

}  // namespace mxcore
