#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/line_reader.hpp"

namespace tailrace::keys {

/// Above the largest record that a stream can hold, in base64.
inline constexpr size_t max_row_bytes = 16 << 20;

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
