#include "core/predict/observed_run.h"

#include <map>
#include <utility>

#include "core/predict/predictor.h"

namespace mxcore {

NamedTensors observed_run(const Model& model, const RunSettings& settings, const NamedTensors& inputs, bool inputs_too,
                          const Observer& observer) {
  const Symbol& graph = model.prediction_graph();
  std::vector<Entry> computed = graph.internals().outputs();
  std::erase_if(computed, [](const Entry& entry) { return entry.node->is_variable(); });
  std::vector<Entry> wanted = graph.outputs();
  wanted.insert(wanted.end(), computed.begin(), computed.end());
  const NamedTensors weights = model.weights();
  NamedTensors results = Predictor(Model(Symbol(wanted), weights), settings).run(inputs);

  std::map<std::pair<const Node*, std::size_t>, Tensor> values;
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    values[{wanted[index].node.get(), wanted[index].output}] = results[index].tensor;
  }
  const auto show_inputs = [&](const Node& node) {
    const std::vector<InputSlot> slots = node.op->inputs();
    for (std::size_t index = 0; index < slots.size(); ++index) {
      const auto& [source, output] = node.inputs[index];
      const std::string name = node.name + "_" + slots[index].name;
      if (!source->is_variable()) {
        observer(name, values.at({source.get(), output}));
        continue;
      }
      const Tensor* stored = find_tensor(inputs, source->name);
      if (stored == nullptr) stored = find_tensor(weights, source->name);
      if (stored == nullptr) continue;
      const Tensor copy = stored->clone();  // An input is overwritten later.
      observer(source->name, copy);
      observer(name, copy);
    }
  };
  for (const Entry& entry : computed) {
    if (inputs_too && entry.output == 0) show_inputs(*entry.node);
    observer(entry.name(), values.at({entry.node.get(), entry.output}));
  }
  results.resize(graph.outputs().size());
  return results;
}

}  // namespace mxcore
