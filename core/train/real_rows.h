// The passes of a training step on a batch whose last rows are only padding.
#pragma once

#include <cstdint>

#include "core/executor/executor.h"
#include "core/train/reducer.h"

namespace mxcore {

/// Those of another executor over the same values, which writes the same gradients.
Bindings bindings_of(const Executor& executor);

/// Runs forward and backward so that the executor's gradients are those of the first `real` rows, and returns the
/// outputs. `inputs` names the executor's values that hold the batch; `real` is not 0.
///
/// The executor is reshaped to the real rows, and so are the outputs. If the graph allows only one batch size, the
/// padded rows instead become copies of the real ones, whose share of each loss gets no gradient.
/// One row has no variance, so it leaves the auxiliary states as they are.
NamedTensors train_on_real_rows(Executor& executor, const Strings& inputs, std::int64_t real, const Finished& finished);

/// Copies each of `outputs` to the first rows of its tensor in `padded`, and zeroes the others. If any differs from
/// that in more than its first extent, this does nothing and returns false.
bool pad_outputs(const NamedTensors& outputs, const NamedTensors& padded);

}  // namespace mxcore
