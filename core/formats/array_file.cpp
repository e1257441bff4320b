#include "core/formats/array_file.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <unordered_set>
#include <utility>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/thread_pool.h"
#include "core/base/weight_heap.h"
#include "core/formats/claimed_type.h"
#include "core/formats/foreign_file.h"
#include "core/formats/numpy_file.h"
#include "core/formats/safetensors.h"
#include "core/tensor/sparse.h"

namespace mxcore {
namespace {

static_assert(std::endian::native == std::endian::little, "fields and elements are copied as they lie in the file");

constexpr std::uint64_t list_magic = 0x112;
// The first word of a record. In the oldest layout, which has no such mark, that word is the rank.
constexpr std::uint32_t version_1 = 0xF993FAC8;
constexpr std::uint32_t version_2 = 0xF993FAC9;
constexpr std::uint32_t version_3 = 0xF993FACA;

constexpr std::int32_t cpu_context = 1;
constexpr std::int32_t last_context = 5;

/// A position in bytes of known length, which nothing can move past their end.
class Cursor {
 public:
  Cursor(const ReadAt& read, std::uint64_t size) : read_(read), size_(size) {}

  std::uint64_t left() const { return size_ - position_; }

  /// Passes over `bytes` bytes, and returns their offset.
  std::uint64_t skip(std::uint64_t bytes, std::string_view what) {
    if (bytes > left()) {
      fail(Fault::bad_file, "the file is cut short or damaged: it has {} bytes, but {} would take {} from byte {}",
           size_, what, bytes, position_);
    }
    return std::exchange(position_, position_ + bytes);
  }

  template <class Number>
  Number number(std::string_view what) {
    Number value{};
    read_(skip(sizeof value, what), &value, sizeof value);
    return value;
  }

  std::string bytes(std::uint64_t count, std::string_view what) {
    const std::uint64_t offset = skip(count, what);
    std::string result(count, '\0');
    read_(offset, result.data(), result.size());
    return result;
  }

