// The choice among cuDNN's ways to run a graph of operations.
#pragma once

#include <optional>

#include "core/backends/cuda/plugin/cudnn/descriptor.h"

namespace mxcore::cuda::cudnn {

/// The GPU to plan for: that of a handle, or one that is only described, for which plans can be made but not run.
struct Target {
  cudnnHandle_t handle = nullptr;
  std::optional<Descriptor> properties;
};

struct EngineRules {
  bool deterministic = true;
  /// On float32 they compute in TF32.
  bool tensor_cores = true;
  std::uint64_t workspace_limit = 0;
  std::size_t most_engines = 1;
};

struct Engine {
  Descriptor plan;
  /// cuDNN's number for it, which differs between graphs and versions.
  std::int64_t index;
  bool has_tensor_cores;
  std::size_t workspace_bytes;
};

/// Those that keep the rules, in the order of the heuristic, which times nothing. All sum in full precision, without
/// Winograd's or Fourier's transforms, and none needs a compiler.
std::vector<Engine> find_engines(const Target& target, const std::vector<Descriptor>& operations,
                                 cudnnBackendHeurMode_t heuristic, const EngineRules& rules);

}  // namespace mxcore::cuda::cudnn
