#include "base/line_reader.hpp"

#include <algorithm>

namespace tailrace {

std::optional<std::string_view> LineReader::next() {
  ++number_;
  size_t length = 0;
  while (true) {
    next_lf_ = std::min(buffer_.find('\n', std::max(start_, next_lf_)), buffer_.size());
    const std::string_view before_lf = std::string_view(buffer_).substr(start_, next_lf_ - start_);
    length = lone_cr_ == LoneCr::ends_line ? std::min(before_lf.find('\r', length), before_lf.size())
                                           : before_lf.size() - (before_lf.ends_with('\r') ? 1 : 0);
    // A CR ends a line only once the byte after it is known, since it may be half of a CRLF.
    if (at_end_ || next_lf_ < buffer_.size() || length + 1 < before_lf.size()) break;
    buffer_.erase(0, std::exchange(start_, 0));
    next_lf_ = buffer_.size();
    read_more_(buffer_);
    at_end_ = buffer_.size() == next_lf_;
  }
  if (start_ == buffer_.size()) return std::nullopt;
  const std::string_view rest = std::string_view(buffer_).substr(start_);
  ending_ = rest.substr(length, rest.substr(length).starts_with("\r\n") ? 2 : 1);
  start_ += length + ending_.size();
  return rest.substr(0, length);
}

}  // namespace tailrace
