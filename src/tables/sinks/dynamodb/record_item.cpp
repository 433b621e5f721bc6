#include "tables/sinks/dynamodb/record_item.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/dynamodb/item_size.hpp"
#include "base/require.hpp"
#include "base/text.hpp"
#include "source/kinesis/shard.hpp"
#include "tables/sinks/record_origin.hpp"

namespace tailrace::sinks {
namespace {

constexpr std::string_view by_position = "@position";

constexpr int64_t arrival_tolerance_millis = 1000;

/// As text that sorts as the numbers do, which are too long for a Number.
std::string hash_text(kinesis::HashKey key) { return fmt::format("{:032x}", key); }

// Sequence numbers order the records of one shard. Between two shards that are open together they mean nothing, and one
// key can be in both: on a stream in AUTO mode, with explicit hash keys, or inside an aggregate. There the arrival time
// decides. But that is approximate, and could put a child shard's first records before its parent's last. So records
// that arrive close together go by sequence number if their shards' hash ranges overlap: then one shard descends from
// the other, and has the greater numbers. That holds whichever way the stream spreads its records.
//
// An item that does not state its shard's range is taken to come from a shard that holds its partition key.
ItemCondition is_newer_than_stored(const RecordGroup& group, const Record& record) {
  const ShardInfo& shard = group.shard;
  const int64_t time = arrival_millis(group, record);
  ItemCondition condition{.expression = "",
                          .names = {{"#k", origin_attribute},
                                    {"#stream", shard.stream_id.empty() ? "stream" : "streamId"},
                                    {"#time", "approximateArrivalTimestamp"}},
                          .values = {{":stream", stream_identity(shard)},
                                     {":shard", shard.shard_id},
                                     {":position", position_text(shard, record)},
                                     {":time", time}}};
  std::string same_lineage = "#k.#shardId = :shard";
  if (const std::optional<kinesis::HashRange>& range = group.hash_range) {
    std::string overlaps = "#k.#hashFrom <= :hashTo AND #k.#hashTo >= :hashFrom";
    condition.values.insert({{":hashFrom", hash_text(range->first)},
                             {":hashTo", hash_text(range->last)},
                             {":earliest", time - arrival_tolerance_millis},
                             {":latest", time + arrival_tolerance_millis}});
    if (!record.partition_key().empty() && range->contains(kinesis::hash_of(record.partition_key()))) {
      overlaps += " OR (attribute_not_exists(#k.#hashFrom) AND #k.#partitionKey = :key)";
      condition.values.emplace(":key", std::string(record.partition_key()));
    }
    same_lineage += fmt::format(" OR (#k.#time >= :earliest AND #k.#time <= :latest AND ({}))", overlaps);
  }
  condition.expression = fmt::format(
      "attribute_not_exists(#k.#position) OR ({0} AND #k.#position < :position) OR "
      "(NOT ({0}) AND (#k.#time < :time OR (#k.#time = :time AND #k.#position < :position)))",
      fmt::format("#k.#stream = :stream AND ({})", same_lineage));
  return condition;
}

std::string built_in_value(std::string_view source, const RecordGroup& group, const Record& record) {
  if (source == by_position) return position_text(group.shard, record);
  if (source == "@shardId") return group.shard.shard_id;
  if (source == "@arrivalTime") return std::to_string(arrival_millis(group, record));
  if (record.partition_key().empty()) {
    throw Error(Errc::invalid_argument, "it has no partition key, as a stream in AUTO mode allows",
                "take the key from a field");
  }
  return std::string(record.partition_key());
}

/// Moves out the fields whose names the sink or the item store uses itself.
Item take_reserved(Item& item, Alterations& alterations) {
  Item reserved;
  for (auto field = item.begin(); field != item.end();) {
    const auto current = field++;
    if (current->first != origin_attribute && !current->first.starts_with(items::manifest_attribute)) continue;
    alterations.push_back(printable(
        fmt::format("the field '{:.100}' has a reserved name, and is stored in _kinesis.displaced", current->first)));
    reserved.insert(item.extract(current));
  }
  return reserved;
}

/// `text` is missing for a value that no key could hold.
AttributeValue as_key(const std::optional<std::string>& text, std::string_view type, std::string_view name,
                      std::string_view source) {
  if (text && type == "S") return *text;
  if (text && type == "B") return AttributeValue::Binary{*text};
  if (text && dynamodb::parse_decimal(*text)) return AttributeValue::Number{*text};
  throw Error(Errc::invalid_argument, fmt::format("its {} cannot be the key '{}' of type {}", source, name, type));
}

}  // namespace

void check_key_sources(const KeySources& sources, const items::TableShape& shape) {
  for (const auto& [name, source] : sources) {
    require_valid(name == shape.keys().partition_key || name == shape.last_key(),
                  fmt::format("'{}' is not a key of the table", name),
                  fmt::format("its partition key is '{}'", shape.keys().partition_key));
    require_valid(!source.starts_with('@') || std::ranges::contains(built_in_sources, source),
                  fmt::format("a key cannot come from '{}'", source),
                  "name a field, or @position, @partitionKey, @shardId or @arrivalTime");
    const bool is_text = source == by_position || source == "@shardId";
    require_valid(!is_text || shape.description.key_types.at(name) != "N",
                  fmt::format("the key '{}' is a number, and {} is not", name, source));
  }
}

ItemEncoder::ItemEncoder(const KeySources& sources, std::shared_ptr<const items::TableShape> shape)
    : shape_(std::move(shape)) {
  for (const std::string& name : {shape_->keys().partition_key, shape_->keys().sort_key}) {
    if (name.empty()) continue;
    const auto listed = sources.find(name);
    Key& key = keys_.emplace_back(name, listed != sources.end() ? listed->second : name, listed != sources.end());
    // Only a whole path will do. An item replaces its whole row, so `customer.id` must not stand in for an absent `id`.
    if (!key.is_listed || !key.source.starts_with('@')) key.slot = finder_.add_column_slot(name, key.source);
  }
}

std::string_view ItemEncoder::Key::source_for(const keys::Row* object) const {
  return object != nullptr || is_listed ? std::string_view(source) : by_position;
}

const keys::Row* ItemEncoder::parse(std::string_view data, Alterations& alterations) {
  try {
    parse_object(parser_, data, row_, alterations);
    return &row_;
  } catch (const Error& error) {
    // A damaged object must not replace its row as bytes, nor hide under its position unless that was asked for.
    const bool is_by_position = std::ranges::contains(keys_, by_position, &Key::source);
    if (error.code() == Errc::limit_exceeded || (begins_as_object(data) && !is_by_position))
      throw Error(error.code(), error.cause());
    return nullptr;
  }
}

std::span<const keys::Field* const> ItemEncoder::find_key_fields(const keys::Row* object) {
  if (object == nullptr) return {};
  try {
    return finder_.find_in(*object);
  } catch (const Error& error) {
    throw Error(error.code(), error.cause(), "name one with --key NAME=FIELD");
  }
}

Item ItemEncoder::key_of(const SourceRecord& source, const keys::Row* object) {
  const std::span<const keys::Field* const> fields = find_key_fields(object);
  Item values;
  for (const Key& key : keys_) {
    const std::string_view from = key.source_for(object);
    std::optional<std::string> text;
    if (!key.slot || from == by_position) {
      text = built_in_value(from, *source.group, *source.record);
    } else if (object == nullptr) {
      throw Error(Errc::invalid_argument, fmt::format("it is not a JSON object, so it has no '{}'", from));
    } else if (finder_.found(*key.slot)) {
      const keys::Field& field = *fields[*key.slot];
      if (field.form == keys::Field::Form::number || field.form == keys::Field::Form::string) text = field.text;
    } else {
      throw Error(Errc::invalid_argument, fmt::format("it has no field '{}'", from),
                  fmt::format("name the field with --key {0}=FIELD, or give each record a row of its own with "
                              "--key {0}=@position",
                              key.name));
    }
    values[key.name] = as_key(text, shape_->description.key_types.at(key.name), key.name, from);
  }
  return shape_->key_of(values);
}

RecordItem ItemEncoder::encode(const SourceRecord& source) {
  const RecordGroup& group = *source.group;
  const Record& record = *source.record;
  RecordItem result;
  const keys::Row* object = parse(record.data(), result.alterations);
  Item key = key_of(source, object);
  if (object != nullptr) {
    result.item = attributes_of(*object, result.alterations);
  } else {
    const char* name = shape_->description.key_types.contains("data") ? "_data" : "data";
    result.item.emplace(name, AttributeValue::Binary{std::string(record.data())});
  }

  Item origin = origin_of(group, record);
  if (!group.shard.stream_id.empty()) origin.emplace("streamId", group.shard.stream_id);
  if (auto unnamed = result.item.extract("")) {
    origin.emplace("unnamed", std::move(unnamed.mapped()));
    result.alterations.emplace_back("a field has an empty name, and is stored in _kinesis.unnamed");
  }
  Item displaced = take_reserved(result.item, result.alterations);
  for (auto& [name, value] : key) {
    auto field = result.item.extract(name);
    if (field && field.mapped() != value) displaced.insert(std::move(field));
    result.item.emplace(name, std::move(value));
  }
  if (!displaced.empty()) origin.emplace("displaced", std::move(displaced));

  // No other record can have a key that holds this one's position, so such a write needs no condition.
  if (!std::ranges::contains(keys_, by_position, [&](const Key& each) { return each.source_for(object); })) {
    origin.emplace("position", position_text(group.shard, record));
    if (const std::optional<kinesis::HashRange>& range = group.hash_range)
      origin.insert({{"hashFrom", hash_text(range->first)}, {"hashTo", hash_text(range->last)}});
    result.is_newer = is_newer_than_stored(group, record);
  }
  result.item.emplace(origin_attribute, std::move(origin));
  result.bytes = dynamodb::item_size(result.item);
  return result;
}

}  // namespace tailrace::sinks
