#include "core/formats/model_file.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/file_set.h"
#include "core/formats/array_file.h"
#include "core/formats/checkpoint_paths.h"
#include "core/formats/file_fault.h"
#include "core/formats/onnx/export/export.h"
#include "core/formats/onnx/file.h"
#include "core/formats/onnx/import.h"
#include "core/formats/symbol_json.h"

namespace mxcore {
namespace {

constexpr std::string_view argument_prefix = "arg:";
constexpr std::string_view auxiliary_prefix = "aux:";

bool has_role_prefix(std::string_view name) {
  return name.starts_with(argument_prefix) || name.starts_with(auxiliary_prefix);
}

/// Refuses the kinds of array list that no graph could use, which a list of missing weights would explain badly.
void expect_variable_names(const Symbol& symbol, const NamedTensors& weights) {
  if (weights.empty()) return;
  if (std::ranges::any_of(weights, &std::string::empty, &NamedTensor::name)) {
    fail("the arrays are a plain list, without the names that would match them to the graph's variables");
  }
  const Strings arguments = symbol.argument_names();
  const std::unordered_set<std::string_view> known(arguments.begin(), arguments.end());
  const auto is_for_graph = [&](const std::string& name) { return has_role_prefix(name) || known.contains(name); };
  if (std::ranges::any_of(weights, is_for_graph, &NamedTensor::name)) return;
  const auto is_block_path = [](const std::string& name) { return name == "weight" || name.ends_with(".weight"); };
  if (const auto found = std::ranges::find_if(weights, is_block_path, &NamedTensor::name); found != weights.end()) {
    fail(Fault::unsupported,
         "the arrays have names such as {}, so they come from Gluon's save_parameters, and only the network's Python "
         "code can place them; load them there, and save the network with export()",
         quote(found->name));
  }
}

Model make_model(Symbol symbol, NamedTensors weights) {
  weights = weights_for(symbol, std::move(weights));
  return {std::move(symbol), std::move(weights)};
}

/// Whether the prefix's graph file has to be written, to hold `json`. Fails if that would spoil a checkpoint.
bool needs_graph_file(const std::string& prefix, const std::string& json) {
  const std::string path = symbol_path(prefix);
  if (!is_file(path)) return true;
  if (read_file(path) == json) return false;
  if (!can_list_folder(folder_of(path))) return true;
  for (const std::string_view extension : {".states", ".states.pending"}) {
    for (const NumberedFile& file : numbered_files(prefix, extension)) {
      if (!is_trainer_state(file.path)) continue;
      fail("{} would change, and {} could no longer be resumed; save under another prefix", quote(path),
           quote(file.path));
    }
  }
  return true;
}

}  // namespace

NamedTensors with_role_prefixes(const Symbol& symbol, const NamedTensors& weights) {
  const Strings names = symbol.auxiliary_names();
  const std::unordered_set<std::string_view> auxiliary(names.begin(), names.end());
  NamedTensors result;
  for (const std::string_view prefix : {argument_prefix, auxiliary_prefix}) {
    for (const auto& [name, tensor] : weights) {
      if (auxiliary.contains(name) == (prefix == auxiliary_prefix))
        result.push_back({std::string(prefix) + name, tensor});
    }
  }
  return result;
}

NamedTensors without_role_prefixes(NamedTensors weights) {
  for (NamedTensor& weight : weights) {
    if (has_role_prefix(weight.name)) weight.name.erase(0, weight.name.find(':') + 1);
  }
  return weights;
}

NamedTensors weights_for(const Symbol& symbol, NamedTensors arrays) {
  expect_variable_names(symbol, arrays);
  return without_role_prefixes(std::move(arrays));
}

Model snapshot_model(Symbol symbol, const NamedTensors& weights) {
  NamedTensors copies;
  for (const auto& [name, tensor] : weights) copies.push_back({name, tensor.clone(cpu())});
  return make_model(std::move(symbol), std::move(copies));
}

void ModelLoadOptions::declare(Fields& fields) {
  fields.optional("epoch", epoch, "The number in the name of the .params file; None for the highest.").at_least(0);
}

Model load_model(const std::string& path, const ModelLoadOptions& options) {
  if (onnx::is_model_file(path)) {
    if (options.epoch) fail("option \"epoch\" chooses among the files of a checkpoint, but {} is ONNX", quote(path));
    return onnx::import_file(path);
  }
  const ModelFiles files = find_model_files(path, options.epoch);
  Symbol symbol = load_symbol(files.symbol);
  NamedTensors weights = load_arrays(files.params);
  try {
    return make_model(std::move(symbol), std::move(weights));
  } catch (const Error& error) {
    fail(file_fault(error), "{}, as the weights of {}: {}", quote(files.params), quote(file_name_of(files.symbol)),
         std::string_view(error.what()));
  }
}

void ModelSaveOptions::declare(Fields& fields) {
  fields.optional("epoch", epoch, "The number in the name of the .params file.").at_least(0);
  fields.optional("input_shapes", input_shapes, "For ONNX: \"data=(-1, 3, 224, 224); ...\", in which -1 stays free.");
}

void save_checkpoint_files(const std::string& prefix, std::int64_t number, const Symbol* symbol,
                           const NamedTensors& arrays, const std::function<void(const ByteSink&)>& write_states) {
  const std::string json = symbol == nullptr ? std::string() : symbol_to_json(*symbol);
  settle_symbol_file(prefix);
  const bool writes_graph = symbol != nullptr && needs_graph_file(prefix, json);
  FileSet files;
  write_arrays(arrays, files.add(numbered_path(prefix, number)));
  if (writes_graph) files.add(symbol_path(prefix))(json);
  if (write_states) write_states(files.add(numbered_path(prefix, number, ".states")));
  files.commit();
}

void save_model(const Model& model, const std::string& prefix, const ModelSaveOptions& options) {
  if (onnx::is_onnx_path(prefix)) {
    if (options.epoch != 0) fail("option \"epoch\" is {}, but an ONNX file has no number", options.epoch);
    onnx::write_model_file(onnx::export_model(model, onnx::parse_input_shapes(options.input_shapes)), prefix);
    return;
  }
  if (!options.input_shapes.empty()) fail("the option \"input_shapes\" is only for a path that ends in \".onnx\"");
  check_prefix(prefix);
  save_checkpoint_files(prefix, options.epoch, &model.symbol(), with_role_prefixes(model.symbol(), model.weights()));
}

}  // namespace mxcore
