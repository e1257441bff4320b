// The non-linear functions between layers that are more than one Function, and Dropout.
#include <cmath>
#include <numbers>

#include "core/base/error.h"
#include "core/operators/onnx/signature.h"
#include "core/operators/rules.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/movement.h"
#include "core/primitives/reduction.h"

namespace mxcore::onnx_operators {
namespace {

Value elu(const Call& call, Value x, double alpha) {
  return call.native("LeakyReLU", {{"act_type", "elu"}, {"slope", text("{}", alpha)}}, {x})[0];
}

Value celu(const Call& call, Value x) {
  const double alpha = call.real("alpha");
  const Value positive = map(Function::less, 0.0, x);
  return select(positive, x, alpha * map(Function::expm1, select(positive, scalar_like(x, 0), x) / alpha));
}

Value hard_sigmoid(Value x, double alpha, double beta) { return clamp((x * alpha) + beta, 0, 1); }

Value gelu(const Call& call, Value x) {
  if (call.word("approximate", {"none", "tanh"}) == "none") {
    return call.native("LeakyReLU", {{"act_type", "gelu"}}, {x})[0];
  }
  const Value inner = (x + (x * x * x * 0.044715)) * std::sqrt(2 / std::numbers::pi);
  return 0.5 * x * (1.0 + map(Function::tanh, inner));
}

Value shrink(const Call& call, Value x) {
  const Value beyond = map(Function::less, call.real("lambd"), map(Function::abs, x));
  return select(beyond, x - (map(Function::sign, x) * call.real("bias")), scalar_like(x, 0));
}

Values parametric_relu(const Call& call) {
  return {map(Function::leaky, call[0], broadcast_to(call[1], call[0].shape()))};
}

Values soft_maximum(const Call& call) { return {softmax(call[0], call.axis())}; }
Values log_soft_maximum(const Call& call) { return {log_softmax(call[0], call.axis())}; }

Values hard_maximum(const Call& call) {
  const Value x = call[0];
  const Value positions = along_axis(iota(call.program(), DType::int64, x.shape()[call.axis()]), call.axis(), x.rank());
  return {cast(map(Function::equal, positions, arg_reduce(Reduction::maximum, x, call.axis())), x.dtype())};
}

/// Files are exported for prediction, so training here drops elements whatever `training_mode` says.
Values dropout(const Call& call) {
  const Value x = call[0];
  const double ratio = call[1] ? call.known_real(1) : 0.5;
  const bool always = call[2] && call.known_int(2) != 0;
  const Options attributes = {{"p", text("{}", ratio)}, {"mode", always ? "always" : "training"}};
  if (call.output_count() == 1) return call.native("Dropout", attributes, {x});
  const Value factors = call.native("Dropout", attributes, {full(call.program(), x.type(), 1)})[0];
  return {always || call.training() ? x * factors : x, cast(factors, DType::boolean)};
}

Signature activation(std::string name, Attributes attributes, Value (*of)(const Call&, Value)) {
  const auto lower = [of](const Call& call) {
    return Values{in_working_dtype(call[0], [&](Value x) { return of(call, x); })};
  };
  return {std::move(name), "X", std::move(attributes), lower, Sketch::type};
}

}  // namespace

Signatures activations() {
  return {
      activation("Celu", {{"alpha", 1.0}}, celu),
      activation("Elu", {{"alpha", 1.0}}, [](const Call& call, Value x) { return elu(call, x, call.real("alpha")); }),
      activation("Gelu", {{"approximate", "none"}}, gelu),
      activation("HardSigmoid", {{"alpha", 0.2}, {"beta", 0.5}},
                 [](const Call& call, Value x) { return hard_sigmoid(x, call.real("alpha"), call.real("beta")); }),
      activation("HardSwish", {}, [](const Call& /*call*/, Value x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }),
      activation("LeakyRelu", {{"alpha", 0.01}},
                 [](const Call& call, Value x) { return map(Function::leaky, x, call.real("alpha")); }),
      activation("Mish", {},
                 [](const Call& /*call*/, Value x) { return x * map(Function::tanh, map(Function::softplus, x)); }),
      activation("Selu", {{"alpha", 1.6732632423543772}, {"gamma", 1.0507009873554805}},
                 [](const Call& call, Value x) { return elu(call, x, call.real("alpha")) * call.real("gamma"); }),
      activation("Shrink", {{"bias", 0.0}, {"lambd", 0.5}}, shrink),
      activation("Softsign", {}, [](const Call& /*call*/, Value x) { return softsign(x); }),
      activation("Swish", {{"alpha", 1.0}},
                 [](const Call& call, Value x) { return x * map(Function::sigmoid, x * call.real("alpha")); }),
      activation("ThresholdedRelu", {{"alpha", 1.0}},
                 [](const Call& call, Value x) { return map(Function::gate, x, x - call.real("alpha")); }),
      {"Dropout", "data ratio?! training_mode?!", {{"seed", 0}}, dropout, Sketch::type, 2},
      {"Hardmax", "input", {{"axis", -1}}, hard_maximum, Sketch::type},
      {"LogSoftmax", "input", {{"axis", -1}}, log_soft_maximum, Sketch::type},
      {"PRelu", "X slope*", {}, parametric_relu, Sketch::type},
      {"Softmax", "input", {{"axis", -1}}, soft_maximum, Sketch::type},
  };
}

}  // namespace mxcore::onnx_operators
