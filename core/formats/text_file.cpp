#include "core/formats/text_file.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/base/file_set.h"
#include "core/formats/foreign_file.h"

namespace mxcore {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t chunk_bytes = std::size_t{1} << 16U;
/// U+2212, which programs write for a Swedish, Norwegian or Finnish user.
constexpr std::string_view minus_sign = "\xe2\x88\x92";

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

void append_code_point(char32_t point, std::string& to) {
  if (point < 0x80) {
    to += static_cast<char>(point);
    return;
  }
  const unsigned followers = 1U + (point >= 0x800 ? 1U : 0U) + (point >= 0x10000 ? 1U : 0U);
  to += static_cast<char>((0xff80U >> followers) | (point >> (6 * followers)));
  for (unsigned left = followers; left-- > 0;) to += static_cast<char>(0x80U | ((point >> (6 * left)) & 0x3fU));
}

/// A class or a key may be called "<unk>", "[PAD]" or "{3F2504E0}", so a bracket alone makes neither a page nor a list
/// or a dictionary of JSON or Python.
bool begins_with_bracketed_word(std::string_view beginning) {
  const std::string words = lower_case(trim(without_byte_order_mark(beginning)));
  const auto is_among = [&](std::size_t found, std::string_view letters) {
    return found != std::string::npos && letters.find(words[found]) != std::string_view::npos;
  };
  if (words.starts_with('[')) return !is_among(words.find_first_not_of(" \t", 1), "\"'[{\r\n");
  if (words.starts_with('{')) return !words.starts_with("{}") && is_among(words.find_first_of("}\"':\r\n"), "}");
  return words.starts_with('<') && !is_among(words.find_first_not_of('<'), "!?") && !words.starts_with("<html");
}

/// What a spreadsheet or a data frame writes in a cell of data, and never above a column.
bool stands_for_a_value(std::string_view field) {
  const std::string word = lower_case(field);
  constexpr std::string_view words[] = {"na", "n/a", "#n/a", "null", "none", "?", "-", "true", "false"};
  const bool is_error = word.starts_with('#') && (word.ends_with('!') || word.ends_with('?'));  // Such as #DIV/0!
  return is_error || word.starts_with(minus_sign) || std::ranges::find(words, word) != std::end(words);
}

std::string with_plain_minus(std::string_view field) {
  std::string plain;
  while (!field.empty()) {
    const bool is_minus = field.starts_with(minus_sign);
    plain += is_minus ? '-' : field.front();
    field.remove_prefix(is_minus ? minus_sign.size() : 1);
  }
  return plain;
}

std::string_view without_quotes(std::string_view field) {
  const bool quoted = field.size() >= 2 && field.front() == '"' && field.back() == '"';
  return quoted ? trim_field(field.substr(1, field.size() - 2)) : field;
}

/// Where the field that begins at `start` ends.
std::size_t end_of_field(std::string_view line, std::size_t start, char separator) {
  const auto separates = [&](char letter) { return separator == ' ' ? is_blank(letter) : letter == separator; };
  std::size_t end = start;
  while (end < line.size() && is_blank(line[end]) && !separates(line[end])) ++end;
  while (end < line.size() && line[end] == '"') {  // Twice for a doubled quote inside.
    const std::size_t closing = line.find('"', end + 1);
    if (closing == std::string_view::npos) break;
    end = closing + 1;
  }
  while (end < line.size() && !separates(line[end])) ++end;
  return end;
}

}  // namespace

std::optional<std::string> other_than_text(std::string_view beginning) {
  return begins_with_bracketed_word(beginning) ? std::nullopt : recognize_file(beginning);
}

