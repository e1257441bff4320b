#include "core/base/text.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "core/base/printable.h"

namespace mxcore {
namespace {

/// The length of the UTF-8 sequence that `bytes` begins with, or 0 if it is malformed.
std::size_t sequence_length(std::string_view bytes) {
  const auto at = [&](std::size_t index) { return static_cast<unsigned char>(bytes[index]); };
  const unsigned lead = at(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (bytes.size() < length) return 0;
  std::uint32_t point = lead & (0x7FU >> length);
  for (std::size_t index = 1; index < length; ++index) {
    if ((at(index) & 0xC0U) != 0x80) return 0;
    point = (point << 6U) | (at(index) & 0x3FU);
  }
  const bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
  const bool surrogate = point >= 0xD800 && point <= 0xDFFF;
  return overlong || surrogate || point > 0x10FFFF ? 0 : length;
}

/// Of one well-formed letter. UTF-8 sorts as code points do.
bool steers_terminal(std::string_view letter) {
  const auto is_within = [&](std::string_view first, std::string_view last) {
    return letter >= first && letter <= last;
  };
  // NOLINTNEXTLINE(misc-misleading-bidirectional): they are escapes here.
  return letter < " " || is_within("\x7f", "\u009f") || is_within("\u2028", "\u202e") || is_within("\u2066", "\u2069");
}

/// Moves letters from `bytes` to `to` until that has `limit` bytes.
void append_printable(std::string_view& bytes, std::string& to, std::size_t limit) {
  while (!bytes.empty() && to.size() < limit) {
    const std::string_view letter = bytes.substr(0, sequence_length(bytes));
    // What follows an escaped first byte is not UTF-8 by itself, and is escaped in its turn.
    const bool escaped = letter.empty() || steers_terminal(letter);
    to += escaped ? text("\\x{:02x}", unsigned{static_cast<unsigned char>(bytes.front())}) : std::string(letter);
    bytes.remove_prefix(escaped ? 1 : letter.size());
  }
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

template <class Number>
std::optional<Number> parse_number(std::string_view word) {
  word = trim(word);
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  Number number{};
  const char* const begin = std::to_address(word.begin());
  const char* const end = std::to_address(word.end());
  const auto [stop, fault] = std::from_chars(begin, end, number);
  if (fault != std::errc{} || stop != end) return std::nullopt;
  return number;
}

}  // namespace

std::string format_arguments(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

std::string printable(std::string_view bytes) {
  std::string result;
  append_printable(bytes, result, std::string::npos);
  return result;
}

std::string quote(std::string_view word) {
  constexpr std::size_t longest = 1024;
  std::string result = "\"";
  append_printable(word, result, longest);
  return result + (word.empty() ? "\"" : "...\"");
}

std::string quote_all(std::span<const std::string> words) {
  constexpr std::size_t most = 20;
  const std::size_t shown = std::min(words.size(), most);
  std::string result;
  for (std::size_t index = 0; index < shown; ++index) {
    if (index > 0) result += index + 1 == words.size() ? " and " : ", ";
    result += quote(words[index]);
  }
  return shown == words.size() ? result : text("{} and {} more", result, words.size() - shown);
}

std::string suggestion(std::string_view word, std::span<const std::string> candidates) {
  constexpr std::size_t longest = 256;
  if (word.size() > longest) return {};
  const std::string wanted = lower_case(word);
  const std::string* nearest = nullptr;
  std::size_t least = (word.size() / 3) + 2;
  for (const std::string& candidate : candidates) {
    const std::size_t distance = edit_distance(wanted, lower_case(candidate));
    if (distance < least && distance < candidate.size()) {
      least = distance;
      nearest = &candidate;
    }
  }
  return nearest == nullptr ? std::string() : text("; did you mean {}?", quote(*nearest));
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

std::vector<std::string_view> split(std::string_view whole, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t at = whole.find(separator); at != std::string_view::npos; at = whole.find(separator)) {
    parts.push_back(whole.substr(0, at));
    whole.remove_prefix(at + 1);
  }
  parts.push_back(whole);
  return parts;
}

std::string_view trim(std::string_view word) {
  constexpr std::string_view spaces = " \t\r\n";
  const std::size_t first = word.find_first_not_of(spaces);
  if (first == std::string_view::npos) return {};
  return word.substr(first, word.find_last_not_of(spaces) - first + 1);
}

std::string lower_case(std::string_view word) {
  std::string result(word);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t length = sequence_length(bytes);
    if (length == 0) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

std::optional<std::int64_t> parse_integer(std::string_view word) { return parse_number<std::int64_t>(word); }
std::optional<std::uint64_t> parse_unsigned(std::string_view word) { return parse_number<std::uint64_t>(word); }
std::optional<double> parse_real(std::string_view word) { return parse_number<double>(word); }

}  // namespace mxcore
