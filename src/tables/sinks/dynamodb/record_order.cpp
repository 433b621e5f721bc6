#include "tables/sinks/dynamodb/record_order.hpp"

#include <tuple>

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"
#include "source/kinesis/shard.hpp"
#include "tables/sinks/record_origin.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::sinks {
namespace {

constexpr int64_t arrival_tolerance_millis = 1000;

/// The lowest bits of the number, six to a character. The alphabet is in the order of ASCII.
std::string packed(kinesis::HashKey number, size_t characters) {
  constexpr std::string_view alphabet = "-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";
  std::string text(characters, ' ');
  for (size_t at = characters; at-- > 0; number >>= 6) text[at] = alphabet[static_cast<size_t>(number & 63)];
  return text;
}

std::string packed_hash(kinesis::HashKey key) { return packed(key, 22); }

/// The length comes first, so that longer numbers sort later. Nine digits fit in five characters.
std::string packed_position(std::string_view sequence_number, uint64_t sub_sequence_number) {
  std::string text = packed(sequence_number.size(), 2);
  for (size_t at = 0; at < sequence_number.size(); at += 9)
    text += packed(parse_number<uint32_t>(sequence_number.substr(at, 9)).value_or(0), 5);
  return text + packed(sub_sequence_number, 6);
}

/// For the full form: as text that sorts as the numbers do, which are too long for a Number.
std::string hash_text(kinesis::HashKey key) { return fmt::format("{:032x}", key); }

kinesis::HashKey parse_hash_text(std::string_view text) {
  kinesis::HashKey key = 0;
  for (const char digit : text) key = (key << 4) | static_cast<uint8_t>(digit <= '9' ? digit - '0' : digit - 'a' + 10);
  return key;
}

RecordStamp stamp_without_range(std::string_view stream, std::string_view shard, std::string position, int64_t time) {
  return {std::move(position), time, short_digest(stream), short_digest(fmt::format("{} {}", shard, stream))};
}

RecordStamp stamp_in_full_form(const Item& origin) {
  using dynamodb::find_text;
  RecordStamp stamp = stamp_without_range(
      find_text(origin, origin.contains("streamId") ? "streamId" : "stream"), find_text(origin, "shardId"),
      packed_position(find_text(origin, "sequenceNumber"),
                      dynamodb::find_number<uint64_t>(origin, "subSequenceNumber").value_or(0)),
      dynamodb::find_number<int64_t>(origin, "approximateArrivalTimestamp").value_or(0));
  if (origin.contains("hashFrom")) {
    stamp.hash_from = packed_hash(parse_hash_text(find_text(origin, "hashFrom")));
    stamp.hash_to = packed_hash(parse_hash_text(find_text(origin, "hashTo")));
  } else if (const std::string key = find_text(origin, "partitionKey"); !key.empty()) {
    stamp.hash_from = stamp.hash_to = packed_hash(kinesis::hash_of(key));
  }
  return stamp;
}

// Each of these two is false for an item of the other form, since a comparison with a missing member is false.
//
// They rely on AND binding more tightly than OR. Some emulators take several times as long to parse an expression for
// each level of parentheses.

std::string is_newer_than_full_form(const SourceRecord& source, ItemCondition& condition) {
  const ShardInfo& shard = source.group->shard;
  const std::string_view key = source.record->partition_key();
  condition.names.insert(
      {{"#stream", shard.stream_id.empty() ? "stream" : "streamId"}, {"#time", "approximateArrivalTimestamp"}});
  condition.values.insert({{":stream", stream_identity(shard)},
                           {":shard", shard.shard_id},
                           {":position", position_text(shard, *source.record)}});
  std::string same_lineage = "#k.#stream = :stream AND #k.#shardId = :shard";
  if (const std::optional<kinesis::HashRange>& range = source.group->hash_range) {
    const std::string or_close_and = " OR #k.#stream = :stream AND #k.#time >= :earliest AND #k.#time <= :latest AND ";
    same_lineage += or_close_and + "#k.#hashFrom <= :hashTo AND #k.#hashTo >= :hashFrom";
    condition.values.insert({{":hashFrom", hash_text(range->first)}, {":hashTo", hash_text(range->last)}});
    if (!key.empty() && range->contains(kinesis::hash_of(key))) {
      same_lineage += or_close_and + "attribute_not_exists(#k.#hashFrom) AND #k.#partitionKey = :key";
      condition.values.emplace(":key", std::string(key));
    }
  }
  return fmt::format(
      "({0}) AND #k.#position < :position OR "
      "NOT ({0}) AND (#k.#time < :time OR #k.#time = :time AND #k.#position < :position)",
      same_lineage);
}

std::string is_newer_than_compact_form(const RecordStamp& stamp, ItemCondition& condition) {
  condition.values.insert({{":p", stamp.position}, {":s", stamp.stream}, {":h", stamp.shard}});
  std::string same_lineage = "#k.#h = :h";
  if (!stamp.hash_from.empty()) {
    condition.values.insert({{":f", stamp.hash_from}, {":l", stamp.hash_to}});
    same_lineage += " OR #k.#s = :s AND #k.#t >= :earliest AND #k.#t <= :latest AND #k.#f <= :l AND #k.#l >= :f";
  }
  return fmt::format(
      "({0}) AND #k.#p < :p OR "
      "NOT ({0}) AND (#k.#t < :time OR #k.#t = :time AND #k.#p < :p OR #k.#t = :time AND #k.#p = :p AND #k.#h < :h)",
      same_lineage);
}

}  // namespace

