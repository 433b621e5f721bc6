#include "consumer/multilang/protocol.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <simdutf.h>

#include "base/bytes.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::multilang {
namespace {

/// A multiple of three, so that the base64 of one slice can be followed by that of the next.
constexpr size_t piece_bytes = size_t{48} << 10;

/// Reads an object of scalars and ignores what follows it. A JSON library would refuse that tail, and would round a
/// sequence number that is sent as a bare number.
class FlatObjectReader {
 public:
  using Members = std::map<std::string, std::optional<std::string>>;

  explicit FlatObjectReader(std::string_view text) : rest_(text) {}

  std::optional<Members> read() {
    Members members;
    if (!skip('{')) return std::nullopt;
    do {
      const std::optional<std::string> name = read_string();
      if (!name || !skip(':') || !read_value(members[*name])) return std::nullopt;
    } while (skip(','));
    if (!skip('}')) return std::nullopt;
    return members;
  }

 private:
  bool skip(char expected) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view take(size_t count) { return std::exchange(rest_, rest_.substr(count)).substr(0, count); }

  std::optional<std::string> read_string() {
    if (!skip('"')) return std::nullopt;
    size_t end = 0;
    while (end < rest_.size() && rest_[end] != '"') end += rest_[end] == '\\' ? 2U : 1U;
    if (end >= rest_.size()) return std::nullopt;
    const std::string_view content = take(end + 1).substr(0, end);
    if (!content.contains('\\')) return std::string(content);
    try {
      return std::string(JsonDocument(fmt::format("\"{}\"", content)).root().text());
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  bool read_value(std::optional<std::string>& value) {
    rest_ = trim(rest_);
    if (rest_.starts_with('"')) return (value = read_string()).has_value();
    const std::string_view token = take(std::min(rest_.find_first_of(",} \t"), rest_.size()));
    value = token == "null" ? std::nullopt : std::optional<std::string>(token);
    return !value || (!token.empty() && token.find_first_not_of("0123456789+-.eE") == std::string_view::npos);
  }

  std::string_view rest_;
};

std::string ascii_json(std::string_view text) {
  const auto is_plain = [](unsigned unit) { return unit >= 0x20 && unit < 0x7f && unit != '"' && unit != '\\'; };
  if (std::ranges::all_of(text, is_plain, [](char byte) { return static_cast<unsigned char>(byte); }))
    return '"' + std::string(text) + '"';

  // A key inside an aggregate is whatever bytes its producer put there.
  const std::string valid = to_valid_utf8(text);
  std::u16string units(valid.size(), u'\0');
  units.resize(simdutf::convert_utf8_to_utf16(valid.data(), valid.size(), units.data()));
  std::string out = "\"";
  for (const unsigned unit : units) {
    out += is_plain(unit) ? std::string(1, static_cast<char>(unit)) : fmt::format("\\u{:04x}", unit);
  }
  return out + '"';
}

}  // namespace

std::optional<Message> parse_message(std::string_view line) {
  std::optional<FlatObjectReader::Members> members = FlatObjectReader(line).read();
  if (!members) return std::nullopt;
  const auto take = [&](const std::string& name) {
    auto member = members->extract(name);
    return member ? member.mapped() : std::nullopt;
  };

  std::optional<Message> message;
  const std::optional<std::string> name = take("action");
  if (name == "status") {
    message = Status{take("responseFor").value_or("")};
  } else if (name == "checkpoint") {
    CheckpointRequest request{.sequence_number = take("sequenceNumber")};
    if (const auto sub = take("subSequenceNumber"))
      request.sub_sequence_number = parse_number<int64_t>(*sub).value_or(-1);
    take("error");
    message = std::move(request);
  }
  return members->empty() ? message : std::nullopt;
}

std::string initialize_line(const ShardInfo& shard) {
  return fmt::format(R"({{"action":"initialize","shardId":{},"sequenceNumber":"{}","subSequenceNumber":{}}}{})",
                     ascii_json(shard.shard_id), shard.checkpoint.sequence_number(),
                     shard.checkpoint.sub_sequence_number(), '\n');
}

std::string bare_line(std::string_view action) { return fmt::format("{{\"action\":\"{}\"}}\n", action); }

std::string checkpoint_reply(const CheckpointRequest& request, std::string_view error) {
  JsonWriter line;
  line.begin_object().member("action", "checkpoint");
  line.key("sequenceNumber").raw(request.sequence_number ? ascii_json(*request.sequence_number) : "null");
  line.member("subSequenceNumber", request.sub_sequence_number);
  line.key("error").raw(error.empty() ? "null" : ascii_json(error));
  return line.end_object().take() + '\n';
}

RecordsLine::RecordsLine(std::span<const Record> records, std::chrono::milliseconds behind_latest)
    : rest_(records), behind_latest_(behind_latest) {}

std::string RecordsLine::next_piece() {
  std::string piece = std::exchange(begun_, true) ? "" : R"({"action":"processRecords","records":[)";
  if (!rest_.empty()) piece.reserve(2 * piece_bytes);
  while (!rest_.empty() && piece.size() < piece_bytes) {
    const Record& record = rest_.front();
    if (!data_written_) piece += R"({"action":"record","data":")";
    const std::string_view slice = record.data().substr(data_written_.value_or(0), piece_bytes);
    append_base64(piece, slice);
    data_written_ = data_written_.value_or(0) + slice.size();
    if (data_written_ < record.data().size()) continue;

    data_written_.reset();
    rest_ = rest_.subspan(1);
    piece.append(R"(","partitionKey":)").append(ascii_json(record.partition_key()));
    piece.append(R"(,"sequenceNumber":")").append(record.sequence_number());
    piece.append(R"(","subSequenceNumber":)").append(fmt::format_int(record.sub_sequence_number()).c_str());
    piece.append(R"(,"approximateArrivalTimestamp":)")
        .append(fmt::format_int(record.arrival_time().time_since_epoch().count()).c_str());
    piece.append(rest_.empty() ? "}" : "},");
  }
  if (rest_.empty() && !std::exchange(complete_, true))
    piece += fmt::format("],\"millisBehindLatest\":{}}}\n", behind_latest_.count());
  return piece;
}

}  // namespace tailrace::multilang
