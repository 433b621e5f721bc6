#include "sinks/record_item.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "dynamodb/item_size.hpp"
#include "items/plain_json.hpp"
#include "support/text.hpp"

namespace tailrace::sinks {
namespace {

constexpr std::string_view by_position = "@position";

// Sequence numbers order the records of one shard, and between shards the arrival time does. But that is approximate,
// and could put a child shard's first records before its parent's last. So the records of one partition key that arrive
// close together go by sequence number too, which is greater in a child.
constexpr int64_t arrival_doubt_millis = 1000;
constexpr std::string_view same_sequence =
    "#k.#stream = :stream AND (#k.#shardId = :shard OR "
    "(#k.#partitionKey = :key AND #k.#time >= :earliest AND #k.#time <= :latest))";
constexpr std::string_view is_newer =
    "attribute_not_exists(#k.#position) OR ({0} AND #k.#position < :position) OR "
    "(NOT ({0}) AND (#k.#time < :time OR (#k.#time = :time AND #k.#position < :position)))";

int64_t arrival_millis(const Record& record) {
  return std::chrono::floor<std::chrono::milliseconds>(record.arrival_time()).time_since_epoch().count();
}

/// Streams in two accounts can have the same name, and so can one that was deleted and its successor.
const std::string& stream_identity(const ShardInfo& shard) {
  return shard.stream_id.empty() ? shard.stream : shard.stream_id;
}

std::optional<Item> parse_object(std::string_view data) {
  if (!data.contains('{')) return std::nullopt;
  try {
    return items::parse_item(data, items::JsonStyle::plain);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool can_be_item(const Item& fields) {
  const auto is_reserved = [](const auto& field) {
    return field.first == origin_attribute || field.first.starts_with(items::manifest_attribute);
  };
  try {
    dynamodb::item_size(fields);
  } catch (const Error&) {
    return false;
  }
  return std::ranges::none_of(fields, is_reserved);
}

const AttributeValue* find_field(const Item& fields, std::string_view path) {
  if (const auto whole = fields.find(path); whole != fields.end()) return &whole->second;
  const size_t dot = path.find('.');
  const auto outer = dot == std::string_view::npos ? fields.end() : fields.find(path.substr(0, dot));
  const Item* inner = outer == fields.end() ? nullptr : outer->second.get_if<Item>();
  return inner == nullptr ? nullptr : find_field(*inner, path.substr(dot + 1));
}

AttributeValue value_from(std::string_view source, const ShardInfo& shard, const Record& record,
                          const std::optional<Item>& fields) {
  if (source == by_position) return position_text(shard, record);
  if (source == "@partitionKey") return std::string(record.partition_key());
  if (source == "@shardId") return shard.shard_id;
  if (source == "@arrivalTime") return arrival_millis(record);
  if (!fields) throw Error(Errc::invalid_argument, fmt::format("it is not a JSON object, so it has no '{}'", source));
  const AttributeValue* field = find_field(*fields, source);
  if (field == nullptr) throw Error(Errc::invalid_argument, fmt::format("it has no field '{}'", source));
  return *field;
}

AttributeValue as_key(const AttributeValue& value, std::string_view type, std::string_view name,
                      std::string_view source) {
  const auto* number = value.get_if<AttributeValue::Number>();
  const std::string* text = number != nullptr ? &number->text : value.get_if<std::string>();
  if (text != nullptr && type == "S") return *text;
  if (text != nullptr && type == "B") return AttributeValue::Binary{*text};
  if (text != nullptr && dynamodb::parse_decimal(*text)) return AttributeValue::Number{*text};
  throw Error(Errc::invalid_argument, fmt::format("its {} cannot be the key '{}' of type {}", source, name, type));
}

}  // namespace

void check_key_sources(const KeySources& sources, const items::TableShape& shape) {
  for (const auto& [name, source] : sources) {
    if (name != shape.keys().partition_key && name != shape.last_key()) {
      throw Error(Errc::invalid_argument, fmt::format("'{}' is not a key of the table", name),
                  fmt::format("its partition key is '{}'", shape.keys().partition_key));
    }
    if (source.starts_with('@') && !std::ranges::contains(built_in_sources, source)) {
      throw Error(Errc::invalid_argument, fmt::format("a key cannot come from '{}'", source),
                  "name a field, or @position, @partitionKey, @shardId or @arrivalTime");
    }
    if ((source == by_position || source == "@shardId") && shape.description.key_types.at(name) == "N") {
      throw Error(Errc::invalid_argument, fmt::format("the key '{}' is a number, and {} is not", name, source));
    }
  }
}

std::string position_text(const ShardInfo& shard, const Record& record) {
  // The length comes first, because sequence numbers are too long for a Number and text does not sort as they do.
  return fmt::format("{:03}-{}-{:07}-{}-{}", record.sequence_number().size(), record.sequence_number(),
                     record.sub_sequence_number(), shard.shard_id, stream_identity(shard));
}

Item origin_of(const ShardInfo& shard, const Record& record) {
  return {{"stream", shard.stream},
          {"shardId", shard.shard_id},
          {"sequenceNumber", std::string(record.sequence_number())},
          {"subSequenceNumber", record.sub_sequence_number()},
          {"partitionKey", std::string(record.partition_key())},
          {"approximateArrivalTimestamp", arrival_millis(record)}};
}

RecordItem to_item(const ShardInfo& shard, const Record& record, const KeySources& sources,
                   const items::TableShape& shape) {
  std::optional<Item> fields = parse_object(record.data());
  Item key;
  bool unique = false;
  for (const std::string& name : {shape.keys().partition_key, shape.last_key()}) {
    const auto listed = sources.find(name);
    const std::string_view unlisted = fields && fields->contains(name) ? std::string_view(name) : by_position;
    const std::string_view source = listed != sources.end() ? std::string_view(listed->second) : unlisted;
    key[name] = as_key(value_from(source, shard, record, fields), shape.description.key_types.at(name), name, source);
    unique |= source == by_position;
  }
  shape.key_of(key);

  RecordItem result;
  if (fields && can_be_item(*fields)) {
    result.item = std::move(*fields);
  } else {
    const char* name = shape.description.key_types.contains("data") ? "_data" : "data";
    result.item.emplace(name, AttributeValue::Binary{std::string(record.data())});
  }
  Item origin = origin_of(shard, record);
  if (!shard.stream_id.empty()) origin.emplace("streamId", shard.stream_id);
  Item displaced;
  for (auto& [name, value] : key) {
    auto field = result.item.extract(name);
    if (field && field.mapped() != value) displaced.insert(std::move(field));
    result.item.emplace(name, std::move(value));
  }
  if (!displaced.empty()) origin.emplace("displaced", std::move(displaced));

  if (!unique) {
    origin.emplace("position", position_text(shard, record));
    result.is_newer = {.expression = fmt::format(is_newer, same_sequence),
                       .names = {{"#k", origin_attribute},
                                 {"#stream", shard.stream_id.empty() ? "stream" : "streamId"},
                                 {"#time", "approximateArrivalTimestamp"}},
                       .values = {{":stream", stream_identity(shard)},
                                  {":shard", shard.shard_id},
                                  {":key", origin.at("partitionKey")},
                                  {":position", origin.at("position")},
                                  {":time", arrival_millis(record)},
                                  {":earliest", arrival_millis(record) - arrival_doubt_millis},
                                  {":latest", arrival_millis(record) + arrival_doubt_millis}}};
  }
  result.item.emplace(origin_attribute, std::move(origin));
  result.bytes = dynamodb::item_size(result.item);
  return result;
}

}  // namespace tailrace::sinks