TextReader::TextReader(std::string path) : file_(std::move(path)) {
  const std::string start = beginning_of(file_, 4);
  // Without a mark, wide text shows in the zeros of its first two letters.
  const auto zeros_at = [&](std::size_t first) {
    return start.size() == 4 && start[first] == 0 && start[first + 2] == 0 && start[1 - first] != 0 &&
           start[3 - first] != 0;
  };
  if (start == "\xff\xfe\0\0"sv || start == "\0\0\xfe\xff"sv) {
    unit_bytes_ = 4;
  } else if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff") || zeros_at(0) || zeros_at(1)) {
    unit_bytes_ = 2;
  }
  big_endian_ = start.starts_with('\0') || start.starts_with('\xfe');

  if (!refill()) return;
  if (const std::optional<std::string> kind = other_than_text(buffer_)) {
    fail(Fault::bad_file, "{} is not the plain text that was expected: it is {}", quote(file_.path()), *kind);
  }
}

bool TextReader::refill() {
  const std::size_t bytes = std::min<std::uint64_t>(chunk_bytes, file_.size() - offset_);
  if (bytes == 0) return false;
  buffer_.erase(0, std::exchange(cursor_, 0));
  const std::size_t kept = buffer_.size();
  std::string chunk(bytes, '\0');
  file_.read(offset_, chunk.data(), bytes);
  offset_ += bytes;
  if (unit_bytes_ == 1) {
    buffer_ += chunk;
  } else {
    append_as_utf8(chunk);
  }
  if (buffer_.find('\0', kept) != std::string::npos) {
    fail(Fault::bad_file, "{} is not the plain text that was expected: it is {}", quote(path()),
         (offset_ == bytes ? recognize_file(chunk) : std::nullopt).value_or("binary, or damaged"));
  }
  return true;
}

void TextReader::append_as_utf8(std::string_view units) {
  // A spare byte at the very end is a line end that some other tool added.
  for (; units.size() >= unit_bytes_; units.remove_prefix(unit_bytes_)) {
    char32_t point = 0;
    for (std::size_t index = 0; index < unit_bytes_; ++index) {
      point = (point << 8U) | static_cast<unsigned char>(units[big_endian_ ? index : unit_bytes_ - 1 - index]);
    }
    const bool is_low = point >= 0xdc00 && point < 0xe000;
    if (is_low != (high_surrogate_ != 0) || point > 0x10ffff) {
      fail(Fault::bad_file, "{} begins as UTF-{} text, but does not go on so", quote(path()), unit_bytes_ * 8);
    }
    if (point >= 0xd800 && point < 0xdc00) {
      high_surrogate_ = point;
      continue;
    }
    if (is_low) point = 0x10000 + ((std::exchange(high_surrogate_, 0) - 0xd800) << 10U) + (point - 0xdc00);
    append_code_point(point, buffer_);
  }
}

std::optional<std::string_view> TextReader::next_line() {
  std::size_t length = 0;
  for (bool more = true; more;) {
    const std::string_view rest = std::string_view(buffer_).substr(cursor_);
    while (length < rest.size() && rest[length] != '\n' && rest[length] != '\r') ++length;
    // One more letter must be in sight, since a CR may be half of a CRLF.
    more = length + 1 >= rest.size() && refill();
  }
  const std::string_view rest = std::string_view(buffer_).substr(cursor_);
  if (rest.empty()) return std::nullopt;
  cursor_ += std::min(rest.size(), length + (rest.substr(length).starts_with("\r\n") ? 2 : 1));
  ++line_number_;
  // Files that were joined have a mark at each joint.
  return without_byte_order_mark(rest.substr(0, length));
}

std::optional<std::string_view> TextReader::next() {
  constexpr std::string_view dos_end_of_file = "\x1a";
  while (const std::optional<std::string_view> line = next_line()) {
    if (!line->empty() && (is_digit(line->front()) || (!trim_field(*line).empty() && *line != dos_end_of_file))) {
      return line;
    }
  }
  return std::nullopt;
}

void TextReader::refuse(std::string_view cause) const {
  fail(Fault::bad_file, "{}, line {}: {}", quote(path()), line_number_, cause);
}

std::string_view trim_field(std::string_view field) {
  constexpr std::string_view no_break_space = "\xc2\xa0";
  while (true) {
    while (!field.empty() && is_blank(field.front())) field.remove_prefix(1);
    while (!field.empty() && is_blank(field.back())) field.remove_suffix(1);
    if (field.starts_with(no_break_space)) {
      field.remove_prefix(no_break_space.size());
    } else if (field.ends_with(no_break_space)) {
      field.remove_suffix(no_break_space.size());
    } else {
      return field;
    }
  }
}

