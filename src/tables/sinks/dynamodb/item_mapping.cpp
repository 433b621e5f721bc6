#include "tables/sinks/dynamodb/item_mapping.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "aws/dynamodb/item_json.hpp"
#include "aws/dynamodb/item_size.hpp"
#include "base/require.hpp"
#include "base/text.hpp"
#include "tables/sinks/dynamodb/record_order.hpp"
#include "tables/write_shards/rule.hpp"

namespace tailrace::sinks {
namespace {

bool is_partition_key(const dynamodb::TableDescription& table, std::string_view attribute) {
  const auto has_it = [&](const dynamodb::IndexDescription& index) { return index.keys.partition_key == attribute; };
  return table.keys.partition_key == attribute || std::ranges::any_of(table.indexes, has_it);
}

/// DynamoDB ignores a TTL that is text, and takes milliseconds for a time that is thousands of years away.
void make_epoch_seconds(ItemMapping::Target& ttl) {
  ValueSource& source = ttl.source;
  if (source.literals == std::vector<std::string>(2)) source.literals.clear();  // `{time}` means no more than `time`.
  const bool is_time = !source.is_template() && (!source.terms.front().is_built_in || source.uses(arrival_source));
  require_valid(is_time && source.terms.front().format.value_or(TimeFormat::seconds) == TimeFormat::seconds &&
                    (ttl.key_type.empty() || ttl.key_type == "N"),
                fmt::format("'{}' is the table's TTL, a Number of epoch seconds, and cannot come from '{}'", ttl.name,
                            source.text),
                "name a field or @arrivalTime, alone or with a time to add, as in @arrivalTime+30d");
  source.terms.front().format = TimeFormat::seconds;
}

}  // namespace

void check_sink_options(const DynamoDbSinkOptions& options) {
  write_shards::check_writers_sharding(options.sharding);
  for (const auto* sources : {&options.keys, &options.attributes}) {
    for (const auto& [name, source] : *sources) {
      require_valid(
          !name.empty() && is_utf8(name) && name != origin_attribute && !name.starts_with(items::manifest_attribute),
          fmt::format("the attribute name '{}' is reserved or invalid", to_valid_utf8(name)));
      require_valid(!ValueSource::parse(source).uses(data_source), "an attribute cannot come from '@data'",
                    "the item has the whole record as it is");
      require_valid(!options.keys.contains(name) || !options.attributes.contains(name),
                    fmt::format("'{}' has a source both as a key and as an attribute", name));
    }
  }
}

std::optional<Error> invalid_index_key(const Item& item, const dynamodb::TableDescription& table) {
  for (const dynamodb::IndexDescription& index : table.indexes) {
    for (const std::string& name : index.key_names) {
      const size_t max_bytes = name == index.keys.sort_key ? 1024 : 2048;
      const auto found = item.find(name);
      if (found == item.end()) continue;
      const std::string& type = table.key_types.at(name);
      const auto what = [&] { return fmt::format("'{}' is a key of the index '{}'", name, index.name); };
      if (dynamodb::type_of(found->second) != type) {
        return Error(
            Errc::invalid_argument,
            fmt::format("{}, and has the type {} in place of {}", what(), dynamodb::type_of(found->second), type),
            fmt::format("to convert it, give --attribute {0}={0}", name));
      }
      if (const std::string* bytes = items::raw_bytes(found->second); bytes != nullptr && bytes->size() > max_bytes)
        return Error(Errc::invalid_argument, fmt::format("{}, and takes more than {} bytes", what(), max_bytes));
    }
  }
  return std::nullopt;
}

std::optional<AttributeValue> key_of_type(std::string_view text, std::string_view type) {
  if (type == "S") return std::string(text);
  if (type == "B") return AttributeValue::Binary{std::string(text)};
  if (dynamodb::parse_decimal(text)) return AttributeValue::Number{std::string(text)};
  return std::nullopt;
}

std::string name_without_shard(const std::string& key) {
  constexpr std::string_view ending = "_shard";
  const std::string bare = key.substr(0, key.find_last_not_of('_') + 1);
  return bare.ends_with(ending) && bare != ending ? bare.substr(0, bare.size() - ending.size()) : key;
}

WriteSharding sharding_of_attribute(WriteSharding given, const dynamodb::TableDescription& table,
                                    const std::string& usual_key) {
  if (given.column == WriteSharding().column && !is_partition_key(table, given.column)) given.column = usual_key;
  require_valid(given.shards == 0 || (is_partition_key(table, given.column) && table.key_types.at(given.column) == "S"),
                fmt::format("the attribute '{}' cannot hold a write shard", given.column),
                "the shard is appended to a partition key of type String, of the table or of a global index");
  return given;
}

ItemMapping::ItemMapping(const DynamoDbSinkOptions& options, items::TableShape table)
    : shape(std::move(table)),
      sharding(sharding_of_attribute(options.sharding, shape.description, shape.keys().partition_key)),
      merges(options.merge),
      origin(options.origin) {
  add_target(shape.keys().partition_key, options);
  add_target(shape.last_key(), options);
  for (const std::string& name : options.keys | std::views::keys) {
    require_valid(find(name) != nullptr, fmt::format("'{}' is not a key of the table", name),
                  fmt::format("its partition key is '{}'; fill any other attribute with --attribute",
                              shape.keys().partition_key));
  }
  for (const std::string& name : options.attributes | std::views::keys) add_target(name, options);
  if (sharding.shards > 0) {
    add_target(sharding.column, options);
    check_sharded_target();
  }
  for (const std::string& name : options.time_units.columns | std::views::keys) {
    const Target* target = find(name);
    require_valid(target != nullptr && target->source.reads_a_time(),
                  fmt::format("the attribute '{}' is given a time unit, but has no source that reads a time", name));
  }
  std::string sources;
  for (const Target& target : targets) {
    if (target.is_table_key) continue;
    sources += fmt::format("{}={} {} {}\n", target.name, target.source.text, target.is_ttl,
                           target.time_unit.value_or(0ns).count());
  }
  if (!sources.empty()) sources_digest = short_digest(sources);
}

const ItemMapping::Target* ItemMapping::find(std::string_view name) const {
  const auto found = std::ranges::find(targets, name, &Target::name);
  return found == targets.end() ? nullptr : &*found;
}

void ItemMapping::add_target(const std::string& name, const DynamoDbSinkOptions& options) {
  if (find(name) != nullptr) return;
  const auto& listed = options.keys.contains(name) ? options.keys : options.attributes;
  Target target{.name = name,
                .source = ValueSource::field(name),
                .is_listed = listed.contains(name),
                .is_table_key = name == shape.keys().partition_key || name == shape.last_key(),
                .time_unit = options.time_units.all};
  if (is_sharded(target)) target.source = ValueSource::field(name_without_shard(name));
  if (target.is_listed) target.source = ValueSource::parse(listed.at(name));
  if (shape.description.key_types.contains(name)) target.key_type = shape.description.key_types.at(name);
  if (options.time_units.columns.contains(name)) target.time_unit = options.time_units.columns.at(name);
  require_valid(!target.time_unit || target.time_unit->count() > 0, "a time unit must be above 0");
  target.is_ttl = name == shape.ttl && options.attributes.contains(name);
  if (target.is_ttl) make_epoch_seconds(target);
  const bool is_text = target.source.uses(position_source) || target.source.uses("@shardId");
  require_valid(!is_text || target.key_type != "N",
                fmt::format("the key '{}' is a number, and {} is not", name, target.source.text));
  targets.push_back(std::move(target));
}

void ItemMapping::check_sharded_target() const {
  const Target& target = *find(sharding.column);
  const std::string& from = sharding.calculated_from;
  require_valid(from != target.name && !(target.source.is_plain() && from == target.source.text),
                fmt::format("a shard calculated from '{}' would spread nothing, as that is the partition key", from),
                "choose a value that differs within a key, such as the sort key");
  require_valid(!merges || !sharding.random || !target.is_table_key,
                "random shards would scatter the records that are to be merged into one row",
                "give --shard-by the sort key");
}

}  // namespace tailrace::sinks
