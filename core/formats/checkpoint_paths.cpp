#include "core/formats/checkpoint_paths.h"

#include <algorithm>
#include <map>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/file_calls.h"
#include "core/base/file_set.h"
#include "core/base/options.h"
#include "core/formats/foreign_file.h"

namespace mxcore {
namespace {

constexpr std::string_view symbol_suffix = "-symbol.json";
constexpr std::string_view json_extension = ".json";
constexpr std::string_view params_extension = ".params";

std::string without_suffix(std::string_view name, std::string_view suffix) {
  if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  return std::string(name);
}

std::string_view trailing_digits(std::string_view stem) { return stem.substr(stem.find_last_not_of("0123456789") + 1); }

/// N, if `name` is "<prefix>-N<extension>".
std::optional<std::int64_t> number_in(std::string_view name, std::string_view prefix, std::string_view extension) {
  if (!name.ends_with(extension)) return std::nullopt;
  name.remove_suffix(extension.size());
  const std::string_view digits = trailing_digits(name);
  name.remove_suffix(digits.size());
  return name == text("{}-", prefix) ? parse_integer(digits) : std::nullopt;
}

/// The number that the name of a weights file ends in, whatever comes before it.
std::optional<std::int64_t> last_number(std::string_view name) {
  return parse_integer(trailing_digits(without_suffix(name, params_extension)));
}

std::string prefix_of_graph(std::string_view name) {
  return without_suffix(name, name.ends_with(symbol_suffix) ? symbol_suffix : json_extension);
}

/// Other JSON, such as a server's configuration, often lies beside a model.
bool looks_like_graph(const std::string& path) {
  if (path.ends_with(symbol_suffix)) return true;
  try {
    return beginning_of(InputFile(path), 4096).find("nodes\"") != std::string::npos;
  } catch (const Error&) {
    return true;  // It may be one, and if it is chosen, opening it says what is wrong.
  }
}

/// The graphs and weights files of one folder, by file name.
class Folder {
 public:
  /// `stem` is "" or ends in a slash. `named` is the file that the user gave, which counts whatever it holds.
  Folder(std::string stem, std::string_view named) : stem_(std::move(stem)) {
    for (std::string& name : list_folder(path())) {
      // macOS leaves "._NAME" beside each file that it copies to another system's disk.
      if (name.starts_with("._") || !is_file(path_of(name))) continue;
      if (name.ends_with(params_extension)) {
        weights_.push_back(std::move(name));
      } else if (name.ends_with(json_extension) && (name == named || looks_like_graph(path_of(name)))) {
        graphs_.push_back(std::move(name));
      }
    }
  }

  std::string path() const { return stem_.empty() ? "." : stem_; }
  std::string path_of(const std::string& name) const { return stem_ + name; }
  const Strings& graphs() const { return graphs_; }

  std::string only_graph() const {
    if (graphs_.empty()) fail(Fault::input_output, "the folder {} holds no symbol JSON file", quote(path()));
    if (graphs_.size() > 1) {
      fail("the folder {} holds several graphs, {}; give the path of one", quote(path()), quote_all(graphs_));
    }
    return graphs_.front();
  }

  std::string graph_for(const std::string& weights) const {
    if (const std::optional<std::string> owner = owner_of(weights)) return *owner;
    Strings free = graphs_;
    for (const std::string& other : weights_) {
      if (const std::optional<std::string> owner = owner_of(other)) std::erase(free, *owner);
    }
    if (free.size() == 1) return free.front();
    if (free.size() > 1) {
      fail("{} is named after no graph, and could belong to {}; give the path of one", quote(path_of(weights)),
           quote_all(free));
    }
    fail(Fault::input_output, "there is no graph for {}: expected {} beside it{}", quote(path_of(weights)),
         quote(symbol_path(prefix_of_weights(weights))),
         graphs_.empty() ? "" : "; other weights are named after " + quote_all(graphs_));
  }

