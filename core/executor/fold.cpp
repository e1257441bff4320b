#include "core/executor/fold.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>
#include <unordered_map>

#include "core/backends/scaled_weights.h"
#include "core/base/digest.h"
#include "core/base/text.h"
#include "core/primitives/convolution.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/matmul.h"
#include "core/primitives/movement.h"
#include "core/primitives/reduction.h"
#include "core/primitives/rewrite.h"
#include "core/primitives/sources.h"

namespace mxcore {
namespace {

/// Which values of a program, which may still be growing, are worth keeping as constants.
class ConstantValues {
 public:
  bool contains(const Program& program, ValueId id) {
    constant_.resize(program.value_count());
    for (; seen_ < program.instructions().size(); ++seen_) {
      const Instruction& instruction = program.instructions()[seen_];
      const bool folds = std::ranges::all_of(instruction.inputs, [&](ValueId input) { return constant_[input]; }) &&
                         !inflates(program, instruction);
      for (const ValueId output : instruction.outputs) constant_[output] = folds;
    }
    return constant_[id];
  }

 private:
  /// A large tensor made from small ones, such as zeros for a whole batch, is cheaper to make again than to keep.
  static bool inflates(const Program& program, const Instruction& instruction) {
    if (instruction.as<Constant>() != nullptr) return false;
    std::int64_t read = 0;
    for (const ValueId input : instruction.inputs) read += program.type(input).shape.count();
    return program.type(instruction.outputs[0]).shape.count() > std::max<std::int64_t>(read, 1 << 14);
  }

