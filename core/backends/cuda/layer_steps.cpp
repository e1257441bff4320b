// Steps of products and layers, which the plug-in may give to cuDNN or cuBLASLt. Pictures have their channels last.
#include <algorithm>

#include "core/backends/cuda/steps.h"
#include "core/backends/cuda/strided.h"
#include "core/base/error.h"
#include "core/primitives/convolution.h"
#include "core/primitives/ctc.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/flops.h"
#include "core/primitives/matmul.h"
#include "core/primitives/normalization.h"
#include "core/primitives/pooling.h"
#include "core/primitives/recurrent.h"
#include "core/primitives/rewrite.h"
#include "core/primitives/sparse.h"

namespace mxcore::cuda {
namespace {

constexpr Layout channels_last = Layout::channels_last;
constexpr Layout row_major = Layout::row_major;

core_cuda_window describe_window(const Window& window, const Shape& input, const Shape& output) {
  core_cuda_window result{.rank = static_cast<std::int32_t>(window.rank())};
  for (std::int64_t axis = 0; axis < 3; ++axis) {
    const bool exists = axis < window.rank();
    result.input[axis] = exists ? input[axis + 2] : 1;
    result.output[axis] = exists ? output[axis + 2] : 1;
    result.kernel[axis] = exists ? window.kernel[axis] : 1;
    result.stride[axis] = exists ? window.stride[axis] : 1;
    result.dilation[axis] = exists ? window.dilation[axis] : 1;
    result.pad_before[axis] = exists ? window.pad_before[axis] : 0;
    result.pad_after[axis] = exists ? window.pad_after[axis] : 0;
  }
  return result;
}

/// Weights that are constant are converted once, and kept for all of a model's plans.
BufferId read_weights(Scheduler& scheduler, ValueId weights, Layout layout) {
  const auto* const constant = produced_by<Constant>(scheduler.program(), weights);
  if (constant == nullptr) return scheduler.read(weights, layout);
  const Shape& shape = scheduler.shape(weights);
  if (layout == row_major || !scheduling::layout_matters(shape)) {
    return scheduler.packed(*constant, "row-major", [](const Tensor& plain) { return plain; });
  }
  return scheduler.packed(*constant, "channels-last", [&](const Tensor& plain) {
    Tensor packed = Tensor::empty(plain.type(), plain.device());
    const StridedCopier copier(scheduler.kernels(), {shape, scheduling::strides_of(shape, layout)},
                               {shape, shape.strides()}, plain.dtype());
    copier(packed.address(), plain.address());
    return packed;
  });
}

/// Adds the addend, which is the last read, and the output, which is the first write.
core_cuda_epilogue add_epilogue(Scheduler& scheduler, const Fused& fused, Layout layout, Step& step) {
  step.writes.push_back(scheduler.define(fused.output(), layout));
  if (fused.sum != nullptr) {
    const BufferId addend = scheduler.read(fused.addend, layout);
    if (std::ranges::count(step.reads, addend) == 0) step.in_place.emplace_back(step.writes[0], addend);
    step.reads.push_back(addend);
  }
  return {.has_addend = fused.sum != nullptr, .has_relu = fused.relu != nullptr};
}

void launch_product(Scheduler& scheduler, const Fused& fused, Step step, const Description& description) {
  step.flops = flops_of(scheduler.program(), fused.members());
  scheduler.launch(std::move(step), description);
}

/// Row-major operands for a kernel that wants floats of one dtype. Others are converted on the way in and out.
class FloatOperands {
 public:
  FloatOperands(Scheduler& scheduler, DType dtype) : scheduler_(scheduler), dtype_(dtype) {}

  BufferId read(ValueId value) const {
    const BufferId own = scheduler_.read(value, row_major);
    if (!differs(value)) return own;
    const BufferId converted = scheduler_.scratch(type_of(value).bytes());
    scheduler_.add_cast(converted, dtype_, own, scheduler_.type(value));
    return converted;
  }

  BufferId write(ValueId value) {
    if (!differs(value)) return scheduler_.define(value, row_major);
    return written_.emplace_back(value, scheduler_.scratch(type_of(value).bytes())).second;
  }