  std::string weights_for(const std::string& graph, std::optional<std::int64_t> number) const {
    const std::string prefix = prefix_of_graph(graph);
    std::map<std::int64_t, std::string> numbered;
    Strings unnumbered;
    Strings free;
    for (const std::string& name : weights_) {
      const std::optional<std::string> owner = owner_of(name);
      if (!owner) free.push_back(name);
      if (owner != graph) continue;
      const std::optional<std::int64_t> found = number_in(name, prefix, params_extension);
      if (!found) unnumbered.push_back(name);
      if (found && (!numbered.contains(*found) || name == numbered_path(prefix, *found))) numbered[*found] = name;
    }
    if (numbered.empty()) return only_weights(graph, unnumbered.empty() ? free : unnumbered, number);
    if (!number) return numbered.rbegin()->second;
    if (numbered.contains(*number)) return numbered[*number];
    fail(Fault::input_output, "there is no {}; the numbers there run from {} to {}",
         quote(numbered_path(path_of(prefix), *number)), numbered.begin()->first, numbered.rbegin()->first);
  }

 private:
  static std::string prefix_of_weights(std::string_view name) {
    const std::string stem = without_suffix(name, params_extension);
    const std::string_view digits = trailing_digits(stem);
    return digits.empty() ? stem : without_suffix(stem, text("-{}", digits));
  }

  /// The graph that a weights file is named after. The longer match wins: "net-18.params" belongs to
  /// "net-18-symbol.json" before it is number 18 of "net-symbol.json".
  std::optional<std::string> owner_of(const std::string& weights) const {
    for (const std::string& prefix : {without_suffix(weights, params_extension), prefix_of_weights(weights)}) {
      for (const std::string_view suffix : {symbol_suffix, json_extension}) {
        std::string graph = prefix + std::string(suffix);
        if (std::ranges::binary_search(graphs_, graph)) return graph;
      }
    }
    return std::nullopt;
  }

  std::string only_weights(const std::string& graph, Strings candidates, std::optional<std::int64_t> number) const {
    if (number) std::erase_if(candidates, [&](const std::string& name) { return last_number(name) != number; });
    if (candidates.size() == 1) return candidates.front();
    if (candidates.size() > 1) {
      fail("no weights are named after {}, and they could be {}; give the path of one", quote(path_of(graph)),
           quote_all(candidates));
    }
    const std::string prefix = prefix_of_graph(graph);
    fail(Fault::input_output, "there are no weights for {}: expected {} beside it{}", quote(path_of(graph)),
         quote(number ? numbered_path(prefix, *number) : prefix + "-NNNN.params"),
         weights_.empty() ? "" : ", and found only " + quote_all(weights_));
  }

