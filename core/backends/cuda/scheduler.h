// The state of one compilation for a GPU.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/backends/cuda/kernel.h"
#include "core/backends/schedule_builder.h"

namespace mxcore::cuda {

using scheduling::Group;
using scheduling::Layout;

/// A formula's first input and output are the step's first read and write, and so on.
struct ChainStep {
  Step step;
  core_cuda_formula formula{};
  /// Their operands are the reads, and then the writes.
  scheduling::Loops loops;
};

/// What a forward kernel keeps for its gradient.
struct Reserve {
  BufferId buffer = 0;
  bool is_filled = false;
};

class Scheduler final : public scheduling::ScheduleBuilder {
 public:
  Scheduler(const Program& program, KernelCache& kernels, const CompileSettings& settings);

  GpuDevice& device() const { return kernels_.device(); }
  KernelCache& kernels() const { return kernels_; }
  SharedKernel kernel(const Description& description) const { return kernels_.get(description, options()); }

  /// In place of `add_step`.
  void add(Step step);
  /// Gives a step whose reads and writes are a kernel's operands that kernel, its name and its workspace.
  Step bind(Step step, const SharedKernel& kernel, std::optional<Reserve> reserve = {});
  void launch(Step step, const Description& description) { add(bind(std::move(step), kernel(description))); }

  void add_chain(ChainStep chain);
  /// Holds back a chain of one loop until another step needs its values, the stage ends, or too many intermediates
  /// are kept for such chains. Those of one formula then become one step.
  void defer_chain(ChainStep chain, std::size_t kept_bytes);
  void add_deferred_chains();

  void add_copy(std::string name, BufferId to, const StridedView& to_view, BufferId from, const StridedView& from_view,
                DType dtype) override;
  void add_fill(BufferId to, const TensorType& type, double number);
  void add_cast(BufferId to, DType to_dtype, BufferId from, const TensorType& from_type);

  /// Makes a result row-major now, so that it is finished early and its other form can go.
  void publish(ValueId value);

 private:
  struct Deferred {
    ChainStep chain;
    /// Chains of one level do not depend on each other.
    int level;
  };
  void add_scalar(const Scalar& scalar, BufferId to) override;
  void add_merged(const std::vector<ChainStep*>& chains);

  KernelCache& kernels_;
  std::vector<Deferred> deferred_;
  std::size_t kept_bytes_ = 0;
  /// For each buffer that a deferred chain writes, that one's level.
  std::unordered_map<BufferId, int> levels_;
};

}  // namespace mxcore::cuda
