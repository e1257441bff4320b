#include "core/formats/numpy_file.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/base/error.h"
#include "core/base/options.h"
#include "core/formats/claimed_type.h"
#include "core/formats/file_fault.h"
#include "core/formats/zip_archive.h"
#include "core/primitives/movement.h"
#include "core/tensor/sparse.h"

namespace mxcore {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::string_view suffix = ".npy";
constexpr std::uint32_t longest_header = 1 << 16;

/// The bytes of one .npy file, from its start to its end.
struct Stream {
  void take(void* to, std::uint64_t bytes) {
    if (bytes > left) fail(Fault::bad_file, "the array is cut short in its header");
    next(to, bytes);
    left -= bytes;
  }

  std::string take_text(std::size_t bytes) {
    std::string result(bytes, '\0');
    take(result.data(), bytes);
    return result;
  }

  std::function<void(void*, std::size_t)> next;
  std::uint64_t left;
};

/// The value of a key in the Python dictionary that is an array's header: a tuple, a string's contents, or a word.
std::string_view value_of(std::string_view header, std::string_view key) {
  std::size_t at = header.find(key);
  if (at != std::string_view::npos) at = header.find(':', at);
  if (at != std::string_view::npos) at = header.find_first_not_of(' ', at + 1);
  if (at == std::string_view::npos) fail(Fault::bad_file, "the array's header has no {}", quote(key));
  const std::string_view rest = header.substr(at);
  if (rest.starts_with('(')) return rest.substr(0, rest.find(')') + 1);
  if (rest.starts_with('\'') || rest.starts_with('"')) return rest.substr(1, rest.find(rest.front(), 1) - 1);
  return trim(rest.substr(0, rest.find_first_of(",}")));
}

struct Header {
  /// "<f4": the byte order, the kind and the size.
  std::string element;
  Shape shape;
  bool is_column_major = false;
};

Header read_header(Stream& stream) {
  const std::string start = stream.take_text(magic.size() + 2);
  if (!start.starts_with(magic)) fail(Fault::bad_file, "it is not a NumPy array");
  const int version = static_cast<unsigned char>(start[magic.size()]);
  if (version < 1 || version > 3) fail(Fault::unsupported, "it is of version {} of NumPy's format", version);
  std::uint32_t length = 0;
  stream.take(&length, version == 1 ? 2 : 4);
  if (length > longest_header) fail(Fault::bad_file, "the array's header claims {} bytes", length);
  const std::string header = stream.take_text(length);
  const std::optional<Ints> extents = Spelling<Ints>::parse(value_of(header, "shape"));
  const std::optional<bool> column_major = Spelling<bool>::parse(value_of(header, "fortran_order"));
  if (!extents || !column_major) fail(Fault::bad_file, "the array's header is malformed: {}", quote(trim(header)));
  return {std::string(value_of(header, "descr")), Shape(*extents), *column_major};
}

DType dtype_of_element(std::string_view element) {
  // "b2" is MXNet's own word.
  static const std::map<std::string_view, DType> known = {
      {"f2", DType::float16}, {"f4", DType::float32}, {"f8", DType::float64}, {"b2", DType::bfloat16},
      {"i1", DType::int8},    {"i2", DType::int16},   {"i4", DType::int32},   {"i8", DType::int64},
      {"u1", DType::uint8},   {"u2", DType::uint16},  {"u4", DType::uint32},  {"u8", DType::uint64},
      {"b1", DType::boolean}};
  const auto found = element.find_first_of("<>|=") == 0 ? known.find(element.substr(1)) : known.end();
  if (found == known.end()) {
    fail(Fault::unsupported, "its elements are of NumPy's type {}, expected real numbers or bool", quote(element));
  }
  return found->second;
}

Tensor to_row_major(const Tensor& stored) {
  const Shape reversed(Ints(stored.shape().extents().rbegin(), stored.shape().extents().rend()));
  Ints order;
  for (std::int64_t axis = reversed.rank(); axis-- > 0;) order.push_back(axis);
  const Tensor input = stored.reshaped(reversed);
  const Tensor output = Tensor::empty(stored.type());
  Transpose(order).reference({&input, 1}, {&output, 1});
  return output;
}

Tensor read_array(Stream stream) {
  const Header header = read_header(stream);
  const TensorType type{dtype_of_element(header.element), header.shape};
  if (!claimed_bytes(type)) fail(Fault::bad_file, "no array has the shape {}", tuple_text(type.shape.extents()));
  const std::size_t bytes = type.bytes();
  if (bytes != stream.left) {
    fail(Fault::bad_file, "the array is cut short or damaged: {} takes {} bytes, and it has {}", type, bytes,
         stream.left);
  }
  const Tensor tensor = Tensor::empty(type);
  stream.take(tensor.address(), bytes);
  if (header.element.starts_with('>')) {
    auto* const first = static_cast<std::byte*>(tensor.address());
    const std::size_t size = size_of(type.dtype);
    for (std::size_t at = 0; at < bytes; at += size) std::reverse(first + at, first + at + size);
  }
  return header.is_column_major && type.shape.rank() > 1 ? to_row_major(tensor) : tensor;
}

/// An array that is one string of bytes.
std::string read_word(Stream stream) {
  read_header(stream);
  const std::string word = stream.take_text(std::min<std::uint64_t>(stream.left, 32));
  return word.substr(0, word.find('\0'));
}

class NumpyArchive {
 public:
  NumpyArchive(const ReadAt& read, std::uint64_t size) : read_(read) {
    for (ZipMember& member : list_zip(read, size)) {
      if (member.name.ends_with('/') && member.size == 0) continue;  // A folder's own entry.
      if (!member.name.ends_with(suffix) || !is_utf8(member.name) || member.name.find('\0') != std::string::npos) {
        fail(Fault::bad_file, "it is a zip archive, but its member {} is not a NumPy array", quote(member.name));
      }
      names_.push_back(member.name.substr(0, member.name.size() - suffix.size()));
      if (!members_.emplace(names_.back(), std::move(member)).second) {
        fail(Fault::bad_file, "two of its arrays are called {}", quote(names_.back()));
      }
    }
  }

