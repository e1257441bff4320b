#include "core/backends/cpu/scheduler.h"

#include <algorithm>

#include "core/backends/cpu/strided_copy.h"

namespace mxcore::cpu_kernels {

PixelTarget Scheduler::define_pixels(ValueId value) {
  constexpr Layout last = Layout::channels_last;
  constexpr std::size_t most_inputs = 256;  // Each looks at all the others.
  const Instruction* const user = sole_user(value);
  const Concat* const concat = user != nullptr ? user->as<Concat>() : nullptr;
  const auto is_empty = [&](ValueId input) { return shape(input).count() == 0; };
  if (concat == nullptr || concat->axis != 1 || user->inputs.size() > most_inputs ||
      std::ranges::any_of(user->inputs, is_empty)) {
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
  const bool is_input = std::ranges::binary_search(schedule_.inputs, id);
  if (is_input || buffer.constant || buffer.part_of || buffer.bytes != type(value).bytes()) return false;
  buffer.part_of = place;
  return true;
}

ThreadScratch Scheduler::thread_scratch(std::int64_t floats) {
  constexpr std::int64_t unit = 16 * 1024;  // Coarse, so that a slightly larger need fits too.
  if (floats >= thread_scratch_.stride) {
    const std::int64_t stride = ((floats / unit) + 1) * unit;
    thread_scratch_ = {scratch(static_cast<std::size_t>(threads() * stride) * sizeof(float)), stride};
  }
  return thread_scratch_;
}

void Scheduler::add_scalar(const Scalar& scalar, BufferId to) {
  const auto kernel = [number = scalar.value, dtype = scalar.dtype](Addresses /*reads*/, Addresses writes) {
    convert(&number, DType::float64, writes[0], dtype, 1);
  };
  add_step({.name = scalar.describe(), .writes = {to}, .kernel = kernel});
}

void Scheduler::add_copy(std::string name, BufferId to, const StridedView& to_view, BufferId from,
                         const StridedView& from_view, DType dtype) {
  const auto kernel = [copier = StridedCopier(to_view, from_view, dtype, threads())](
                          Addresses reads, Addresses writes) { copier(writes[0], reads[0]); };
  add_step({.name = std::move(name), .reads = {from}, .writes = {to}, .kernel = kernel});
}

}  // namespace mxcore::cpu_kernels
