#include "core/backends/cpu/scheduler.h"

#include <algorithm>

#include "core/backends/cpu/strided_copy.h"
#include "core/base/error.h"
#include "core/primitives/rewrite.h"

namespace mxcore::cpu_kernels {

Scheduler::Scheduler(const Program& program, Device& device, const CompileSettings& settings)
    : program_(program),
      device_(device),
      settings_(settings),
      homes_(program.value_count()),
      users_(program.value_count()),
      is_result_(program.value_count()) {
  for (const ValueId input : program.inputs()) schedule_.inputs.push_back(define(input, Layout::row_major));
  for (const Instruction& instruction : program.instructions()) {
    for (const ValueId input : instruction.inputs) users_[input].push_back(&instruction);
  }
  for (const Result& result : program.results()) is_result_[result.value] = true;
  schedule_.results.resize(program.results().size());
}

const Instruction* Scheduler::sole_user(ValueId value) const {
  if (is_result_[value] || users_[value].size() != 1) return nullptr;
  return users_[value][0]->stage == program_.producer(value)->stage ? users_[value][0] : nullptr;
}

BufferId Scheduler::materialize(ValueId value) {
  if (const auto* const constant = produced_by<Constant>(program_, value)) {
    return schedule_.add_constant(settings_.constants->plain(*constant, device_));
  }
  const auto* const scalar = produced_by<Scalar>(program_, value);
  ensure(scalar != nullptr, "a value is computed before it is read");
  const BufferId buffer = scratch(size_of(scalar->dtype));
  const auto kernel = [number = scalar->value, dtype = scalar->dtype](Addresses /*reads*/, Addresses writes) {
    convert(&number, DType::float64, writes[0], dtype, 1);
  };
  add_step({.name = scalar->describe(), .writes = {buffer}, .kernel = kernel});
  return buffer;
}

BufferId Scheduler::read(ValueId value, Layout layout) {
  Home& home = homes_[value];
  std::optional<BufferId>& own = home.buffers.at(static_cast<std::size_t>(home.layout));
  if (!own) own = materialize(value);
  if (layout == home.layout || !layout_matters(shape(value))) return *own;
  std::optional<BufferId>& other = home.buffers.at(static_cast<std::size_t>(layout));
  if (!other) {
    other = scratch(type(value).bytes());
    add_copy(layout == Layout::row_major ? "to row-major" : "to channels-last", *other,
             {shape(value), strides_of(shape(value), layout)}, *own, view(value), type(value).dtype);
  }
  return *other;
}

BufferId Scheduler::define(ValueId value, Layout layout) {
  const BufferId buffer = scratch(type(value).bytes());
  alias(value, buffer, layout);
  return buffer;
}

PixelTarget Scheduler::define_pixels(ValueId value) {
  constexpr Layout last = Layout::channels_last;
  const Instruction* const user = sole_user(value);
  const Concat* const concat = user != nullptr ? user->as<Concat>() : nullptr;
  const auto is_empty = [&](ValueId input) { return shape(input).count() == 0; };
  if (concat == nullptr || concat->axis != 1 || std::ranges::any_of(user->inputs, is_empty)) {
    return {define(value, last), shape(value)[1]};
  }
  const ValueId joined = user->outputs[0];
  const bool is_begun = std::ranges::any_of(user->inputs, [&](ValueId input) { return is_concatenated(input); });
  const BufferId whole = is_begun ? read(joined) : define(joined, last);
  std::size_t offset = 0;
  for (auto input = user->inputs.begin(); *input != value; ++input) {
    offset += static_cast<std::size_t>(shape(*input)[1]) * size_of(type(value).dtype);
  }
  homes_[value] = {.layout = last, .is_concatenated = true};
  return {part({whole, offset}, type(joined).bytes() - offset), shape(joined)[1]};
}

BufferId Scheduler::part(Within place, std::size_t bytes) {
  const BufferId buffer = scratch(bytes);
  schedule_.buffers[buffer].part_of = place;
  return buffer;
}

bool Scheduler::relocate(ValueId value, Within place) {
  const BufferId id = read(value);
  Buffer& buffer = schedule_.buffers[id];
  const bool is_input = std::ranges::find(schedule_.inputs, id) != schedule_.inputs.end();
  if (is_input || buffer.constant || buffer.part_of || buffer.bytes != type(value).bytes()) return false;
  buffer.part_of = place;
  return true;
}

void Scheduler::alias(ValueId value, BufferId buffer, Layout layout) {
  homes_[value] = {layout, {}};
  homes_[value].buffers.at(static_cast<std::size_t>(layout)) = buffer;
}

BufferId Scheduler::packed(const Constant& constant, std::string_view format,
                           const std::function<Tensor(const Tensor&)>& pack) {
  return schedule_.add_constant(settings_.constants->packed(constant, device_, format, pack));
}

void Scheduler::add_step(Step step) {
  step.stage = stage_;
  step.label = label_;
  schedule_.steps.push_back(std::move(step));
}

Step Scheduler::row_major_step(const Instruction& instruction) {
  Step step{.name = instruction.primitive->describe()};
  for (const ValueId input : instruction.inputs) step.reads.push_back(read(input, Layout::row_major));
  for (const ValueId output : instruction.outputs) step.writes.push_back(define(output, Layout::row_major));
  return step;
}

void Scheduler::add_copy(std::string name, BufferId to, const StridedView& to_view, BufferId from,
                         const StridedView& from_view, DType dtype) {
  const auto kernel = [copier = StridedCopier(to_view, from_view, dtype, threads())](
                          Addresses reads, Addresses writes) { copier(writes[0], reads[0]); };
  add_step({.name = std::move(name), .reads = {from}, .writes = {to}, .kernel = kernel});
}

void Scheduler::finish_stage() {
  label_.clear();
  for (std::size_t index = 0; index < schedule_.results.size(); ++index) {
    const Result& result = program_.results()[index];
    if (result.stage == stage_) schedule_.results[index] = read(result.value, Layout::row_major);
  }
}

}  // namespace mxcore::cpu_kernels
