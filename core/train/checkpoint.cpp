#include "core/train/checkpoint.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/file_calls.h"
#include "core/formats/array_file.h"
#include "core/formats/checkpoint_paths.h"
#include "core/formats/model_file.h"
#include "core/formats/symbol_json.h"
#include "core/optimize/optimizer_file.h"
#include "core/optimize/states_file.h"
#include "core/train/image_notes.h"
#include "core/train/same_graph.h"

namespace mxcore {
namespace {

constexpr std::string_view files_tag = "files";
constexpr std::string_view progress_tag = "progress";
constexpr std::string_view data_tag = "data";
constexpr std::string_view ranks_tag = "ranks";
constexpr std::string_view known_tags[] = {files_tag, progress_tag, data_tag, optimizer_tag, ranks_tag};

struct Paths {
  Paths(const std::string& prefix, std::int64_t number) {
    check_prefix(prefix);
    if (number < 0) fail("the number of a checkpoint is {}, expected at least 0", number);
    symbol = symbol_path(prefix);
    params = numbered_path(prefix, number);
    states = numbered_path(prefix, number, ".states");
    pending = states + ".pending";
  }

  std::string symbol;
  std::string params;
  std::string states;
  std::string pending;
};

struct FileChecksums {
  Checksum symbol;
  Checksum params;
};

Checksum checksum_of_bytes(std::string_view bytes) {
  Checksum checksum;
  checksum.add(bytes);
  return checksum;
}

bool file_matches(const std::string& path, const Checksum& expected) {
  if (!is_file(path)) return false;
  const InputFile file(path);
  if (file.size() != expected.size) return false;
  Checksum checksum;
  std::string piece;
  while (checksum.size < file.size()) {
    piece.resize(std::min<std::uint64_t>(file.size() - checksum.size, 1U << 20U));
    file.read(checksum.size, piece.data(), piece.size());
    checksum.add(piece);
  }
  return checksum == expected;
}

std::vector<Section> sections_of(const Checkpoint& checkpoint, const FileChecksums& checksums) {
  std::vector<Section> sections;
  SectionWriter files;
  for (const Checksum& checksum : {checksums.symbol, checksums.params}) {
    files.number(checksum.size);
    files.number(checksum.crc);
  }
  sections.push_back({files_tag, std::move(files)});  // It is first, for `is_trainer_state`.

  SectionWriter progress;
  progress.count(checkpoint.steps);
  progress.number(checkpoint.seed);
  sections.push_back({progress_tag, std::move(progress)});

  if (checkpoint.data) {
    SectionWriter data;
    write_data_place(data, *checkpoint.data);
    sections.push_back({data_tag, std::move(data)});
  }
  sections.push_back(optimizer_section(checkpoint.optimizer));

  if (!checkpoint.ranks.empty()) {
    SectionWriter ranks;
    ranks.number(checkpoint.ranks.size());
    for (const std::string& state : checkpoint.ranks) ranks.string(state);
    sections.push_back({ranks_tag, std::move(ranks)});
  }
  return sections;
}

/// Fails with Fault::bad_file unless the state was saved with the two other files as they are now.
void expect_whole(const StatesFile& states, const Paths& paths) {
  if (!states.has(files_tag)) {
    fail(Fault::bad_file, "{} has an optimizer's state alone, and was not saved by a trainer", quote(states.path()));
  }
  SectionReader reader = states.section(files_tag);
  for (const std::string& path : {paths.symbol, paths.params}) {
    if (!is_file(path)) fail(Fault::bad_file, "{} is missing", quote(path));
    if (!file_matches(path, {reader.number(), reader.number()})) {
      fail(Fault::bad_file, "{} is damaged or was replaced: it is not the file that was saved with {}", quote(path),
           quote(states.path()));
    }
  }
}

/// Runs `body`, and gives the message if it fails with Fault::bad_file. Other faults say nothing against the files.
std::optional<std::string> damage_in(const std::function<void()>& body) {
  try {
    body();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.fault() != Fault::bad_file) throw;
    return error.what();
  }
}

/// Whether a save was cut short between its last two steps.
bool is_pending_whole(const Paths& paths) {
  return is_file(paths.pending) && !damage_in([&] { expect_whole(StatesFile(paths.pending, known_tags), paths); });
}

/// The text that the symbol file will have: that of the file which is there, if other checkpoints depend on it.
std::string symbol_text(const Symbol& symbol, const std::string& prefix) {
  const std::string path = symbol_path(prefix);
  std::string ours = symbol_to_json(symbol);
  if (!is_file(path)) return ours;
  std::string theirs = read_file(path);
  if (theirs == ours || numbered_files(prefix).empty()) return ours;
  std::optional<Symbol> stored;
  try {
    stored = symbol_from_json(theirs);
  } catch (const Error& error) {
    // A damaged file serves no checkpoint, and the right text may well mend them all.
    if (error.fault() == Fault::bad_file) return ours;
  }
  const std::string user = numbered_files(prefix).back().path;
  if (!stored || !same_graph(*stored, symbol)) {
    fail("{} is another graph, which {} needs; save under another prefix", quote(path), quote(user));
  }
  const std::optional<ImageInput> before = find_image_input(*stored);
  const std::optional<ImageInput> now = find_image_input(symbol);
  if (const auto conflict = find_conflict(before, now)) {
    fail("{} has the preprocessing and class names of {}, but {}; save under another prefix", quote(path), quote(user),
         *conflict);
  }
  // Weights without a state, such as MXNet's, have no checksum of the file, which can so gain what it lacks.
  const bool has_states =
      !numbered_files(prefix, ".states").empty() || !numbered_files(prefix, ".states.pending").empty();
  return now && !before && !has_states ? symbol_to_json(with_image_input(*stored, *now)) : theirs;
}

/// A diverged run would replace its last good checkpoint, or push it out. A mask that is not trained may be infinite.
void expect_usable_weights(const Checkpoint& checkpoint) {
  constexpr std::int64_t piece = std::int64_t{1} << 18U;
  for (const auto& [name, tensor] : checkpoint.weights) {
    if (!is_floating(tensor.dtype()) || tensor.is_sparse()) continue;
    const bool is_trained = checkpoint.optimizer.by_name.contains(name);
    const auto is_lost = [&](double value) { return is_trained ? !std::isfinite(value) : std::isnan(value); };
    const Tensor flat = tensor.reshaped({tensor.count()});
    for (std::int64_t first = 0; first < flat.count(); first += piece) {
      if (std::ranges::none_of(flat.rows(first, std::min(first + piece, flat.count())).to_vector<double>(), is_lost))
        continue;
      fail(
          "checkpoint {} is not saved, since the values of {} are not finite after step {}; resume from an earlier "
          "one, with a lower learning rate",
          checkpoint.number, quote(name), checkpoint.steps);
    }
  }
}

}  // namespace

