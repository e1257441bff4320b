// Element-wise arithmetic, comparisons and conversions.
#include <cmath>
#include <limits>

#include "core/base/error.h"
#include "core/operators/onnx/signature.h"
#include "core/operators/rules.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/matmul.h"
#include "core/primitives/movement.h"
#include "core/primitives/rewrite.h"

namespace mxcore::onnx_operators {
namespace {

Value truth(Value x) { return cast(x, DType::boolean); }

/// A dense layer over several axes is a MatMul and an Add. With the bias added before the rows get their axes back,
/// it folds into the product.
Value add_bias(Value product, Value bias) {
  const Program& program = product.program();
  if (bias.rank() != 1 || product.rank() < 2 || produced_by<Reshape>(program, product.id()) == nullptr) return {};
  const Value rows = operand(product, 0);
  const std::int64_t width = product.shape()[product.rank() - 1];
  if (produced_by<MatMul>(program, rows.id()) == nullptr || rows.shape()[rows.rank() - 1] != width) return {};
  return bias.shape()[0] == width ? reshape(rows + bias, product.shape()) : Value();
}

Values add(const Call& call) {
  for (const std::size_t side : {0U, 1U}) {
    if (const Value sum = add_bias(call[side], call[1 - side])) return {sum};
  }
  return {call[0] + call[1]};
}

Values power(const Call& call) {
  const Value base = call[0];
  const auto* const exponent = produced_by<Scalar>(call.program(), call[1].id());
  if (exponent != nullptr && exponent->value == 2) return {base * base};
  if (exponent != nullptr && exponent->value == 3) return {base * base * base};
  DType dtype = base.dtype();
  // An exponent of another type may not fit in that of the base.
  if (is_floating(dtype) && call[1].dtype() != dtype) dtype = working_dtype(dtype);
  if (!is_floating(dtype) && is_floating(call[1].dtype())) dtype = DType::float64;
  return {cast(map(Function::power, cast(base, dtype), cast(call[1], dtype)), base.dtype())};
}

Values modulo(const Call& call) {
  const Value a = call[0];
  const Value b = call[1];
  if (!is_floating(a.dtype())) {
    const Value rest = map(Function::modulo, a, b);
    if (!call.flag("fmod")) return {rest};
    // Not by absolute values, which the least integer has none of.
    const Value alike = map(Function::equal, map(Function::sign, a), map(Function::sign, b));
    return {select(alike, rest, select(rest, rest - b, rest))};
  }
  const Value rest = call.flag("fmod")
                         ? map(Function::sign, a) * map(Function::modulo, map(Function::abs, a), map(Function::abs, b))
                         : map(Function::modulo, a, b);
  return {select(b, rest, scalar_like(a, std::numeric_limits<double>::quiet_NaN()))};
}

Value combine_all(Function function, const Call& call) {
  Value result = call[0];
  for (std::size_t input = 1; input < call.inputs().size(); ++input) result = map(function, result, call[input]);
  return result;
}

Values average(const Call& call) {
  return {combine_all(Function::add, call) / static_cast<double>(call.inputs().size())};
}

Values clip(const Call& call) {
  Value x = call[0];
  if (call[1]) x = map(Function::maximum, x, reshape(call[1], {}));
  if (call[2]) x = map(Function::minimum, x, reshape(call[2], {}));
  return {x};
}

Values is_infinite(const Call& call) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto equals = [&](std::string_view wanted, double value) {
    return map(Function::equal, call[0], call.flag(wanted) ? value : std::numeric_limits<double>::quiet_NaN());
  };
  return {truth(equals("detect_positive", infinity) + equals("detect_negative", -infinity))};
}

Values convert_to(const Call& call) {
  const std::optional<DType> dtype = call[1] ? call[1].dtype() : call.dtype("to");
  if (!dtype) fail("attribute \"to\" is missing");
  return {cast(call[0], *dtype)};
}

/// The scale or the zero point of a quantised tensor, for the whole of it or for each position along the axis.
Value quantisation_term(const Call& call, std::size_t input, DType dtype) {
  if (call.integer("block_size") != 0) fail(Fault::unsupported, "quantisation in blocks is not supported");
  if (!call[input]) return scalar(call.program(), dtype, 0);
  const Value term = cast(call[input], dtype);
  if (term.shape().count() == 1) return reshape(term, {});
  return broadcast_to(along_axis(term, call.axis(), call[0].rank()), call[0].shape());
}

Values quantize(const Call& call) {
  const DType dtype = call[2] ? call[2].dtype() : call.dtype("output_dtype").value_or(DType::uint8);
  if (is_floating(dtype) || size_of(dtype) > 2) fail(Fault::unsupported, "cannot quantise to {}", dtype);
  const double levels = size_of(dtype) == 1 ? 0x1p8 : 0x1p16;
  const double lowest = dtype == DType::int8 || dtype == DType::int16 ? -levels / 2 : 0;
  const Value steps = map(Function::round, cast(call[0], DType::float32) / quantisation_term(call, 1, DType::float32));
  return {cast(clamp(steps + quantisation_term(call, 2, DType::float32), lowest, lowest + levels - 1), dtype)};
}

Values dequantize(const Call& call) {
  const Value steps = cast(call[0], DType::float32) - quantisation_term(call, 2, DType::float32);
  return {
      cast(steps * quantisation_term(call, 1, DType::float32), call.dtype("output_dtype").value_or(call[1].dtype()))};
}

Signature unary(std::string name, Function function) {
  const auto lower = [function](const Call& call) { return Values{map(function, call[0])}; };
  return {std::move(name), "X", {}, lower, Sketch::type};
}

Signature formula(std::string name, Value (*of)(Value), Sketch sketch) {
  return {std::move(name), "X", {}, [of](const Call& call) { return Values{of(call[0])}; }, sketch};
}

Signature combining(std::string name, std::string inputs, Function function) {
  const auto lower = [function](const Call& call) { return Values{combine_all(function, call)}; };
  return {std::move(name), std::move(inputs), {}, lower, Sketch::broadcast};
}

Signature predicate(std::string name, Value (*of)(Value, Value)) {
  const auto lower = [of](const Call& call) { return Values{truth(of(call[0], call[1]))}; };
  return {std::move(name), "A B", {}, lower, Sketch::nothing};
}

Values where(const Call& call) { return {select(call[0], call[1], call[2])}; }

}  // namespace

