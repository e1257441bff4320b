// What a profiler has recorded, as a table for people and as a trace for a viewer.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "core/base/options.h"
#include "core/executor/profiler.h"

namespace mxcore {

struct ProfileTableOptions {
  void declare(Fields& fields);

  std::string by = "step";
  std::int64_t runs = 1;
};

std::string profile_table(std::span<const ProfiledStep> steps, const ProfileTableOptions& options);

/// Writes Chrome's trace event format, with a complete event for each call. The file appears whole or not at all.
void save_chrome_trace(const Profile& profile, const std::string& path);

}  // namespace mxcore
