// Each rule adds a pass that also does the work of the instructions before it. Those vanish once nothing needs them.
#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/backends/cpu/channels/channels.h"
#include "core/backends/cpu/channels/passes.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/normalization.h"
#include "core/primitives/reduction.h"
#include "core/primitives/rewrite.h"

namespace mxcore::cpu_kernels {
namespace {

bool is_made_by(Function function, Value value) {
  const auto* const elementwise = produced_by<Elementwise>(value.program(), value.id());
  return elementwise != nullptr && elementwise->function == function;
}

double plane_size(Value data) { return static_cast<double>(data.shape().count(2, data.rank())); }

/// Whether `shape` has an element for each plane of `data`, and passes can use that.
bool is_by_plane(const Shape& shape, const Shape& data) {
  return follows_planes(data) && shape.rank() == data.rank() && shape[0] == data[0] && shape[1] == data[1] &&
         shape.count() == data[0] * data[1];
}

Value as_plane_vector(Value value) { return reshape(value, value.shape().slice(0, 2)); }

Value over_batch(Value vector) { return vector.rank() == 1 ? vector : reshape(sum(vector, {0}), {vector.shape()[1]}); }

/// If `value` is `function` of a tensor and a number for each plane, makes it that tensor and returns those numbers.
Value peel(Function function, Value& value) {
  if (!is_made_by(function, value)) return {};
  for (std::size_t side = 0; side < 2; ++side) {
    const Value numbers = operand(value, side);
    if (!is_by_plane(numbers.shape(), value.shape())) continue;
    if (operand(value, 1 - side).shape() != value.shape()) break;
    value = operand(value, 1 - side);
    return as_plane_vector(numbers);
  }
  return {};
}

/// Every Value here is of the new program, and so is every ValueId but those of an Instruction.
class Fuser {
 public:
  explicit Fuser(const Program& source) : source_(source), uses_(source.use_counts()) {}

  Values replace(const Instruction& instruction, const Values& inputs) {
    if (inputs.empty() || inputs[0].dtype() != DType::float32 || inputs[0].shape().count() == 0) return {};
    if (const auto* const norm = instruction.as<BatchNorm>()) return normalize(inputs, norm->epsilon);
    if (const auto* const norm = instruction.as<BatchNormGradient>()) return differentiate(inputs, norm->epsilon);
    const Shape& shape = source_.type(instruction.outputs[0]).shape;
    Value result;
    if (const auto* const reduce = instruction.as<Reduce>()) {
      if (reduce->reduction == Reduction::sum && is_by_plane(shape, inputs[0].shape())) result = sum_planes(inputs[0]);
      if (result) result = reshape(result, shape);
    } else if (const auto* const elementwise = instruction.as<Elementwise>()) {
      result = absorb(elementwise->function, instruction, inputs);
    }
    return result ? Values{result} : Values();
  }

 private:
  struct Computed {
    Blend blend;
    Value signs;
  };

  Value add(const Blend& blend) {
    const auto [output, signs] = compute(blend);
    blends_[output.id()] = {blend, signs};
    return output;
  }

  /// The blend that computes a value, if it has no relu.
  const Blend* linear(Value value) const {
    const auto found = blends_.find(value.id());
    return found == blends_.end() || found->second.blend.relu ? nullptr : &found->second.blend;
  }

  /// The same, if it also reads only one tensor.
  const Blend* single(Value value) const {
    const Blend* const blend = linear(value);
    return blend == nullptr || blend->second.data || blend->addend ? nullptr : blend;
  }

  Values normalize(const Values& inputs, double epsilon) {
    const Moments moments = moments_of(inputs[0]);
    plane_sums_[moments.mean.id()] = moments.plane_sums;
    const Value factor = inputs[1] / map(Function::sqrt, moments.variance + epsilon);
    return {add({{inputs[0], moments.mean, factor}, inputs[2]}), moments.mean, moments.variance};
  }

  Value absorb(Function function, const Instruction& instruction, const Values& inputs) {
    const auto is_only_use = [&](std::size_t side) { return uses_[instruction.inputs[side]] == 1; };
    if (function == Function::relu && is_only_use(0) && linear(inputs[0]) != nullptr) {
      Blend blend = *linear(inputs[0]);
      blend.relu = true;
      return add(blend);
    }
    if (function == Function::gate)
      return gate(inputs[0], inputs[1], is_only_use(0), uses_[instruction.outputs[0]] == 1);
    if (function != Function::add && function != Function::multiply) return {};
    for (std::size_t side = 0; side < 2; ++side) {
      const Value own = inputs[side];
      const Value other = inputs[1 - side];
      if (function == Function::multiply && single(own) != nullptr && is_by_plane(other.shape(), own.shape())) {
        return scaled(*single(own), as_plane_vector(other));
      }
      if (function == Function::add && is_only_use(side) && linear(own) != nullptr && !linear(own)->addend &&
          other.shape() == own.shape()) {
        return summed(*linear(own), other, is_only_use(1 - side));
      }
    }
    return {};
  }

  Value scaled(Blend blend, Value scales) {
    blend.first.factor = blend.first.factor * scales;
    blend.offset = blend.offset * scales;
    return add(blend);
  }

