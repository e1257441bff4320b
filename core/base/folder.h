#pragma once

#include <string>
#include <vector>

namespace mxcore {

/// Appends the names in a folder, in no order, and returns 0 or the system's code for a fault. It stands in for
/// std::filesystem::directory_iterator, which ends the process if one of its allocations fails.
int read_folder(const std::string& path, std::vector<std::string>& names);

}  // namespace mxcore