Signatures arithmetic() {
  // These two concern only the floating types of 8 bits.
  const Attribute saturate{"saturate", 1};
  const Attribute round_mode{"round_mode", "up"};
  const Attributes quantised = {{"axis", 1}, {"block_size", 0}, {"output_dtype", ""}, saturate};
  Attributes quantising = quantised;
  quantising.push_back({"precision", 0});  // The division is in float32, whatever this asks for.
  Signatures rows = {
      {"Add", "A B", {}, add, Sketch::broadcast},
      {"Cast", "input", {{"to", ""}, saturate, round_mode}, convert_to, Sketch::nothing},
      {"CastLike", "input target_type", {saturate, round_mode}, convert_to, Sketch::nothing},
      {"Clip", "input min? max?", {}, clip, Sketch::type},
      {"DequantizeLinear", "x x_scale x_zero_point?", quantised, dequantize, Sketch::nothing},
      {"IsInf", "X", {{"detect_negative", 1}, {"detect_positive", 1}}, is_infinite, Sketch::nothing},
      {"Mean", "data+", {}, average, Sketch::broadcast},
      {"Mod", "A B", {{"fmod", 0}}, modulo, Sketch::broadcast},
      {"Pow", "X Y", {}, power, Sketch::broadcast},
      {"QuantizeLinear", "x y_scale y_zero_point?", quantising, quantize, Sketch::nothing},
      {"Where", "condition X Y", {}, where, Sketch::nothing},
      combining("And", "A B", Function::minimum),
      combining("Div", "A B", Function::divide),
      combining("Max", "data+", Function::maximum),
      combining("Min", "data+", Function::minimum),
      combining("Mul", "A B", Function::multiply),
      combining("Or", "A B", Function::maximum),
      combining("Sub", "A B", Function::subtract),
      combining("Sum", "data+", Function::add),
      formula(
          "Identity", [](Value x) { return x; }, Sketch::type),
      formula(
          "IsNaN", [](Value x) { return truth(is_zero(map(Function::equal, x, x))); }, Sketch::nothing),
      formula("Not", is_zero, Sketch::type),
      formula(
          "Reciprocal", [](Value x) { return 1.0 / x; }, Sketch::type),
      predicate("Equal", [](Value a, Value b) { return map(Function::equal, a, b); }),
      predicate("Greater", [](Value a, Value b) { return map(Function::less, b, a); }),
      predicate("GreaterOrEqual", [](Value a, Value b) { return map(Function::less_equal, b, a); }),
      predicate("Less", [](Value a, Value b) { return map(Function::less, a, b); }),
      predicate("LessOrEqual", [](Value a, Value b) { return map(Function::less_equal, a, b); }),
      predicate("Xor", [](Value a, Value b) { return is_zero(map(Function::equal, a, b)); }),
  };
  constexpr std::pair<const char*, Function> functions[] = {
      {"Abs", Function::abs},     {"Acos", Function::acos},         {"Acosh", Function::acosh},
      {"Asin", Function::asin},   {"Asinh", Function::asinh},       {"Atan", Function::atan},
      {"Atanh", Function::atanh}, {"Ceil", Function::ceil},         {"Cos", Function::cos},
      {"Cosh", Function::cosh},   {"Erf", Function::erf},           {"Exp", Function::exp},
      {"Floor", Function::floor}, {"Log", Function::log},           {"Neg", Function::negate},
      {"Relu", Function::relu},   {"Round", Function::round},       {"Sigmoid", Function::sigmoid},
      {"Sign", Function::sign},   {"Sin", Function::sin},           {"Sinh", Function::sinh},
      {"Sqrt", Function::sqrt},   {"Softplus", Function::softplus}, {"Tan", Function::tan},
      {"Tanh", Function::tanh},
  };
  for (const auto& [name, function] : functions) rows.push_back(unary(name, function));
  return rows;
}

}  // namespace mxcore::onnx_operators
