#include "core/formats/safetensors.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/base/error.h"
#include "core/formats/claimed_type.h"
#include "core/formats/json_document.h"

namespace mxcore {
namespace {

using namespace std::string_view_literals;

constexpr std::uint64_t length_bytes = 8;
constexpr std::uint64_t longest_header = 100'000'000;  // The format's own limit.
constexpr std::string_view metadata_key = "__metadata__";

struct Spelt {
  std::string_view word;
  DType dtype;
};
constexpr Spelt dtypes[] = {{"F64", DType::float64},   {"F32", DType::float32}, {"F16", DType::float16},
                            {"BF16", DType::bfloat16}, {"I64", DType::int64},   {"I32", DType::int32},
                            {"I16", DType::int16},     {"I8", DType::int8},     {"U64", DType::uint64},
                            {"U32", DType::uint32},    {"U16", DType::uint16},  {"U8", DType::uint8},
                            {"BOOL", DType::boolean}};

struct Entry {
  std::string name;
  TensorType type;
  /// From the end of the header.
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

Ints counts_in(const Json& entry, const char* key) {
  const auto list = entry.find(key);
  const auto is_count = [](const Json& each) { return each.is_number_unsigned() && each.get<std::int64_t>() >= 0; };
  if (list == entry.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_count)) {
    fail(Fault::bad_file, "its \"{}\" is no list of counts", key);
  }
  return list->get<Ints>();
}

Entry read_entry(const std::string& name, const Json& entry) {
  if (name.find('\0') != std::string::npos) fail(Fault::bad_file, "its name has a zero byte");
  const auto word = entry.find("dtype");
  if (word == entry.end() || !word->is_string()) fail(Fault::bad_file, "it has no \"dtype\"");
  const auto& spelling = word->get_ref<const std::string&>();
  const auto* const known = std::ranges::find(dtypes, spelling, &Spelt::word);
  if (known == std::end(dtypes)) fail(Fault::unsupported, "its dtype {} is not supported", quote(spelling));

  const TensorType type{known->dtype, Shape(counts_in(entry, "shape"))};
  const Ints offsets = counts_in(entry, "data_offsets");
  const bool fits = offsets.size() == 2 && claimed_bytes(type) == static_cast<std::size_t>(offsets[1] - offsets[0]);
  if (!fits) fail(Fault::bad_file, "its \"data_offsets\" do not span its shape");
  return {name, type, static_cast<std::uint64_t>(offsets[0]), static_cast<std::uint64_t>(offsets[1])};
}

/// The tensors must fill the rest of the file exactly, so together they are no larger than it is.
std::vector<Entry> read_entries(std::string_view json, std::uint64_t data_bytes) {
  const JsonDocument document(json);
  const Json& header = document.root();
  if (!header.is_object()) fail(Fault::bad_file, "the safetensors file is damaged: its header is no JSON object");
  std::vector<Entry> entries;
  for (auto entry = header.begin(); entry != header.end(); ++entry) {
    const std::string& name = entry.key();
    if (name == metadata_key) continue;
    entries.push_back(within([&] { return "the tensor " + quote(name); }, [&] { return read_entry(name, *entry); }));
  }
  std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  std::uint64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != std::exchange(end, entry.end)) {
      fail(Fault::bad_file, "the file is damaged: {} does not begin where the tensor before it ends",
           quote(entry.name));
    }
  }
  if (end != data_bytes) {
    fail(Fault::bad_file, "the file is cut short or damaged: its tensors take {} bytes, but it has {} for them", end,
         data_bytes);
  }
  return entries;
}

}  // namespace

bool is_safetensors(std::string_view beginning) {
  return beginning.size() > length_bytes && beginning.substr(4, 5) == "\0\0\0\0{"sv;
}

NamedTensors read_safetensors(const ReadAt& read, std::uint64_t size) {
  std::uint64_t length = 0;
  read(0, &length, length_bytes);
  if (length > std::min(size - length_bytes, longest_header)) {
    fail(Fault::bad_file, "the file is cut short or damaged: it has {} bytes, and claims a header of {}", size, length);
  }
  std::string json(length, '\0');
  read(length_bytes, json.data(), json.size());
  const std::uint64_t start = length_bytes + length;

  NamedTensors tensors;
  for (Entry& entry : read_entries(json, size - start)) {
    Tensor tensor = Tensor::empty(std::move(entry.type));
    read(start + entry.begin, tensor.address(), tensor.bytes());
    tensors.push_back({std::move(entry.name), std::move(tensor)});
  }
  return tensors;
}

void write_safetensors(const NamedTensors& tensors, const ByteSink& sink) {
  // The widest dtypes come first, so that a reader which maps the file finds every tensor aligned.
  NamedTensors ordered = tensors;
  std::ranges::stable_sort(ordered, std::greater(),
                           [](const NamedTensor& each) { return size_of(each.tensor.dtype()); });
  std::map<std::string_view, std::string> header;
  std::uint64_t end = 0;
  for (const auto& [name, tensor] : ordered) {
    if (name.empty()) fail("a safetensors file needs a name for each tensor");
    if (name == metadata_key || !is_utf8(name)) fail("safetensors cannot hold the name {}", quote(name));
    if (header.contains(name)) fail("two tensors are called {}", quote(name));
    const std::uint64_t begin = std::exchange(end, end + tensor.type().bytes());
    header[name] = text(R"({{"data_offsets":[{},{}],"dtype":"{}","shape":{}}})", begin, end,
                        std::ranges::find(dtypes, tensor.dtype(), &Spelt::dtype)->word, tensor.shape());
  }
  std::vector<std::string> members;
  members.reserve(header.size());
  for (const auto& [name, entry] : header) members.push_back(json_quoted(name) + ":" + entry);
  std::string json = "{" + join(members, ",") + "}";
  json.resize((json.size() + length_bytes - 1) / length_bytes * length_bytes, ' ');
  const std::uint64_t length = json.size();
  sink({reinterpret_cast<const char*>(&length), length_bytes});
  sink(json);
  for (const auto& [name, tensor] : ordered) {
    Tensor host = tensor;
    if (tensor.is_sparse() || !tensor.device().is_host()) {
      host = Tensor::empty(tensor.type());
      host.copy_from(tensor);
    }
    sink({static_cast<const char*>(host.address()), host.bytes()});
  }
}

}  // namespace mxcore
