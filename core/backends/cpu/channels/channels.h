// BatchNorm in training, on the CPU.
#pragma once

#include <cstddef>

#include "core/backends/cpu/scheduler.h"

namespace mxcore::cpu_kernels {

/// Turns each float32 BatchNorm and its gradient into ChannelPasses, which also take over the residual sum, the relu,
/// and squeeze-excitation's pooling and scaling. What is left of those is arithmetic on small vectors.
Program fuse_batch_norms(Program program);

/// Below this, activations are not worth the time that it takes to compute them again.
inline constexpr std::size_t activations_worth_saving = std::size_t{256} << 20U;

/// If later stages read more than `most_bytes` of what earlier ones computed, has them compute the results of blends
/// again from the inputs of BatchNorms, which are kept anyway. No bit of any result changes.
Program recompute_activations(Program program, std::size_t most_bytes = activations_worth_saving);

bool add_channel_pass(Scheduler& scheduler, const Group& group);

}  // namespace mxcore::cpu_kernels