  Value summed(Blend blend, Value other, bool is_only_use) {
    if (is_only_use && !blend.second.data && single(other) != nullptr) {
      blend.second = single(other)->first;
      blend.offset = blend.offset + single(other)->offset;
    } else {
      blend.addend = other;
    }
    return add(blend);
  }

  /// The gradient of a blend's relu, in the pass that sums for the BatchNorm before it.
  Value gate(Value gradient, Value activation, bool takes_sum, bool is_used_once) {
    const auto found = blends_.find(activation.id());
    if (found == blends_.end() || !found->second.blend.relu || gradient.shape() != activation.shape()) return {};
    GatedGradient gated{gradient, {}, found->second.signs};
    if (takes_sum && is_made_by(Function::add, gradient) &&
        operand(gradient, 0).shape() == operand(gradient, 1).shape()) {
      gated = {operand(gradient, 0), operand(gradient, 1), gated.gate};
    }
    const Term& term = found->second.blend.first;
    const GradientSums sums = sums_of(gated, term.data, term.center, term.factor.rank() == 2);
    sums_[{sums.gated.id(), term.center.id()}] = sums;
    if (is_used_once && !gated.addend) gated_again_[sums.gated.id()] = gated;
    return sums.gated;
  }

  /// The sums may be for each plane even if that is not asked for.
  GradientSums sums_for(Value gradient, Value data, Value center, bool for_each_plane) {
    GradientSums& sums = sums_[{gradient.id(), center.id()}];
    if (!sums.sums || (for_each_plane && sums.sums.rank() == 1))
      sums = sums_of({gradient}, data, center, for_each_plane);
    return sums;
  }

  /// Squeeze-excitation's pooling, and the gradient of its scales, follow from sums that BatchNorm needs anyway.
  Value sum_planes(Value value) {
    if (const Blend* const blend = single(value)) {
      const Value pooled = blend->first.factor * plane_sums_.at(blend->first.center.id());
      return pooled + (blend->offset * plane_size(value));
    }
    for (std::size_t side = 0; is_made_by(Function::multiply, value) && side < 2; ++side) {
      const Blend* const blend = single(operand(value, side));
      if (blend == nullptr || operand(value, 0).shape() != operand(value, 1).shape()) continue;
      const GradientSums sums = sums_for(operand(value, 1 - side), blend->first.data, blend->first.center, true);
      const Value products = blend->first.factor * sums.products;
      return products + (blend->offset * sums.sums);
    }
    return {};
  }

  Values differentiate(const Values& inputs, double epsilon) {
    const Value data = inputs[1];
    const Value mean = inputs[3];
    // After squeeze-excitation the output's gradient is gradient * scales + shifts, which need never be in memory.
    Value gradient = inputs[0];
    const Value shifts = plane_sums_.contains(mean.id()) ? peel(Function::add, gradient) : Value();
    const Value scales = peel(Function::multiply, gradient);
    const GradientSums plain = sums_for(gradient, data, mean, scales || shifts);
    Value sums = scales ? plain.sums * scales : plain.sums;
    if (shifts) sums = sums + (shifts * plane_size(data));
    Value products = scales ? plain.products * scales : plain.products;
    if (shifts) products = products + (shifts * plane_sums_.at(mean.id()));
    sums = over_batch(sums);
    products = over_batch(products);

    const double minus_count = -plane_size(data) * static_cast<double>(data.shape()[0]);
    const Value deviation = map(Function::sqrt, inputs[4] + epsilon);
    const Value of_scale = products / deviation;
    const Value factor = inputs[2] / deviation;
    Blend blend{.first = {data, mean, factor * (of_scale / deviation / minus_count)}};
    blend.offset = factor * (shifts ? shifts + (sums / minus_count) : sums / minus_count);
    blend.second = {gradient, {}, scales ? factor * scales : factor};
    if (const auto found = gated_again_.find(gradient.id()); found != gated_again_.end()) {
      blend.second.data = found->second.gradient;
      blend.gate = found->second.gate;
    }
    return {add(blend), of_scale, sums};
  }

  const Program& source_;
  std::vector<int> uses_;
  /// By their outputs.
  std::unordered_map<ValueId, Computed> blends_;
  /// By the mean that was computed with them.
  std::unordered_map<ValueId, Value> plane_sums_;
  /// By the gradient, and the mean of the data.
  std::map<std::pair<ValueId, ValueId>, GradientSums> sums_;
  /// Gated gradients that are cheaper to gate a second time than to store.
  std::unordered_map<ValueId, GatedGradient> gated_again_;
};

}  // namespace

Program fuse_batch_norms(Program program) {
  const auto normalizes = [](const Instruction& each) {
    return each.as<BatchNorm>() != nullptr || each.as<BatchNormGradient>() != nullptr;
  };
  if (std::ranges::none_of(program.instructions(), normalizes)) return program;
  Fuser fuser(program);
  return rewrite(program, [&](Program& /*target*/, const Instruction& instruction, const Values& inputs) {
    return fuser.replace(instruction, inputs);
  });
}

}  // namespace mxcore::cpu_kernels
