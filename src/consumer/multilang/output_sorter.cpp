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
    open_ = Open::message;
  } else if (may_be_protocol && line.empty()) {
    sorted.other += blank_before;
    blank_ = ending;
    open_ = Open::blank;
  } else {
    sorted.other.append(blank_before).append(line).append(ending);
    open_ = Open::other;
  }
  if (ending != "\r") open_ = Open::nothing;
}

OutputSorter::Sorted OutputSorter::feed(std::string_view bytes) {
  Sorted sorted;
  while (!bytes.empty()) {
    if (const Open open = std::exchange(open_, Open::nothing); open != Open::nothing && bytes.starts_with('\n')) {
      if (open != Open::message) (open == Open::blank ? blank_ : sorted.other) += '\n';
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
