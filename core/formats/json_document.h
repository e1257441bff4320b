// Reading and writing JSON in ways that survive running out of memory. The library's own lists and objects allocate
// in their destructors, which ends the process if that fails, so no other code makes or copies one.
#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace mxcore {

using Json = nlohmann::json;

/// A symbol nests five deep, and each level of subgraphs adds four.
inline constexpr std::size_t deepest_json = 64;

class JsonDocument {
 public:
  /// Fails with Fault::bad_file if lists and objects nest more than `deepest_json` deep, or a number is out of range.
  explicit JsonDocument(std::string_view text);
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;
  ~JsonDocument();

  /// Null if the text is malformed.
  const Json& root() const { return root_; }
  /// The offset at which the text stops being JSON, if it does.
  std::optional<std::size_t> flaw() const { return flaw_; }

 private:
  Json root_;
  std::optional<std::size_t> flaw_;
};

/// UTF-8 text in quotes, with JSON's escapes.
std::string json_quoted(std::string_view word);

}  // namespace mxcore