 private:
  const ReadAt& read_;
  std::uint64_t size_;
  std::uint64_t position_ = 0;
};

/// A dense tensor whose elements are still in the file.
struct Block {
  TensorType type;
  std::uint64_t offset = 0;
};

/// An array whose elements are still in the file. As it is made, it stands for "no array".
struct Record {
  Storage storage = Storage::dense;
  Shape shape{0};
  /// The values, and for a sparse array then any indptr, and the indices.
  std::vector<Block> blocks{{{DType::float32, {0}}}};
  std::string name;
};

void expect_array_file(std::string_view beginning) {
  const std::size_t compared = std::min(beginning.size(), sizeof list_magic);
  if (compared > 0 && std::memcmp(beginning.data(), &list_magic, compared) == 0) return;
  if (const auto found = recognize_file(beginning)) fail(Fault::bad_file, "not an MXNet array file: it is {}", *found);
  fail(Fault::bad_file, "not an MXNet array file: it begins with {}", quote(beginning.substr(0, 16)));
}

Storage read_storage(Cursor& cursor) {
  const auto code = cursor.number<std::int32_t>("its header");
  const std::optional<Storage> storage = storage_from_code(code);
  if (!storage) fail(Fault::bad_file, "the file is damaged: {} is no storage type", code);
  return *storage;
}

/// Nothing for a record that holds no array.
std::optional<Shape> read_shape(Cursor& cursor, std::uint32_t version) {
  const bool marked = version >= version_1 && version <= version_3;
  const std::int64_t rank = marked ? std::int64_t{cursor.number<std::int32_t>("its rank")} : std::int64_t{version};
  if (rank == (version == version_3 ? unknown : 0)) return std::nullopt;
  if (rank < 0 || rank > max_rank) fail(Fault::bad_file, "the file is damaged: it gives the array {} axes", rank);
  Shape shape;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    shape.push_back(marked ? cursor.number<std::int64_t>("its shape") : cursor.number<std::uint32_t>("its shape"));
  }
  if (version == version_3 && std::ranges::find(shape, unknown) != shape.end()) return std::nullopt;
  return shape;
}

/// That of a sparse array's values or indices.
Shape read_part_shape(Cursor& cursor) { return read_shape(cursor, version_2).value_or(Shape{0}); }

DType read_dtype(Cursor& cursor) {
  const auto code = cursor.number<std::int32_t>("its dtype");
  const std::optional<DType> dtype = dtype_from_code(code);
  if (!dtype) fail(Fault::bad_file, "the file is damaged: {} is no dtype", code);
  return *dtype;
}

std::size_t checked_bytes(const TensorType& type) {
  if (const std::optional<std::size_t> bytes = claimed_bytes(type)) return *bytes;
  fail(Fault::bad_file, "the file is damaged: no array has the shape {}", tuple_text(type.shape.extents()));
}

Record read_record(Cursor& cursor) {
  const auto version = cursor.number<std::uint32_t>("its header");
  const Storage storage = version == version_2 || version == version_3 ? read_storage(cursor) : Storage::dense;
  const std::optional<Shape> stored_shape =
      storage == Storage::dense ? std::nullopt : std::optional(read_part_shape(cursor));
  const std::optional<Shape> shape = read_shape(cursor, version);
  if (!shape) return {};
  const auto context = cursor.number<std::int32_t>("its device");
  if (context < cpu_context || context > last_context) {
    fail(Fault::bad_file, "the file is damaged: {} is no kind of device", context);
  }
  cursor.skip(sizeof(std::int32_t), "its device");
  const DType dtype = read_dtype(cursor);
  checked_bytes({dtype, *shape});

  Record record{storage, *shape, {{{dtype, stored_shape.value_or(*shape)}}}};
  const int index_arrays = storage == Storage::csr ? 2 : storage == Storage::row_sparse ? 1 : 0;
  for (int index = 0; index < index_arrays; ++index) {
    const DType index_dtype = read_dtype(cursor);
    record.blocks.push_back({{index_dtype, read_part_shape(cursor)}});
  }
  for (Block& block : record.blocks)
    block.offset = cursor.skip(checked_bytes(block.type), text("the elements of {}", block.type));
  return record;
}

std::string read_name(Cursor& cursor) {
  std::string name = cursor.bytes(cursor.number<std::uint64_t>("its name's length"), "its name");
  if (!is_utf8(name) || name.find('\0') != std::string::npos) {
    fail(Fault::bad_file, "the file is damaged: the name {} is not UTF-8 text", quote(name));
  }
  return name;
}

/// Containers grow with what has been read, never with what a header claims.
std::vector<Record> read_headers(const ReadAt& read, std::uint64_t size) {
  Cursor cursor(read, size);
  cursor.skip(2 * sizeof(std::uint64_t), "its header");
  const auto count = cursor.number<std::uint64_t>("the count of arrays");
  if (count > cursor.left() / sizeof(std::uint32_t)) {
    fail(Fault::bad_file, "the file is cut short or damaged: its {} bytes cannot hold {} arrays", size, count);
  }
  std::vector<Record> records;
  std::size_t index = 0;
  const auto place = [&] { return text("array {} of {}", index + 1, count); };
  for (; index < count; ++index) records.push_back(within(place, [&] { return read_record(cursor); }));

  const auto names = cursor.number<std::uint64_t>("the count of names");
  if (names != 0 && names != count) {
    fail(Fault::bad_file, "the file is damaged: it has {} arrays but {} names", count, names);
  }
  for (index = 0; index < names; ++index) records[index].name = within(place, [&] { return read_name(cursor); });
  return records;
}

Tensor assemble_sparse(const Record& record, const std::vector<Tensor>& parts) {
  if (std::ranges::all_of(parts, [](const Tensor& part) { return part.shape() == Shape{0}; }))
    return zeros_with(record.storage, {parts[0].dtype(), record.shape});
  const Tensor indptr = record.storage == Storage::csr ? parts[1] : Tensor();
  return make_sparse(record.storage, record.shape, {parts[0], parts.back(), indptr});
}

/// MXNet writes no indptr for a CSR array of zeros. Those are all that takes memory which the file does not hold.
void limit_implied_rows(const std::vector<Record>& records) {
  std::int64_t left = std::int64_t{1} << 22;
  for (const Record& record : records) {
    if (record.storage != Storage::csr || record.blocks[1].type.shape.count() > 0) continue;
    left -= record.shape.rank() == 0 ? 0 : record.shape[0];
    if (left < 0) fail(Fault::unsupported, "it has empty csr arrays of more than 2^22 rows in all");
  }
}

/// The blocks of each record. Most of the time goes to mapping fresh memory, which threads do side by side.
std::vector<std::vector<Tensor>> read_blocks(const ReadAt& read, const std::vector<Record>& records,
                                             std::uint64_t size) {
  WeightHeap heap;
  std::vector<std::vector<Tensor>> tensors;
  for (const Record& record : records) {
    std::vector<Tensor>& parts = tensors.emplace_back();
    for (const Block& block : record.blocks) parts.push_back(Tensor::empty(block.type));
  }
  const auto read_between = [&](std::uint64_t begin, std::uint64_t end) {
    for (std::size_t index = 0; index < records.size(); ++index) {
      for (auto part = tensors[index].begin(); const Block& block : records[index].blocks) {
        const std::uint64_t first = std::max(begin, block.offset);
        const std::uint64_t last = std::min(end, block.offset + part->bytes());
        if (first < last) read(first, static_cast<std::byte*>(part->address()) + (first - block.offset), last - first);
        ++part;
      }
    }
  };
  constexpr std::int64_t grain = std::int64_t{4} << 20U;
  const auto bytes = static_cast<std::int64_t>(size);
  parallel_ranges(bytes < 2 * grain ? 1 : default_threads(), bytes, grain, read_between);
  return tensors;
}

Tensor assemble(const Record& record, const std::vector<Tensor>& parts) {
  if (record.storage == Storage::dense) return parts[0];
  try {
    return assemble_sparse(record, parts);
  } catch (const Error& error) {
    if (error.fault() != Fault::invalid_argument) throw;
    fail(Fault::bad_file, "the file is damaged: {}", error.what());
  }
}

/// Whether it is a zip archive that first names a NumPy array beyond `beginning`. A name may have 65,535 bytes.
bool has_long_numpy_name(const ReadAt& read, std::uint64_t size, std::string_view beginning) {
  if (!beginning.starts_with("PK")) return false;
  std::string longer(std::min<std::uint64_t>(size, 1U << 18U), '\0');
  read(0, longer.data(), longer.size());
  return is_numpy_file(longer);
}

NamedTensors read_arrays(const ReadAt& read, std::uint64_t size) {
  std::string beginning(std::min<std::uint64_t>(size, recognition_bytes), '\0');
  read(0, beginning.data(), beginning.size());
  if (is_safetensors(beginning)) return read_safetensors(read, size);
  if (is_numpy_file(beginning) || has_long_numpy_name(read, size, beginning)) return read_numpy_arrays(read, size);
  expect_array_file(beginning);
  const std::vector<Record> records = read_headers(read, size);
  limit_implied_rows(records);
  const std::vector<std::vector<Tensor>> blocks = read_blocks(read, records, size);
  NamedTensors tensors;
  const auto place = [&] { return text("array {} of {}", tensors.size() + 1, records.size()); };
  for (const Record& record : records)
    tensors.push_back({record.name, within(place, [&] { return assemble(record, blocks[tensors.size()]); })});
  return tensors;
}

/// Whether the tensors have names. Fails on any that could not be read back.
bool check_names(const NamedTensors& tensors) {
  if (std::ranges::all_of(tensors, [](const NamedTensor& each) { return each.name.empty(); })) return false;
  std::unordered_set<std::string_view> seen;
  for (const NamedTensor& each : tensors) {
    if (each.name.empty()) fail("the tensor at index {} has no name; either all have one, or none", seen.size());
    if (!is_utf8(each.name)) fail("the name {} is not UTF-8 text", quote(each.name));
    if (!seen.insert(each.name).second) fail("two tensors are called {}", quote(each.name));
  }
  return true;
}

template <class Number>
void append(std::string& bytes, Number value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void append_shape(std::string& bytes, const Shape& shape) {
  append(bytes, static_cast<std::int32_t>(shape.rank()));
  for (const std::int64_t extent : shape) append(bytes, extent);
}

void write_record(const Tensor& tensor, const ByteSink& sink) {
  const Tensor host = tensor.device().is_host() ? tensor : tensor.clone(cpu());
  std::vector<Tensor> blocks{host};
  std::string header;
  append(header, version_2);
  append(header, static_cast<std::int32_t>(tensor.storage()));
  if (tensor.is_sparse()) {
    const auto [values, indices, indptr] = stored_parts(host);
    blocks = indptr ? std::vector{values, indptr, indices} : std::vector{values, indices};
    append_shape(header, values.shape());
  }
  // Rank 0 would mean "no array", and MXNet opens version 3, which has it, only in NumPy mode.
  append_shape(header, tensor.shape().rank() == 0 ? Shape{1} : tensor.shape());
  append(header, cpu_context);
  append(header, std::int32_t{0});
  append(header, static_cast<std::int32_t>(tensor.dtype()));
  for (const Tensor& indices : std::span(blocks).subspan(1)) {
    append(header, static_cast<std::int32_t>(indices.dtype()));
    append_shape(header, indices.shape());
  }
  sink(header);
  for (const Tensor& block : blocks) sink({static_cast<const char*>(block.address()), block.bytes()});
}

}  // namespace

NamedTensors load_arrays(const std::string& path) {
  const InputFile file(path);
  const ReadAt read = [&](std::uint64_t offset, void* to, std::size_t bytes) { file.read(offset, to, bytes); };
  return within([&] { return quote(path); }, [&] { return read_arrays(read, file.size()); });
}

NamedTensors parse_arrays(std::string_view bytes) {
  const ReadAt read = [&](std::uint64_t offset, void* to, std::size_t count) {
    bytes.copy(static_cast<char*>(to), count, offset);
  };
  return read_arrays(read, bytes.size());
}

void write_arrays(const NamedTensors& tensors, const ByteSink& sink) {
  const bool named = check_names(tensors);
  std::string header;
  append(header, list_magic);
  append(header, std::uint64_t{0});
  append(header, std::uint64_t{tensors.size()});
  sink(header);
  for (const NamedTensor& each : tensors) write_record(each.tensor, sink);

  std::string names;
  append(names, std::uint64_t{named ? tensors.size() : 0});
  for (std::size_t index = 0; named && index < tensors.size(); ++index) {
    append(names, std::uint64_t{tensors[index].name.size()});
    names += tensors[index].name;
  }
  sink(names);
}

void save_arrays(const NamedTensors& tensors, const std::string& path) {
  AtomicFile file(path);
  const auto write = lower_case(path).ends_with(".safetensors") ? write_safetensors : write_arrays;
  write(tensors, [&](std::string_view piece) { file.write(piece); });
  file.commit();
}

}  // namespace mxcore
