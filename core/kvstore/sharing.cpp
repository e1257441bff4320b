#include "core/kvstore/sharing.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <numeric>
#include <utility>

#include "core/base/error.h"
#include "core/base/options.h"
#include "core/optimize/states_file.h"
#include "core/tensor/sparse.h"

namespace mxcore {
namespace {

constexpr std::string_view note_name = "a message between ranks";

/// The ids of the rows that any rank stores of its next tensor.
Ints next_union(std::vector<SectionReader>& notes, std::int64_t rows) {
  Ints joint;
  for (SectionReader& note : notes) {
    Ints ids(static_cast<std::size_t>(note.count()));
    if (std::ssize(ids) == rows) {
      std::iota(ids.begin(), ids.end(), 0);
    } else if (const std::string_view bytes = note.string(); !ids.empty()) {
      ensure(bytes.size() == ids.size() * sizeof(std::int64_t), "a rank lists as many rows as it counts");
      std::memcpy(ids.data(), bytes.data(), bytes.size());
    }
    if (joint.empty() || std::ssize(ids) == rows) {
      joint = std::move(ids);
    } else if (ids != joint) {
      Ints merged;
      std::ranges::set_union(joint, ids, std::back_inserter(merged));
      joint = std::move(merged);
    }
  }
  return joint;
}

}  // namespace

std::string listing(const NamedTensors& tensors) {
  std::string lines;
  for (const auto& [name, tensor] : tensors) {
    lines +=
        text("\n{} as {}{}", quote(name), tensor.is_sparse() ? to_string(tensor.storage()) + " " : "", tensor.type());
    // A long name is cut when it is quoted, and the rest of it must count too.
    if (Checksum whole; quote(name).size() != name.size() + 2) {
      whole.add(name);
      lines += text(" (name's checksum {:08x})", whole.crc);
    }
  }
  return lines;
}

void check_together(Collective& ranks, const std::function<void()>& check) {
  try {
    check();
  } catch (const Error& error) {
    try {
      ranks.barrier(text("a call that it refuses ({})", std::string_view(error.what())));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first error says more.
    }
    throw;
  }
}

NamedTensors copies_from_first_rank(Collective& ranks, std::string_view purpose, const NamedTensors& tensors) {
  SectionWriter entries;
  std::vector<SparseParts> announced;
  for (const auto& [name, tensor] : tensors) {
    if (tensor.is_sparse()) entries.count(announced.emplace_back(stored_parts(tensor)).indices.count());
  }
  const Strings notes = ranks.all_gather(std::string(purpose) + listing(tensors), entries.bytes());
  SectionReader first(notes.front(), note_name);

  NamedTensors copies;
  NamedTensors blocks;
  const auto add_block = [&](const std::string& name, const Tensor& own, const Shape& shape) {
    blocks.push_back({name, ranks.rank() == 0 ? own.clone(cpu()) : Tensor::empty({own.dtype(), shape})});
    return blocks.back().tensor;
  };
  auto next = announced.begin();
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.is_sparse()) {
      copies.push_back({name, add_block(name, tensor, tensor.shape())});
      continue;
    }
    const SparseParts& own = *next++;
    const std::int64_t count = first.count();
    SparseParts parts{add_block(name, own.values, values_shape(Storage::row_sparse, tensor.shape(), count)),
                      add_block(name, own.indices, {count})};
    copies.push_back({name, Tensor::from_parts(Storage::row_sparse, tensor.shape(), std::move(parts))});
  }
  ranks.broadcast(purpose, blocks, 0);
  return copies;
}

NamedTensors sum_rows(Collective& ranks, std::string_view purpose, const NamedTensors& tensors,
                      const Compression& compression) {
  SectionWriter own;
  for (const auto& [name, tensor] : tensors) {
    const Tensor ids = stored_parts(tensor).indices.on(cpu());
    own.count(ids.count());
    if (ids.count() < tensor.shape()[0]) own.string({static_cast<const char*>(ids.address()), ids.bytes()});
  }
  const Strings notes = ranks.all_gather(std::string(purpose) + listing(tensors), own.bytes());
  std::vector<SectionReader> readers;
  for (const std::string& note : notes) readers.emplace_back(note, note_name);

  NamedTensors sums;
  NamedTensors rows;
  for (const auto& [name, tensor] : tensors) {
    Ints ids = next_union(readers, tensor.shape()[0]);
    const Tensor joint = Tensor::of(ids, {std::ssize(ids)});
    const SparseParts stored = stored_parts(tensor);
    const Tensor values = stored.indices.count() == joint.count()
                              ? stored.values.clone(cpu())
                              : current_parts(retain_rows(tensor, joint)).values.on(cpu());
    sums.push_back({name, Tensor::from_parts(Storage::row_sparse, tensor.shape(), {values, joint})});
    rows.push_back({name, values});
  }
  ranks.sum(purpose, rows, compression.kind == Compression::Kind::two_bit ? Compression() : compression);
  return sums;
}

std::string from_first_rank(Collective& ranks, std::string_view purpose, const std::function<std::string()>& make) {
  std::string bytes;
  std::uint64_t fault = 0;
  try {
    if (ranks.rank() == 0) bytes = make();
  } catch (const Error& error) {
    fault = static_cast<std::uint64_t>(error.fault());
    bytes = error.what();
  }
  SectionWriter outcome;
  outcome.number(fault);
  outcome.number(bytes.size());
  const Strings notes = ranks.all_gather(purpose, outcome.bytes());
  SectionReader first(notes.front(), note_name);
  fault = first.number();
  bytes.resize(first.number());
  // The bytes are a copy, since a broadcast that a peer's death cuts short holds on to its memory.
  const Tensor shared = Tensor::empty({DType::uint8, {std::ssize(bytes)}});
  if (ranks.rank() == 0) shared.write(bytes.data(), DType::uint8, shared.count());
  ranks.broadcast(purpose, {{"bytes", shared}}, 0);
  shared.read(bytes.data(), DType::uint8, shared.count());
  if (fault != 0) throw_error(static_cast<Fault>(fault), bytes);
  return bytes;
}

}  // namespace mxcore
