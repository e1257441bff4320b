// From instructions to steps, by family. Each `add_` function adds the steps and defines the values. None is given an
// empty tensor, but for the parts of a Concat.
#pragma once

#include "core/backends/cuda/scheduler.h"

namespace mxcore::cuda {

/// An instruction, with those around it that its kernel takes on. It runs where the instruction stands.
struct Fused {
  const Instruction& instruction() const { return *principal; }
  ValueId input(std::size_t index) const { return principal->inputs[index]; }
  /// The value that stands for the principal's first output.
  ValueId output() const { return (relu != nullptr ? relu : sum != nullptr ? sum : principal)->outputs[0]; }
  Group members() const;
  std::string name() const;

  const Instruction* principal = nullptr;
  /// What makes the first input: the cast before a reduction, or the gate before BatchNorm's gradient.
  const Instruction* before = nullptr;
  const Instruction* sum = nullptr;
  ValueId addend = 0;
  const Instruction* relu = nullptr;
};

/// No instruction belongs to two of these.
Fused fuse(const Scheduler& scheduler, const Instruction& principal);

/// Of Elementwise and Cast instructions with outputs of one shape.
bool fits_in_chain(const Scheduler& scheduler, const Group& group);
void add_chain(Scheduler& scheduler, const Group& group);

void add_reshape(Scheduler& scheduler, const Fused& fused);
void add_strided_copy(Scheduler& scheduler, const Fused& fused);
void add_slice_update(Scheduler& scheduler, const Fused& fused);
void add_concat(Scheduler& scheduler, const Fused& fused);
void add_iota(Scheduler& scheduler, const Fused& fused);
void add_random(Scheduler& scheduler, const Fused& fused);
void add_reduce(Scheduler& scheduler, const Fused& fused);
/// ArgReduce, Softmax, CumulativeSum or ArgSort.
void add_along_axis(Scheduler& scheduler, const Fused& fused);
void add_gather(Scheduler& scheduler, const Fused& fused);
void add_scatter(Scheduler& scheduler, const Fused& fused);
void add_check_indices(Scheduler& scheduler, const Fused& fused);

// These serve a primitive's gradients too.
void add_convolution(Scheduler& scheduler, const Fused& fused);
void add_matmul(Scheduler& scheduler, const Fused& fused);
void add_pooling(Scheduler& scheduler, const Fused& fused);
void add_batch_norm(Scheduler& scheduler, const Fused& fused);
void add_recurrent(Scheduler& scheduler, const Fused& fused);
void add_ctc(Scheduler& scheduler, const Fused& fused);
void add_sparse_product(Scheduler& scheduler, const Fused& fused);

/// The reference kernel, between a download and an upload. Its tensors may be empty.
void add_on_host(Scheduler& scheduler, const Fused& fused);

/// The number by which the table knows an enumerator of ours.
template <class Enum>
std::int32_t code_of(Enum value) {
  return static_cast<std::int32_t>(value);
}

}  // namespace mxcore::cuda
