// Pooling and its gradient, with the data channels-last.
#include "core/backends/cpu/pooling.h"

#include <algorithm>

#include "core/backends/cpu/kernels.h"
#include "core/backends/cpu/pooling_loops.h"
#include "core/base/thread_pool.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/pooling.h"
#include "core/primitives/reduction.h"
#include "core/primitives/rewrite.h"

namespace mxcore::cpu_kernels {
namespace {

constexpr Layout layout = Layout::channels_last;
using Span = PoolingWalk::Span;

/// Missing spatial axes go in front, with extent 1.
PoolingWalk forward_walk(const Pooling& pooling, const Shape& data) {
  const Window& window = pooling.window;
  const Shape output = window.output_shape(data, data[1]);
  PoolingWalk walk{.kind = pooling.kind == Pool::maximum ? PoolingWalk::Kind::maximum : PoolingWalk::Kind::mean,
                   .channels = data[1],
                   .target_stride = data[1],
                   .source_extents = {1, 1, 1}};
  walk.spans.fill({Span{0, 1}});
  for (std::int64_t axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t extent = walk.source_extents[axis + 3 - window.rank()] = data[axis + 2];
    std::vector<Span>& spans = walk.spans[axis + 3 - window.rank()];
    spans.clear();
    for (std::int64_t position = 0; position < output[axis + 2]; ++position) {
      const std::int64_t start = (position * window.stride[axis]) - window.pad_before[axis];
      const std::int64_t first = std::clamp<std::int64_t>(start, 0, extent);
      spans.push_back({first, std::clamp<std::int64_t>(start + window.kernel[axis], 0, extent) - first});
    }
  }
  if (pooling.kind == Pool::maximum) return walk;
  const std::int64_t taps = Shape(window.kernel).count();
  for (const Span deep : walk.spans[0]) {
    for (const Span down : walk.spans[1]) {
      for (const Span across : walk.spans[2]) {
        const std::int64_t divisor =
            pooling.kind == Pool::mean_of_window ? taps : deep.count * down.count * across.count;
        walk.weights.push_back(1 / static_cast<float>(std::max<std::int64_t>(divisor, 1)));
      }
    }
  }
  return walk;
}

/// The windows that cover a position of the data are neighbours too.
PoolingWalk reversed(PoolingWalk walk) {
  using enum PoolingWalk::Kind;
  walk.kind = walk.kind == maximum ? maximum_gradient : mean_gradient;
  for (std::size_t axis = 0; axis < walk.spans.size(); ++axis) {
    std::vector<Span> covering(static_cast<std::size_t>(walk.source_extents[axis]));
    for (std::int64_t window = 0; const auto [first, count] : walk.spans[axis]) {
      for (Span& span : std::span(covering).subspan(first, count)) {
        if (span.count++ == 0) span.first = window;
      }
      ++window;
    }
    walk.source_extents[axis] = std::ssize(walk.spans[axis]);
    walk.spans[axis] = std::move(covering);
  }
  return walk;
}

/// The step's first read is the source, and its first write the target. Any positions are the only other buffer.
void add_walk(Scheduler& scheduler, Step step, PoolingWalk walk, const Shape& data) {
  const std::int64_t rows = data[0] * std::ssize(walk.spans[0]) * std::ssize(walk.spans[1]);
  const std::int64_t grain = divide_up(parallel_grain, divide_up(data.count(), rows));
  step.kernel = [walk = std::move(walk), rows, grain, threads = scheduler.threads()](Addresses reads,
                                                                                     Addresses writes) {
    PoolingOperands operands{static_cast<const float*>(reads[0]), static_cast<float*>(writes[0])};
    if (reads.size() > 1) operands.positions = static_cast<std::int32_t*>(reads[1]);
    if (writes.size() > 1) operands.positions = static_cast<std::int32_t*>(writes[1]);
    parallel_ranges(threads, rows, grain,
                    [&](std::int64_t begin, std::int64_t end) { pool_rows(walk, operands, begin, end); });
  };
  scheduler.add_step(std::move(step));
}

/// If it keeps the position of each maximum, those are the workspace of `output`.
void add_forward(Scheduler& scheduler, const Pooling& pooling, ValueId data, ValueId output, PixelTarget target,
                 bool keeps_positions) {
  Step step{.name = pooling.describe(), .reads = {scheduler.read(data, layout)}, .writes = {target.buffer}};
  if (keeps_positions) {
    step.writes.push_back(scheduler.workspaces()[output] = scheduler.scratch(scheduler.type(output).bytes()));
  }
  PoolingWalk walk = forward_walk(pooling, scheduler.shape(data));
  walk.target_stride = target.stride;
  add_walk(scheduler, std::move(step), std::move(walk), scheduler.shape(data));
}

bool positions_fit(const Shape& data) { return data.count(2, data.rank()) <= INT32_MAX; }

/// The gradient of max pooling that computes a value, if all its windows touch the data.
const PoolingGradient* spreading_maxima(Value value) {
  const auto* const gradient = produced_by<PoolingGradient>(value.program(), value.id());
  if (gradient == nullptr || gradient->forward.kind != Pool::maximum || value.shape().count() == 0) return nullptr;
  for (const std::vector<Span>& spans : forward_walk(gradient->forward, value.shape()).spans) {
    if (spans.empty() || spans.front().count == 0 || spans.back().count == 0) return nullptr;
  }
  return gradient;
}

}  // namespace

bool add_pooling(Scheduler& scheduler, const Group& group) {
  const Pooling& pooling = *group[0]->as<Pooling>();
  const ValueId data = group[0]->inputs[0];
  const ValueId output = group[0]->outputs[0];
  if (!positions_fit(scheduler.shape(data))) return false;
  const bool training = std::ranges::any_of(scheduler.users(output), [&](const Instruction* user) {
    return user->as<PoolingGradient>() != nullptr && user->inputs[2] == output;
  });
  add_forward(scheduler, pooling, data, output, scheduler.define_pixels(output),
              training && pooling.kind == Pool::maximum);
  return true;
}

bool add_pooling_gradient(Scheduler& scheduler, const Group& group) {
  const Instruction& instruction = *group[0];
  const Pooling& pooling = instruction.as<PoolingGradient>()->forward;
  const ValueId data = instruction.inputs[1];
  const ValueId output = instruction.inputs[2];
  const Shape& shape = scheduler.shape(data);
  if (!positions_fit(shape)) return false;
  Step step{.name = instruction.primitive->describe(),
            .reads = {scheduler.read(instruction.inputs[0], layout)},
            .writes = {scheduler.define(instruction.outputs[0], layout)}};
  if (pooling.kind == Pool::maximum) {
    // A cast or a folded constant between the two hides the forward kernel, so the positions are found again.
    if (!scheduler.workspaces().contains(output)) {
      add_forward(scheduler, pooling, data, output, {scheduler.scratch(scheduler.type(output).bytes()), shape[1]},
                  true);
    }
    step.reads.push_back(scheduler.workspaces().at(output));
  }
  add_walk(scheduler, std::move(step), reversed(forward_walk(pooling, shape)), shape);
  return true;
}

Program shrink_pooling_gradients(Program program) {
  if (std::ranges::none_of(program.instructions(), &Instruction::as<PoolingGradient>)) return program;
  const std::vector<int> uses = program.use_counts();
  return rewrite(program, [&](Program& /*target*/, const Instruction& instruction, const Values& inputs) -> Values {
    const PoolingGradient* const spreading = inputs.empty() ? nullptr : spreading_maxima(inputs[0]);
    if (spreading == nullptr) return {};
    const Value pooled_gradient = operand(inputs[0], 0);
    const Value data = operand(inputs[0], 1);
    const Value pooled = operand(inputs[0], 2);
    if (const auto* const reduce = instruction.as<Reduce>(); reduce != nullptr && reduce->reduction == Reduction::sum) {
      const Shape& sums = program.type(instruction.outputs[0]).shape;
      if (sums.count(2, sums.rank()) == 1) return {sum_to(pooled_gradient, sums)};
    }
    const auto* const elementwise = instruction.as<Elementwise>();
    if (elementwise == nullptr || elementwise->function != Function::gate || inputs[1].id() != data.id() ||
        uses[instruction.inputs[0]] != 1) {
      return {};
    }
    return {apply_one(*spreading, {map(Function::gate, pooled_gradient, pooled), data, pooled})};
  });
}

}  // namespace mxcore::cpu_kernels
