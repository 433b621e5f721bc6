#pragma once

#include <string>
#include <vector>

#include "consumer/multilang/protocol.hpp"

namespace tailrace::multilang {

/// Sorts what a child writes into messages and other output. Lines end at LF, CR or CRLF.
class OutputSorter {
 public:
  /// A longer line is no message, and is handed on in pieces.
  static constexpr size_t max_line_bytes = size_t{1} << 20;

  struct Sorted {
    std::vector<Message> messages;
    /// Whole lines, byte for byte, so that those of different children are not mixed.
    std::string other;
  };

  explicit OutputSorter(bool carries_messages) : carries_messages_(carries_messages) {}

  Sorted feed(std::string_view bytes);
  /// For the end of the output, which may be in the middle of a line.
  Sorted finish();

 private:
  /// What the last line was, if it ended at a CR. An LF that comes next goes wherever that line went.
  enum class LineBeforeCr { none, message, blank, other };

  void end_line(std::string_view ending, Sorted& sorted);

  bool carries_messages_;
  std::string line_;
  bool overlong_ = false;
  /// Clients write a newline before each message, so an empty line is output only if no message follows it.
  std::string blank_;
  LineBeforeCr before_cr_ = LineBeforeCr::none;
};

}  // namespace tailrace::multilang