  /// The input at `spared`, if any, is read as it is.
  Step step_of(const Fused& fused, std::optional<std::size_t> spared = std::nullopt) {
    Step step{.name = fused.name()};
    for (const ValueId input : fused.instruction().inputs) {
      step.reads.push_back(step.reads.size() == spared ? scheduler_.read(input, row_major) : read(input));
    }
    for (const ValueId output : fused.instruction().outputs) step.writes.push_back(write(output));
    return step;
  }

  /// After the kernel's step.
  void finish() const {
    for (const auto& [value, buffer] : written_) {
      scheduler_.add_cast(scheduler_.define(value, row_major), scheduler_.type(value).dtype, buffer, type_of(value));
    }
  }

 private:
  bool differs(ValueId value) const {
    return is_floating(scheduler_.type(value).dtype) && scheduler_.type(value).dtype != dtype_;
  }
  TensorType type_of(ValueId value) const { return {dtype_, scheduler_.shape(value)}; }

  Scheduler& scheduler_;
  DType dtype_;
  std::vector<std::pair<ValueId, BufferId>> written_;
};

template <class Gradient>
core_cuda_pass forward_pass(const Scheduler& scheduler, ValueId output) {
  const auto is_gradient = [](const Instruction* user) { return user->as<Gradient>() != nullptr; };
  return std::ranges::any_of(scheduler.users(output), is_gradient) ? CORE_CUDA_FOR_TRAINING : CORE_CUDA_FOR_INFERENCE;
}

std::optional<Reserve> new_reserve(Scheduler& scheduler, const GpuKernel& forward, ValueId output) {
  if (forward.reserve_bytes() == 0) return std::nullopt;
  return Reserve{scheduler.workspaces()[output] = scheduler.scratch(forward.reserve_bytes())};
}

/// The reserve of the forward kernel that made `output`. If that is not in this program, or another gradient has
/// spoiled its reserve, it runs again on `operands`.
std::optional<Reserve> take_reserve(Scheduler& scheduler, const SharedKernel& forward, ValueId output,
                                    std::vector<BufferId> operands, const TensorTypes& results) {
  if (forward->reserve_bytes() == 0) return std::nullopt;
  if (!scheduler.workspaces().contains(output)) {
    Step step{.name = "forward again", .reads = std::move(operands)};
    for (const TensorType& result : results) step.writes.push_back(scheduler.scratch(result.bytes()));
    scheduler.add(scheduler.bind(std::move(step), forward, new_reserve(scheduler, *forward, output)));
  }
  return Reserve{scheduler.workspaces().extract(output).mapped(), true};
}

core_cuda_recurrent describe_recurrence(const Recurrence& recurrence, const RecurrentSizes& sizes, DType dtype,
                                        DType lengths) {
  const CellBounds bounds = recurrence.bounds.value_or(CellBounds());
  return {.dtype = code_of(dtype),
          .cell = code_of(recurrence.cell),
          .reverse = recurrence.reverse,
          .projects = recurrence.projects,
          .has_lengths = recurrence.has_lengths,
          .has_bounds = recurrence.bounds.has_value(),
          .replaces_nan = bounds.replaces_nan,
          .lengths_dtype = code_of(lengths),
          .lowest = bounds.lowest,
          .highest = bounds.highest,
          .steps = sizes.steps,
          .batch = sizes.batch,
          .features = sizes.features,
          .units = sizes.units,
          .state = sizes.state};
}

}  // namespace

void add_convolution(Scheduler& scheduler, const Fused& fused) {
  const Instruction& instruction = fused.instruction();
  core_cuda_convolution description{.dtype = code_of(scheduler.type(fused.output()).dtype)};
  const auto describe = [&](core_cuda_convolution_pass pass, const ConvolutionGeometry& geometry, ValueId data,
                            ValueId output) {
    description.pass = pass;
    description.batch = scheduler.shape(data)[0];
    description.channels = scheduler.shape(data)[1];
    description.filters = scheduler.shape(output)[1];
    description.groups = geometry.groups;
    description.window = describe_window(geometry.window, scheduler.shape(data), scheduler.shape(output));
  };
  if (const auto* const forward = instruction.as<Convolution>()) {
    describe(CORE_CUDA_OUTPUT, forward->geometry, fused.input(0), fused.output());
  } else if (const auto* const of_data = instruction.as<ConvolutionDataGradient>()) {
    describe(CORE_CUDA_DATA_GRADIENT, of_data->geometry, fused.output(), fused.input(0));
  } else {
    describe(CORE_CUDA_WEIGHT_GRADIENT, instruction.as<ConvolutionWeightGradient>()->geometry, fused.input(1),
             fused.input(0));
  }
  const bool has_weights = description.pass != CORE_CUDA_WEIGHT_GRADIENT;
  const bool has_bias = instruction.inputs.size() == 3;
  Step step{.name = fused.name(),
            .reads = {scheduler.read(fused.input(0), channels_last),
                      has_weights ? read_weights(scheduler, fused.input(1), channels_last)
                                  : scheduler.read(fused.input(1), channels_last)}};
  if (has_bias) step.reads.push_back(scheduler.read(fused.input(2)));
  description.epilogue = add_epilogue(scheduler, fused, channels_last, step);
  description.epilogue.has_bias = has_bias;
  launch_product(scheduler, fused, std::move(step), {CORE_CUDA_CONVOLUTION, description});
}

void add_matmul(Scheduler& scheduler, const Fused& fused) {
  const Transposed transposed = fused.instruction().as<MatMul>()->transposed;
  const TensorType& product = scheduler.type(fused.output());
  const std::int64_t rank = product.shape.rank();
  core_cuda_matmul description{.dtype = code_of(product.dtype),
                               .left_transposed = transposed.left,
                               .right_transposed = transposed.right,
                               .batch = product.shape.count(0, rank - 2),
                               .m = product.shape[rank - 2],
                               .n = product.shape[rank - 1],
                               .k = scheduler.shape(fused.input(0))[rank - (transposed.left ? 2 : 1)]};
  Step step{.name = fused.name()};
  for (const ValueId input : fused.instruction().inputs) step.reads.push_back(scheduler.read(input, row_major));
  description.epilogue = add_epilogue(scheduler, fused, row_major, step);
  description.epilogue.has_bias = fused.instruction().inputs.size() == 3;
  launch_product(scheduler, fused, std::move(step), {CORE_CUDA_MATMUL, description});
}

void add_pooling(Scheduler& scheduler, const Fused& fused) {
  const auto* const gradient = fused.instruction().as<PoolingGradient>();
  const Pooling& pooling = gradient != nullptr ? gradient->forward : *fused.instruction().as<Pooling>();
  const TensorType& data = scheduler.type(fused.input(gradient != nullptr ? 1 : 0));
  const ValueId pooled = gradient != nullptr ? fused.input(2) : fused.output();
  core_cuda_pooling description{.dtype = code_of(data.dtype),
                                .pass = forward_pass<PoolingGradient>(scheduler, pooled),
                                .kind = code_of(pooling.kind),
                                .batch = data.shape[0],
                                .channels = data.shape[1],
                                .window = describe_window(pooling.window, data.shape, scheduler.shape(pooled))};
  const SharedKernel forward = scheduler.kernel({CORE_CUDA_POOLING, description});
  Step step{.name = fused.name(), .writes = {scheduler.define(fused.output(), channels_last)}};
  for (const ValueId input : fused.instruction().inputs) step.reads.push_back(scheduler.read(input, channels_last));
  if (gradient == nullptr) {
    scheduler.add(scheduler.bind(std::move(step), forward, new_reserve(scheduler, *forward, pooled)));
    return;
  }
  const auto reserve = take_reserve(scheduler, forward, pooled, {step.reads[1]}, {scheduler.type(pooled)});
  description.pass = CORE_CUDA_GRADIENT;
  scheduler.add(scheduler.bind(std::move(step), scheduler.kernel({CORE_CUDA_POOLING, description}), reserve));
}

void add_batch_norm(Scheduler& scheduler, const Fused& fused) {
  const Instruction& instruction = fused.instruction();
  const auto* const gradient = instruction.as<BatchNormGradient>();
  const TensorType& data = scheduler.type(fused.output());
  core_cuda_batch_norm description{
      .dtype = code_of(data.dtype),
      .is_gradient = gradient != nullptr,
      .outer = data.shape.count() / data.shape[1],
      .channels = data.shape[1],
      .inner = 1,
      .epsilon = gradient != nullptr ? gradient->epsilon : instruction.as<BatchNorm>()->epsilon};
  FloatOperands vectors(scheduler, working_dtype(data.dtype));
  Step step{.name = fused.name(), .reads = {scheduler.read(fused.members()[0]->inputs[0], channels_last)}};
  if (gradient != nullptr) step.reads.push_back(scheduler.read(fused.input(1), channels_last));
  while (step.reads.size() < instruction.inputs.size())
    step.reads.push_back(vectors.read(fused.input(step.reads.size())));
  description.epilogue = add_epilogue(scheduler, fused, channels_last, step);
  if (fused.before != nullptr) {
    step.reads.push_back(scheduler.read(fused.before->inputs[1], channels_last));
    description.epilogue.has_relu = 1;
  }
  step.writes.push_back(vectors.write(instruction.outputs[1]));
  step.writes.push_back(vectors.write(instruction.outputs[2]));
  scheduler.launch(std::move(step), {CORE_CUDA_BATCH_NORM, description});
  vectors.finish();
}

void add_recurrent(Scheduler& scheduler, const Fused& fused) {
  const auto* const gradient = fused.instruction().as<RecurrentGradient>();
  const Recurrence& recurrence =
      gradient != nullptr ? gradient->recurrence : fused.instruction().as<Recurrent>()->recurrence;
  const ValueId output = gradient != nullptr ? fused.input(recurrence.operand_count()) : fused.output();
  const RecurrentSizes sizes(recurrence, scheduler.shape(fused.input(Recurrence::data)),
                             scheduler.shape(fused.input(Recurrence::state_weight)));
  DType dtype = scheduler.type(output).dtype;
  const auto lengths = recurrence.has_lengths ? std::optional(recurrence.differentiable_count()) : std::nullopt;
  const auto make = [&](core_cuda_pass pass) {
    core_cuda_recurrent description =
        describe_recurrence(recurrence, sizes, dtype, lengths ? scheduler.type(fused.input(*lengths)).dtype : dtype);
    description.pass = pass;
    return scheduler.kernel({CORE_CUDA_RECURRENT, description});
  };
  const core_cuda_pass pass = forward_pass<RecurrentGradient>(scheduler, output);
  SharedKernel forward;
  try {
    forward = make(pass);
  } catch (const Error& error) {
    if (error.fault() != Fault::unsupported || dtype == working_dtype(dtype)) throw;
    dtype = working_dtype(dtype);
    forward = make(pass);
  }

  FloatOperands operands(scheduler, dtype);
  Step step = operands.step_of(fused, lengths);
  step.flops = flops_of(scheduler.program(), fused.members());
  if (gradient == nullptr) {
    scheduler.add(scheduler.bind(std::move(step), forward, new_reserve(scheduler, *forward, output)));
  } else {
    TensorTypes results;
    for (const ValueId incoming : std::span(fused.instruction().inputs).last(recurrence.result_count())) {
      results.push_back({dtype, scheduler.shape(incoming)});
    }
    const auto reserve = take_reserve(scheduler, forward, output,
                                      {step.reads.begin(), step.reads.begin() + recurrence.operand_count()}, results);
    scheduler.add(scheduler.bind(std::move(step), make(CORE_CUDA_GRADIENT), reserve));
  }
  operands.finish();
}

void add_ctc(Scheduler& scheduler, const Fused& fused) {
  const auto* const gradient = fused.instruction().as<CtcGradient>();
  const TensorType& data = scheduler.type(fused.input(0));
  const core_cuda_ctc description{
      .dtype = code_of(working_dtype(data.dtype)),
      .is_gradient = gradient != nullptr,
      .steps = data.shape[0],
      .batch = data.shape[1],
      .classes = data.shape[2],
      .places = scheduler.shape(fused.input(1))[1],
      .blank = gradient != nullptr ? gradient->blank : fused.instruction().as<Ctc>()->blank};
  FloatOperands operands(scheduler, working_dtype(data.dtype));
  scheduler.launch(operands.step_of(fused), {CORE_CUDA_CTC, description});
  operands.finish();
}

void add_sparse_product(Scheduler& scheduler, const Fused& fused) {
  const TensorType& matrix = scheduler.type(fused.input(0));
  const core_cuda_sparse_product description{.dtype = code_of(working_dtype(matrix.dtype)),
                                             .source_rows = matrix.shape[0],
                                             .columns = matrix.shape[1],
                                             .entries = scheduler.shape(fused.input(1))[0],
                                             .rows = scheduler.shape(fused.output())[0]};
  FloatOperands operands(scheduler, working_dtype(matrix.dtype));
  scheduler.launch(operands.step_of(fused), {CORE_CUDA_SPARSE_PRODUCT, description});
  operands.finish();
}

}  // namespace mxcore::cuda
