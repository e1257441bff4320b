#include "core/data/images/normalizer.h"

#include <array>
#include <cstdint>

#include "core/primitives/elementwise.h"
#include "core/primitives/movement.h"

namespace mxcore {
namespace {

Program normalizing_program(const TensorType& levels_type, const TensorType& factors_type) {
  Program program;
  const Value levels = cast(program.input(levels_type), DType::float32);
  const Value factors = program.input(factors_type);
  const auto factor = [&](std::int64_t index) {
    return reshape(slice_axis(factors, 2, index, index + 1), {levels.shape()[0], levels.shape()[1], 1, 1});
  };
  const Value mean = factor(0);
  const Value gain = factor(1);
  const Value bias = factor(2);
  program.output(((levels - mean) * gain) + bias);
  return program;
}

}  // namespace

Tensor Normalizer::run(const Tensor& levels, const Tensor& factors) {
  Plan& plan =
      plans_.get(levels.shape(), [&] { return Plan(normalizing_program(levels.type(), factors.type()), device()); });
  Tensor samples;
  stager_.stage(levels, [&](const Tensor& staged) {
    samples = plan.run(std::array{staged, factors.on(device())}, arena_).front();
  });
  return samples;
}

}  // namespace mxcore