  std::vector<bool> constant_;
  std::size_t seen_ = 0;
};

/// `factor` as a vector with an element for each position along `axis` of `data`; none if it varies along another.
Value as_channel_vector(Value factor, const Shape& data, std::int64_t axis) {
  const std::int64_t own_axis = axis - (data.rank() - factor.rank());
  const std::int64_t count = factor.shape().count();
  if (factor.rank() > data.rank()) return {};
  if (count != 1 && (own_axis < 0 || factor.shape()[own_axis] != count || count != data[axis])) return {};
  return broadcast_to(reshape(factor, {count}), {data[axis]});
}

/// `function(product, other)` as one convolution or matmul with other weights; none if that cannot be.
Value absorb(Function function, Value product, Value other, ConstantValues& constants) {
  Program& program = product.program();
  const auto* const matrices = produced_by<MatMul>(program, product.id());
  if (matrices == nullptr && produced_by<Convolution>(program, product.id()) == nullptr) return {};
  const Instruction linear = *program.producer(product.id());
  Values operands;
  for (const ValueId input : linear.inputs) operands.emplace_back(program, input);
  const auto is_constant = [&](Value value) { return constants.contains(program, value.id()); };
  if (!is_constant(other) || !std::all_of(operands.begin() + 1, operands.end(), is_constant)) return {};
  // Weights of 16 bits could not hold the product without losing range or precision.
  if (size_of(product.dtype()) < sizeof(float)) return {};

  const std::int64_t rank = product.rank();
  const Value vector = as_channel_vector(other, product.shape(), matrices == nullptr ? 1 : rank - 1);
  if (!vector) return {};
  if (function == Function::multiply) {
    const std::int64_t weight_axis = matrices == nullptr ? 0 : matrices->transposed.right ? rank - 2 : rank - 1;
    operands[1] = operands[1] * along_axis(vector, weight_axis, rank);
  }
  if (operands.size() == 3) {
    operands[2] = map(function, operands[2], vector);
  } else if (function == Function::add) {
    operands.push_back(vector);
  }
  program.set_label(linear.label);
  return program.apply(linear.primitive, operands)[0];
}

/// A matmul of matrices, or a convolution that is one at each pixel, whose weights and bias are constant.
struct DenseLayer {
  Value data;
  Value weights;
  /// Whether the weights are [units, features...].
  bool has_units_first = true;
  Value bias;
};

std::optional<DenseLayer> as_dense_layer(const Instruction& instruction, const Values& inputs,
                                         ConstantValues& constants) {
  const auto* const matrices = instruction.as<MatMul>();
  if (const auto* const sliding = instruction.as<Convolution>()) {
    const auto& [window, groups] = sliding->geometry;
    const Ints ones(window.kernel.size(), 1);
    const Ints zeros(ones.size());
    if (groups != 1 || window.kernel != ones || window.stride != ones) return std::nullopt;
    if (window.pad_before != zeros || window.pad_after != zeros) return std::nullopt;
  } else if (matrices == nullptr || matrices->transposed.left || inputs[0].rank() != 2) {
    return std::nullopt;
  }
  const auto is_constant = [&](Value value) { return constants.contains(value.program(), value.id()); };
  if (size_of(inputs[0].dtype()) < sizeof(float) || !std::all_of(inputs.begin() + 1, inputs.end(), is_constant)) {
    return std::nullopt;
  }
  return DenseLayer{inputs[0], inputs[1], matrices == nullptr || matrices->transposed.right,
                    inputs.size() == 3 ? inputs[2] : Value()};
}

/// The tensor whose mean over all spatial axes `value` is, apart from a reshape; or none.
Value averaged_tensor(Value value) {
  const Program& program = value.program();
  if (produced_by<Reshape>(program, value.id()) != nullptr) value = operand(value, 0);
  const auto* const division = produced_by<Elementwise>(program, value.id());
  if (division == nullptr || division->function != Function::divide) return {};
  const auto* const reduce = produced_by<Reduce>(program, operand(value, 0).id());
  const auto* const divisor = produced_by<Scalar>(program, operand(value, 1).id());
  if (reduce == nullptr || reduce->reduction != Reduction::sum || divisor == nullptr || reduce->axes[0] < 2) return {};
  const Value data = operand(operand(value, 0), 0);
  const bool is_global = value.shape().count(2, value.rank()) == 1;
  return is_global && divisor->value == static_cast<double>(data.shape().count(2, data.rank())) ? data : Value();
}

/// dense(mean(pointwise(x))) as one smaller dense layer on mean(x), since all three are linear. None if it is not that.
Value pool_before_convolution(const DenseLayer& dense, ConstantValues& constants) {
  const Value product = averaged_tensor(dense.data);
  if (!product || produced_by<Convolution>(product.program(), product.id()) == nullptr) return {};
  const std::int64_t batch = product.shape()[0];
  const std::int64_t filters = product.shape()[1];
  if (product.shape().count() == 0 || dense.data.shape().slice(0, 2) != Shape{batch, filters}) return {};
  const Instruction convolving = *product.program().producer(product.id());
  Values operands;
  for (const ValueId input : convolving.inputs) operands.emplace_back(product.program(), input);
  const std::optional<DenseLayer> pointwise = as_dense_layer(convolving, operands, constants);
  if (!pointwise || pointwise->data.shape()[1] > filters) return {};

  const std::int64_t channels = pointwise->data.shape()[1];
  const Value outer = reshape(dense.weights, dense.weights.shape().slice(0, 2));
  const Value weights =
      matmul(outer, reshape(pointwise->weights, {filters, channels}), {.left = !dense.has_units_first});
  Value bias = dense.bias;
  if (pointwise->bias) {
    bias = matmul(reshape(pointwise->bias, {1, filters}), outer, {.right = dense.has_units_first}, dense.bias);
    bias = reshape(bias, {weights.shape()[0]});
  }
  Ints spatial_axes(static_cast<std::size_t>(product.rank() - 2));
  std::iota(spatial_axes.begin(), spatial_axes.end(), 2);
  const Value pooled = mean(pointwise->data, spatial_axes);
  return matmul(reshape(pooled, {batch, channels}), weights, {.right = true}, bias);
}

/// Computes values of a program that depend on constants alone, as they are asked for. Whatever another one will need
/// is kept, so that a long chain of them is run once and not once for each link.
class LazyValues {
 public:
  LazyValues(Program program, Evaluator evaluator)
      : program_(std::move(program)), uses_(program_.use_counts()), evaluator_(std::move(evaluator)) {}

  const Program& program() const { return program_; }

  Tensor compute(ValueId wanted) {
    if (const auto found = kept_.find(wanted); found != kept_.end()) return found->second;
    const auto [instructions, reads] = work_for(wanted);
    Program part;
    std::unordered_map<ValueId, Value> replacements;
    std::vector<ValueId> shared;
    for (const Instruction* const instruction : instructions) {
      Values inputs;
      for (const ValueId input : instruction->inputs) {
        Value& value = replacements[input];
        if (!value) value = constant(part, digest(text("value {}", input)), kept_.at(input));
        inputs.push_back(value);
      }
      const Values outputs = part.apply(instruction->primitive, inputs);
      for (std::size_t index = 0; const ValueId output : instruction->outputs) {
        replacements[output] = outputs[index++];
        const auto read = reads.find(output);
        const bool has_other_readers = uses_[output] > (read == reads.end() ? 0 : read->second);
        if (has_other_readers && !inputs.empty()) shared.push_back(output);
      }
    }
    std::vector<ValueId> results = shared;
    if (!std::ranges::binary_search(shared, wanted)) results.push_back(wanted);
    for (const ValueId result : results) part.output(replacements.at(result));
    const std::vector<Tensor> tensors = evaluator_(part);
    for (std::size_t index = 0; index < shared.size(); ++index) kept_.emplace(shared[index], tensors[index]);
    return results.size() > shared.size() ? tensors.back() : kept_.at(wanted);
  }