void write_data_place(SectionWriter& writer, const DataPlace& place) {
  writer.count(place.position.epoch);
  writer.count(place.position.sample);
  writer.number(place.identity.size());
  for (const auto& [key, value] : place.identity) {
    writer.string(key);
    writer.string(value);
  }
}

DataPlace read_data_place(SectionReader& reader) {
  DataPlace place{{reader.count(), reader.count()}, {}};
  for (std::int64_t left = reader.count(); left > 0; --left) {
    const std::string key(reader.string());
    place.identity[key] = reader.string();
  }
  return place;
}

void write_tensors(SectionWriter& writer, const NamedTensors& tensors) {
  writer.number(tensors.size());
  for (const auto& [name, tensor] : tensors) {
    writer.string(name);
    writer.tensor(tensor);
  }
}

NamedTensors read_tensors(SectionReader& reader) {
  NamedTensors tensors;
  for (std::int64_t left = reader.count(); left > 0; --left) {
    tensors.push_back({std::string(reader.string()), reader.tensor()});
  }
  return tensors;
}

std::string common_part(const Checkpoint& checkpoint) {
  SectionWriter writer;
  writer.count(checkpoint.number);
  writer.string(symbol_to_json(checkpoint.symbol));
  write_tensors(writer, checkpoint.weights);
  writer.count(checkpoint.steps);
  writer.number(checkpoint.seed);
  writer.string(optimizer_section(checkpoint.optimizer).contents.bytes());
  writer.number(checkpoint.data ? 1 : 0);
  if (checkpoint.data) write_data_place(writer, *checkpoint.data);
  return std::string(writer.bytes());
}

Checkpoint from_common_part(std::string_view bytes) {
  constexpr std::string_view source = "rank 0's checkpoint";
  SectionReader reader(bytes, source);
  return {reader.count(),
          symbol_from_json(reader.string()),
          read_tensors(reader),
          reader.count(),
          reader.number(),
          read_optimizer_section(SectionReader(reader.string(), source)),
          reader.number() != 0 ? std::optional(read_data_place(reader)) : std::nullopt,
          {}};
}

