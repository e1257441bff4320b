#include "core/backends/cpu/cpu_backend.h"

#include <algorithm>
#include <unordered_map>

#include "core/backends/chains.h"
#include "core/backends/cpu/channels/channels.h"
#include "core/backends/cpu/channels/passes.h"
#include "core/backends/cpu/convolution/direct.h"
#include "core/backends/cpu/kernels.h"
#include "core/backends/cpu/onednn_errors.h"
#include "core/backends/cpu/pooling.h"
#include "core/backends/cpu/post_operations.h"
#include "core/backends/cpu/recurrent.h"
#include "core/backends/cpu/thin_matmul.h"
#include "core/backends/cpu/widen.h"
#include "core/backends/reference.h"
#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/primitives/convolution.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/flops.h"
#include "core/primitives/indexing.h"
#include "core/primitives/matmul.h"
#include "core/primitives/ordering.h"
#include "core/primitives/pooling.h"
#include "core/primitives/recurrent.h"
#include "core/primitives/reduction.h"
#include "core/primitives/sparse.h"

namespace mxcore {
namespace cpu_kernels {
namespace {

using AddKernel = bool (*)(Scheduler&, const Group&);

/// The tuned kernel for an instruction, or null.
AddKernel kernel_for(const Scheduler& scheduler, const Instruction& instruction) {
  const auto is_empty = [&](ValueId value) { return scheduler.shape(value).count() == 0; };
  if (std::ranges::any_of(instruction.inputs, is_empty) || is_empty(instruction.outputs[0])) return nullptr;
  if (instruction.as<Elementwise>() != nullptr) return add_chain;
  if (instruction.as<Cast>() != nullptr) return add_cast;
  if (instruction.as<Iota>() != nullptr) return add_iota;
  if (instruction.as<Random>() != nullptr) return add_random;
  if (instruction.as<Reduce>() != nullptr) return add_reduce;
  if (instruction.as<ArgReduce>() != nullptr) return add_arg_reduce;
  if (instruction.as<Reshape>() != nullptr) return add_reshape;
  if (instruction.as<StridedCopy>() != nullptr) return add_strided_copy;
  if (instruction.as<SliceUpdate>() != nullptr) return add_slice_update;
  if (instruction.as<Concat>() != nullptr) return add_concat;
  if (instruction.as<Gather>() != nullptr) return add_gather;
  if (instruction.as<Scatter>() != nullptr) return add_scatter;
  if (instruction.as<ArgSort>() != nullptr) return add_arg_sort;
  if (instruction.as<CumulativeSum>() != nullptr) return add_cumulative_sum;

  if (scheduler.type(instruction.outputs[0]).dtype != DType::float32) return nullptr;  // oneDNN has no float64.
  if (instruction.as<Convolution>() != nullptr) return add_convolution;
  if (instruction.as<ConvolutionDataGradient>() != nullptr) return add_convolution_data_gradient;
  if (instruction.as<ConvolutionWeightGradient>() != nullptr) return add_convolution_weight_gradient;
  if (instruction.as<MatMul>() != nullptr) {
    if (is_tiny(scheduler, instruction)) return add_tiny_matmul;
    return is_thin(scheduler, instruction) ? add_thin_matmul : add_matmul;
  }
  if (instruction.as<SparseProduct>() != nullptr) return add_sparse_product;
  if (instruction.as<Pooling>() != nullptr) return add_pooling;
  if (instruction.as<PoolingGradient>() != nullptr) return add_pooling_gradient;
  if (instruction.as<ChannelPass>() != nullptr) return add_channel_pass;
  if (instruction.as<Recurrent>() != nullptr) return add_recurrent;
  if (instruction.as<RecurrentGradient>() != nullptr) return add_recurrent_gradient;
  if (instruction.as<Softmax>() != nullptr) return is_tiny(scheduler, instruction) ? add_tiny_softmax : add_softmax;
  return nullptr;
}

/// Walks a program in order, and gives each instruction to a fused group, to a chain, or to a kernel of its own.
class Compiler {
 public:
  Compiler(const Program& program, Device& device, const CompileSettings& settings)
      : scheduler_(program, device, settings),
        chains_(scheduler_, {.fits = [](const Group& group) { return group.size() <= longest_chain; },
                             .add_steps = [this](const Group& group) { add_chain(scheduler_, group); }}) {}

  Schedule compile() {
    const Program& program = scheduler_.program();
    for (const Instruction& instruction : program.instructions()) find_fusion(instruction);
    int last_stage = 0;
    for (const Result& result : program.results()) last_stage = std::max(last_stage, result.stage);
    for (int stage = 0; stage <= last_stage; ++stage) {
      scheduler_.set_stage(stage);
      for (const Instruction& instruction : program.instructions()) {
        if (instruction.stage != stage) continue;
        within([&] { return "node " + quote(instruction.label); }, [&] { visit(instruction); });
      }
      chains_.close_all();
      scheduler_.finish_stage();
    }
    return scheduler_.take_schedule();
  }

