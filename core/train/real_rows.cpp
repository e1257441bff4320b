#include "core/train/real_rows.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/tensor/sparse.h"
#include "core/train/loss_shares.h"

namespace mxcore {
namespace {

Shape with_rows(const Shape& shape, std::int64_t rows) {
  Ints extents = shape.extents();
  extents[0] = rows;
  return Shape(std::move(extents));
}

/// Reshapes the executor to the first rows of its inputs, unless the graph refuses that.
bool shrink(Executor& executor, const NamedTensors& inputs, std::int64_t rows) {
  NamedTypes shapes;
  for (const auto& [name, tensor] : inputs) shapes.push_back({name, {std::nullopt, with_rows(tensor.shape(), rows)}});
  try {
    executor.reshape(shapes);
  } catch (const Error& error) {
    if (error.fault() != Fault::invalid_argument) throw;
    return false;
  }
  for (const auto& [name, tensor] : inputs)
    find_tensor(executor.values(), name)->copy_from(slice_rows(tensor, 0, rows));
  return true;
}

void repeat_first_rows(const Tensor& tensor, std::int64_t count) {
  const std::int64_t rows = tensor.shape()[0];
  for (std::int64_t begin = count; begin < rows; begin += count) {
    const std::int64_t length = std::min(count, rows - begin);
    tensor.rows(begin, begin + length).copy_from(tensor.rows(0, length));
  }
}

/// `factor` for the first `real` of `rows` equal parts along the first axis of `type`, and 0 for the others.
Tensor row_mask(const TensorType& type, std::int64_t rows, std::int64_t real, double factor, Device& device) {
  Reals values(static_cast<std::size_t>(type.shape[0]), 0.0);
  std::fill_n(values.begin(), type.shape[0] / rows * real, factor);
  const Shape ones(Ints(static_cast<std::size_t>(type.shape.rank()), 1));
  return Tensor::of(values, with_rows(ones, type.shape[0]), type.dtype).on(device);
}

/// An executor over the same values and gradients, in which only the first `real` of `rows` give a gradient.
Executor with_masked_losses(const Executor& executor, std::int64_t rows, std::int64_t real) {
  Bindings bindings = bindings_of(executor);
  const GraphTypes types = infer_types(executor.symbol(), types_of(executor.values()));
  const Symbol symbol = with_gradient_factors(executor.symbol(), [&](const Node& node) -> std::optional<std::string> {
    if (!is_loss(node)) return std::nullopt;
    const TensorType type = types.nodes.at(&node)[0].whole().value_or(TensorType());
    if (type.shape.rank() == 0 || type.shape[0] % rows != 0) return std::nullopt;
    const double factor = divides_by_rows(node, types) ? static_cast<double>(rows) / static_cast<double>(real) : 1;
    std::string name = text("row mask {}", bindings.values.size());
    bindings.values.push_back({name, row_mask(type, rows, real, factor, executor.device())});
    return name;
  });
  Executor masked(symbol, bindings, executor.settings());
  masked.set_loss_scale(executor.loss_scale());
  masked.set_random_counter(executor.random_counter());
  return masked;
}

NamedTensors run_passes(Executor& executor, bool keep_states, const Finished& finished) {
  NamedTensors states;
  if (keep_states) {
    for (const std::string& name : executor.symbol().auxiliary_names()) {
      states.push_back({name, find_tensor(executor.values(), name)->clone()});
    }
  }
  executor.forward(true);
  executor.backward({}, finished);
  for (const auto& [name, before] : states) find_tensor(executor.values(), name)->copy_from(before);
  return executor.outputs();
}

}  // namespace

Bindings bindings_of(const Executor& executor) {
  Bindings bindings{.values = executor.values(), .gradients = executor.gradients()};
  for (const NamedTensor& gradient : bindings.gradients) bindings.requests[gradient.name] = GradientRequest::write;
  return bindings;
}

NamedTensors train_on_real_rows(Executor& executor, const Strings& inputs, std::int64_t real,
                                const Finished& finished) {
  NamedTensors batch;
  for (const std::string& name : inputs) batch.push_back({name, *find_tensor(executor.values(), name)});
  if (shrink(executor, batch, real)) return run_passes(executor, real == 1, finished);

  for (const NamedTensor& input : batch) repeat_first_rows(input.tensor, real);
  Executor masked = with_masked_losses(executor, batch.front().tensor.shape()[0], real);
  return run_passes(masked, real == 1, finished);
}

bool pad_outputs(const NamedTensors& outputs, const NamedTensors& padded) {
  const auto fits = [](const NamedTensor& part, const NamedTensor& whole) {
    const Shape& small = part.tensor.shape();
    const Shape& large = whole.tensor.shape();
    if (small == large) return true;
    return small.rank() > 0 && large.rank() > 0 && small[0] < large[0] && with_rows(small, large[0]) == large;
  };
  if (!std::ranges::equal(outputs, padded, fits)) return false;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const Tensor& part = outputs[index].tensor;
    const Tensor& whole = padded[index].tensor;
    if (part.shape() != whole.shape()) {
      whole.set_zero();
      whole.rows(0, part.shape()[0]).copy_from(part);
    } else if (!part.overlaps(whole)) {
      whole.copy_from(part);
    }
  }
  return true;
}

}  // namespace mxcore