void save_checkpoint(const Checkpoint& checkpoint, const std::string& prefix) {
  const Paths paths(prefix, checkpoint.number);
  expect_usable_weights(checkpoint);
  make_folder(folder_of(prefix));
  settle_symbol_file(prefix);
  const std::string json = symbol_text(checkpoint.symbol, prefix);
  if (is_pending_whole(paths)) rename_file(paths.pending, paths.states);

  // Everything is on the disk before anything is replaced, so a full disk or a protected file stops the save here.
  const AtomicFile proof_of_access(paths.states);
  FileChecksums checksums{checksum_of_bytes(json), {}};
  AtomicFile params(paths.params);
  write_arrays(with_role_prefixes(checkpoint.symbol, checkpoint.weights), [&](std::string_view piece) {
    checksums.params.add(piece);
    params.write(piece);
  });
  params.flush();
  AtomicFile pending(paths.pending);
  write_states([&](std::string_view piece) { pending.write(piece); }, sections_of(checkpoint, checksums));
  pending.flush();

  if (!file_matches(paths.symbol, checksums.symbol)) write_file(paths.symbol, json);
  pending.commit();
  params.commit();
  rename_file(paths.pending, paths.states);
}

void remove_checkpoints_before(const std::string& prefix, std::int64_t number, std::int64_t kept) {
  const auto earlier_files = [&](std::string_view extension) {
    std::vector<NumberedFile> files = numbered_files(prefix, extension);
    std::erase_if(files, [&](const NumberedFile& file) {
      const bool has_our_name = file.path.ends_with(numbered_path("", file.number, extension));
      return file.number >= number || !has_our_name || !is_trainer_state(file.path);
    });
    return files;
  };
  // A save that was cut short has either made a checkpoint, which counts like any other, or replaced nothing.
  for (const NumberedFile& file : earlier_files(".states.pending")) {
    const Paths paths(prefix, file.number);
    if (is_pending_whole(paths)) {
      rename_file(paths.pending, paths.states);
    } else {
      remove_file(paths.pending);
    }
  }
  const std::vector<NumberedFile> earlier = earlier_files(".states");
  for (std::int64_t index = 0; index < std::ssize(earlier) - kept; ++index) {
    // The state goes last, so that the next call finds whatever a killed one has left.
    const Paths paths(prefix, earlier[index].number);
    for (const std::string& path : {paths.pending, paths.params, paths.states}) remove_file(path);
  }
}

Checkpoint load_checkpoint(const std::string& prefix, std::int64_t number) {
  const Paths paths(prefix, number);
  const bool is_pending = is_pending_whole(paths);
  if (!is_pending && !is_file(paths.states) && is_file(paths.params)) {
    fail(Fault::bad_file, "{} is missing, so {} can give first weights, but cannot be resumed", quote(paths.states),
         quote(paths.params));
  }
  const StatesFile states(is_pending ? paths.pending : paths.states, known_tags);
  expect_whole(states, paths);

  SectionReader progress = states.section(progress_tag);
  Checkpoint checkpoint{number,
                        load_symbol(paths.symbol),
                        without_role_prefixes(load_arrays(paths.params)),
                        progress.count(),
                        progress.number(),
                        read_optimizer_section(states),
                        {},
                        {}};
  if (states.has(data_tag)) {
    SectionReader reader = states.section(data_tag);
    checkpoint.data = read_data_place(reader);
  }
  if (states.has(ranks_tag)) {
    SectionReader reader = states.section(ranks_tag);
    for (std::int64_t left = reader.count(); left > 0; --left) checkpoint.ranks.emplace_back(reader.string());
  }
  return checkpoint;
}

std::optional<Checkpoint> load_last_checkpoint(const std::string& prefix) {
  check_prefix(prefix);
  // A pending state alone is a first save that replaced nothing.
  std::set<std::int64_t, std::greater<>> numbers;
  std::optional<std::string> first_damage;
  for (const std::string_view extension : {".params", ".states"}) {
    for (const NumberedFile& file : numbered_files(prefix, extension)) {
      if (file.path.ends_with(numbered_path("", file.number, extension))) numbers.insert(file.number);
    }
  }
  for (const std::int64_t number : numbers) {
    std::optional<Checkpoint> checkpoint;
    const std::optional<std::string> damage = damage_in([&] { checkpoint = load_checkpoint(prefix, number); });
    if (checkpoint) return checkpoint;
    if (!first_damage) first_damage = damage;
  }
  if (!first_damage) return std::nullopt;
  fail(Fault::bad_file, "no checkpoint of {} is whole: {}. To start afresh, use another prefix or remove the files",
       quote(prefix), *first_damage);
}

}  // namespace mxcore