std::string short_digest(std::string_view text) { return packed(static_cast<uint64_t>(keys::murmur3_token(text)), 8); }

RecordStamp RecordStamp::of(const SourceRecord& source) {
  const Record& record = *source.record;
  RecordStamp stamp = stamp_without_range(
      stream_identity(source.group->shard), source.group->shard.shard_id,
      packed_position(record.sequence_number(), static_cast<uint64_t>(record.sub_sequence_number())),
      sinks::arrival_millis(*source.group, record));
  if (const std::optional<kinesis::HashRange>& range = source.group->hash_range) {
    stamp.hash_from = packed_hash(range->first);
    stamp.hash_to = packed_hash(range->last);
  }
  return stamp;
}

std::optional<RecordStamp> RecordStamp::stored_in(const Item& origin) {
  using dynamodb::find_text;
  if (origin.contains("position")) return stamp_in_full_form(origin);
  if (!origin.contains("p")) return std::nullopt;
  return RecordStamp{find_text(origin, "p"), dynamodb::find_number<int64_t>(origin, "t").value_or(0),
                     find_text(origin, "s"), find_text(origin, "h"),
                     find_text(origin, "f"), find_text(origin, "l")};
}

Item RecordStamp::members() const {
  Item members{{"p", position}, {"t", arrival_millis}, {"s", stream}, {"h", shard}};
  if (!hash_from.empty()) members.insert({{"f", hash_from}, {"l", hash_to}});
  return members;
}

bool RecordStamp::is_newer_than(const RecordStamp& other) const {
  const bool ranges_overlap =
      !hash_from.empty() && !other.hash_from.empty() && other.hash_from <= hash_to && other.hash_to >= hash_from;
  const bool is_close = other.arrival_millis >= arrival_millis - arrival_tolerance_millis &&
                        other.arrival_millis <= arrival_millis + arrival_tolerance_millis;
  if (shard == other.shard || (stream == other.stream && is_close && ranges_overlap)) return position > other.position;
  return std::tie(arrival_millis, position, shard) > std::tie(other.arrival_millis, other.position, other.shard);
}

Item origin_members(const SourceRecord& source, OriginForm form, bool is_ordered) {
  if (form == OriginForm::compact) return is_ordered ? RecordStamp::of(source).members() : Item();
  const RecordGroup& group = *source.group;
  Item origin = origin_of(group, *source.record);
  if (!group.shard.stream_id.empty()) origin.emplace("streamId", group.shard.stream_id);
  if (!is_ordered) return origin;
  origin.emplace("position", position_text(group.shard, *source.record));
  if (const std::optional<kinesis::HashRange>& range = group.hash_range)
    origin.insert({{"hashFrom", hash_text(range->first)}, {"hashTo", hash_text(range->last)}});
  return origin;
}

ItemCondition is_newer_than_stored(const SourceRecord& source, const std::string& sources_digest) {
  const RecordStamp stamp = RecordStamp::of(source);
  ItemCondition condition{.names = {{"#k", origin_attribute}, {"#sources", sources_member}},
                          .values = {{":time", stamp.arrival_millis},
                                     {":earliest", stamp.arrival_millis - arrival_tolerance_millis},
                                     {":latest", stamp.arrival_millis + arrival_tolerance_millis},
                                     {":sources", sources_digest}}};
  condition.expression = "attribute_not_exists(#k.#position) AND attribute_not_exists(#k.#p) OR ";
  condition.expression += is_newer_than_full_form(source, condition) + " OR ";
  condition.expression += is_newer_than_compact_form(stamp, condition);
  if (!sources_digest.empty()) {
    condition.expression +=
        " OR (#k.#position = :position OR #k.#p = :p AND #k.#h = :h) AND NOT (#k.#sources = :sources)";
  }
  return condition;
}

}  // namespace tailrace::sinks