  NamedTensors tensors() const {
    NamedTensors tensors;
    std::set<std::string> sparse;
    for (const std::string& name : names_) {
      const std::string folder = name.substr(0, name.rfind('/') + 1);
      if (!is_sparse(folder)) {
        tensors.push_back({name, open(name, read_array)});
      } else if (sparse.insert(folder).second) {
        const std::string own = folder.substr(0, folder.empty() ? 0 : folder.size() - 1);
        tensors.push_back({own, within([&] { return quote(own); }, [&] { return read_sparse(folder); })});
      }
    }
    return tensors;
  }

 private:
  template <class Result>
  Result open(const std::string& name, Result (*parse)(Stream)) const {
    const auto found = members_.find(name);
    if (found == members_.end()) fail(Fault::bad_file, "the array {} is missing", quote(name));
    return within([&] { return "array " + quote(name); },
                  [&] {
                    ZipReader reader(read_, found->second);
                    return parse({[&](void* to, std::size_t bytes) { reader.read(to, bytes); }, found->second.size});
                  });
  }

  bool is_sparse(const std::string& folder) const {
    return std::ranges::all_of(std::initializer_list<const char*>{"format", "shape", "data", "indices"},
                               [&](const char* part) { return members_.contains(folder + part); });
  }

  Tensor read_sparse(const std::string& folder) const {
    try {
      const std::string format = open(folder + "format", read_word);
      if (format != "csr" && format != "row_sparse")
        fail("its format is {}, expected csr or row_sparse", quote(format));
      const Storage storage = parse_storage(format);
      const SparseParts parts{open(folder + "data", read_array), open(folder + "indices", read_array),
                              storage == Storage::csr ? open(folder + "indptr", read_array) : Tensor()};
      return make_sparse(storage, Shape(open(folder + "shape", read_array).to_vector<std::int64_t>()), parts);
    } catch (const Error& error) {
      throw_error(file_fault(error), error.what());
    }
  }

  const ReadAt& read_;
  Strings names_;
  std::map<std::string, ZipMember> members_;
};

/// NumPy and MXNet call the arrays of a plain list arr_0, arr_1, ...
void drop_counted_names(NamedTensors& tensors) {
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    if (tensors[index].name != text("arr_{}", index)) return;
  }
  for (NamedTensor& each : tensors) each.name.clear();
}

}  // namespace

NamedTensors read_numpy_arrays(const ReadAt& read, std::uint64_t size) {
  char first = 0;
  if (size > 0) read(0, &first, 1);
  if (first == magic.front()) {
    std::uint64_t position = 0;
    const auto next = [&](void* to, std::size_t bytes) { read(std::exchange(position, position + bytes), to, bytes); };
    return {{"", read_array({next, size})}};
  }
  NamedTensors tensors = NumpyArchive(read, size).tensors();
  drop_counted_names(tensors);
  return tensors;
}

}  // namespace mxcore
