#include "core/formats/foreign_file.h"

#include <algorithm>

#include "core/base/text.h"

namespace mxcore {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view bytes;
  std::string_view description;
};

constexpr std::string_view pickle = "a Python pickle, such as MXNet's .states or an old PyTorch checkpoint";
constexpr std::string_view wide_text = "text in UTF-16 or UTF-32, which must be saved again as UTF-8";

constexpr Signature signatures[] = {
    {"version https://git-lfs", "a Git LFS pointer (\"git lfs pull\" fetches the real file)"},
    {"/annex/objects/", "a git-annex pointer (\"git annex get\" fetches the real file)"},
    {"\x12\x01\0\0\0\0\0\0"sv, "an MXNet array file"},
    {"\x0a\x23\xd7\xce", "a RecordIO file"},
    {"PK\x03\x04", "a zip archive, such as a packed model or a PyTorch checkpoint"},
    {"\x1f\x8b", "compressed with gzip"},
    {"\x89HDF", "an HDF5 file"},
    {"\x89PNG", "a PNG image"},
    {"\xff\xd8\xff", "a JPEG image"},
    {"\x80\x02", pickle},
    {"\x80\x03", pickle},
    {"\x80\x04", pickle},
    {"\x80\x05", pickle},
    {"(dp0\n", pickle},
    {"(dp1\n", pickle},
    {"\xff\xfe", wide_text},
    {"\xfe\xff", wide_text},
    {"{\0"sv, wide_text},
};

}  // namespace

std::string beginning_of(const InputFile& file, std::size_t bytes) {
  std::string beginning(std::min<std::uint64_t>(file.size(), bytes), '\0');
  file.read(0, beginning.data(), beginning.size());
  return beginning;
}

std::optional<std::string> recognize_file(std::string_view beginning) {
  beginning = beginning.substr(0, recognition_bytes);
  if (beginning.empty()) return "empty";
  if (is_numpy_file(beginning)) return "a NumPy file";
  for (const Signature& signature : signatures) {
    if (beginning.starts_with(signature.bytes)) return std::string(signature.description);
  }
  if (std::ranges::all_of(beginning, [](char byte) { return byte == '\0'; })) {
    return "filled with zeros at its start, as an unfinished download can be";
  }
  const std::string_view words = trim(without_byte_order_mark(beginning));
  if (words.starts_with('<')) return "an HTML or XML page, which a failed download may have saved";
  if (words.starts_with('{') || words.starts_with('[')) return "JSON text";
  return std::nullopt;
}

bool is_numpy_file(std::string_view beginning) {
  if (beginning.starts_with("\x93NUMPY") || beginning.starts_with("PK\x05\x06")) return true;
  // A zip archive begins with its first member's header, which holds that member's name.
  return beginning.starts_with("PK\x03\x04") && beginning.find(".npy") != std::string_view::npos;
}

std::string_view without_byte_order_mark(std::string_view bytes) {
  constexpr std::string_view mark = "\xef\xbb\xbf";
  return bytes.starts_with(mark) ? bytes.substr(mark.size()) : bytes;
}

}  // namespace mxcore
