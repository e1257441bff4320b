// One layer of cuDNN's RNN, whose gates are in the order of ours. It wants all weights in one block, into which each
// launch copies them, and it runs only forwards, so a reversed layer has its sequences flipped on the way in and out.
#include <algorithm>

#include "core/backends/cuda/kernels/recurrence.h"
#include "core/backends/cuda/plugin/cudnn/layers.h"
#include "core/backends/cuda/plugin/runtime.h"

namespace mxcore::cuda::cudnn {
namespace {

using Operand = RecurrentOperand;

cudnnRNNMode_t mode_of(Cell cell) {
  if (cell == Cell::lstm) return CUDNN_LSTM;
  if (cell == Cell::gru) return CUDNN_GRU;
  return cell == Cell::tanh ? CUDNN_RNN_TANH : CUDNN_RNN_RELU;
}

/// The default lets float32 be computed in TF32.
cudnnMathType_t math_of(DType dtype, bool tf32) {
  if (dtype != real_dtype(dtype)) return CUDNN_TENSOR_OP_MATH;
  return dtype == DType::float32 && !tf32 ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH;
}

Owned<cudnnDropoutDescriptor_t> no_dropout(cudnnHandle_t handle) {
  auto dropout = created(api().create_dropout, api().destroy_dropout);
  api().set_dropout(dropout.get(), handle, 0, nullptr, 0, 0);
  return dropout;
}

/// Where cuDNN's block has each part of our weights and biases.
class WeightBlock {
 public:
  WeightBlock(cudnnHandle_t handle, cudnnRNNDescriptor_t layer, const RecurrenceShape& shape, DType dtype) {
    api().rnn_weight_bytes(handle, layer, &bytes_);
    const auto matrix = created(api().create_tensor, api().destroy_tensor);
    const auto bias = created(api().create_tensor, api().destroy_tensor);
    // cuDNN only adds offsets to this address.
    alignas(CORE_CUDA_BLOCK_ALIGNMENT) static const std::byte origin{};
    const auto add = [&](std::size_t operand, std::int64_t gate, std::int64_t count, cudnnTensorDescriptor_t tensor,
                         const void* address) {
      const auto size = static_cast<std::size_t>(count * element_bytes(dtype));
      const std::size_t place = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(&origin);
      std::size_t theirs = 0;
      api().tensor_bytes(tensor, &theirs);
      if (theirs != size || place > bytes_ || size > bytes_ - place) {
        throw Failure(CORE_CUDA_REFUSED, "cuDNN's weights are not dense matrices");
      }
      append({operand, gate * size, place, size});
    };
    const auto add_layer = [&](std::int64_t id, std::size_t weights, std::optional<std::size_t> biases,
                               std::int64_t gate, std::int64_t count) {
      void* matrix_address = nullptr;
      void* bias_address = nullptr;
      api().rnn_weight_places(handle, layer, 0, bytes_, &origin, as_int(id), matrix.get(), &matrix_address, bias.get(),
                              &bias_address);
      add(weights, gate, count, matrix.get(), matrix_address);
      if (biases) add(*biases, gate, shape.units, bias.get(), bias_address);
    };
    const std::int64_t gates = gate_count(shape.cell);
    for (std::int64_t gate = 0; gate < gates; ++gate) {
      add_layer(gate, Operand::input_weight, Operand::input_bias, gate, shape.units * shape.features);
      add_layer(gates + gate, Operand::state_weight, Operand::state_bias, gate, shape.units * shape.state);
    }
    if (shape.projects) add_layer(2 * gates, Operand::projection, std::nullopt, 0, shape.state * shape.units);
  }

  std::size_t bytes() const { return bytes_; }

  void gather(const Queue& queue, void* const* operands, std::byte* block) const {
    for (const Part& part : parts_) copy_bytes(queue, block + part.place, part.within(operands), part.bytes);
  }

  void scatter(const Queue& queue, const std::byte* block, void* const* operands) const {
    for (const Part& part : parts_) copy_bytes(queue, part.within(operands), block + part.place, part.bytes);
  }

 private:
  struct Part {
    std::byte* within(void* const* operands) const { return static_cast<std::byte*>(operands[operand]) + offset; }

    std::size_t operand;
    std::size_t offset;
    std::size_t place;
    std::size_t bytes;
  };

  /// Gates that are neighbours on both sides make one copy.
  void append(const Part& next) {
    const auto before = std::ranges::find_if(parts_, [&](const Part& part) {
      return part.operand == next.operand && part.offset + part.bytes == next.offset &&
             part.place + part.bytes == next.place;
    });
    if (before == parts_.end()) {
      parts_.push_back(next);
    } else {
      before->bytes += next.bytes;
    }
  }

