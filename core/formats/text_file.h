// Text files as people really save them. Indexes, lists, class names and CSV are all read through this.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/file.h"

namespace mxcore {

/// Reads a file line by line, in bounded memory. Lines end with LF, CRLF or a lone CR. UTF-16 and UTF-32 become
/// UTF-8, and byte-order marks are dropped; other bytes pass as they are. A file that is not text is refused.
class TextReader {
 public:
  explicit TextReader(std::string path);

  /// The next line that is not blank, without its ending. It lasts until the next call.
  std::optional<std::string_view> next();
  /// The number, from 1, of the line that `next` gave last. Blank lines count.
  std::int64_t line_number() const { return line_number_; }
  const std::string& path() const { return file_.path(); }

  /// Fails with Fault::bad_file, naming the file and the current line.
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  std::optional<std::string_view> next_line();
  bool refill();
  void append_as_utf8(std::string_view units);

  InputFile file_;
  std::uint64_t offset_ = 0;
  std::size_t unit_bytes_ = 1;
  bool big_endian_ = false;
  char32_t high_surrogate_ = 0;
  std::string buffer_;
  std::size_t cursor_ = 0;
  std::int64_t line_number_ = 0;
};

/// What TextReader takes a file with this beginning for, if it refuses it: see `recognize_file`.
std::optional<std::string> other_than_text(std::string_view beginning);

/// Without the spaces around it, no-break spaces included.
std::string_view trim_field(std::string_view field);

/// Cuts a line at each `separator` outside double quotes; a space stands for any run of spaces and tabs. Fields lose
/// their padding and their enclosing quotes, and empty ones at the end are dropped.
void split_fields(std::string_view line, char separator, std::vector<std::string_view>& fields);

/// The first of tab, semicolon and comma that the line has outside double quotes, or else a space.
char separator_of(std::string_view line);

/// Whether a line above the data is a title or names the columns: it has words, and no numbers.
bool is_header_row(const std::vector<std::string_view>& fields);

/// Whether a line is a note: `# ...`.
bool is_comment(std::string_view line);

/// "12" for "12.0", as tools that know only floats write a whole number.
std::string_view without_zero_fraction(std::string_view field);

/// Reads the numbers of one file, in which the decimal mark is a point or a comma throughout.
class NumberReader {
 public:
  explicit NumberReader(const TextReader& lines) : lines_(&lines) {}

  /// A field of the current line. Nothing if it is not a number.
  std::optional<double> read(std::string_view field);
  /// Call it at the end. Fails if every comma might as well mark thousands, as that of "1,234" might.
  void finish() const;

 private:
  const TextReader* lines_;
  std::int64_t point_line_ = 0;
  std::int64_t comma_line_ = 0;
  std::string first_with_comma_;
  bool comma_is_certain_ = false;
};

/// One name on each line that is not blank, in the order of the labels.
std::vector<std::string> load_class_names(const std::string& path);

}  // namespace mxcore
