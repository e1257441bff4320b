#include "core/executor/plan.h"

#include <algorithm>
#include <optional>

#include "core/backends/backend.h"
#include "core/base/error.h"
#include "core/base/thread_pool.h"
#include "core/base/threads.h"
#include "core/base/weight_heap.h"
#include "core/executor/fold.h"
#include "core/executor/memory_plan.h"
#include "core/executor/mixed_precision.h"
#include "core/executor/profiler.h"
#include "core/executor/replays.h"
#include "core/executor/simplify.h"

namespace mxcore {
namespace {

Schedule compile(const Program& source, Device& device, const PlanSettings& settings) {
  const ForkDelay delay;  // The pool of constants and the back ends' libraries take locks.
  WeightHeap heap;        // Each weight is folded, packed and dropped in turn.
  const int threads = settings.threads == 0 ? default_threads() : settings.threads;
  Program program = simplify(source);
  // Factors go into the weights while those are still exact, and the rounded weights are then constants too.
  if (settings.constants != nullptr) program = fold_scales(program);
  if (settings.precision != DType::float32) program = mix_precision(program, settings.precision);
  if (settings.constants != nullptr) {
    program = fold_constants(std::move(program), threads, [&device, threads](const Program& part) {
      Arena arena;
      return Plan(part, device, {.threads = threads, .phase = "prepare"}).run({}, arena);
    });
  }
  const Backend& backend = backend_of(device);
  for (const Instruction& instruction : program.instructions()) {
    if (backend.supports(program, instruction)) continue;
    fail(Fault::unsupported, "node {}: the device {} cannot run {}", quote(instruction.label), device,
         instruction.primitive->describe());
  }
  ConstantPool own_constants;
  ConstantPool* const constants = settings.constants != nullptr ? settings.constants : &own_constants;
  return backend.compile(program, {threads, constants, settings.kernels});
}

void expect_tensors(std::string_view what, std::span<const Tensor> tensors, const TensorTypes& types,
                    const Device& device) {
  if (tensors.size() != types.size()) fail("the plan has {} {}s, not {}", types.size(), what, tensors.size());
  for (std::size_t index = 0; index < types.size(); ++index) {
    const Tensor& tensor = tensors[index];
    if (!tensor || (tensor.type() == types[index] && &tensor.device() == &device)) continue;
    fail("{} {} is {} on {}, expected {} on {}", what, index, tensor.type(), tensor.device(), types[index], device);
  }
}

std::vector<std::vector<Place>> results_by_last_step(const Schedule& schedule, const MemoryPlan& memory) {
  std::vector<std::size_t> last_step(schedule.buffers.size());
  for (std::size_t index = 0; index < schedule.steps.size(); ++index) {
    for (const BufferId read : schedule.steps[index].reads) last_step[schedule.locate(read).whole] = index;
    for (const BufferId written : schedule.steps[index].writes) last_step[schedule.locate(written).whole] = index;
  }
  std::vector<std::vector<Place>> results(schedule.steps.size());
  for (const BufferId result : schedule.results) results[last_step[result]].push_back(memory.places[result]);
  return results;
}

}  // namespace

const Tensor& Arena::reserve(std::size_t bytes, Device& device) {
  if (!memory_ || memory_.bytes() < bytes || &memory_.device() != &device) {
    memory_ = {};  // First, so that the old and the new never add up.
    memory_ = Tensor::empty({DType::uint8, {static_cast<std::int64_t>(bytes)}}, device);
  }
  return memory_;
}

struct Plan::Compiled {
  ~Compiled() {
    const ForkDelay delay;  // Freeing kernels takes the locks that making them did.
    replays.reset();
    schedule.steps.clear();
  }

