#pragma once

#include <optional>
#include <string>

namespace tailrace::cli {

/// Reads the lines of a file or a pipe, without their LF or CRLF, a UTF-8 byte-order mark, or blank lines.
class LineReader {
 public:
  /// An empty path or `-` is stdin.
  LineReader(const std::string& path, size_t max_line_bytes);
  LineReader(const LineReader&) = delete;
  LineReader& operator=(const LineReader&) = delete;
  ~LineReader();

  /// Waits for more input. Returns false at its end, after which `next` still gives a last unterminated line.
  bool fill();
  /// The next line that has been read whole. It is valid until `fill`.
  std::optional<std::string_view> next();
  /// Whether `fill` would have to wait.
  bool would_block() const;

  /// "line 3 of 'x'", for the line that `next` gave last.
  std::string where() const;

 private:
  std::string name_;
  size_t max_line_bytes_;
  int descriptor_;
  std::string buffer_;
  size_t start_ = 0;
  /// No line ends between `start_` and here.
  size_t searched_ = 0;
  size_t line_ = 0;
  bool ended_ = false;
};

}  // namespace tailrace::cli
