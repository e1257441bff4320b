// Where the CUDA plug-in and NVIDIA's libraries may be.
#pragma once

#include <string>
#include <vector>

namespace mxcore::cuda {

inline constexpr const char* plugin_file_name = "libmxcore_cuda.so";

/// libcore's own folder, and then that of each installed `mxcore_cuda` package.
std::vector<std::string> plugin_folders();

/// To be tried in this order, before the system's: those that the user names, then Python's `nvidia` packages, then
/// the CUDA toolkit's.
std::vector<std::string> library_folders();

}  // namespace mxcore::cuda
