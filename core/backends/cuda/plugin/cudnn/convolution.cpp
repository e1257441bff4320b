// Convolution through cuDNN's graph API. Its ready-made engines know two graphs: a convolution alone, which can add to
// its result, and one followed by an addend, a bias and a relu, in this order, of which only the bias must be there.
#include <algorithm>
#include <limits>
#include <string>

#include "core/backends/cuda/kernels/products.h"
#include "core/backends/cuda/plugin/cudnn/layers.h"
#include "core/backends/cuda/plugin/runtime.h"
#include "core/backends/cuda/plugin/scaling.h"
#include "core/backends/cuda/plugin/tuning.h"

namespace mxcore::cuda::cudnn {
namespace {

/// By which a launch names the graph's tensors. Those from `first_virtual_id` on are never stored.
enum TensorId : std::int64_t { first_id = 1, second_id, result_id, bias_id, addend_id, first_virtual_id };

/// How many engines of each graph are timed.
constexpr std::size_t most_tuned = 8;

/// The attributes of a pass, with its tensors in the order of our operands.
struct PassNames {
  cudnnBackendDescriptorType_t kind;
  Descriptor::Name alpha, beta, window, first, second, result;
};

constexpr PassNames pass_names[] = {
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW}};

/// In the order of our operands. cuDNN takes the number of groups from the channels of the data and of the weights.
struct Shapes {
  explicit Shapes(const core_cuda_convolution& convolution) {
    const core_cuda_window& window = convolution.window;
    const auto shape = [&](std::int64_t outer, std::int64_t channels, const std::int64_t (&spatial)[3]) {
      return TensorShape::channels_last(outer, channels, spatial, window.rank);
    };
    first = shape(convolution.batch, convolution.channels, window.input);
    second = shape(convolution.filters, convolution.channels / convolution.groups, window.kernel);
    result = shape(convolution.batch, convolution.filters, window.output);
    bias = shape(1, convolution.filters, {1, 1, 1});
    if (convolution.pass != CORE_CUDA_OUTPUT) std::swap(first, result);
    if (convolution.pass == CORE_CUDA_WEIGHT_GRADIENT) std::swap(second, result);
  }

  TensorShape first;
  TensorShape second;
  TensorShape result;
  TensorShape bias;
};

Descriptor tensor(std::int64_t id, DType dtype, const TensorShape& shape) {
  as_int(shape.count());
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, type_of(dtype))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, shape.extents)
      .set(CUDNN_ATTR_TENSOR_STRIDES, shape.strides)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, std::int64_t{CORE_CUDA_OPERAND_ALIGNMENT})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, id >= first_virtual_id)
      .finalize();
}

Descriptor window_of(const core_cuda_window& window, DType dtype) {
  const std::int64_t rank = std::max(window.rank, 2);
  const auto axes = [&](const std::int64_t (&values)[3]) { return std::vector(values, values + rank); };
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, type_of(real_dtype(dtype)))
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, rank)
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, axes(window.stride))
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, axes(window.dilation))
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, axes(window.pad_before))
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, axes(window.pad_after))
      .finalize();
}

/// cuDNN refuses it unless it infers the same shape as we do.
Descriptor convolve(const core_cuda_convolution& convolution, const Shapes& shapes, const Descriptor& result,
                    bool adds) {
  const auto dtype = static_cast<DType>(convolution.dtype);
  const PassNames& names = pass_names[convolution.pass];
  const cudnnBackendAttributeType_t factor = dtype == DType::float64 ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
  return Descriptor(names.kind)
      .set(names.window, window_of(convolution.window, dtype))
      .set(names.first, tensor(first_id, dtype, shapes.first))
      .set(names.second, tensor(second_id, dtype, shapes.second))
      .set(names.result, result)
      .set(names.alpha, factor, 1, scaling(dtype, true))
      .set(names.beta, factor, 1, scaling(dtype, adds))
      .finalize();
}

/// With a term, it adds. Without, it is a relu.
Descriptor pointwise(const Descriptor& input, const std::optional<Descriptor>& term, const Descriptor& output) {
  Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  function.set(CUDNN_ATTR_POINTWISE_MODE, term ? CUDNN_POINTWISE_ADD : CUDNN_POINTWISE_RELU_FWD)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_DATA_FLOAT);
  if (!term) function.set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_PROPAGATE_NAN);
  Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize())
      .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, input)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, output);
  if (term) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, *term);
  return operation.finalize();
}

std::vector<Descriptor> fused_graph(const core_cuda_convolution& convolution, const Shapes& shapes) {
  const auto dtype = static_cast<DType>(convolution.dtype);
  std::vector<std::optional<Descriptor>> terms;
  if (convolution.epilogue.has_addend != 0) terms.emplace_back(tensor(addend_id, dtype, shapes.result));
  terms.emplace_back(tensor(bias_id, dtype, shapes.bias));
  if (convolution.epilogue.has_relu != 0) terms.emplace_back();

  Descriptor value = tensor(first_virtual_id, DType::float32, shapes.result);
  std::vector<Descriptor> operations{convolve(convolution, shapes, value, false)};
  for (const std::optional<Descriptor>& term : terms) {
    const Descriptor next = &term == &terms.back()
                                ? tensor(result_id, dtype, shapes.result)
                                : tensor(first_virtual_id + std::ssize(operations), DType::float32, shapes.result);
    operations.push_back(pointwise(value, term, next));
    value = next;
  }
  return operations;
}

