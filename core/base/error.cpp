#include "core/base/error.h"

#include "core/base/printable.h"

namespace mxcore {

// Messages repeat words from files, and end up on terminals and in logs.
void throw_error(Fault fault, const std::string& message) { throw Error(fault, printable(message)); }

void ensure(bool holds, std::string_view invariant) {
  if (!holds) fail(Fault::internal, "a defect in mxcore: expected that {}", invariant);
}

}  // namespace mxcore
