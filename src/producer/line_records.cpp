#include "producer/line_records.hpp"

#include <cerrno>
#include <system_error>

#include <fmt/format.h>
#include <unistd.h>

#include "aws/kinesis/stream.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace tailrace::producer {
namespace {

/// A name with dots in it is tried whole before it is taken for a path.
Json find_field(Json object, std::string_view path) {
  if (object.type() != Json::Type::object) return {};
  if (object[path] || !path.contains('.')) return object[path];
  const size_t dot = path.find('.');
  return find_field(object[path.substr(0, dot)], path.substr(dot + 1));
}

}  // namespace

std::optional<source::RecordLine> LineRecords::next() {
  while (std::optional<std::string_view> line = lines_.next()) {
    if (lines_.number() < input_.first_line) continue;
    if (lines_.number() == 1) line = without_byte_order_mark(*line);
    if (line->size() > max_line_bytes()) throw too_long();
    if (trim(*line).empty()) continue;
    source::RecordLine record = read_record(*line);
    if (!input_.key_field.empty()) record.partition_key = key_of(record.data);
    return record;
  }
  if (lines_.number() < input_.first_line) {
    throw Error(Errc::invalid_argument,
                fmt::format("{} ends at line {}, before line {}", input_.name, lines_.number() - 1, input_.first_line));
  }
  return std::nullopt;
}

// Base64 takes a third more, and the other members need room too.
size_t LineRecords::max_line_bytes() const { return kinesis::max_record_bytes * (is_json() ? 2 : 1); }

source::RecordLine LineRecords::read_record(std::string_view line) const {
  if (!is_json()) return {std::string(line)};
  try {
    return source::parse_record_line(line);
  } catch (const Error& error) {
    throw bad_line(error.what());
  }
}

void LineRecords::read_more(std::string& line) {
  constexpr size_t block = size_t{64} << 10;
  constexpr size_t mark_and_cr = 4;  // Neither counts towards the limit.
  if (line.size() > max_line_bytes() + mark_and_cr) {
    if (lines_.number() >= input_.first_line) throw too_long();
    line.resize(1);  // It is being passed over, perhaps for this very reason.
  }
  await_input_();
  const size_t kept = line.size();
  line.resize(kept + block);
  const ssize_t count = ::read(input_.descriptor, &line[kept], block);
  if (count < 0) {
    throw Error(Errc::invalid_argument,
                fmt::format("cannot read {}: {}", input_.name, std::generic_category().message(errno)));
  }
  line.resize(kept + static_cast<size_t>(count));
  if (lines_.number() == 1 && (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF")))
    throw Error(Errc::invalid_argument, input_.name + " is UTF-16 text", "save it as UTF-8");
  if (lines_.number() == 1 && line.starts_with("\x1F\x8B\x08"))
    throw Error(Errc::invalid_argument, input_.name + " is compressed with gzip", "pipe it through zcat");
}

std::string LineRecords::key_of(std::string_view data) const {
  std::optional<JsonDocument> document;
  try {
    document.emplace(data);
  } catch (const Error& error) {
    throw bad_line(fmt::format("{} not JSON that --key-field can read ({})", is_json() ? "has data that is" : "is",
                               error.cause()));
  }
  const Json value = find_field(document->root(), input_.key_field);
  if (!value) throw bad_line(fmt::format("has no value for the key field '{}'", input_.key_field));
  std::string key = value.type() == Json::Type::string ? std::string(value.text()) : value.dump();
  if (key.empty() || count_characters(key) > kinesis::max_key_characters)
    throw bad_line("has a key that is not 1 to 256 characters long");
  return key;
}

Error LineRecords::bad_line(std::string_view problem, Errc code) const {
  return {code, fmt::format("line {} of {} {}", lines_.number(), input_.name, problem)};
}

Error LineRecords::too_long() const {
  return bad_line(fmt::format("is over {} bytes long", max_line_bytes()), Errc::limit_exceeded);
}

}  // namespace tailrace::producer