class Convolution final : public Kernel {
 public:
  Convolution(cudnnHandle_t handle, const core_cuda_convolution& convolution, const Engine& engine, bool is_fused)
      : handle_(handle),
        convolution_(convolution),
        count_(Shapes(convolution).result.count()),
        plan_(engine.plan),
        is_fused_(is_fused) {
    name = "cudnn engine " + std::to_string(engine.index) + (is_fused ? ", fused" : "") +
           (engine.has_tensor_cores ? ", tensor cores" : "");
    workspace_bytes = engine.workspace_bytes;
  }

  void launch(const Queue& queue, const core_cuda_operands& operands) const override {
    const auto dtype = static_cast<DType>(convolution_.dtype);
    Epilogue epilogue(convolution_.epilogue, operands);
    void* const result = operands.writes[0];
    std::vector<std::int64_t> ids{first_id, second_id, result_id};
    std::vector<void*> addresses{operands.reads[0], operands.reads[1], result};
    const auto give = [&](TensorId id, void* address) {
      ids.push_back(id);
      addresses.push_back(address);
    };
    if (is_fused_) {
      give(bias_id, epilogue.bias);
      if (epilogue.addend != nullptr) give(addend_id, epilogue.addend);
    } else if (epilogue.addend != nullptr && epilogue.addend != result) {
      copy_bytes(queue, result, epilogue.addend, count_ * element_bytes(dtype));
    }
    Descriptor given(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    given.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, addresses)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace_bytes != 0 ? operands.workspace : nullptr)
        .finalize();
    api().execute(on_queue(handle_, queue), plan_.handle(), given.handle());
    epilogue.addend = nullptr;
    if (is_fused_ || epilogue.is_empty()) return;
    apply_epilogue(queue, dtype, count_, convolution_.filters, epilogue, result, result);
  }

 private:
  cudnnHandle_t handle_;
  core_cuda_convolution convolution_;
  std::int64_t count_;
  Descriptor plan_;
  bool is_fused_;
};

bool is_one_product(const core_cuda_convolution& convolution) {
  const core_cuda_window& window = convolution.window;
  const auto all_are = [](const std::int64_t (&values)[3], int value) {
    return std::ranges::count(values, value) == 3;
  };
  return convolution.groups == 1 && all_are(window.kernel, 1) && all_are(window.stride, 1) &&
         all_are(window.pad_before, 0) && all_are(window.pad_after, 0);
}

}  // namespace

std::vector<std::unique_ptr<Kernel>> make_convolutions(const Target& target, const core_cuda_convolution& convolution,
                                                       const core_cuda_options& options) {
  const auto dtype = static_cast<DType>(convolution.dtype);
  const bool tunes = options.cudnn_tune != CORE_CUDA_TUNE_OFF;
  const EngineRules rules{.deterministic = options.deterministic != 0,
                          .tensor_cores = dtype != DType::float32 || options.tf32 != 0,
                          .workspace_limit = options.cudnn_tune == CORE_CUDA_TUNE_FASTEST
                                                 ? std::numeric_limits<std::uint64_t>::max()
                                                 : options.workspace_limit,
                          .most_engines = tunes ? most_tuned : 1};
  // Without tensor cores, cuDNN's engines mostly transpose the pictures, which cuBLASLt can multiply as they are.
  if (!rules.tensor_cores && is_one_product(convolution)) return {};

  const Shapes shapes(convolution);
  const std::vector<Descriptor> alone{
      convolve(convolution, shapes, tensor(result_id, dtype, shapes.result), convolution.epilogue.has_addend != 0)};
  std::vector<std::unique_ptr<Kernel>> kernels;
  const auto add = [&](const std::vector<Descriptor>& graph, cudnnBackendHeurMode_t heuristic) {
    for (const Engine& engine : find_engines(target, graph, heuristic, rules)) {
      kernels.push_back(std::make_unique<Convolution>(target.handle, convolution, engine, graph.size() > 1));
    }
  };
  if (convolution.epilogue.has_bias != 0 && dtype != DType::float64) {
    add(fused_graph(convolution, shapes), CUDNN_HEUR_MODE_A);
  }
  if (kernels.empty() || tunes) add(alone, CUDNN_HEUR_MODE_A);
  if (kernels.empty()) add(alone, CUDNN_HEUR_MODE_FALLBACK);
  return kernels;
}

std::unique_ptr<Kernel> make_convolution(const Target& target, const core_cuda_convolution& convolution,
                                         const core_cuda_options& options) {
  std::vector<std::unique_ptr<Kernel>> kernels = make_convolutions(target, convolution, options);
  if (kernels.empty()) return nullptr;
  const Shapes shapes(convolution);
  const std::int64_t bytes = element_bytes(static_cast<DType>(convolution.dtype));
  std::vector<std::int64_t> reads{shapes.first.count() * bytes, shapes.second.count() * bytes};
  if (convolution.epilogue.has_bias != 0) reads.push_back(shapes.bias.count() * bytes);
  if (convolution.epilogue.has_addend != 0) reads.push_back(shapes.result.count() * bytes);
  return std::move(kernels[fastest_of(kernels, reads, shapes.result.count() * bytes)]);
}

}  // namespace mxcore::cuda::cudnn
