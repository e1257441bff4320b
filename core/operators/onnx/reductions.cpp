// Operators that combine or order the elements along axes.
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/error.h"
#include "core/operators/onnx/signature.h"
#include "core/operators/rules.h"
#include "core/primitives/differentiate.h"
#include "core/primitives/elementwise.h"
#include "core/primitives/indexing.h"
#include "core/primitives/movement.h"
#include "core/primitives/ordering.h"
#include "core/primitives/reduction.h"

namespace mxcore::onnx_operators {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Value drop_axes(const Call& call, Value reduced, const Ints& axes) {
  if (call.flag("keepdims")) return reduced;
  Shape shape;
  for (std::int64_t axis = 0; axis < reduced.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(reduced.shape()[axis]);
  }
  return reshape(reduced, shape);
}

/// The extreme of no elements is the opposite end of the type's range.
Value extreme(Reduction reduction, Value x, const Ints& axes) {
  const bool has_none = std::ranges::any_of(axes, [&](std::int64_t axis) { return x.shape()[axis] == 0; });
  if (!has_none) return reduce(reduction, x, axes);
  const double lowest = x.dtype() == DType::boolean ? 0 : -infinity;
  return full(x.program(), sum(x, axes).type(), reduction == Reduction::maximum ? lowest : infinity);
}

Value euclidean_norm(Value x, const Ints& axes) { return root_of_sum(sum(x * x, axes), 2); }
Value log_sum(Value x, const Ints& axes) { return map(Function::log, sum(x, axes)); }

Value log_sum_exp(Value x, const Ints& axes) {
  // Taking out the maximum avoids overflow, but an infinite one would give NaN.
  const Value largest = stop_gradient(extreme(Reduction::maximum, x, axes));
  const Value shift = select(map(Function::less, map(Function::abs, largest), infinity), largest, scalar_like(x, 0));
  return map(Function::log, sum(map(Function::exp, x - shift), axes)) + shift;
}

/// How integers are reduced. Roots and logarithms need real numbers on the way.
enum class Integers : std::uint8_t { exactly, as_reals };

Signature reducing(std::string name, Value (*of)(Value, const Ints&), Integers integers = Integers::exactly) {
  const auto lower = [of, integers](const Call& call) {
    const Value x = call[0];
    Ints axes = normalize_axes(call.known_ints(1), x.rank());
    if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = axes_between(0, x.rank());
    const DType for_integers = integers == Integers::as_reals ? DType::float64 : x.dtype();
    const Value wide = cast(x, is_floating(x.dtype()) ? working_dtype(x.dtype()) : for_integers);
    return Values{drop_axes(call, cast(of(wide, axes), x.dtype()), axes)};
  };
  return {std::move(name), "data axes?!", {{"keepdims", 1}, {"noop_with_empty_axes", 0}}, lower};
}

Values position_of(Reduction reduction, const Call& call) {
  const Value x = call[0];
  const std::int64_t axis = call.axis();
  if (!call.flag("select_last_index")) return {drop_axes(call, arg_reduce(reduction, x, axis), {axis})};
  const std::int64_t last = x.shape()[axis] - 1;
  Ranges backwards = whole_ranges(x.shape());
  backwards[axis] = {last, last + 1, -1};
  return {drop_axes(call, static_cast<double>(last) - arg_reduce(reduction, slice(x, backwards), axis), {axis})};
}

Values arg_max(const Call& call) { return position_of(Reduction::maximum, call); }
Values arg_min(const Call& call) { return position_of(Reduction::minimum, call); }

Values top_k(const Call& call) {
  const std::int64_t axis = call.axis();
  const std::int64_t count = call.known_int(1);
  if (count < 0 || count > call[0].shape()[axis]) fail("K is {}, expected 0 to {}", count, call[0].shape()[axis]);
  const Value positions = arg_sort(call[0], axis, call.flag("largest") ? Order::descending : Order::ascending, count);
  return {gather_elements(call[0], positions, axis), positions};
}

Values running_sum(const Call& call) {
  Value x = call[0];
  const std::int64_t axis = normalize_axis(call.known_int(1), x.rank());
  const std::int64_t length = x.shape()[axis];
  const bool reversed = call.flag("reverse");
  if (call.flag("exclusive") && length > 0) {
    const Value zeros = full(call.program(), {x.dtype(), with_extent(x.shape(), axis, 1)}, 0);
    x = reversed ? concat({slice_axis(x, axis, 1, length), zeros}, axis)
                 : concat({zeros, slice_axis(x, axis, 0, length - 1)}, axis);
  }
  return {cumulative_sum(x, axis, reversed)};
}

}  // namespace

Signatures reductions() {
  const Attributes position = {{"axis", 0}, {"keepdims", 1}, {"select_last_index", 0}};
  return {
      {"ArgMax", "data", position, arg_max, Sketch::nothing},
      {"ArgMin", "data", position, arg_min, Sketch::nothing},
      {"CumSum", "x axis!", {{"exclusive", 0}, {"reverse", 0}}, running_sum, Sketch::type},
      {"TopK", "X K!", {{"axis", -1}, {"largest", 1}, {"sorted", 1}}, top_k, Sketch::rank, 2},
      reducing("ReduceL1", [](Value x, const Ints& axes) { return sum(map(Function::abs, x), axes); }),
      reducing("ReduceL2", euclidean_norm, Integers::as_reals),
      reducing("ReduceLogSum", log_sum, Integers::as_reals),
      reducing("ReduceLogSumExp", log_sum_exp, Integers::as_reals),
      reducing("ReduceMax", [](Value x, const Ints& axes) { return extreme(Reduction::maximum, x, axes); }),
      reducing("ReduceMean", [](Value x, const Ints& axes) { return mean(x, axes); }),
      reducing("ReduceMin", [](Value x, const Ints& axes) { return extreme(Reduction::minimum, x, axes); }),
      reducing("ReduceProd", [](Value x, const Ints& axes) { return reduce(Reduction::product, x, axes); }),
      reducing("ReduceSum", [](Value x, const Ints& axes) { return sum(x, axes); }),
      reducing("ReduceSumSquare", [](Value x, const Ints& axes) { return sum(x * x, axes); }),
  };
}

}  // namespace mxcore::onnx_operators