  std::string stem_;
  Strings graphs_;
  Strings weights_;
};

Folder folder_around(const std::string& path) {
  const std::string name = file_name_of(path);
  return {path.substr(0, path.size() - name.size()), name};
}

ModelFiles files_of_graph(const std::string& path, std::optional<std::int64_t> number) {
  const Folder folder = folder_around(path);
  return {path, folder.path_of(folder.weights_for(file_name_of(path), number))};
}

ModelFiles files_of_weights(const std::string& path, std::optional<std::int64_t> number) {
  const std::string name = file_name_of(path);
  if (number && last_number(name) != number) {
    fail("option \"epoch\" is {}, but the path names another file, {}", *number, quote(path));
  }
  const Folder folder = folder_around(path);
  return {folder.path_of(folder.graph_for(name)), path};
}

Strings weights_files(const std::string& prefix) {
  Strings paths;
  for (NumberedFile& file : numbered_files(prefix)) paths.push_back(std::move(file.path));
  return paths;
}

[[noreturn]] void fail_absent(const std::string& path) {
  if (is_file(path))
    fail("{} is no model's file: expected a name that ends in \".json\", \".params\" or \".onnx\"", quote(path));
  if (path.ends_with(json_extension) || path.ends_with(params_extension)) {
    fail(Fault::input_output, "cannot read {}: no such file", quote(path));
  }
  const Folder folder = folder_around(path);
  Strings prefixes;
  for (const std::string& graph : folder.graphs()) prefixes.push_back(prefix_of_graph(graph));
  fail(Fault::input_output, "there is no model at {}: it is no file or folder, and neither is {}{}", quote(path),
       quote(symbol_path(path)), suggestion(file_name_of(path), prefixes));
}

}  // namespace

std::string symbol_path(std::string_view prefix) { return text("{}{}", prefix, symbol_suffix); }

std::string numbered_path(std::string_view prefix, std::int64_t number, std::string_view extension) {
  return text("{}-{:04}{}", prefix, number, extension);
}

void check_prefix(std::string_view prefix) {
  const std::string name = file_name_of(prefix);
  const auto ends_name = [&](std::string_view extension) { return name.ends_with(extension); };
  constexpr std::string_view extensions[] = {json_extension, params_extension, ".states", ".onnx", ".safetensors"};
  if (name.empty() || name == "." || name == ".." || std::ranges::any_of(extensions, ends_name)) {
    fail(
        "{} is not a checkpoint's prefix: expected a path such as \"models/net\", to which \"{}\" and "
        "\"-NNNN.params\" are added",
        quote(prefix), symbol_suffix);
  }
}

std::vector<NumberedFile> numbered_files(const std::string& prefix, std::string_view extension) {
  const std::string stem = file_name_of(prefix);
  std::map<std::int64_t, std::string> paths;
  for (const std::string& name : list_folder(folder_of(prefix))) {
    const std::optional<std::int64_t> number = number_in(name, stem, extension);
    if (!number) continue;
    const std::string path = prefix + name.substr(stem.size());
    const bool preferred = !paths.contains(*number) || path == numbered_path(prefix, *number, extension);
    if (preferred && is_file(path)) paths[*number] = path;
  }
  std::vector<NumberedFile> files;
  files.reserve(paths.size());
  for (auto& [number, path] : paths) files.push_back({number, std::move(path)});
  return files;
}

std::string current_symbol_file(const std::string& path) {
  const bool may_be_pending = path.ends_with(symbol_suffix) && has_pending_files(path);
  return may_be_pending ? current_companion(path, weights_files(without_suffix(path, symbol_suffix))) : path;
}

std::string current_states_file(const std::string& path) {
  return current_companion(path, text("{}{}", without_suffix(path, ".states"), params_extension));
}

void settle_symbol_file(const std::string& prefix) {
  if (const std::string path = symbol_path(prefix); has_pending_files(path))
    settle_companion(path, weights_files(prefix));
}

bool is_trainer_state(const std::string& path) {
  using namespace std::string_view_literals;
  constexpr std::string_view magic = "MXCSTATE";
  constexpr std::string_view first_tag = "\5\0\0\0\0\0\0\0files"sv;
  const InputFile file(path);
  // The version and the number of sections lie between the two.
  std::string start(magic.size() + (2 * sizeof(std::uint64_t)) + first_tag.size(), '\0');
  if (file.size() < start.size()) return false;
  file.read(0, start.data(), start.size());
  return start.starts_with(magic) && start.ends_with(first_tag);
}

ModelFiles find_model_files(const std::string& path, std::optional<std::int64_t> number) {
  if (path.empty()) fail("the model's path is empty");
  if (path.ends_with(params_extension) && is_file(path)) return files_of_weights(path, number);
  if (path.ends_with(json_extension) && is_file(path)) return files_of_graph(path, number);
  if (is_file(symbol_path(path))) return files_of_graph(symbol_path(path), number);
  if (is_folder(path)) {
    const Folder folder(path.ends_with('/') ? path : path + "/", "");
    return files_of_graph(folder.path_of(folder.only_graph()), number);
  }
  if (const std::string graph = text("{}{}", path, json_extension); is_file(graph))
    return files_of_graph(graph, number);
  if (const std::string weights = text("{}{}", path, params_extension); is_file(weights)) {
    return files_of_weights(weights, number);
  }
  fail_absent(path);
}

}  // namespace mxcore