  std::size_t bytes_ = 0;
  std::vector<Part> parts_;
};

/// An operand [steps, batch, width] as cuDNN sees it: itself, or its steps from the last in a part of the workspace.
class Sequences {
 public:
  Sequences() = default;
  Sequences(std::int64_t steps, std::int64_t row, DType dtype, std::size_t offset)
      : last_step_((steps - 1) * row * element_bytes(dtype)), offset_(offset) {
    const core_cuda_copy flip{.element_bytes = element_bytes(dtype),
                              .rank = 2,
                              .extents = {steps, row},
                              .from_strides = {-row, 1},
                              .to_strides = {row, 1}};
    flip_ = make_own_kernel(CORE_CUDA_COPY, &flip);
  }

  void* place(const core_cuda_operands& operands, void* ours) const {
    return flip_ ? in_workspace<std::byte>(operands, offset_) : ours;
  }

  const void* bring(const Queue& queue, const core_cuda_operands& operands, void* ours) const {
    flip(queue, ours, place(operands, ours));
    return place(operands, ours);
  }

  void deliver(const Queue& queue, const core_cuda_operands& operands, void* ours) const {
    flip(queue, place(operands, ours), ours);
  }

 private:
  void flip(const Queue& queue, void* from, void* to) const {
    if (!flip_) return;
    void* const last = static_cast<std::byte*>(from) + last_step_;
    flip_->launch(queue, {&last, &to, 1, 1});
  }

  std::unique_ptr<Kernel> flip_;
  std::int64_t last_step_ = 0;
  std::size_t offset_ = 0;
};

class Recurrent final : public Kernel {
 public:
  Recurrent(cudnnHandle_t handle, const core_cuda_recurrent& recurrent, bool tf32)
      : handle_(handle),
        shape_(recurrent),
        is_gradient_(recurrent.pass == CORE_CUDA_GRADIENT),
        mode_(recurrent.pass == CORE_CUDA_FOR_INFERENCE ? CUDNN_FWD_MODE_INFERENCE : CUDNN_FWD_MODE_TRAINING),
        dropout_(no_dropout(handle)),
        descriptors_(recurrent, tf32, dropout_.get()),
        block_(handle, descriptors_.layer.get(), shape_, static_cast<DType>(recurrent.dtype)) {
    name = is_gradient_ ? "cudnn recurrence gradient" : "cudnn recurrence";
    api().rnn_spaces(handle, descriptors_.layer.get(), mode_, descriptors_.data.get(), &cudnn_bytes_, &reserve_bytes);
    add_workspace(cudnn_bytes_);
    weights_ = add_workspace(block_.bytes());
    if (is_gradient_) weight_gradients_ = add_workspace(block_.bytes());
    if (!shape_.reverse || shape_.steps == 1) return;
    const auto flipped = [&](std::int64_t width) {
      const auto dtype = static_cast<DType>(recurrent.dtype);
      return Sequences(shape_.steps, shape_.batch * width, dtype,
                       add_workspace(shape_.rows * width * element_bytes(dtype)));
    };
    data_ = flipped(shape_.features);
    output_ = flipped(shape_.state);
    if (!is_gradient_) return;
    data_gradient_ = flipped(shape_.features);
    output_gradient_ = flipped(shape_.state);
  }

  void launch(const Queue& queue, const core_cuda_operands& operands) const override {
    auto* const weights = in_workspace<std::byte>(operands, weights_);
    block_.gather(queue, operands.reads, weights);
    const void* const data = data_.bring(queue, operands, operands.reads[Operand::data]);
    if (is_gradient_) {
      go_back(queue, operands, data, weights);
      return;
    }
    const RecurrentDescriptors& is = descriptors_;
    void* const* const writes = operands.writes;
    // Since 8.9.1 cuDNN takes the lengths from the descriptor, and wants no copy of them on the device.
    api().rnn_forward(on_queue(handle_, queue), is.layer.get(), mode_, /*devSeqLengths=*/nullptr, is.data.get(), data,
                      is.output.get(), output_.place(operands, writes[0]), is.state.get(),
                      operands.reads[Operand::first_state], writes[1], is.cell.get(),
                      cell_in(operands.reads, Operand::first_cell), cell_in(writes, 2), block_.bytes(), weights,
                      cudnn_bytes_, operands.workspace, reserve_bytes, reserve_bytes != 0 ? operands.reserve : nullptr);
    output_.deliver(queue, operands, writes[0]);
  }

 private:
  void* cell_in(void* const* list, std::size_t index) const {
    return shape_.cell == Cell::lstm ? list[index] : nullptr;
  }

