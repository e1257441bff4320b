#include "core/backends/schedule_builder.h"

#include "core/base/error.h"
#include "core/primitives/rewrite.h"

namespace mxcore::scheduling {

// NOLINTNEXTLINE(modernize-pass-by-value): the caller keeps its settings, so a copy is made either way.
ScheduleBuilder::ScheduleBuilder(const Program& program, Device& device, const CompileSettings& settings)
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

const Instruction* ScheduleBuilder::sole_user(ValueId value) const {
  if (is_result_[value] || users_[value].size() != 1) return nullptr;
  return users_[value][0]->stage == program_.producer(value)->stage ? users_[value][0] : nullptr;
}

BufferId ScheduleBuilder::materialize(ValueId value) {
  if (const auto* const constant = produced_by<Constant>(program_, value)) {
    return schedule_.add_constant(settings_.constants->plain(*constant, device_));
  }
  const auto* const scalar = produced_by<Scalar>(program_, value);
  ensure(scalar != nullptr, "a value is computed before it is read");
  const BufferId buffer = scratch(size_of(scalar->dtype));
  add_scalar(*scalar, buffer);
  return buffer;
}

BufferId ScheduleBuilder::read(ValueId value, Layout layout) {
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

BufferId ScheduleBuilder::define(ValueId value, Layout layout) {
  const BufferId buffer = scratch(type(value).bytes());
  alias(value, buffer, layout);
  return buffer;
}

void ScheduleBuilder::alias(ValueId value, BufferId buffer, Layout layout) {
  homes_[value] = {layout, {}};
  homes_[value].buffers.at(static_cast<std::size_t>(layout)) = buffer;
}

BufferId ScheduleBuilder::packed(const Constant& constant, std::string_view format,
                                 const ConstantPool::Conversion& pack, const ConstantPool::Conversion& unpack) {
  return schedule_.add_constant(settings_.constants->packed(constant, device_, format, pack, unpack));
}

void ScheduleBuilder::add_step(Step step) {
  step.stage = stage_;
  step.label = label_;
  schedule_.steps.push_back(std::move(step));
}

Step ScheduleBuilder::row_major_step(const Instruction& instruction) {
  Step step{.name = instruction.primitive->describe()};
  for (const ValueId input : instruction.inputs) step.reads.push_back(read(input, Layout::row_major));
  for (const ValueId output : instruction.outputs) step.writes.push_back(define(output, Layout::row_major));
  return step;
}

void ScheduleBuilder::add_reshape(const Instruction& instruction) {
  const ValueId input = instruction.inputs[0];
  const ValueId output = instruction.outputs[0];
  const Shape& from = shape(input);
  const Shape& to = shape(output);
  // Regrouping only the spatial axes leaves channels-last memory as it is.
  const bool keeps_channels = from.rank() > 2 && to.rank() > 2 && from[0] == to[0] && from[1] == to[1];
  const Layout chosen = keeps_channels ? layout(input) : Layout::row_major;
  alias(output, read(input, chosen), chosen);
}

void ScheduleBuilder::add_strided_copy(const Instruction& instruction) {
  const ValueId input = instruction.inputs[0];
  const ValueId output = instruction.outputs[0];
  const StridedView source = instruction.as<StridedCopy>()->view(shape(input), view(input).strides);
  for (const Layout chosen : {Layout::row_major, Layout::channels_last}) {
    if (source.shape.count() != shape(input).count() || !has_layout(source.shape, source.strides, chosen)) continue;
    alias(output, read(input), chosen);
    return;
  }
  const bool keeps_axes = instruction.as<Transpose>() == nullptr && source.shape.rank() == shape(input).rank();
  const BufferId to = define(output, keeps_axes ? layout(input) : Layout::row_major);
  add_copy(instruction.primitive->describe(), to, view(output), read(input), source, type(input).dtype);
}

void ScheduleBuilder::finish_stage() {
  label_.clear();
  for (std::size_t index = 0; index < schedule_.results.size(); ++index) {
    const Result& result = program_.results()[index];
    if (result.stage == stage_) schedule_.results[index] = read(result.value, Layout::row_major);
  }
}

}  // namespace mxcore::scheduling