void split_fields(std::string_view line, char separator, std::vector<std::string_view>& fields) {
  fields.clear();
  for (std::size_t start = 0; start < line.size();) {
    const std::size_t end = end_of_field(line, start, separator);
    if (separator != ' ' || end > start) fields.push_back(without_quotes(trim_field(line.substr(start, end - start))));
    start = end + 1;
  }
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
}

char separator_of(std::string_view line) {
  line = trim_field(line);
  for (const char separator : {'\t', ';', ','}) {
    bool quoted = false;
    for (const char letter : line) {
      quoted = quoted != (letter == '"');
      if (!quoted && letter == separator) return separator;
    }
  }
  return ' ';
}

bool is_header_row(const std::vector<std::string_view>& fields) {
  const auto is_word = [](std::string_view field) {
    return field.find_first_not_of("0123456789+-.,%$eE ") != std::string_view::npos && !is_digit(field.front());
  };
  const auto is_value = [](std::string_view field) { return parse_real(field) || stands_for_a_value(field); };
  return std::ranges::any_of(fields, is_word) && std::ranges::none_of(fields, is_value);
}

bool is_comment(std::string_view line) { return line == "#" || line.starts_with("# "); }

std::string_view without_zero_fraction(std::string_view field) {
  const std::size_t last = field.find_last_not_of('0');
  // Three zeros are how much of the world writes thousands.
  const bool is_fraction = last != std::string_view::npos && last > 0 && field[last] == '.' && field.size() != last + 4;
  return is_fraction ? field.substr(0, last) : field;
}

std::optional<double> NumberReader::read(std::string_view field) {
  std::optional<double> number = parse_real(field);
  if (number) {
    if (point_line_ == 0 && field.find('.') != std::string_view::npos) point_line_ = lines_->line_number();
  } else if (field.find(minus_sign) != std::string_view::npos) {
    return read(with_plain_minus(field));
  } else if (const std::size_t comma = field.find(','); comma != std::string_view::npos) {
    std::string with_point(field);
    with_point[comma] = '.';
    number = parse_real(with_point);
    if (!number) return number;
    if (comma_line_ == 0) {
      comma_line_ = lines_->line_number();
      first_with_comma_ = field;
    }
    const std::size_t first = field.find_first_not_of("+-");
    const bool may_mark_thousands =
        field.size() == comma + 4 && comma > first && comma <= first + 3 && field[first] != '0';
    comma_is_certain_ = comma_is_certain_ || !may_mark_thousands;
  }
  if (point_line_ != 0 && comma_line_ != 0) {
    lines_->refuse(
        text("line {} has a number with a point, and line {} has {}; use one decimal mark, and none for "
             "thousands",
             point_line_, comma_line_, quote(first_with_comma_)));
  }
  return number;
}

void NumberReader::finish() const {
  if (comma_line_ == 0 || comma_is_certain_) return;
  fail(Fault::bad_file,
       "{}, line {}: the comma of {} may mark decimals or thousands; write decimals with a point, and thousands with "
       "nothing",
       quote(lines_->path()), comma_line_, quote(first_with_comma_));
}

std::vector<std::string> load_class_names(const std::string& path) {
  const std::string stem = path.substr(0, path.rfind('.'));
  TextReader lines(current_companion(path, std::vector{stem + ".rec", stem + ".lst"}));
  std::vector<std::string> names;
  while (const std::optional<std::string_view> line = lines.next()) {
    if (!is_utf8(*line)) lines.refuse(text("{} is not UTF-8; save the file again in that encoding", quote(*line)));
    const std::string_view name = trim_field(*line);
    // A spreadsheet puts quotes round a name that has a comma.
    names.emplace_back(std::ranges::count(name, '"') == 2 ? without_quotes(name) : name);
  }
  if (names.empty()) fail(Fault::bad_file, "{} has no class names", quote(path));
  return names;
}

}  // namespace mxcore
