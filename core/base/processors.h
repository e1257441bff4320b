// The processors that this process may use.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace mxcore {

/// The CPUs that the process is allowed on, or its cgroup's quota if that is less. At least 1.
int available_processors();

/// The size of one core's second-level cache, or a usual one if the system does not tell.
std::int64_t second_level_cache_bytes();

/// Bytes that are equal for processes that are allowed on the same CPUs of the same machine.
std::string processors_identity();

/// The tightest CPU quota, rounded up, of the cgroups in `membership` (the text of /proc/self/cgroup) and of their
/// ancestors, in the hierarchy mounted at `root`. Both cgroup versions are read.
std::optional<int> cgroup_quota(const std::string& membership, const std::string& root);

}  // namespace mxcore
