#include "source/lines/record_line.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::source {
namespace {

[[noreturn]] void refuse_line(const std::string& problem) {
  throw Error(Errc::invalid_argument, problem, "each line must be one record as `consume --format json` prints it");
}

JsonDocument parse_line(std::string_view text) {
  try {
    return JsonDocument(text);
  } catch (const Error&) {
    refuse_line("is not JSON in UTF-8, or is cut short");
  }
}

class LineMembers {
 public:
  explicit LineMembers(Json object) : members_(object.members()) {}

  Json operator[](std::string_view name) const {
    const auto is_named = [&](const auto& member) {
      return member.first.size() == name.size() && to_lower(member.first) == to_lower(name);
    };
    if (std::ranges::count_if(members_, is_named) > 1) refuse_line(fmt::format("has '{}' twice", name));
    const auto found = std::ranges::find_if(members_, is_named);
    return found == members_.end() ? Json() : found->second;
  }

  /// A number counts as its digits, since tools add quotes and take them away.
  std::optional<std::string> text(std::string_view name) const {
    const Json value = (*this)[name];
    if (!value) return std::nullopt;
    if (value.type() == Json::Type::string) return std::string(value.text());
    if (value.type() != Json::Type::number) refuse_line(fmt::format("has a '{}' that is not text", name));
    std::string digits = value.dump();
    if (digits.ends_with(".0")) digits.resize(digits.size() - 2);
    return digits;
  }

 private:
  std::vector<std::pair<std::string_view, Json>> members_;
};

Position position_in(const LineMembers& members, const std::string& sequence_number) {
  const auto sub = parse_number<uint32_t>(members.text("subSequenceNumber").value_or("0"));
  if (!all_digits(sequence_number)) refuse_line("has a 'sequenceNumber' that is not digits");
  if (!sub) refuse_line("has a 'subSequenceNumber' that is not a whole number from 0 up");
  return Position(sequence_number, *sub);
}

WallTime arrival_in(const std::string& text) {
  try {
    return text == "0" ? WallTime{} : parse_time(text);
  } catch (const Error& error) {
    throw Error(error.code(), "has a wrong 'approximateArrivalTimestamp': " + error.cause(), error.remedy());
  }
}

}  // namespace

RecordLine parse_record_line(std::string_view text) {
  const JsonDocument document = parse_line(text);
  if (document.root().type() != Json::Type::object) refuse_line("is not a JSON object");
  const LineMembers members(document.root());
  const Json data = members["data"];
  if (!data) refuse_line("has no 'data'");
  std::optional<std::string> bytes = data.type() == Json::Type::string ? from_base64(data.text()) : std::nullopt;
  if (!bytes) refuse_line("has 'data' that is not base64");

  RecordLine line{.data = std::move(*bytes),
                  .partition_key = members.text("partitionKey").value_or(""),
                  .stream = members.text("stream").value_or(""),
                  .shard_id = members.text("shardId").value_or(""),
                  .arrival_time = members.text("approximateArrivalTimestamp").transform(arrival_in)};
  if (const auto number = members.text("sequenceNumber")) line.position = position_in(members, *number);
  return line;
}

std::string format_record_line(const ShardInfo& shard, const Record& record, std::optional<std::string_view> failure) {
  JsonWriter line;
  line.begin_object().member("stream", shard.stream).member("shardId", shard.shard_id);
  line.member("sequenceNumber", record.sequence_number()).member("subSequenceNumber", record.sub_sequence_number());
  // A key inside an aggregate is whatever bytes its producer put there.
  line.member("partitionKey", to_valid_utf8(record.partition_key()));
  line.member("approximateArrivalTimestamp", epoch_millis(record.arrival_time()));
  line.key("data").base64(record.data());
  if (failure) line.member("failure", to_valid_utf8(*failure));
  return line.end_object().take();
}

std::string position_text(const ShardInfo& shard, const Record& record) {
  // The length comes first, because sequence numbers are too long for a Number and text does not sort as they do.
  return fmt::format("{:03}-{}-{:07}-{}-{}", record.sequence_number().size(), record.sequence_number(),
                     record.sub_sequence_number(), shard.shard_id, stream_identity(shard));
}

}  // namespace tailrace::source
