// Steps that make, move, reduce and index tensors. They keep the layout of their input where they can.
#include <algorithm>

#include "core/backends/cuda/steps.h"
#include "core/backends/cuda/strided.h"
#include "core/backends/reference.h"
#include "core/base/error.h"
#include "core/primitives/indexing.h"
#include "core/primitives/ordering.h"
#include "core/primitives/reduction.h"
#include "core/primitives/rewrite.h"

namespace mxcore::cuda {
namespace {

/// Makes a step's first write begin as a copy of `source`, which is free if nothing else needs that afterwards.
Step starting_from(Scheduler& scheduler, Step step, BufferId source, std::size_t bytes) {
  if (std::ranges::count(step.reads, source) == 0) step.in_place.emplace_back(step.writes[0], source);
  step.reads.push_back(source);
  step.kernel = [&device = scheduler.device(), bytes, rest = std::move(step.kernel)](Addresses reads,
                                                                                     Addresses writes) {
    device.copy(writes[0], reads.back(), bytes);
    rest(reads.first(reads.size() - 1), writes);
  };
  return step;
}

core_cuda_indexing describe_indexing(const TensorType& data, const Shape& indices) {
  return {.dtype = code_of(data.dtype),
          .outer = data.shape[0],
          .length = data.shape[1],
          .inner = data.shape[2],
          .count = indices[1],
          .index_outer = indices[0],
          .index_inner = indices[2]};
}

std::vector<Tensor> host_tensors(const TensorTypes& types, std::vector<void*>& addresses) {
  std::vector<Tensor> tensors;
  for (const TensorType& type : types) addresses.push_back(tensors.emplace_back(Tensor::empty(type)).address());
  return tensors;
}

}  // namespace

void add_reshape(Scheduler& scheduler, const Fused& fused) { scheduler.add_reshape(fused.instruction()); }

void add_strided_copy(Scheduler& scheduler, const Fused& fused) {
  if (const auto* const scalar = produced_by<Scalar>(scheduler.program(), fused.input(0))) {
    scheduler.add_fill(scheduler.define(fused.output(), Layout::row_major), scheduler.type(fused.output()),
                       scalar->value);
  } else {
    scheduler.add_strided_copy(fused.instruction());
  }
}

void add_slice_update(Scheduler& scheduler, const Fused& fused) {
  const ValueId whole = fused.input(0);
  const ValueId part = fused.input(1);
  const StridedView all = scheduler.view(whole);
  const StridedCopier copier(scheduler.kernels(),
                             fused.instruction().as<SliceUpdate>()->window.view(all.shape, all.strides),
                             scheduler.view(part), scheduler.type(whole).dtype);
  Step step{.name = fused.name(),
            .reads = {scheduler.read(part)},
            .writes = {scheduler.define(fused.output(), scheduler.layout(whole))},
            .kernel = [copier](Addresses reads, Addresses writes) { copier(writes[0], reads[0]); }};
  scheduler.add(starting_from(scheduler, std::move(step), scheduler.read(whole), scheduler.type(whole).bytes()));
}

void add_concat(Scheduler& scheduler, const Fused& fused) {
  const std::vector<ValueId>& parts = fused.instruction().inputs;
  const std::int64_t axis = fused.instruction().as<Concat>()->axis;
  const auto is_channels_last = [&](ValueId part) { return scheduler.layout(part) == Layout::channels_last; };
  const Layout layout = std::ranges::any_of(parts, is_channels_last) ? Layout::channels_last : Layout::row_major;
  Step step{.name = fused.name(), .writes = {scheduler.define(fused.output(), layout)}};
  std::vector<StridedCopier> copiers;
  StridedView window = scheduler.view(fused.output());
  for (const ValueId part : parts) {
    window.shape = scheduler.shape(part);
    if (window.shape.count() == 0) continue;
    copiers.emplace_back(scheduler.kernels(), window, scheduler.view(part), scheduler.type(part).dtype);
    step.reads.push_back(scheduler.read(part));
    window.offset += window.shape[axis] * window.strides[axis];
  }
  step.kernel = [copiers](Addresses reads, Addresses writes) {
    for (std::size_t part = 0; part < copiers.size(); ++part) copiers[part](writes[0], reads[part]);
  };
  scheduler.add(std::move(step));
}

void add_iota(Scheduler& scheduler, const Fused& fused) {
  const Iota& iota = *fused.instruction().as<Iota>();
  scheduler.launch(scheduler.row_major_step(fused.instruction()),
                   {CORE_CUDA_IOTA, core_cuda_iota{code_of(iota.dtype), iota.count}});
}

void add_random(Scheduler& scheduler, const Fused& fused) {
  const Random& random = *fused.instruction().as<Random>();
  scheduler.launch(
      scheduler.row_major_step(fused.instruction()),
      {CORE_CUDA_RANDOM, core_cuda_random{code_of(random.distribution), random.shape.count(), random.lane}});
}

void add_reduce(Scheduler& scheduler, const Fused& fused) {
  const Reduce& reduce = *fused.instruction().as<Reduce>();
  const ValueId input = fused.members()[0]->inputs[0];
  const TensorType& data = scheduler.type(input);
  const Layout layout = scheduler.layout(input);
  core_cuda_reduce description{.dtype = code_of(data.dtype),
                               .output_dtype = code_of(scheduler.type(fused.output()).dtype),
                               .reduction = code_of(reduce.reduction)};
  std::int32_t& rank = description.rank;
  for (const std::int64_t axis : scheduling::axis_order(data.shape.rank(), layout)) {
    if (data.shape[axis] == 1) continue;
    const std::uint8_t is_reduced = std::ranges::binary_search(reduce.axes, axis) ? 1 : 0;
    if (rank == 0 || description.is_reduced[rank - 1] != is_reduced) {
      ensure(rank < CORE_CUDA_MAX_LOOPS, "a reduction of many axes was split");
      description.is_reduced[rank] = is_reduced;
      description.extents[rank++] = 1;
    }
    description.extents[rank - 1] *= data.shape[axis];
  }
  scheduler.launch(
      {.name = fused.name(), .reads = {scheduler.read(input)}, .writes = {scheduler.define(fused.output(), layout)}},
      {CORE_CUDA_REDUCE, description});
}

void add_along_axis(Scheduler& scheduler, const Fused& fused) {
  const TensorType& data = scheduler.type(fused.input(0));
  const Layout layout = scheduler.layout(fused.input(0));
  const auto launch = [&](core_cuda_kind kind, std::int64_t axis, std::int32_t mode) {
    const auto [outer, length, inner] = scheduling::sections_around(data.shape, layout, axis);
    const std::int64_t kept = scheduler.shape(fused.output())[axis];
    scheduler.launch({.name = fused.name(),
                      .reads = {scheduler.read(fused.input(0))},
                      .writes = {scheduler.define(fused.output(), layout)}},
                     {kind, core_cuda_along_axis{code_of(data.dtype), mode, outer, length, inner, kept}});
  };
  if (const auto* const extreme = fused.instruction().as<ArgReduce>()) {
    launch(CORE_CUDA_ARG_REDUCE, extreme->axis, code_of(extreme->reduction));
  } else if (const auto* const softmax = fused.instruction().as<Softmax>()) {
    launch(CORE_CUDA_SOFTMAX, softmax->axis, softmax->logarithm ? 1 : 0);
  } else if (const auto* const sum = fused.instruction().as<CumulativeSum>()) {
    launch(CORE_CUDA_CUMULATIVE_SUM, sum->axis, sum->reversed ? 1 : 0);
  } else {
    const ArgSort& sort = *fused.instruction().as<ArgSort>();
    launch(CORE_CUDA_ARG_SORT, sort.axis, code_of(sort.order));
  }
}

void add_gather(Scheduler& scheduler, const Fused& fused) {
  scheduler.launch(
      scheduler.row_major_step(fused.instruction()),
      {CORE_CUDA_GATHER, describe_indexing(scheduler.type(fused.input(0)), scheduler.shape(fused.input(1)))});
}

void add_scatter(Scheduler& scheduler, const Fused& fused) {
  const TensorType& data = scheduler.type(fused.input(0));
  core_cuda_indexing description = describe_indexing(data, scheduler.shape(fused.input(1)));
  description.update = code_of(fused.instruction().as<Scatter>()->update);
  Step step = scheduler.row_major_step(fused.instruction());
  const BufferId source = step.reads.front();
  step.reads.erase(step.reads.begin());
  step = scheduler.bind(std::move(step), scheduler.kernel({CORE_CUDA_SCATTER, description}));
  scheduler.add(starting_from(scheduler, std::move(step), source, data.bytes()));
}

void add_check_indices(Scheduler& scheduler, const Fused& fused) {
  const core_cuda_check_indices description{scheduler.shape(fused.output()).count(),
                                            fused.instruction().as<CheckIndices>()->length};
  scheduler.launch(scheduler.row_major_step(fused.instruction()), {CORE_CUDA_CHECK_INDICES, description});
}

void add_on_host(Scheduler& scheduler, const Fused& fused) {
  TensorTypes input_types;
  for (const ValueId input : fused.instruction().inputs) input_types.push_back(scheduler.type(input));
  Step step = scheduler.row_major_step(fused.instruction());
  step.name.insert(0, "on the CPU: ");
  step.on_host = true;
  step.kernel =
      [&device = scheduler.device(), input_types, output_types = fused.instruction().primitive->infer(input_types),
       kernel = reference_kernel(scheduler.program(), fused.instruction())](Addresses reads, Addresses writes) {
        std::vector<void*> from;
        std::vector<void*> to;
        const std::vector<Tensor> inputs = host_tensors(input_types, from);
        const std::vector<Tensor> outputs = host_tensors(output_types, to);
        for (std::size_t index = 0; index < from.size(); ++index)
          device.download(from[index], reads[index], inputs[index].bytes());
        device.wait();
        kernel(from, to);
        for (std::size_t index = 0; index < to.size(); ++index)
          device.upload(writes[index], to[index], outputs[index].bytes());
      };
  scheduler.add(std::move(step));
}

}  // namespace mxcore::cuda
