// Kernels that move elements. They keep the layout of their input where they can, and copy nothing where they need not.
#include <algorithm>

#include "core/backends/cpu/kernels.h"
#include "core/backends/cpu/strided_copy.h"

namespace mxcore::cpu_kernels {

bool add_reshape(Scheduler& scheduler, const Group& group) {
  scheduler.add_reshape(*group[0]);
  return true;
}

bool add_strided_copy(Scheduler& scheduler, const Group& group) {
  const ValueId input = group[0]->inputs[0];
  const ValueId output = group[0]->outputs[0];
  if (const auto* const slice = group[0]->as<Slice>()) {
    const StridedView source = slice->view(scheduler.shape(input), scheduler.view(input).strides);
    if (has_layout(source.shape, source.strides, scheduler.layout(input))) {
      const Within place{scheduler.read(input),
                         static_cast<std::size_t>(source.offset) * size_of(scheduler.type(input).dtype)};
      scheduler.alias(output, scheduler.part(place, scheduler.type(output).bytes()), scheduler.layout(input));
      return true;
    }
  }
  scheduler.add_strided_copy(*group[0]);
  return true;
}

bool add_slice_update(Scheduler& scheduler, const Group& group) {
  const Instruction& instruction = *group[0];
  const ValueId whole = instruction.inputs[0];
  const ValueId part = instruction.inputs[1];
  const BufferId from = scheduler.read(whole);
  const BufferId replacement = scheduler.read(part);
  const BufferId to = scheduler.define(instruction.outputs[0], scheduler.layout(whole));
  const StridedView all = scheduler.view(whole);
  const DType dtype = scheduler.type(whole).dtype;
  const StridedCopier copy_all(all, all, dtype, scheduler.threads());
  const StridedCopier copy_part(instruction.as<SliceUpdate>()->window.view(all.shape, all.strides),
                                scheduler.view(part), dtype, scheduler.threads());
  const auto kernel = [copy_all, copy_part](Addresses reads, Addresses writes) {
    if (writes[0] != reads[0]) copy_all(writes[0], reads[0]);
    copy_part(writes[0], reads[1]);
  };
  Step step{.name = instruction.primitive->describe(), .reads = {from, replacement}, .writes = {to}, .kernel = kernel};
  if (from != replacement) step.in_place.emplace_back(to, from);
  scheduler.add_step(std::move(step));
  return true;
}

bool add_concat(Scheduler& scheduler, const Group& group) {
  const Instruction& instruction = *group[0];
  const ValueId output = instruction.outputs[0];
  const DType dtype = scheduler.type(output).dtype;
  const auto axis = static_cast<std::size_t>(instruction.as<Concat>()->axis);
  const auto is_channels_last = [&](ValueId input) { return scheduler.layout(input) == Layout::channels_last; };
  const auto is_there = [&](ValueId input) { return scheduler.is_concatenated(input); };
  const Layout layout =
      std::ranges::any_of(instruction.inputs, is_channels_last) ? Layout::channels_last : Layout::row_major;
  const BufferId whole =
      std::ranges::any_of(instruction.inputs, is_there) ? scheduler.read(output) : scheduler.define(output, layout);
  Step step{.name = instruction.primitive->describe(), .writes = {whole}};
  std::vector<StridedCopier> copiers;
  StridedView window = scheduler.view(output);
  for (const ValueId input : instruction.inputs) {
    window.shape = scheduler.shape(input);
    const Within place{whole, static_cast<std::size_t>(window.offset) * size_of(dtype)};
    if (!is_there(input) &&
        !(has_layout(window.shape, window.strides, scheduler.layout(input)) && scheduler.relocate(input, place))) {
      copiers.emplace_back(window, scheduler.view(input), dtype, scheduler.threads());
      step.reads.push_back(scheduler.read(input));
    }
    window.offset += window.shape.extents()[axis] * window.strides[axis];
  }
  if (copiers.empty()) return true;
  step.kernel = [copiers](Addresses reads, Addresses writes) {
    for (std::size_t part = 0; part < copiers.size(); ++part) copiers[part](writes[0], reads[part]);
  };
  scheduler.add_step(std::move(step));
  return true;
}

}  // namespace mxcore::cpu_kernels
