#include "core/train/loss_scale.h"

#include <limits>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "core/primitives/elementwise.h"
#include "core/primitives/movement.h"
#include "core/primitives/reduction.h"
#include "core/primitives/sources.h"
#include "core/tensor/sparse.h"

namespace mxcore {
namespace {

/// The factor stays where it and its inverse are far from the ends of float32, however long a run goes wrong or right.
constexpr double least_factor = 0x1p-24;
constexpr double greatest_factor = 0x1p40;
/// The count of good steps is a float32.
constexpr double longest_period = 0x1p24;

/// The inputs are the factor, the count of good steps, and the gradients' elements.
Program judging_program(const TensorTypes& gradients, std::int64_t period) {
  Program program;
  const Value factor = program.input({DType::float32, {}});
  const Value good_steps = program.input({DType::float32, {}});
  // A sum is finite only if all its terms are, and takes one pass over them. Tensors of one size are first added to
  // each other, since one kernel does that for many, whereas each reduction is a kernel.
  std::map<std::int64_t, Values> by_size;
  for (const TensorType& type : gradients) {
    by_size[type.shape.count()].push_back(reshape(program.input(type), {type.shape.count()}));
  }
  Value total = scalar_like(factor, 0);
  for (const auto& [size, alike] : by_size) {
    Value sum = cast(alike.front(), DType::float32);
    for (const Value next : std::span(alike).subspan(1)) sum = sum + cast(next, DType::float32);
    total = total + sum_all(sum);
  }
  const Value are_finite = map(Function::less, map(Function::abs, total), std::numeric_limits<double>::infinity());
  program.output(are_finite);
  if (period == 0) return program;

  const Value streak = (good_steps + 1) * are_finite;
  const Value grows = map(Function::less_equal, static_cast<double>(period), streak);
  program.update(factor, clamp(select(are_finite, factor * (grows + 1), factor * 0.5), least_factor, greatest_factor));
  program.update(good_steps, streak * (1 - grows));
  return program;
}

}  // namespace

void LossScaleSettings::declare(Fields& fields) {
  fields.optional("loss_scale", first, "With the precision float16, the first factor on the loss.")
      .at_least(least_factor)
      .at_most(greatest_factor);
  fields
      .optional("loss_scale_period", period,
                "After how many steps without an overflow the factor doubles. With 0 it never changes.")
      .at_least(0)
      .at_most(longest_period);
}

LossScale::LossScale(Tensor state, std::int64_t period)
    : state_(std::move(state)), period_(period), are_finite_(Tensor::empty({DType::float32, {}}, state_.device())) {}

const Tensor& LossScale::judge(const NamedTensors& gradients, int threads) {
  std::vector<Tensor> inputs{factor(), state_.rows(1, 2).reshaped({})};
  TensorTypes types;
  for (const auto& [name, gradient] : gradients) {
    types.push_back(inputs.emplace_back(gradient.is_sparse() ? current_parts(gradient).values : gradient).type());
  }
  Plan& plan =
      plans_.get(types, [&] { return Plan(judging_program(types, period_), state_.device(), {.threads = threads}); });
  plan.run(inputs, {&are_finite_, 1}, arena_);
  return are_finite_;
}

}  // namespace mxcore
