// What the files of a checkpoint are called, and finding them from whichever path a user has.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mxcore {

/// "PREFIX-symbol.json"
std::string symbol_path(std::string_view prefix);
/// "PREFIX-0007.params"; `extension` includes its dot.
std::string numbered_path(std::string_view prefix, std::int64_t number, std::string_view extension = ".params");
/// Fails if `prefix` is empty, or is evidently the name of a folder or of a whole file.
void check_prefix(std::string_view prefix);

struct NumberedFile {
  std::int64_t number = 0;
  std::string path;
};

/// The files "PREFIX-<digits><extension>" that exist, by rising number. Digits may have any width; of two spellings
/// of one number, that of `numbered_path` is taken.
std::vector<NumberedFile> numbered_files(const std::string& prefix, std::string_view extension = ".params");

/// The file to read for a graph or for an optimizer's state, which are companions of the weights, as FileSet has them.
std::string current_symbol_file(const std::string& path);
std::string current_states_file(const std::string& path);
/// Gives the prefix's graph its proper name, if a save was cut short before that.
void settle_symbol_file(const std::string& prefix);

/// Whether it begins as a trainer's ".states" does, which has the checksum of the graph's file. It reads no more.
bool is_trainer_state(const std::string& path);

struct ModelFiles {
  std::string symbol;
  std::string params;
};

/// The graph and the weights that `path` means: a prefix, either file, or a folder with one graph. Files are paired
/// by name, taking `number` or else the highest. One that no name pairs goes with the only other such file in its
/// folder. Anything ambiguous is an error that lists the candidates.
ModelFiles find_model_files(const std::string& path, std::optional<std::int64_t> number = std::nullopt);

}  // namespace mxcore