  /// Runs one stage, or with none, all.
  void run(std::optional<int> stage, std::span<const Tensor> inputs, std::span<const Tensor> outputs, Arena& arena,
           const std::function<void(const Tensor&)>& finished = {}) {
    expect_tensors("input", inputs, input_types, *device);
    expect_tensors("output", outputs, output_types, *device);
    auto* const base = static_cast<std::byte*>(arena.reserve(memory.arena_bytes, *device).address());
    const auto address_of_whole = [&](BufferId buffer) -> void* {
      const auto [kind, index] = memory.places[buffer];
      if (kind == Place::Kind::arena) return base + index;
      if (kind == Place::Kind::constant) return schedule.buffers[buffer].constant->address();
      const Tensor& tensor = kind == Place::Kind::input ? inputs[index] : outputs[index];
      ensure(static_cast<bool>(tensor), "a plan is given every tensor that it touches");
      return tensor.address();
    };
    const auto address_of = [&](BufferId buffer) -> void* {
      const auto [whole, offset] = schedule.locate(buffer);
      return static_cast<std::byte*>(address_of_whole(whole)) + offset;
    };
    std::optional<StepTimer> timer;
    if (is_profiling()) timer.emplace(number, phase, schedule, *device);
    const auto queue = [&](std::size_t position) {
      const Step& step = schedule.steps[position];
      const auto reads_end = std::ranges::transform(step.reads, addresses.begin(), address_of).out;
      const auto writes_end = std::ranges::transform(step.writes, reads_end, address_of).out;
      const Addresses reads(addresses.begin(), reads_end);
      const Addresses writes(reads_end, writes_end);
      timer ? timer->run(step, reads, writes) : step.kernel(reads, writes);
    };
    const auto report = [&](std::size_t position) {
      for (const auto [kind, index] : finished_by[position]) {
        finished(kind == Place::Kind::input ? inputs[index] : outputs[index]);
      }
    };
    if (replays && !timer) {
      Replays::Run whole{.stage = stage, .address_of = std::cref(address_of_whole), .queue = std::cref(queue)};
      if (finished) whole.report = std::cref(report);
      replays->queue(whole);
      return;
    }
    for (std::size_t position = 0; position < schedule.steps.size(); ++position) {
      if (stage && schedule.steps[position].stage != *stage) continue;
      queue(position);
      if (finished) report(position);
    }
    if (timer) timer->finish();
  }

  const std::uint64_t number = new_plan_number();
  std::string_view phase;
  Device* device = nullptr;
  Schedule schedule;
  MemoryPlan memory;
  TensorTypes input_types;
  TensorTypes output_types;
  std::vector<bool> used_inputs;
  /// For each step, the results that no later one touches.
  std::vector<std::vector<Place>> finished_by;
  /// Room for the addresses of any one step.
  std::vector<void*> addresses;
  /// On a device that can record its work.
  std::optional<Replays> replays;
};

Plan::Plan(const Program& program, Device& device, const PlanSettings& settings)
    : compiled_(std::make_unique<Compiled>()) {
  Compiled& plan = *compiled_;
  plan.phase = settings.phase;
  plan.device = &device;
  plan.schedule = compile(program, device, settings);
  plan.memory = plan_memory(plan.schedule, program.results(), device, settings.reuse_memory);
  plan.finished_by = results_by_last_step(plan.schedule, plan.memory);
  if (StreamDevice* const recorder = with_streams(device)) {
    plan.replays.emplace(*recorder, plan.schedule, plan.memory, plan.finished_by);
  }
  for (const ValueId input : program.inputs()) plan.input_types.push_back(program.type(input));
  plan.used_inputs.resize(plan.input_types.size());
  for (const Result& result : program.results()) {
    if (result.updated_input == Result::no_input) {
      plan.output_types.push_back(program.type(result.value));
    } else {
      plan.used_inputs[result.updated_input] = true;
    }
  }
  for (const Step& step : plan.schedule.steps) {
    plan.addresses.resize(std::max(plan.addresses.size(), step.reads.size() + step.writes.size()));
    for (const BufferId read : step.reads) {
      const Place place = plan.memory.places[plan.schedule.locate(read).whole];
      if (place.kind == Place::Kind::input) plan.used_inputs[place.index] = true;
    }
  }
}

Plan::Plan(Plan&&) noexcept = default;
Plan& Plan::operator=(Plan&&) noexcept = default;
Plan::~Plan() = default;

void Plan::run(std::span<const Tensor> inputs, std::span<const Tensor> outputs, Arena& arena) {
  compiled_->run(std::nullopt, inputs, outputs, arena);
}

void Plan::run_stage(int stage, std::span<const Tensor> inputs, std::span<const Tensor> outputs, Arena& arena,
                     const std::function<void(const Tensor&)>& finished) {
  compiled_->run(stage, inputs, outputs, arena, finished);
}

std::vector<Tensor> Plan::run(std::span<const Tensor> inputs, Arena& arena) {
  std::vector<Tensor> outputs;
  outputs.reserve(output_types().size());
  for (const TensorType& type : output_types()) outputs.push_back(Tensor::empty(type, *compiled_->device));
  run(inputs, outputs, arena);
  return outputs;
}

const TensorTypes& Plan::output_types() const { return compiled_->output_types; }
bool Plan::uses_input(std::size_t index) const { return compiled_->used_inputs.at(index); }
std::size_t Plan::arena_bytes() const { return compiled_->memory.arena_bytes; }

std::string Plan::listing() const {
  const std::vector<Step>& steps = compiled_->schedule.steps;
  std::string result =
      text("{} steps on {}, {} bytes of intermediates\n", steps.size(), *compiled_->device, arena_bytes());
  for (int stage = 0; const Step& step : steps) {
    if (step.stage != stage) result += text("stage {}\n", stage = step.stage);
    result += text("  {}{}\n", step.label.empty() ? "" : quote(step.label) + ": ", step.name);
  }
  return result;
}

}  // namespace mxcore
