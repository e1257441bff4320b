#include "core/formats/model_bytes.h"

#include <cstdint>
#include <cstring>
#include <utility>

#include "core/base/error.h"
#include "core/formats/array_file.h"
#include "core/formats/file_fault.h"
#include "core/formats/model_file.h"
#include "core/formats/onnx/import.h"
#include "core/formats/symbol_json.h"

namespace mxcore {
namespace {

constexpr std::string_view magic("mxcore\0M", 8);
constexpr std::uint32_t layout_version = 1;

template <class Number>
void append_number(std::string& bytes, Number number) {
  bytes.resize(bytes.size() + sizeof number);
  std::memcpy(&bytes[bytes.size() - sizeof number], &number, sizeof number);
}

std::string_view take(std::string_view& bytes, std::uint64_t size) {
  if (size > bytes.size()) fail(Fault::bad_file, "they are cut short before the end of the graph");
  const std::string_view part = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return part;
}

template <class Number>
Number take_number(std::string_view& bytes) {
  Number number = 0;
  const std::string_view part = take(bytes, sizeof number);
  std::memcpy(&number, part.data(), part.size());
  return number;
}

Model parse(std::string_view bytes) {
  if (onnx::begins_as_model(bytes)) return onnx::import_bytes(bytes);
  if (!bytes.starts_with(magic)) {
    fail(Fault::bad_file, "they do not begin as a model's bytes do; a checkpoint's two files are opened together");
  }
  bytes.remove_prefix(magic.size());
  if (const auto version = take_number<std::uint32_t>(bytes); version != layout_version) {
    fail(Fault::unsupported, "their layout has version {}, and this library reads {}", version, layout_version);
  }
  const auto graph_size = take_number<std::uint64_t>(bytes);
  Symbol symbol = symbol_from_json(take(bytes, graph_size));
  return {std::move(symbol), without_role_prefixes(parse_arrays(bytes))};
}

}  // namespace

std::string model_to_bytes(const Model& model) {
  const std::string graph = symbol_to_json(model.symbol());
  const NamedTensors weights = with_role_prefixes(model.symbol(), model.weights());
  std::string bytes(magic);
  append_number(bytes, layout_version);
  append_number<std::uint64_t>(bytes, graph.size());
  bytes += graph;
  // Measured first, since growing by doubling would hold a large model three times over.
  std::size_t size = bytes.size();
  write_arrays(weights, [&](std::string_view piece) { size += piece.size(); });
  bytes.reserve(size);
  write_arrays(weights, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

Model model_from_bytes(std::string_view bytes) {
  try {
    return parse(bytes);
  } catch (const Error& error) {
    fail(file_fault(error), "cannot read a model from {} bytes: {}", bytes.size(), std::string_view(error.what()));
  }
}

}  // namespace mxcore
