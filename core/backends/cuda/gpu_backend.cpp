#include <algorithm>
#include <exception>
#include <map>
#include <mutex>
#include <unordered_map>

#include "core/backends/chains.h"
#include "core/backends/cuda/edge_cases.h"
#include "core/backends/cuda/gpu.h"
#include "core/backends/cuda/order.h"
#include "core/backends/cuda/steps.h"
#include "core/base/error.h"
#include "core/base/threads.h"
#include "core/primitives/boxes.h"
#include "core/primitives/convolution.h"
#include "core/primitives/ctc.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/indexing.h"
#include "core/primitives/kinds.h"
#include "core/primitives/matmul.h"
#include "core/primitives/normalization.h"
#include "core/primitives/ordering.h"
#include "core/primitives/pooling.h"
#include "core/primitives/recurrent.h"
#include "core/primitives/reduction.h"
#include "core/primitives/regions.h"
#include "core/primitives/rewrite.h"
#include "core/primitives/sparse.h"

namespace mxcore::cuda {
namespace {

using AddSteps = void (*)(Scheduler&, const Fused&);

/// Null for what joins a chain, for what is made only when it is read, and for what a GPU cannot run.
AddSteps steps_for(const Instruction& instruction) {
  if (is_any<Reshape>(instruction)) return add_reshape;
  if (is_any<StridedCopy>(instruction)) return add_strided_copy;
  if (is_any<SliceUpdate>(instruction)) return add_slice_update;
  if (is_any<Concat>(instruction)) return add_concat;
  if (is_any<Iota>(instruction)) return add_iota;
  if (is_any<Random>(instruction)) return add_random;
  if (is_any<Reduce>(instruction)) return add_reduce;
  if (is_any<ArgReduce, Softmax, CumulativeSum, ArgSort>(instruction)) return add_along_axis;
  if (is_any<Gather>(instruction)) return add_gather;
  if (is_any<Scatter>(instruction)) return add_scatter;
  if (const auto* const check = instruction.as<CheckIndices>())
    return check->from_front ? add_on_host : add_check_indices;
  if (is_any<Convolution, ConvolutionDataGradient, ConvolutionWeightGradient>(instruction)) return add_convolution;
  if (is_any<MatMul>(instruction)) return add_matmul;
  if (is_any<Pooling, PoolingGradient>(instruction)) return add_pooling;
  if (is_any<BatchNorm, BatchNormGradient>(instruction)) return add_batch_norm;
  if (is_any<Recurrent, RecurrentGradient>(instruction)) return add_recurrent;
  if (is_any<Ctc, CtcGradient>(instruction)) return add_ctc;
  if (is_any<SparseProduct>(instruction)) return add_sparse_product;
  if (is_any<Suppression, GreedyMatching, AnchorMatching, RegionPooling, RegionPoolingGradient>(instruction)) {
    return add_on_host;
  }
  return nullptr;
}

/// Walks a program, and gives each instruction to a kernel, alone or with its neighbours, or to a chain.
class Compiler {
 public:
  Compiler(const Program& program, KernelCache& kernels, const CompileSettings& settings)
      : scheduler_(program, kernels, settings),
        chains_(scheduler_, {.fits = [this](const Group& group) { return fits_in_chain(scheduler_, group); },
                             .add_steps = [this](const Group& group) { add_chain(scheduler_, group); }}) {}

  Schedule compile() {
    Instructions taken;
    for (const Instruction& instruction : scheduler_.program().instructions()) {
      if (count_empty(instruction.inputs) > 0 || count_empty(instruction.outputs) > 0) continue;
      const Fused& fused = fusions_[&instruction] = fuse(scheduler_, instruction);
      taken.insert({fused.before, fused.sum, fused.relu});
    }
    for (int stage = 0; const StageOrder& order : order_by_stage(scheduler_, taken)) {
      scheduler_.set_stage(stage++);
      visit_all(order.first);
      visit_all(order.rest);
      scheduler_.add_deferred_chains();
      scheduler_.finish_stage();
    }
    return scheduler_.take_schedule();
  }

 private:
  std::size_t count_empty(const std::vector<ValueId>& values) const {
    return std::ranges::count_if(values, [&](ValueId value) { return scheduler_.shape(value).count() == 0; });
  }

  void visit_all(const Group& instructions) {
    for (const Instruction* const instruction : instructions) {
      within([&] { return "node " + quote(instruction->label); }, [&] { visit(*instruction); });
    }
    chains_.close_all();
  }

  void visit(const Instruction& instruction) {
    if (is_any<Constant, Scalar>(instruction)) return;
    if (count_empty(instruction.outputs) == instruction.outputs.size()) {
      for (const ValueId output : instruction.outputs) scheduler_.define(output, Layout::row_major);
      return;
    }
    if (is_any<Elementwise, Cast>(instruction)) {
      chains_.add(instruction);
      return;
    }
    const auto found = fusions_.find(&instruction);
    const Fused fused = found != fusions_.end() ? found->second : Fused{&instruction};
    for (const Instruction* const member : fused.members()) {
      for (const ValueId input : member->inputs) chains_.close(input);
    }
    scheduler_.set_label(instruction.label);
    // What is left with an empty operand is a pooling, recurrence or CTC of nothing.
    const bool has_kernel = found != fusions_.end() || is_any<Concat>(instruction);
    (has_kernel ? steps_for(instruction) : add_on_host)(scheduler_, fused);
    scheduler_.publish(fused.output());
  }

  Scheduler scheduler_;
  scheduling::ChainBuilder chains_;
  /// Of each instruction that has no empty operand.
  std::unordered_map<const Instruction*, Fused> fusions_;
};

class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(int index) : device_(index), kernels_(device_) {}

  Device& device() const override { return device_; }
  bool supports(const Program& /*program*/, const Instruction& instruction) const override {
    return is_any<Constant, Scalar, Elementwise, Cast>(instruction) || steps_for(instruction) != nullptr;
  }
  Schedule compile(const Program& program, const CompileSettings& settings) const override {
    const Program plain = remove_edge_cases(program);
    return Compiler(plain, kernels_, settings).compile();
  }

 private:
  mutable GpuDevice device_;
  mutable KernelCache kernels_;
};

/// The GPUs that have been used. Never destroyed, as devices are not.
class UsedGpus {
 public:
  static UsedGpus& all() {
    static auto* const gpus = new UsedGpus;
    return *gpus;
  }

  Device& find(int index) {
    expect_gpu(index);
    const ForkDelay delay;
    const std::scoped_lock lock(mutex_);
    if (!devices_.contains(index))
      devices_.emplace(index, &register_backend(std::make_unique<GpuBackend>(index)).device());
    return *devices_.at(index);
  }

  std::map<int, Device*> list() {
    const std::scoped_lock lock(mutex_);
    return devices_;
  }

 private:
  std::mutex mutex_;
  std::map<int, Device*> devices_;
};

}  // namespace

Device& find_gpu(int index) {
  return within([&] { return text("there is no device \"gpu:{}\"", index); },
                [&]() -> Device& { return UsedGpus::all().find(index); });
}

void wait_for_used_gpus() {
  if (usable_plugin() == nullptr) return;
  std::exception_ptr first_fault;
  for (const auto& [index, device] : UsedGpus::all().list()) {
    try {
      device->wait();
    } catch (const Error&) {
      if (!first_fault) first_fault = std::current_exception();
    }
  }
  if (first_fault) std::rethrow_exception(first_fault);
}

}  // namespace mxcore::cuda
