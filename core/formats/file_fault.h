#pragma once

#include "core/base/error.h"

namespace mxcore {

/// The fault to report for an error that a file's contents led to. A wrong name, shape or option there is the fault
/// of the file, not of whoever opened it.
inline Fault file_fault(const Error& error) {
  return error.fault() == Fault::invalid_argument ? Fault::bad_file : error.fault();
}

}  // namespace mxcore
