#pragma once

#include "core/primitives/program.h"

namespace mxcore::cuda {

/// The same program without what the table leaves out: products, reductions and indexing that make something of an
/// empty tensor, reductions of one element, and those of more axes than a kernel has loops.
Program remove_edge_cases(const Program& program);

}  // namespace mxcore::cuda
