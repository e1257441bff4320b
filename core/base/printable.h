#pragma once

#include <string>
#include <string_view>

namespace mxcore {

/// One line that a terminal only displays. The bytes of controls, line breaks, overrides of the writing direction and
/// whatever is not UTF-8 are spelt as "\x1b" is.
std::string printable(std::string_view bytes);

}  // namespace mxcore
