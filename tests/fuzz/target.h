// What a fuzz target is, and what all of them use. docs/building.md says how to run them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/options.h"

namespace mxcore::fuzz {

/// Both functions run in the checkout's root.
struct Target {
  std::string_view name;
  /// Small, good inputs. `run` must follow over a third of them to their end.
  Strings (*seeds)();
  /// Whether the input was followed to the end, rather than refused. Any exception that it lets out is a finding.
  bool (*run)(std::string_view input);
  /// If there is one, it makes half of the changes to inputs, and libFuzzer the rest.
  std::string (*mutate)(std::string_view input, std::uint32_t seed) = nullptr;
  /// For libFuzzer, such as "-max_len=20000". They overrule those of tools/fuzzing.py.
  std::string_view options = {};
};
using Targets = std::vector<Target>;

Targets array_targets();
Targets graph_targets();
Targets image_targets();
Targets record_targets();
Targets states_targets();
Targets table_targets();
Targets all_targets();

/// Runs `body`, and says whether it returned. A refusal is no finding, but Fault::internal is one, and so is a message
/// that is not printable UTF-8.
bool attempt(const std::function<void()>& body);
/// As `attempt`, for a body that only reads the input. It may fail with Fault::bad_file or Fault::unsupported alone:
/// those are what callers take for damage, and no small file needs much memory.
bool attempt_reading(const std::function<void()>& body);
/// Reports a finding unless `holds`.
void expect(bool holds, std::string_view claim);

/// A path in a folder that belongs to this process, and goes with it.
std::string scratch_path(std::string_view name);
/// Writes the file at `scratch_path(name)` without waiting for the disk, and returns that path.
std::string scratch_file(std::string_view name, std::string_view bytes);

}  // namespace mxcore::fuzz