 private:
  struct Fusion {
    Group group;
    AddKernel add;
    const Instruction* principal;
  };

  void find_fusion(const Instruction& instruction) {
    const auto taken = [&](const Instruction* other) { return fusions_.contains(other); };
    AddKernel add = kernel_for(scheduler_, instruction);
    if (add == add_convolution && taken(&instruction)) return;
    Group group = add == add_convolution ? with_inverted_residual(scheduler_, instruction, taken) : Group();
    if (!group.empty()) {
      add = add_inverted_residual;
    } else if (add == add_convolution) {
      group = with_forked_epilogue(scheduler_, instruction, taken);
    } else if (add == add_matmul) {
      group = with_epilogue(scheduler_, instruction, taken);
    }
    if (group.size() < 2) return;
    for (const Instruction* const member : group) fusions_[member] = {group, add, &instruction};
  }

  void visit(const Instruction& instruction) {
    const auto found = fusions_.find(&instruction);
    if (found == fusions_.end()) {
      add_alone(instruction);
      return;
    }
    // A group runs where its last member stands, since by then every operand exists.
    const auto& [group, add, principal] = found->second;
    if (&instruction != group.back()) return;
    close_inputs(group, *principal);
    if (add_counted(add, group)) return;
    for (const Instruction* const member : group) add_alone(*member);
  }

  void add_alone(const Instruction& instruction) {
    if (instruction.as<Constant>() != nullptr || instruction.as<Scalar>() != nullptr) return;  // Made when read.
    const AddKernel add = kernel_for(scheduler_, instruction);
    if (add == add_chain) {
      chains_.add(instruction);
      return;
    }
    close_inputs({&instruction}, instruction);
    if (add != nullptr && add_counted(add, {&instruction})) return;
    Step step = scheduler_.row_major_step(instruction);
    step.name.insert(0, "reference ");
    step.kernel = reference_kernel(scheduler_.program(), instruction);
    step.flops = flops_of(scheduler_.program(), Group{&instruction});
    scheduler_.add_step(std::move(step));
  }

  /// Unless the kernel says which of its steps do the arithmetic, the last is taken to.
  bool add_counted(AddKernel add, const Group& group) {
    const std::size_t before = scheduler_.steps().size();
    if (!add(scheduler_, group)) return false;
    const std::span<const Step> added = scheduler_.steps().subspan(before);
    if (!added.empty() && std::ranges::none_of(added, [](const Step& step) { return step.flops > 0; }))
      scheduler_.last_step().flops = flops_of(scheduler_.program(), group);
    return true;
  }

  void close_inputs(const Group& group, const Instruction& principal) {
    for (const Instruction* const member : group) {
      for (const ValueId input : member->inputs) chains_.close(input);
    }
    scheduler_.set_label(principal.label);
  }

  Scheduler scheduler_;
  scheduling::ChainBuilder chains_;
  std::unordered_map<const Instruction*, Fusion> fusions_;
};

/// Kernels make tables that grow with their operands. For a plan that could never run, those would fill the memory
/// piece by piece, and the system would end the process before any allocation failed.
void expect_room(const Program& program) {
  static const std::size_t room = machine_memory_bytes();
  for (const Instruction& instruction : program.instructions()) {
    for (const auto* const values : {&instruction.inputs, &instruction.outputs}) {
      for (const ValueId value : *values) {
        const TensorType& type = program.type(value);
        if (type.bytes() <= room) continue;
        fail(Fault::out_of_memory, "out of memory: node {} needs {}, which is {} bytes, and the machine has {}",
             quote(instruction.label), type, type.bytes(), room);
      }
    }
  }
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(Device& device) : device_(device) {}

  Device& device() const override { return device_; }
  bool supports(const Program& /*program*/, const Instruction& /*instruction*/) const override { return true; }
  Schedule compile(const Program& program, const CompileSettings& settings) const override {
    expect_room(program);
    const Program prepared = recompute_activations(shrink_pooling_gradients(fuse_batch_norms(widen(program))));
    Schedule schedule;
    translate_onednn_errors([&] { schedule = Compiler(prepared, device_, settings).compile(); });
    return schedule;
  }

 private:
  Device& device_;
};

}  // namespace
}  // namespace cpu_kernels

std::unique_ptr<Backend> make_cpu_backend(Device& device) { return std::make_unique<cpu_kernels::CpuBackend>(device); }

}  // namespace mxcore
