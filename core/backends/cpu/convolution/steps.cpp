#include "core/backends/cpu/convolution/steps.h"

#include <algorithm>

#include "core/backends/cpu/kernels.h"
#include "core/backends/cpu/post_operations.h"
#include "core/primitives/rewrite.h"
#include "core/primitives/sources.h"

namespace mxcore::cpu_kernels {
namespace {

using Operand = PostOperation::Operand;

/// The parts of a `Finish`, in its order.
enum class Part : std::uint8_t {
  bias,
  residual,
  scale,
  shift,
  shifted_residual,
  slope,
  lowest,
  highest,
  last_residual
};

/// The earliest part after `last` that can hold an operation.
std::optional<Part> part_for(const PostOperation& operation, std::optional<Part> last) {
  const auto after = [&](Part part) { return last < part ? std::optional(part) : std::nullopt; };
  if (operation.kind == Operand::whole) {
    return last < Part::residual ? Part::residual : after(Part::shifted_residual).value_or(Part::last_residual);
  }
  if (operation.function == Function::leaky) return after(Part::slope);
  if (operation.function == Function::relu || operation.function == Function::maximum) return after(Part::lowest);
  if (operation.function == Function::minimum) return after(Part::highest);
  if (operation.kind != Operand::per_channel) return std::nullopt;
  if (operation.function == Function::multiply) return after(Part::scale);
  return last ? after(Part::shift) : Part::bias;
}

}  // namespace

BufferId packed_weights(Scheduler& scheduler, ValueId weights, const std::string& format, std::int64_t count,
                        const Packer& pack, const Packer& unpack) {
  if (const auto* const constant = produced_by<Constant>(scheduler.program(), weights)) {
    const auto conversion = [](const Packer& convert, const Shape& shape) -> ConstantPool::Conversion {
      if (!convert) return {};
      return [convert, shape](const Tensor& from) {
        const Tensor to = Tensor::empty({DType::float32, shape}, from.device());
        convert(static_cast<const float*>(from.address()), static_cast<float*>(to.address()));
        return to;
      };
    };
    return scheduler.packed(*constant, format, conversion(pack, {count}), conversion(unpack, scheduler.shape(weights)));
  }
  const BufferId plain = scheduler.read(weights, Layout::row_major);
  const BufferId packed = scheduler.scratch(static_cast<std::size_t>(count) * sizeof(float));
  const auto kernel = [pack](Addresses reads, Addresses writes) {
    pack(static_cast<const float*>(reads[0]), static_cast<float*>(writes[0]));
  };
  scheduler.add_step({.name = "pack weights (" + format + ")", .reads = {plain}, .writes = {packed}, .kernel = kernel});
  return packed;
}

void add_weight_gradient_step(Scheduler& scheduler, const Group& group, Step step, std::size_t scratch_bytes) {
  for (const ValueId input : group[0]->inputs) step.reads.push_back(scheduler.read(input, Layout::channels_last));
  step.writes = {scheduler.define(group[0]->outputs[0], Layout::row_major), scheduler.scratch(scratch_bytes)};
  scheduler.add_step(std::move(step));
}

bool fits_finish(const Scheduler& scheduler, const Group& group) {
  std::optional<Part> part = group[0]->inputs.size() == 3 ? std::optional(Part::bias) : std::nullopt;
  for (const PostOperation& operation : post_operations(scheduler, group)) {
    part = part_for(operation, part);
    if (!part) return false;
  }
  return true;
}

FinishOperands::FinishOperands(Scheduler& scheduler, const Group& group, Step& step) {
  const auto read = [&](const float* Finish::* member, ValueId value) {
    positions_.emplace_back(member, step.reads.size());
    step.reads.push_back(scheduler.read(value, Layout::channels_last));
  };
  std::optional<Part> part;
  if (group[0]->inputs.size() == 3) {
    read(&Finish::bias, group[0]->inputs[2]);
    part = Part::bias;
  }
  const std::size_t stem = before_fork(scheduler, group);
  for (const PostOperation& operation : post_operations(scheduler, group)) {
    if (done_ == stem && part > Part::residual) break;
    part = part_for(operation, done_ == stem ? Part::residual : part);
    if (!part) break;
    if (done_ == stem) fork_ = group[stem - 1]->outputs[0];
    ++done_;
    if (part == Part::bias) read(&Finish::bias, operation.operand);
    if (part == Part::scale) read(&Finish::scale, operation.operand);
    if (part == Part::shift) read(&Finish::shift, operation.operand);
    if (part == Part::lowest) numbers_.lowest = operation.number;
    if (part == Part::highest) numbers_.highest = operation.number;
    if (part == Part::shifted_residual) numbers_.residual_place = Finish::Place::shifted;
    if (part == Part::last_residual) numbers_.residual_place = Finish::Place::last;
    if (operation.kind == Operand::whole) {
      read(&Finish::residual, operation.operand);
      residual_ = step.reads.back();
    }
    if (part == Part::slope) {
      numbers_.leaky = true;
      numbers_.slope = operation.number;
      if (operation.kind == Operand::per_channel) read(&Finish::slopes, operation.operand);
    }
  }
}

Finish FinishOperands::operator()(Addresses reads, Addresses writes) const {
  Finish finish = numbers_;
  if (fork_) finish.fork = static_cast<float*>(writes.back());
  for (const auto& [member, position] : positions_) finish.*member = static_cast<const float*>(reads[position]);
  return finish;
}

std::int64_t FinishOperands::allow_gaps(Scheduler& scheduler, const Group& group) {
  const ValueId value = group[done_ - 1]->outputs[0];
  if (residual_ || fork_ || done_ < group.size()) return scheduler.shape(value)[1];
  const PixelTarget target = scheduler.define_pixels(value);
  output_ = target.buffer;
  return target.stride;
}

void FinishOperands::add_steps(Scheduler& scheduler, const Group& group, Step step) const {
  const BufferId output = output_ ? *output_ : scheduler.define(group[done_ - 1]->outputs[0], Layout::channels_last);
  step.writes.insert(step.writes.begin(), output);
  if (fork_) step.writes.push_back(scheduler.define(*fork_, Layout::channels_last));
  if (residual_ && std::ranges::count(step.reads, *residual_) == 1) step.in_place.emplace_back(output, *residual_);
  std::string fused;
  for (std::size_t index = 1; index < done_; ++index) fused += " + " + group[index]->primitive->describe();
  step.name.insert(std::min(step.name.find(" ("), step.name.size()), fused);
  scheduler.add_step(std::move(step));
  if (done_ < group.size())
    add_chain(scheduler, Group(group.begin() + static_cast<std::ptrdiff_t>(done_), group.end()));
}

}  // namespace mxcore::cpu_kernels