 private:
  struct Work {
    /// In one vector, so the order of addresses is the program's.
    std::set<const Instruction*> instructions;
    /// How often they, and whoever asks, read each value.
    std::unordered_map<ValueId, int> reads;
  };

  Work work_for(ValueId wanted) const {
    Work work;
    for (std::vector<ValueId> pending = {wanted}; !pending.empty();) {
      const ValueId value = pending.back();
      pending.pop_back();
      ++work.reads[value];
      const Instruction* const producer = program_.producer(value);
      if (kept_.contains(value) || !work.instructions.insert(producer).second) continue;
      pending.insert(pending.end(), producer->inputs.begin(), producer->inputs.end());
    }
    return work;
  }

  Program program_;
  std::vector<int> uses_;
  Evaluator evaluator_;
  std::unordered_map<ValueId, Tensor> kept_;
};

/// The weights that an instruction multiplies by a factor for each row, as `absorb` does; or null.
const Constant* weights_scaled_by(const Program& program, const Instruction& instruction) {
  const auto* const step = instruction.as<Elementwise>();
  if (step == nullptr || step->function != Function::multiply) return nullptr;
  const auto* const weights = produced_by<Constant>(program, instruction.inputs[0]);
  if (weights == nullptr || weights->type.dtype != DType::float32) return nullptr;
  const Shape& shape = weights->type.shape;
  const Shape& factors = program.type(instruction.inputs[1]).shape;
  const bool is_by_row = shape.rank() > 1 && factors.rank() == shape.rank() && factors[0] == shape[0];
  return is_by_row && factors.count() == shape[0] && shape.count() > 0 ? weights : nullptr;
}

}  // namespace

Program fold_scales(const Program& program) {
  const std::vector<int> uses = program.use_counts();
  ConstantValues constants;
  return rewrite(program, [&](Program& /*target*/, const Instruction& instruction, const Values& inputs) -> Values {
    if (const std::optional<DenseLayer> dense = as_dense_layer(instruction, inputs, constants)) {
      const Value early = pool_before_convolution(*dense, constants);
      return early ? Values{reshape(early, program.type(instruction.outputs[0]).shape)} : Values();
    }
    const auto* const step = instruction.as<Elementwise>();
    if (step == nullptr || (step->function != Function::multiply && step->function != Function::add)) return {};
    for (std::size_t side = 0; side < 2; ++side) {
      if (uses[instruction.inputs[side]] != 1) continue;
      if (const Value folded = absorb(step->function, inputs[side], inputs[1 - side], constants)) return {folded};
    }
    return {};
  });
}

Program fold_constants(Program program, int threads, const Evaluator& evaluator) {
  const auto values = std::make_shared<LazyValues>(std::move(program), evaluator);
  const Program& source = values->program();
  ConstantValues constants;
  std::vector<std::string> keys(source.value_count());
  const auto later = [&](ValueId value) { return [values, value] { return values->compute(value); }; };
  return rewrite(source, [&](Program& target, const Instruction& instruction, const Values& /*inputs*/) -> Values {
    if (!constants.contains(source, instruction.outputs[0])) return {};
    std::string description = instruction.primitive->describe();
    for (const ValueId input : instruction.inputs) description += keys[input];
    const bool is_leaf = instruction.as<Constant>() != nullptr || instruction.as<Scalar>() != nullptr;
    Values outputs;
    for (const ValueId output : instruction.outputs) {
      // A digest, so that keys stay short however deep the computation behind them is.
      keys[output] = digest(text("{} {}", description, outputs.size()));
      if (is_leaf) continue;
      const Constant* const weights = weights_scaled_by(source, instruction);
      const auto folded = weights != nullptr
                              ? scaled_weights(keys[output], *weights, later(instruction.inputs[1]), threads)
                              : std::make_shared<Constant>(keys[output], source.type(output), later(output));
      outputs.push_back(target.apply(folded, {})[0]);
    }
    return outputs;
  });
}

}  // namespace mxcore
