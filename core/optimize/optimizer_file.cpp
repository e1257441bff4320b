#include "core/optimize/optimizer_file.h"

#include <cmath>
#include <utility>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/formats/checkpoint_paths.h"

namespace mxcore {

Section optimizer_section(const OptimizerState& state) {
  Section section{optimizer_tag, {}, true};
  SectionWriter& writer = section.contents;
  writer.string(state.kind);
  writer.number(state.by_name.size());
  for (const auto& [name, kept] : state.by_name) {
    writer.string(name);
    writer.count(kept.updates);
    writer.number(kept.tensors.size());
    for (const NamedTensor& each : kept.tensors) {
      writer.string(each.name);
      writer.tensor(each.tensor);
    }
  }
  writer.number(state.loss_scale ? 1 : 0);
  if (state.loss_scale) writer.tensor(state.loss_scale);
  return section;
}

OptimizerState read_optimizer_section(const StatesFile& file) {
  return read_optimizer_section(file.section(optimizer_tag));
}

OptimizerState read_optimizer_section(SectionReader reader) {
  OptimizerState state{std::string(reader.string()), {}};
  for (std::int64_t names = reader.count(); names > 0; --names) {
    TensorState& kept = state.by_name[std::string(reader.string())];
    kept.updates = reader.count();
    for (std::int64_t tensors = reader.count(); tensors > 0; --tensors) {
      kept.tensors.push_back({std::string(reader.string()), reader.tensor()});
    }
  }
  if (reader.number() == 0) return state;
  state.loss_scale = reader.tensor();
  if (state.loss_scale.type() != loss_scale_type || !std::isnormal(state.loss_scale.to_vector<float>()[0])) {
    reader.refuse("its loss scale is no usable number");
  }
  return state;
}

void write_optimizer_state(const OptimizerState& state, const ByteSink& sink) {
  const Section section = optimizer_section(state);
  write_states(sink, {&section, 1});
}

void save_optimizer_state(const Optimizer& optimizer, const std::string& path) {
  save_optimizer_state(optimizer.state(), path);
}

void save_optimizer_state(const OptimizerState& state, const std::string& path) {
  AtomicFile file(path);
  write_optimizer_state(state, [&](std::string_view piece) { file.write(piece); });
  file.commit();
}

OptimizerState read_optimizer_state(const std::string& path) {
  return read_optimizer_section(StatesFile(current_states_file(path), {&optimizer_tag, 1}));
}

void load_optimizer_state(Optimizer& optimizer, const std::string& path) {
  OptimizerState state = read_optimizer_state(path);
  within([&] { return quote(path); }, [&] { optimizer.restore(std::move(state)); });
}

}  // namespace mxcore
