// libFuzzer's way in. It passes over options with two dashes, so these are ours:
//   --list                          prints each target's name and options
//   --target=NAME [--seeds=FOLDER]  chooses one, and first writes its seeds to that folder
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <span>

#include "core/base/file.h"
#include "core/base/text.h"
#include "tests/fuzz/target.h"

namespace {

using mxcore::fuzz::Target;

Target chosen;

std::optional<std::string_view> option(std::span<char* const> arguments, std::string_view start) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(start)) return argument.substr(start.size());
  }
  return std::nullopt;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter,concurrency-mt-unsafe): as libFuzzer has
// it.
extern "C" int LLVMFuzzerInitialize(int* count, char*** values) {
  const std::span<char* const> arguments(*values, static_cast<std::size_t>(*count));
  const mxcore::fuzz::Targets targets = mxcore::fuzz::all_targets();
  const auto found = std::ranges::find(targets, option(arguments, "--target=").value_or(""), &Target::name);
  if (found == targets.end()) {
    const bool was_asked = option(arguments, "--list").has_value();
    if (!was_asked) std::cout << "give --target=NAME, with one of:\n";
    for (const Target& target : targets) std::cout << target.name << ' ' << target.options << '\n';
    std::exit(was_asked ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  chosen = *found;
  if (const auto folder = option(arguments, "--seeds=")) {
    int number = 0;
    for (const std::string& seed : chosen.seeds())
      mxcore::write_file(mxcore::text("{}/seed-{}", *folder, number++), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen.run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room, unsigned seed) {
  if (chosen.mutate == nullptr || seed % 2 == 0) return LLVMFuzzerMutate(data, size, room);
  const std::string changed = chosen.mutate({reinterpret_cast<const char*>(data), size}, seed / 2);
  return changed.copy(reinterpret_cast<char*>(data), room);
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter,concurrency-mt-unsafe)
