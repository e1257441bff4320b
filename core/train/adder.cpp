#include "core/train/adder.h"

#include <vector>

#include "core/executor/invoke.h"
#include "core/primitives/elementwise.h"

namespace mxcore {
namespace {

/// The inputs are each total, followed by its addends.
Program sum_program(const TensorTypes& types, std::size_t addends) {
  Program program;
  for (const TensorType& type : types) {
    const Value total = program.input(type);
    const DType wide = is_floating(type.dtype) ? working_dtype(type.dtype) : type.dtype;
    Value sum = cast(total, wide);
    for (std::size_t index = 0; index < addends; ++index) sum = sum + cast(program.input(type), wide);
    program.update(total, cast(sum, type.dtype));
  }
  return program;
}

}  // namespace

Tensor seen_from(const Tensor& tensor, Device& device) {
  const bool can_share = !tensor.is_sparse() && tensor.device().is_host() && device.is_host();
  if (!can_share || &tensor.device() == &device) return tensor.on(device);
  return Tensor::borrow(tensor.address(), tensor.type(), device, [tensor] {});
}

void copy_all(const NamedTensors& targets, const NamedTensors& sources) {
  for (std::size_t index = 0; index < targets.size(); ++index) {
    const Tensor& target = targets[index].tensor;
    const Tensor& source = sources.at(index).tensor;
    if (target.is_sparse() || source.is_sparse() || target.address() != source.address()) target.copy_from(source);
  }
}

void Adder::add(const NamedTensors& totals, std::span<const NamedTensors> addends, int threads) {
  if (totals.empty() || addends.empty()) return;
  Device& device = totals.front().tensor.device();
  PlanKey key{&device, threads, addends.size(), {}};
  std::vector<Tensor> inputs;
  for (std::size_t index = 0; index < totals.size(); ++index) {
    const Tensor& total = totals[index].tensor;
    std::vector<Tensor> terms{total};
    for (const NamedTensors& list : addends) terms.push_back(seen_from(list.at(index).tensor, device));
    if (total.is_sparse()) {
      total.copy_from(invoke("add_n", terms, {}, {.threads = threads}).front());
    } else {
      key.types.push_back(total.type());
      inputs.insert(inputs.end(), terms.begin(), terms.end());
    }
  }
  if (inputs.empty()) return;
  Plan& plan = plans_.get(key, [&] { return Plan(sum_program(key.types, key.addends), device, {.threads = threads}); });
  plan.run(inputs, {}, arena_);
}

}  // namespace mxcore
