#include "consumer/multilang/exception_finder.hpp"

#include <algorithm>

namespace tailrace::multilang {
namespace {

/// Of a longer line, only the beginning and the end are looked at.
constexpr size_t kept_bytes_at_each_end = size_t{64} << 10;

/// Python's report is this, the exception's text and a traceback.
constexpr std::string_view python_marker = "Caught exception from action dispatch";

bool is_python_dispatch_frame(std::string_view line) {
  return line.contains("kcl.py\", line ") && line.ends_with(", in _perform_action");
}

// Ruby's report has no marker. It is "Class: message", and then each frame of the backtrace after a tab.

/// What Ruby's Logger writes, as in "E, [2026-...", is the processor's own account of an error that it has handled.
bool is_ruby_log_line(std::string_view line) { return !line.empty() && line.substr(1).starts_with(", ["); }

/// The name need not begin the line, since the processor may have left one unfinished.
bool names_ruby_class(std::string_view line) {
  constexpr std::string_view name_letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_:";
  for (size_t colon = line.find(": "); colon != std::string_view::npos; colon = line.find(": ", colon + 1)) {
    const std::string_view before = line.substr(0, colon);
    const std::string_view name = before.substr(before.find_last_not_of(name_letters) + 1);
    const auto has = [name](char first, char last) {
      return std::ranges::any_of(name, [=](char letter) { return letter >= first && letter <= last; });
    };
    if (has('A', 'Z') && has('a', 'z')) return true;
  }
  return false;
}

/// Ruby's own traces, such as `full_message`, have "from" before each frame. The quote changed in Ruby 3.4.
bool is_ruby_frame(std::string_view line) {
  return line.starts_with('\t') && !line.starts_with("\tfrom ") && (line.contains(":in `") || line.contains(":in '"));
}

}  // namespace

void ExceptionFinder::end_line() {
  // Anywhere but at the start of a line of stderr, the marker may be a quotation, and counts only with its traceback.
  after_python_marker_ |= line_.contains(python_marker);
  found_ |= after_python_marker_ && is_python_dispatch_frame(line_);
  found_ |= after_ruby_heading_ && is_ruby_frame(line_);
  after_ruby_heading_ = !is_ruby_log_line(line_) && (after_ruby_heading_ || names_ruby_class(line_));
  line_.clear();
}

void ExceptionFinder::feed(std::string_view bytes) {
  while (!bytes.empty() && !found_) {
    const size_t end = std::min(bytes.find('\n'), bytes.size());
    line_ += bytes.substr(0, end);
    found_ = is_stderr_ && line_.starts_with(python_marker);
    if (line_.size() > 4 * kept_bytes_at_each_end) {
      after_python_marker_ |= line_.contains(python_marker);
      line_.erase(kept_bytes_at_each_end, line_.size() - (2 * kept_bytes_at_each_end));
    }
    if (end == bytes.size()) return;
    end_line();
    bytes.remove_prefix(end + 1);
  }
}

}  // namespace tailrace::multilang
