// Telling a user what a file really is, when it is not what its name promises.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/file.h"

namespace mxcore {

/// How much of a file's beginning `recognize_file` can use.
inline constexpr std::size_t recognition_bytes = 512;

/// The first `bytes` bytes, or all of a shorter file.
std::string beginning_of(const InputFile& file, std::size_t bytes = recognition_bytes);

/// "an HTML page" and the like, if the first bytes of a file give it away.
std::optional<std::string> recognize_file(std::string_view beginning);

/// Whether these are the first bytes of NumPy's .npy or .npz format, in which MXNet 2 saves arrays.
bool is_numpy_file(std::string_view beginning);

std::string_view without_byte_order_mark(std::string_view bytes);

}  // namespace mxcore
