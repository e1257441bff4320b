// Walking arrays by vectors. Highway includes it once for each instruction set, after its own headers.
// NOLINTBEGIN(readability-identifier-naming)
#if defined(MXCORE_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MXCORE_LANES_INL
#undef MXCORE_LANES_INL
#else
#define MXCORE_LANES_INL
#endif
// NOLINTEND(readability-identifier-naming)

#include <cstdint>
#include <type_traits>

#include "core/backends/cpu/convolution/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxcore::cpu_kernels::HWY_NAMESPACE {

/// The count of a whole vector. A body that takes its count as `auto` is compiled apart for it, without the tails.
inline constexpr std::integral_constant<std::int64_t, lanes> all_lanes;

/// Calls `body(first element, count)` for each vector of `length` elements.
template <class Body>
HWY_INLINE void for_vectors(std::int64_t length, const Body& body) {
  std::int64_t at = 0;
  for (; at + lanes <= length; at += lanes) body(at, all_lanes);
  if (at < length) body(at, length - at);
}

/// Asks for the cache line that lies `ahead` elements on. It need not exist.
HWY_INLINE void prefetch(const float* from, std::int64_t ahead) {
  const auto address = reinterpret_cast<std::uintptr_t>(from) + (static_cast<std::uintptr_t>(ahead) * sizeof(float));
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace mxcore::cpu_kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
