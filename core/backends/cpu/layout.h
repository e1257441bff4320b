#pragma once

#include "core/backends/layout.h"

namespace mxcore::cpu_kernels {

using scheduling::axis_order;
using scheduling::coalesce;
using scheduling::divide_up;
using scheduling::has_layout;
using scheduling::Layout;
using scheduling::layout_matters;
using scheduling::Loops;
using scheduling::Sections;
using scheduling::sections_around;
using scheduling::strides_of;

/// Below this many elements for each, a second thread costs more than it gives.
inline constexpr std::int64_t parallel_grain = 8192;

}  // namespace mxcore::cpu_kernels
