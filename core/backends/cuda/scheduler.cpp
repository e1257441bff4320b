#include "core/backends/cuda/scheduler.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>

#include "core/backends/cuda/strided.h"
#include "core/base/error.h"

namespace mxcore::cuda {
namespace {

/// Enough to dwarf a launch, and so little that the arena hardly grows and gradients are soon ready to be summed.
constexpr std::size_t most_kept_bytes = std::size_t{4} << 20U;

/// Launches a kernel on a step's addresses, of which the last may be the reserve and the workspace.
struct Launcher {
  void operator()(Addresses reads, Addresses writes) const {
    void* const workspace = kernel->workspace_bytes() > 0 ? writes.back() : nullptr;
    void* kept = nullptr;
    if (reserve) kept = reserve->is_filled ? reads[read_bytes.size()] : writes[write_bytes.size()];
    reads = reads.first(read_bytes.size());
    writes = writes.first(write_bytes.size());
    const bool takes_any = kernel->kind() == CORE_CUDA_MULTI_CHAIN;
    if (takes_any || (std::ranges::all_of(reads, is_aligned) && std::ranges::all_of(writes, is_aligned))) {
      kernel->launch(reads, writes, workspace, kept);
      return;
    }
    // Only a caller's view can begin at such an address.
    std::vector<Tensor> copies;
    const std::vector<void*> aligned_reads = realign(reads, read_bytes, copies);
    const std::vector<void*> aligned_writes = realign(writes, write_bytes, copies);
    kernel->launch(aligned_reads, aligned_writes, workspace, kept);
    for (std::size_t index = 0; index < writes.size(); ++index) {
      device->copy(writes[index], aligned_writes[index], write_bytes[index]);
    }
  }

  static bool is_aligned(void* address) {
    return reinterpret_cast<std::uintptr_t>(address) % CORE_CUDA_OPERAND_ALIGNMENT == 0;
  }

  std::vector<void*> realign(Addresses given, const std::vector<std::size_t>& bytes,
                             std::vector<Tensor>& copies) const {
    std::vector<void*> addresses(given.begin(), given.end());
    for (std::size_t index = 0; index < given.size(); ++index) {
      if (is_aligned(given[index])) continue;
      copies.push_back(Tensor::empty({DType::uint8, {static_cast<std::int64_t>(bytes[index])}}, *device));
      addresses[index] = copies.back().address();
      device->copy(addresses[index], given[index], bytes[index]);
    }
    return addresses;
  }

