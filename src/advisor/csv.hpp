#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace::keys {

/// Above the largest record that a stream can hold, in base64.
inline constexpr size_t max_row_bytes = 16 << 20;

/// Splits a stream at LF, CRLF or CR, and drops byte-order marks.
class LineReader {
 public:
  explicit LineReader(std::istream& input) : input_(input) {}

  /// Valid until the next call.
  std::optional<std::string_view> next();
  /// Of the line last returned, from 1.
  uint64_t number() const { return number_; }
  /// What ended that line.
  std::string_view ending() const { return ending_; }

 private:
  bool fill();

  std::istream& input_;
  std::string buffer_;
  size_t start_ = 0;
  size_t next_feed_ =
      0;  ///< No LF lies between `start_` and here, which keeps a file without any from being rescanned.
  uint64_t number_ = 0;
  std::string_view ending_;
};

/// Splits CSV records as RFC 4180 does, and trims the blanks around cells that are not quoted.
class CsvSplitter {
 public:
  explicit CsvSplitter(char separator) : separator_(separator) {}

  /// The cells of the record that starts with `line`, valid until the next call. A quoted cell may go on into the
  /// lines of `more`.
  const std::vector<std::string_view>& split(std::string_view line, LineReader* more);

 private:
  void read_quoted(std::string_view& line, LineReader* more);
  std::string_view skip_blanks(std::string_view text) const;

  char separator_;
  std::string text_;
  std::vector<size_t> ends_;
  std::vector<std::string_view> cells_;
};

}  // namespace tailrace::keys
