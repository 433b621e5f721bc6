#pragma once

#include <cstdio>
#include <string_view>

#include <fmt/base.h>
#include <unistd.h>

namespace tailrace::cli {

/// One line on stderr that is rewritten in place and erased at the end. It shows only on a terminal.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (on_terminal_) std::fputs("\r\033[K", stderr);
  }

  void show(std::string_view text) const {
    if (on_terminal_) fmt::print(stderr, "\r\033[K{}", text);
  }

 private:
  bool on_terminal_ = ::isatty(STDERR_FILENO) != 0;
};

}  // namespace tailrace::cli
