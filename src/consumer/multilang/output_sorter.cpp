#include "consumer/multilang/output_sorter.hpp"

#include <algorithm>
#include <utility>

namespace tailrace::multilang {

void OutputSorter::end_line(std::string_view ending, Sorted& sorted) {
  const std::string line = std::exchange(line_, {});
  const bool may_be_protocol = !std::exchange(overlong_, false) && carries_messages_;
  std::optional<Message> message = may_be_protocol ? parse_message(line) : std::nullopt;
  const std::string blank_before = std::exchange(blank_, {});
  if (message) {
    sorted.messages.push_back(std::move(*message));
    before_cr_ = LineBeforeCr::message;
  } else if (may_be_protocol && line.empty()) {
    sorted.other += blank_before;
    blank_ = ending;
    before_cr_ = LineBeforeCr::blank;
  } else {
    sorted.other.append(blank_before).append(line).append(ending);
    before_cr_ = LineBeforeCr::other;
  }
  if (ending != "\r") before_cr_ = LineBeforeCr::none;
}

OutputSorter::Sorted OutputSorter::feed(std::string_view bytes) {
  using enum LineBeforeCr;
  Sorted sorted;
  while (!bytes.empty()) {
    if (const auto last = std::exchange(before_cr_, none); last != none && bytes.starts_with('\n')) {
      if (last != message) (last == blank ? blank_ : sorted.other) += '\n';
      bytes.remove_prefix(1);
      continue;
    }
    const size_t end = std::min(bytes.find_first_of("\r\n"), bytes.size());
    line_ += bytes.substr(0, end);
    if (line_.size() > max_line_bytes) {
      sorted.other.append(std::exchange(blank_, {})).append(std::exchange(line_, {}));
      overlong_ = true;
    }
    if (end == bytes.size()) break;
    end_line(bytes.substr(end, 1), sorted);
    bytes.remove_prefix(end + 1);
  }
  return sorted;
}

OutputSorter::Sorted OutputSorter::finish() {
  Sorted sorted;
  end_line("", sorted);
  return sorted;
}

}  // namespace tailrace::multilang
