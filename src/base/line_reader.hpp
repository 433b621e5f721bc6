#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace tailrace {

/// Splits a user's input into lines that end in LF or CRLF. It asks for more input only when it has no whole line, so a
/// slow pipe's lines come out as they arrive.
class LineReader {
 public:
  enum class LoneCr { ends_line, is_data };
  /// Appends more input to the part of a line that has been read so far, or nothing at the end of the input. It sets
  /// the limit on a line's length, by throwing.
  using ReadMore = std::function<void(std::string& unfinished_line)>;

  LineReader(LoneCr lone_cr, ReadMore read_more) : lone_cr_(lone_cr), read_more_(std::move(read_more)) {}

  /// Valid until the next call. The last line needs no ending.
  std::optional<std::string_view> next();
  /// Of the line that is being read or was last returned, from 1.
  uint64_t number() const { return number_; }
  /// What ended that line.
  std::string_view ending() const { return ending_; }

 private:
  LoneCr lone_cr_;
  ReadMore read_more_;
  std::string buffer_;
  size_t start_ = 0;
  /// No LF lies between `start_` and here. This keeps input that has none from being searched again for each line.
  size_t next_lf_ = 0;
  bool at_end_ = false;
  uint64_t number_ = 0;
  std::string_view ending_;
};

}  // namespace tailrace