  Device* device;
  SharedKernel kernel;
  std::optional<Reserve> reserve;
  std::vector<std::size_t> read_bytes;
  std::vector<std::size_t> write_bytes;
};

std::uint8_t code_of(DType dtype) { return static_cast<std::uint8_t>(dtype); }

std::vector<std::uint64_t> key_of(const core_cuda_formula& formula) {
  std::vector<std::uint64_t> key(formula.input_dtypes, formula.input_dtypes + formula.input_count);
  key.push_back(UINT64_MAX);
  key.insert(key.end(), formula.outputs, formula.outputs + formula.output_count);
  key.push_back(UINT64_MAX);
  for (const core_cuda_operation& each : std::span(formula.operations, formula.operation_count)) {
    key.insert(key.end(), {each.function, each.dtype, each.arguments[0], each.arguments[1], each.arguments[2],
                           std::bit_cast<std::uint64_t>(each.number)});
  }
  return key;
}

std::vector<std::size_t> element_bytes_of(const core_cuda_formula& formula) {
  const auto bytes_of = [&](int value) {
    const int operation = value - formula.input_count;
    return size_of(
        static_cast<DType>(operation < 0 ? formula.input_dtypes[value] : formula.operations[operation].dtype));
  };
  std::vector<std::size_t> bytes;
  bytes.reserve(formula.input_count + formula.output_count);
  for (int input = 0; input < formula.input_count; ++input) bytes.push_back(bytes_of(input));
  for (int output = 0; output < formula.output_count; ++output) bytes.push_back(bytes_of(formula.outputs[output]));
  return bytes;
}

}  // namespace

Scheduler::Scheduler(const Program& program, KernelCache& kernels, const CompileSettings& settings)
    : ScheduleBuilder(program, kernels.device(), settings), kernels_(kernels) {}

void Scheduler::add(Step step) {
  if (std::ranges::any_of(step.reads, [&](BufferId buffer) { return levels_.contains(buffer); })) add_deferred_chains();
  add_step(std::move(step));
}

Step Scheduler::bind(Step step, const SharedKernel& kernel, std::optional<Reserve> reserve) {
  Launcher launcher{&device(), kernel, reserve};
  for (const BufferId buffer : step.reads) launcher.read_bytes.push_back(schedule_.buffers[buffer].bytes);
  for (const BufferId buffer : step.writes) launcher.write_bytes.push_back(schedule_.buffers[buffer].bytes);
  if (reserve) (reserve->is_filled ? step.reads : step.writes).push_back(reserve->buffer);
  if (kernel->workspace_bytes() > 0) step.writes.push_back(scratch(kernel->workspace_bytes()));
  if (has_algorithms(kernel->kind())) step.name = text("{}: {}", kernel->name(), step.name);
  step.kernel = std::move(launcher);
  return step;
}

void Scheduler::add_chain(ChainStep chain) {
  const OuterLoops outer(chain.loops, element_bytes_of(chain.formula));
  core_cuda_chain description{.formula = chain.formula, .rank = static_cast<std::int32_t>(chain.loops.extents.size())};
  std::ranges::copy(chain.loops.extents, description.extents);
  for (std::size_t input = 0; input < chain.step.reads.size(); ++input) {
    std::ranges::copy(chain.loops.strides[input], description.strides[input]);
  }
  chain.step.kernel = [outer, made = kernel({CORE_CUDA_CHAIN, description})](Addresses reads, Addresses writes) {
    outer.launch(*made, reads, writes);
  };
  add(std::move(chain.step));
}

void Scheduler::defer_chain(ChainStep chain, std::size_t kept_bytes) {
  int level = 0;
  for (const BufferId buffer : chain.step.reads) {
    if (const auto found = levels_.find(buffer); found != levels_.end()) level = std::max(level, found->second + 1);
  }
  for (const BufferId buffer : chain.step.writes) levels_[buffer] = level;
  chain.step.label = label_;
  deferred_.push_back({std::move(chain), level});
  kept_bytes_ += kept_bytes;
  if (kept_bytes_ > most_kept_bytes) add_deferred_chains();
}

void Scheduler::add_deferred_chains() {
  std::vector<Deferred> deferred = std::exchange(deferred_, {});
  levels_.clear();
  kept_bytes_ = 0;
  std::map<std::pair<int, std::vector<std::uint64_t>>, std::vector<ChainStep*>> alike;
  for (Deferred& each : deferred) alike[{each.level, key_of(each.chain.formula)}].push_back(&each.chain);
  const std::string label = label_;
  for (const auto& [key, chains] : alike) {
    label_ = chains.size() == 1 ? chains[0]->step.label : "";
    chains.size() == 1 ? add_chain(std::move(*chains[0])) : add_merged(chains);
  }
  label_ = label;
}

void Scheduler::add_merged(const std::vector<ChainStep*>& chains) {
  Step merged{.name = text("{} tensors, {}", chains.size(), chains[0]->step.name)};
  std::vector<core_cuda_chain_part> parts;
  for (const ChainStep* const chain : chains) {
    core_cuda_chain_part& part = parts.emplace_back(core_cuda_chain_part{.count = chain->loops.extents[0]});
    for (std::size_t input = 0; input < chain->step.reads.size(); ++input) {
      if (chain->loops.strides[input][0] == 0) part.scalar_inputs |= 1U << input;
    }
    merged.reads.insert(merged.reads.end(), chain->step.reads.begin(), chain->step.reads.end());
    merged.writes.insert(merged.writes.end(), chain->step.writes.begin(), chain->step.writes.end());
  }
  // The parts run side by side, so none may overwrite what another reads.
  std::unordered_map<BufferId, std::ptrdiff_t> readers;
  for (const BufferId buffer : merged.reads) ++readers[buffer];
  for (const ChainStep* const chain : chains) {
    for (const auto& [written, source] : chain->step.in_place) {
      if (readers[source] == std::ranges::count(chain->step.reads, source))
        merged.in_place.emplace_back(written, source);
    }
  }
  const core_cuda_multi_chain description{chains[0]->formula, std::ssize(parts), parts.data()};
  launch(std::move(merged), {CORE_CUDA_MULTI_CHAIN, description});
}

void Scheduler::add_copy(std::string name, BufferId to, const StridedView& to_view, BufferId from,
                         const StridedView& from_view, DType dtype) {
  const auto copy = [copier = StridedCopier(kernels_, to_view, from_view, dtype)](Addresses reads, Addresses writes) {
    copier(writes[0], reads[0]);
  };
  add({.name = std::move(name), .reads = {from}, .writes = {to}, .kernel = copy});
}

void Scheduler::add_fill(BufferId to, const TensorType& type, double number) {
  ChainStep fill{.step = {.name = text("fill with {}", number), .writes = {to}},
                 .formula = {.operation_count = 1, .output_count = 1},
                 .loops = {{type.shape.count()}, {{1}}}};
  fill.formula.operations[0] = {.function = CORE_CUDA_CONSTANT, .dtype = code_of(type.dtype), .number = number};
  add_chain(std::move(fill));
}

void Scheduler::add_cast(BufferId to, DType to_dtype, BufferId from, const TensorType& from_type) {
  ChainStep cast{.step = {.name = text("cast to {}", to_dtype), .reads = {from}, .writes = {to}},
                 .formula = {.input_count = 1,
                             .operation_count = 1,
                             .output_count = 1,
                             .input_dtypes = {code_of(from_type.dtype)},
                             .outputs = {1}},
                 .loops = {{from_type.shape.count()}, {{1}, {1}}}};
  cast.formula.operations[0] = {.function = CORE_CUDA_CAST, .dtype = code_of(to_dtype)};
  add_chain(std::move(cast));
}

void Scheduler::add_scalar(const Scalar& scalar, BufferId to) { add_fill(to, {scalar.dtype, {}}, scalar.value); }

void Scheduler::publish(ValueId value) {
  if (is_result(value)) read(value, Layout::row_major);
}

}  // namespace mxcore::cuda
