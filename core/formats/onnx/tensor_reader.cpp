#include "core/formats/onnx/tensor_reader.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/file_set.h"
#include "core/base/links.h"
#include "core/formats/foreign_file.h"
#include "core/formats/onnx/field_numbers.h"
#include "core/formats/onnx/wire.h"

namespace mxcore::onnx {
namespace {

/// A tensor's fields, before anything is checked.
struct Stored {
  std::string name;
  Ints extents;
  std::int64_t element_type = 0;
  bool is_segment = false;
  bool is_external = false;
  Options external;
  std::string_view raw;
  std::string floats;
  std::string doubles;
  /// Of any of the three lists of integers. The 16-bit floating types are among them, as their bits.
  Ints integers;
};

Stored read_fields(std::string_view message) {
  Stored stored;
  for (WireReader reader(message); const auto field = reader.next();) {
    switch (field->number()) {
      case TensorField::name:
        stored.name = field->name();
        break;
      case TensorField::extent:
        field->append_integers(stored.extents);
        break;
      case TensorField::element_type:
        stored.element_type = field->integer();
        break;
      case TensorField::segment:
        stored.is_segment = true;
        break;
      case TensorField::is_external:
        stored.is_external = field->integer() != 0;
        break;
      case TensorField::external_data:
        read_entry(field->bytes(), stored.external);
        break;
      case TensorField::raw_data:
        stored.raw = field->bytes();
        break;
      case TensorField::float_data:
        stored.floats += field->fixed(sizeof(float));
        break;
      case TensorField::double_data:
        stored.doubles += field->fixed(sizeof(double));
        break;
      case TensorField::int32_data:
      case TensorField::int64_data:
      case TensorField::uint64_data:
        field->append_integers(stored.integers);
        break;
      default:
        break;
    }
  }
  return stored;
}

/// Kernels take a boolean to be 0 or 1.
Tensor with_plain_booleans(Tensor tensor) {
  if (tensor.dtype() != DType::boolean) return tensor;
  for (std::uint8_t& byte : std::span(static_cast<std::uint8_t*>(tensor.address()), tensor.bytes())) {
    byte = byte == 0 ? 0 : 1;
  }
  return tensor;
}

Tensor from_bytes(const TensorType& type, std::string_view bytes) {
  if (bytes.size() != type.bytes()) {
    fail(Fault::bad_file, "it is {}, which takes {} bytes, but has {}", type, type.bytes(), bytes.size());
  }
  Tensor tensor = Tensor::empty(type);
  bytes.copy(static_cast<char*>(tensor.address()), bytes.size());
  return with_plain_booleans(tensor);
}

Tensor read_inline(const TensorType& type, const Stored& stored) {
  if (!stored.raw.empty()) return from_bytes(type, stored.raw);
  if (type.dtype == DType::float32) return from_bytes(type, stored.floats);
  if (type.dtype == DType::float64) return from_bytes(type, stored.doubles);
  const std::size_t width = size_of(type.dtype);
  std::string low_bytes(stored.integers.size() * width, '\0');
  for (std::size_t index = 0; index < stored.integers.size(); ++index) {
    std::memcpy(&low_bytes[index * width], &stored.integers[index], width);
  }
  return from_bytes(type, low_bytes);
}

std::optional<std::uint64_t> number_of(const Options& where, std::string_view key) {
  const auto found = where.find(key);
  if (found == where.end()) return std::nullopt;
  const std::optional<std::uint64_t> number = parse_unsigned(found->second);
  if (!number) fail(Fault::bad_file, "the {} of its external data is {}", key, quote(found->second));
  return number;
}

/// Both are real paths.
bool is_below(const std::string& path, const std::string& folder) {
  return folder == "/" || path.starts_with(folder + "/");
}

[[noreturn]] void fail_short(const InputFile& file, std::uint64_t offset, std::uint64_t bytes) {
  const std::optional<std::string> kind = recognize_file(beginning_of(file));
  fail(Fault::bad_file, "it takes {} bytes from byte {} of {}, which has only {}{}", bytes, offset, quote(file.path()),
       file.size(), kind ? " and seems to be " + *kind : "");
}

}  // namespace

void read_entry(std::string_view message, Options& entries) {
  std::string key;
  std::string value;
  for (WireReader reader(message); const auto field = reader.next();) {
    if (field->number() == EntryField::key) key = field->bytes();
    if (field->number() == EntryField::value) value = field->bytes();
  }
  entries[key] = value;
}

TensorProto TensorReader::read(std::string_view message) {
  Stored stored = read_fields(message);
  const std::optional<DType> dtype = dtype_from_element_type(stored.element_type);
  if (!dtype) return {stored.name, {}, "a tensor of " + element_type_name(stored.element_type)};
  if (stored.is_segment) return {stored.name, {}, "a tensor that is stored in segments"};
  const TensorType type{*dtype, Shape(std::move(stored.extents))};
  const auto elements = [&] {
    return stored.is_external ? read_external(type, stored.external) : read_inline(type, stored);
  };
  return {stored.name, within([&] { return "tensor " + quote(stored.name); }, elements), {}};
}

Tensor TensorReader::read_external(const TensorType& type, const Options& where) {
  const auto location = where.find("location");
  if (location == where.end()) fail(Fault::bad_file, "its external data has no location");
  const std::uint64_t bytes = type.bytes();
  const std::uint64_t offset = number_of(where, "offset").value_or(0);
  if (const std::uint64_t length = number_of(where, "length").value_or(0); length != 0 && length != bytes) {
    fail(Fault::bad_file, "it is {}, which takes {} bytes, but its external data has {}", type, bytes, length);
  }
  const std::string path = locate(location->second);
  const InputFile file(path);
  if (offset > file.size() || bytes > file.size() - offset) fail_short(file, offset, bytes);

  DataFile& taken = files_[real_path(path).value_or(path)];
  Tensor& tensor = taken.tensors[{offset, bytes}];
  if (tensor && tensor.dtype() == type.dtype) return tensor.reshaped(type.shape);
  taken.bytes += bytes;
  if (taken.bytes > file.size()) fail(Fault::bad_file, "its bytes in {} overlap those of other tensors", quote(path));
  tensor = Tensor::empty(type);
  file.read(offset, tensor.address(), bytes);
  return with_plain_booleans(tensor);
}

std::string TensorReader::locate(const std::string& location) const {
  if (model_path_.empty()) {
    fail(Fault::unsupported, "its data is in the file {}, so the model must be loaded by its path", quote(location));
  }
  if (location.empty() || location.starts_with('/') || location.find('\0') != std::string::npos ||
      std::ranges::count(split(location, '/'), "..") > 0) {
    fail(Fault::bad_file, "its external data is at {}, which is no path within the model's folder", quote(location));
  }
  std::string path = current_companion(folder_of(model_path_) + "/" + location, model_path_);
  const std::optional<std::string> data = real_path(path);
  if (!data) return path;  // Opening it says why it is not there.
  // A download cache keeps links to the model and its data in one folder, and the files in another. So links may lead
  // anywhere in the nearest folder that holds both the model's name and its file.
  const std::string model = real_path(model_path_).value_or("");
  std::string root = real_path(folder_of(model_path_)).value_or("");
  if (model.empty() || root.empty()) fail(Fault::input_output, "{} has vanished", quote(model_path_));
  while (!is_below(model, root)) root = folder_of(root);
  if (!is_below(*data, root)) {
    fail(Fault::bad_file, "its external data {} is a link to {}, outside the model's folder", quote(location),
         quote(*data));
  }
  return path;
}

}  // namespace mxcore::onnx
