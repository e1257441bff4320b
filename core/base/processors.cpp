#include "core/base/processors.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "core/base/file.h"
#include "core/base/process.h"
#include "core/base/text.h"

namespace mxcore {
namespace {

std::optional<int> quota_in(const std::string& folder) {
  std::string setting = read_kernel_file(folder + "/cpu.max");
  if (setting.empty()) {
    setting = read_kernel_file(folder + "/cpu.cfs_quota_us") + " " + read_kernel_file(folder + "/cpu.cfs_period_us");
  }
  const std::vector<std::string_view> words = split(setting, ' ');
  const std::int64_t quota = parse_integer(words.front()).value_or(0);
  const std::int64_t period = parse_integer(words.back()).value_or(0);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<std::int64_t>(((quota - 1) / period) + 1, CPU_SETSIZE));
}

int allowed_processors() {
  cpu_set_t allowed;
  if (::sched_getaffinity(::getpid(), sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

std::optional<int> cgroup_quota(const std::string& membership, const std::string& root) {
  std::optional<int> tightest;
  for (const std::string_view line : split(membership, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');  // hierarchy:controllers:path
    if (fields.size() != 3 || !fields[2].starts_with('/')) continue;
    const std::vector<std::string_view> controllers = split(fields[1], ',');
    const bool unified = fields[1].empty();
    if (!unified && std::ranges::find(controllers, "cpu") == controllers.end()) continue;
    const std::string mount = unified ? root : root + "/cpu";
    for (std::string group(fields[2]);; group = folder_of(group)) {
      if (const std::optional<int> quota = quota_in(mount + group))
        tightest = std::min(*quota, tightest.value_or(*quota));
      if (group == "/") break;
    }
  }
  return tightest;
}

std::int64_t second_level_cache_bytes() {
  static const std::int64_t reported = ::sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? reported : 512 * 1024;
}

std::string processors_identity() {
  cpu_set_t allowed{};
  ::sched_getaffinity(::getpid(), sizeof(allowed), &allowed);
  // The host's name too, since containers on one kernel may each have a quota of their own.
  return read_kernel_file("/proc/sys/kernel/random/boot_id") + read_kernel_file("/proc/sys/kernel/hostname") +
         std::string(reinterpret_cast<const char*>(&allowed), sizeof(allowed));
}

int available_processors() {
  const int allowed = allowed_processors();
  const int quota = cgroup_quota(read_kernel_file("/proc/self/cgroup"), "/sys/fs/cgroup").value_or(allowed);
  return std::max(1, std::min(allowed, quota));
}

}  // namespace mxcore
