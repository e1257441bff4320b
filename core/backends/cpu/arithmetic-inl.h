// The element-wise functions that take a few instructions. Highway includes it once for each instruction set.
// NOLINTBEGIN(readability-identifier-naming)
#if defined(MXCORE_ARITHMETIC_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MXCORE_ARITHMETIC_INL
#undef MXCORE_ARITHMETIC_INL
#else
#define MXCORE_ARITHMETIC_INL
#endif
// NOLINTEND(readability-identifier-naming)

#include "core/backends/cpu/convolution/vectors-inl.h"
#include "core/primitives/function.h"

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {

HWY_INLINE Vector keep_nan(Vector x, Vector result) { return hn::IfThenElse(hn::IsNaN(x), x, result); }

/// `function` is one of the cases here, or `leaky`.
template <Function function>
HWY_INLINE Vector arithmetic(Vector a, Vector b) {
  const Vector zero = splat(0);
  switch (function) {
    case Function::negate:
      return hn::Neg(a);
    case Function::abs:
      return hn::Abs(a);
    case Function::relu:
      return hn::IfThenZeroElse(hn::Lt(a, zero), a);
    case Function::sqrt:
      return hn::Sqrt(a);
    case Function::add:
      return hn::Add(a, b);
    case Function::subtract:
      return hn::Sub(a, b);
    case Function::multiply:
      return hn::Mul(a, b);
    case Function::divide:
      return hn::Div(a, b);
    case Function::maximum:
      return keep_nan(a, hn::IfThenElse(hn::Gt(a, b), a, b));
    case Function::minimum:
      return keep_nan(a, hn::IfThenElse(hn::Lt(a, b), a, b));
    case Function::gate:
      return hn::IfThenElseZero(hn::Gt(b, zero), a);
    default:
      return hn::IfThenElse(hn::Gt(a, zero), a, hn::Mul(a, b));
  }
}

}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
