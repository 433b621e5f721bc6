#include "tables/sinks/dynamodb/sharding_tags.hpp"

#include <fmt/format.h>

#include "aws/dynamodb/item_size.hpp"
#include "base/require.hpp"
#include "base/text.hpp"
#include "tables/write_shards/label.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::sinks {
namespace {

/// A table has at most 50 tags, so more pages than this mean a server that never ends its list.
constexpr int max_tag_pages = 100;

std::string tag_name(std::string_view attribute, std::string_view prefix) {
  return fmt::format("{}/{}/{}", write_shards::sharding_label, write_shards::escape_name(attribute),
                     write_shards::escape_name(prefix));
}

std::string_view prefix_of(const ValueSource& source) {
  return source.is_template() ? std::string_view(source.literals.front()) : std::string_view();
}

/// A table is in use while another change to its tags is under way.
bool is_worth_retrying(const Error& error) {
  return aws::is_transient(error) || error.service_code() == "ResourceInUseException";
}

JsonWriter begin_tag_request(std::string_view arn) {
  JsonWriter request;
  request.begin_object().member("ResourceArn", arn);
  return request;
}

/// Returns whether the table records the mapping's own shards.
bool require_tags_agree(const ShardingTags& tags, const ItemMapping& mapping) {
  bool is_recorded = false;
  for (const ItemMapping::Target& target : mapping.targets) {
    // A reader goes by the longest prefix that has a tag. A key with shards gets its own, and one without has none.
    const std::string_view prefix = prefix_of(target.source);
    const std::optional<WriteSharding> recorded =
        mapping.is_sharded(target) ? tags.for_prefix(target.name, prefix) : tags.for_value(target.name, prefix);
    if (!recorded) continue;
    write_shards::require_as_recorded(tags.table_name(), *recorded, mapping.sharding);
    is_recorded = true;
  }
  return is_recorded;
}

/// Returns whether it was allowed to.
Task<bool> record_sharding(dynamodb::Table& table, const ItemMapping& mapping, const Logger& log) {
  const WriteSharding& sharding = mapping.sharding;
  const std::string& arn = mapping.shape.description.arn;
  const std::string name = tag_name(sharding.column, prefix_of(mapping.find(sharding.column)->source));
  const std::string value = write_shards::sharding_text(sharding);
  JsonWriter request = begin_tag_request(arn);
  request.key("Tags").begin_array().begin_object().member("Key", name).member("Value", value).end_object().end_array();
  const Result<aws::Reply> tagged = co_await attempt(table.send("TagResource", std::move(request)));
  if (tagged) {
    log.info("table '{}' now records that it is written with {}", table.name(), write_shards::sharding_flags(sharding));
    co_return true;
  }
  if (is_worth_retrying(tagged.error())) throw Error(tagged.error());
  log.warning(
      "the write shards could not be recorded with the table, so others cannot check theirs: {}; have its owner run: "
      "aws dynamodb tag-resource --resource-arn {} --tags {}",
      tagged.error().what(), shell_word(arn), shell_word(fmt::format("Key={},Value=\"{}\"", name, value)));
  co_return false;
}

}  // namespace

uint32_t shard_of_text(std::string_view text, const WriteSharding& sharding, const dynamodb::TableDescription& table) {
  // Only the table's own keys count. An index can come and go, and that must not move items to other shards.
  const std::string& from = sharding.calculated_from;
  const bool is_key = !from.empty() && (from == table.keys.partition_key || from == table.keys.sort_key);
  const bool is_number = is_key && table.key_types.at(from) == "N";
  const std::optional<Decimal> number = is_number ? dynamodb::parse_decimal(text) : std::nullopt;
  return keys::calculated_shard(number ? number->plain_text() : std::string(text), sharding.shards);
}

Task<ShardingTags> ShardingTags::read(dynamodb::Table& table, std::string arn) {
  ShardingTags tags;
  tags.table_ = fmt::format("'{}'", table.name());
  std::string token;
  for (int page = 0; page < max_tag_pages; ++page) {
    JsonWriter request = begin_tag_request(arn);
    if (!token.empty()) request.member("NextToken", token);
    const aws::Reply reply = co_await table.send("ListTagsOfResource", std::move(request));
    const JsonDocument body(reply.http.body);
    for (const Json& tag : body["Tags"].elements()) tags.tags_.emplace(tag["Key"].text(), tag["Value"].text_or(""));
    token = body["NextToken"].text_or("");
    if (token.empty()) co_return tags;
  }
  throw Error(Errc::corrupt_data, fmt::format("the list of the tags of table '{}' does not end", table.name()));
}

std::optional<WriteSharding> ShardingTags::for_prefix(std::string_view attribute, std::string_view prefix) const {
  const auto tag = tags_.find(tag_name(attribute, prefix));
  if (tag == tags_.end()) return std::nullopt;
  std::optional<WriteSharding> sharding = write_shards::parse_sharding(tag->second);
  require_valid(sharding && sharding->column == attribute,
                fmt::format("table {} records its write shards as '{:.200}', which is not understood", table_,
                            printable(tag->second)),
                "write the tag as 'shards=N column=NAME from=NAME', or use a later release");
  return sharding;
}

std::optional<WriteSharding> ShardingTags::for_value(std::string_view attribute, std::string_view value) const {
  constexpr size_t max_tag_name = 128;
  for (value = value.substr(0, max_tag_name);; value.remove_suffix(1)) {
    std::optional<WriteSharding> sharding = for_prefix(attribute, value);
    if (sharding || value.empty()) return sharding;
  }
}

Task<bool> check_and_record_sharding(dynamodb::Table table, std::shared_ptr<const ItemMapping> mapping, Logger log) {
  const bool has_shards = mapping->sharding.shards > 0;
  const Result<ShardingTags> tags = co_await attempt(ShardingTags::read(table, mapping->shape.description.arn));
  if (tags) {
    if (require_tags_agree(*tags, *mapping) || !has_shards) co_return has_shards;
    co_return co_await record_sharding(table, *mapping, log);
  }
  if (has_shards && is_worth_retrying(tags.error())) throw Error(tags.error());
  // A tag that cannot be read could already hold other shards, so it must not be overwritten.
  const bool may_pass = is_worth_retrying(tags.error());
  if (has_shards || may_pass || tags.error().code() == Errc::access_denied) {
    log.warning("the sink cannot check whether table '{}' is written with other write shards: {}", table.name(),
                tags.error().what());
  }
  co_return may_pass;
}

}  // namespace tailrace::sinks
