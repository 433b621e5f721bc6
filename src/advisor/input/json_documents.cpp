#include "advisor/input/json_documents.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "advisor/input/csv.hpp"
#include "advisor/request_fields.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

constexpr std::string_view records_opening = R"("Records":[)";
constexpr std::string_view items_opening = R"("Items":[)";

bool is_json_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

}  // namespace

// A line that is cut short must stay one bad row among good ones, so JSON lines are the rule unless the first line
// shows otherwise.
bool JsonDocumentSplitter::is_needed(std::string_view beginning, bool is_whole_input) const {
  std::string_view rest = trim(without_byte_order_mark(beginning));
  if (rest.starts_with('[')) {
    const std::string_view inside = trim(rest.substr(1));
    return inside.starts_with('{') || inside.starts_with(']');
  }
  if (!rest.starts_with('{')) return false;
  const std::string_view line = trim(take_line(rest));
  if (line.ends_with('{') || line.ends_with('[') || (line.ends_with(',') && rest.starts_with(' '))) return true;
  JsonDocumentSplitter trial(opens_lists_);
  std::string lines;
  for (const char c : line) {
    if (!lines.empty() && !is_json_space(c)) return c == '{';
    if (lines.empty()) trial.add_to_object(c, lines);
    if (!trial.outer_object_.empty() || trial.drops_object_) return true;
  }
  return !is_whole_input && rest.empty();
}

// Only as the first member, or after one that AWS's replies have, since another object may have a list of that name.
bool JsonDocumentSplitter::may_begin_list() const {
  if (!opens_lists_ || !outer_object_.empty() || depth_ != 1) return false;
  const auto begins_with = [this](std::string_view text) {
    return std::string_view(object_).substr(1).starts_with(text);
  };
  if (object_.ends_with(items_opening)) return begins_with(items_opening) || begins_with(R"("Count")");
  return object_.ends_with(records_opening) && (begins_with(records_opening) || begins_with(R"("NextShardIterator")") ||
                                                begins_with(R"("MillisBehindLatest")"));
}

// A row of the user's own may well begin with `Items`, so the first element decides.
void JsonDocumentSplitter::open_list_if_from_aws(std::string& lines) {
  constexpr std::array<std::string_view, 7> signs = {R"(":{"S":)",          R"(":{"N":)",      R"(":{"B":)",
                                                     R"("eventName":)",     R"("eventTime":)", R"("SequenceNumber":)",
                                                     R"("sequenceNumber":)"};
  const size_t start = std::exchange(first_element_, 0);
  const std::string_view element = std::string_view(object_).substr(start);
  if (std::ranges::none_of(signs, [&](std::string_view sign) { return element.contains(sign); })) return;
  lines.append(element).push_back('\n');
  outer_object_ = std::exchange(object_, {}).substr(0, start);
  ++open_arrays_;
  depth_ = 0;
}

void JsonDocumentSplitter::split(std::string_view block, std::string& lines) {
  if (block.empty() && (!object_.empty() || open_arrays_ > 0)) refuse("the JSON is cut short");
  for (const char c : block) {
    if (!object_.empty() || c == '{') {
      add_to_object(c, lines);
    } else {
      pass_over(c);
    }
  }
  if (object_.size() > max_row_bytes) throw Error(Errc::limit_exceeded, "an object is longer than 16 MiB");
}

void JsonDocumentSplitter::add_to_object(char c, std::string& lines) {
  if (in_string_) {
    if (c == '\n' || c == '\r') refuse("a string in the JSON is never closed");
    object_ += c;
    in_string_ = is_escaped_ || c != '"';
    is_escaped_ = !is_escaped_ && c == '\\';
    return;
  }
  if (is_json_space(c)) return;
  object_ += c;
  in_string_ = c == '"';
  if (c == '{' || c == '[') {
    if (c == '[' && may_begin_list()) first_element_ = object_.size();
    ++depth_;
    return;
  }
  if (c != '}' && c != ']') return;
  if (--depth_ == 0) {
    if (!std::exchange(drops_object_, false)) lines.append(object_).push_back('\n');
    object_.clear();
    first_element_ = 0;
  } else if (first_element_ > 0 && depth_ == 2) {
    open_list_if_from_aws(lines);
  } else if (first_element_ > 0 && depth_ == 1) {
    first_element_ = 0;
    drops_object_ = object_.ends_with(R"("Records":[])");
  }
}

void JsonDocumentSplitter::pass_over(char c) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";  // Files that were joined may have one each.
  if (c == '[' && outer_object_.empty()) {
    ++open_arrays_;
  } else if (c == ']' && open_arrays_ > 0) {
    --open_arrays_;
    if (outer_object_.empty()) return;
    drops_object_ = outer_object_.ends_with(records_opening);
    object_ = std::exchange(outer_object_, {}) + "]";
    depth_ = 1;
  } else if (!is_json_space(c) && c != ',' && !byte_order_mark.contains(c)) {
    refuse(fmt::format("the JSON has '{}' where an object should begin", to_valid_utf8({&c, 1})));
  }
}

}  // namespace tailrace::keys
