#include "core/backends/cuda/plugin/cudnn/engines.h"

#include <algorithm>

namespace mxcore::cuda::cudnn {
namespace {

bool breaks(const EngineRules& rules, cudnnBackendNumericalNote_t note) {
  switch (note) {
    case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
      return rules.deterministic;
    case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:
      return !rules.tensor_cores;
    case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
    case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
    case CUDNN_NUMERICAL_NOTE_FFT:
    case CUDNN_NUMERICAL_NOTE_WINOGRAD:
      return true;
    default:
      return false;
  }
}

std::vector<Descriptor> suggestions(const Target& target, const std::vector<Descriptor>& operations,
                                    cudnnBackendHeurMode_t mode) {
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations);
  if (target.handle != nullptr) graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, target.handle);
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  try {
    heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph.finalize()).set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
    if (target.properties) heuristic.set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *target.properties);
    return heuristic.finalize().get_parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  } catch (const Failure& failure) {
    if (failure.status != CORE_CUDA_REFUSED) throw;
    return {};
  }
}

std::optional<Engine> build(const Target& target, const Descriptor& configuration, const EngineRules& rules) {
  const Descriptor engine = configuration.get_parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR).at(0);
  const auto notes = engine.get<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE);
  const auto behaviour = engine.get<cudnnBackendBehaviorNote_t>(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE);
  // A compiled engine would need NVRTC, and a good part of a second for each layer.
  if (std::ranges::any_of(notes, [&](cudnnBackendNumericalNote_t note) { return breaks(rules, note); }) ||
      std::ranges::count(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) != 0) {
    return std::nullopt;
  }
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
  if (target.handle != nullptr) plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, target.handle);
  if (target.properties) plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *target.properties);
  // A heuristic may suggest what its engine then turns down, for any reason.
  if (api().finalize.unchecked(plan.handle()) != CUDNN_STATUS_SUCCESS) return std::nullopt;
  const auto bytes = static_cast<std::size_t>(plan.get<std::int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE).at(0));
  if (bytes > rules.workspace_limit) return std::nullopt;
  return Engine{.plan = plan,
                .index = engine.get<std::int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX).at(0),
                .has_tensor_cores = std::ranges::count(notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) != 0,
                .workspace_bytes = bytes};
}

}  // namespace

std::vector<Engine> find_engines(const Target& target, const std::vector<Descriptor>& operations,
                                 cudnnBackendHeurMode_t heuristic, const EngineRules& rules) {
  std::vector<Engine> engines;
  for (const Descriptor& configuration : suggestions(target, operations, heuristic)) {
    if (engines.size() == rules.most_engines) break;
    if (std::optional<Engine> engine = build(target, configuration, rules)) engines.push_back(std::move(*engine));
  }
  return engines;
}

}  // namespace mxcore::cuda::cudnn