  void go_back(const Queue& queue, const core_cuda_operands& operands, const void* data, const void* weights) const {
    const RecurrentDescriptors& is = descriptors_;
    void* const* const reads = operands.reads;
    void* const* const writes = operands.writes;
    // The output, and the gradients of the output, the last state and the last cell.
    void* const* const results = reads + shape_.differentiable_count();
    const void* const output = output_.bring(queue, operands, results[0]);
    const void* const incoming = output_gradient_.bring(queue, operands, results[1]);
    api().rnn_data_gradient(on_queue(handle_, queue), is.layer.get(), /*devSeqLengths=*/nullptr, is.output.get(),
                            output, incoming, is.data.get(), data_gradient_.place(operands, writes[Operand::data]),
                            is.state.get(), reads[Operand::first_state], results[2], writes[Operand::first_state],
                            is.cell.get(), cell_in(reads, Operand::first_cell), cell_in(results, 3),
                            cell_in(writes, Operand::first_cell), block_.bytes(), weights, cudnn_bytes_,
                            operands.workspace, reserve_bytes, operands.reserve);
    // This reads what the call above left in the reserve, and can only add.
    auto* const gradients = in_workspace<std::byte>(operands, weight_gradients_);
    zero_bytes(queue, gradients, block_.bytes());
    api().rnn_weight_gradient(handle_, is.layer.get(), CUDNN_WGRAD_MODE_ADD, /*devSeqLengths=*/nullptr, is.data.get(),
                              data, is.state.get(), reads[Operand::first_state], is.output.get(), output,
                              block_.bytes(), gradients, cudnn_bytes_, operands.workspace, reserve_bytes,
                              operands.reserve);
    block_.scatter(queue, gradients, writes);
    data_gradient_.deliver(queue, operands, writes[Operand::data]);
  }

  cudnnHandle_t handle_;
  RecurrenceShape shape_;
  bool is_gradient_;
  cudnnForwardMode_t mode_;
  Owned<cudnnDropoutDescriptor_t> dropout_;
  RecurrentDescriptors descriptors_;
  WeightBlock block_;
  /// cuDNN's own part of the workspace comes first.
  std::size_t cudnn_bytes_ = 0;
  std::size_t weights_ = 0;
  std::size_t weight_gradients_ = 0;
  Sequences data_;
  Sequences output_;
  Sequences data_gradient_;
  Sequences output_gradient_;
};

}  // namespace

RecurrentDescriptors::RecurrentDescriptors(const core_cuda_recurrent& recurrent, bool tf32,
                                           cudnnDropoutDescriptor_t dropout)
    : layer(created(api().create_rnn, api().destroy_rnn)) {
  const auto dtype = static_cast<DType>(recurrent.dtype);
  const RecurrenceShape shape(recurrent);
  as_int(shape.rows * std::max(shape.gates, shape.features));
  api().set_rnn(layer.get(), CUDNN_RNN_ALGO_STANDARD, mode_of(shape.cell), CUDNN_RNN_DOUBLE_BIAS, CUDNN_UNIDIRECTIONAL,
                CUDNN_LINEAR_INPUT, type_of(dtype), type_of(real_dtype(dtype)), math_of(dtype, tf32),
                as_int(shape.features), as_int(shape.units), as_int(shape.state), /*numLayers=*/1, dropout,
                CUDNN_RNN_PADDED_IO_DISABLED);
  // Packed sequences of one length are a dense [steps, batch, width].
  const std::vector<int> lengths(shape.batch, as_int(shape.steps));
  const auto sequences = [&](std::int64_t width) {
    auto made = created(api().create_sequences, api().destroy_sequences);
    api().set_sequences(made.get(), type_of(dtype), CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, as_int(shape.steps),
                        as_int(shape.batch), as_int(width), lengths.data(), /*paddingFill=*/nullptr);
    return made;
  };
  const auto states = [&](std::int64_t width) {
    return describe_tensor(dtype, {{1, shape.batch, width}, {shape.batch * width, width, 1}});
  };
  data = sequences(shape.features);
  output = sequences(shape.state);
  state = states(shape.state);
  cell = states(shape.units);
}

std::unique_ptr<Kernel> make_recurrent(cudnnHandle_t handle, const core_cuda_recurrent& recurrent, bool tf32) {
  // cuDNN wants lengths on the host, does not say what gradient a clipped cell has, and takes a state as wide as the
  // cell to mean that there is no projection.
  if (recurrent.has_lengths != 0 || recurrent.has_bounds != 0) return nullptr;
  if (recurrent.projects != 0 && recurrent.state >= recurrent.units) return nullptr;
  return std::make_unique<Recurrent>(handle, recurrent, tf32);
}

}  // namespace mxcore::cuda::cudnn
