#include "tables/sinks/dynamodb/item_warnings.hpp"

#include <utility>

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"

namespace tailrace::sinks {
namespace {

constexpr size_t max_logged_warnings = 20;

/// Whether the item has a TTL that DynamoDB ignores, or that as seconds lies after the year 9999.
bool has_ineffective_ttl(const Item& item, const std::string& ttl) {
  const auto found = item.find(ttl);
  if (found == item.end() || found->second == AttributeValue()) return false;
  constexpr double year_10000 = 253'402'300'800;
  return dynamodb::find_number<double>(item, ttl).value_or(year_10000) >= year_10000;
}

}  // namespace

void ItemWarnings::about_unseen_fields(const ItemMapping& mapping, const keys::SeenFields& seen_fields) {
  if (std::exchange(has_looked_for_fields_, true)) return;
  for (const ItemMapping::Target& target : mapping.targets) {
    if (target.is_table_key || !target.is_listed) continue;
    for (const std::string& field : target.source.expected_fields()) {
      if (seen_fields.of(field).present) continue;
      log_.warning(
          "no record so far has had '{0}', which is named for the attribute '{1}'; correct it, or if it is that rare, "
          "name it as '{0}?'",
          field, target.name);
    }
  }
}

void ItemWarnings::about_values(const RecordItem& row, const std::string& ttl) {
  for (const std::string& alteration : row.alterations) warn_once(alteration);
  // It is not converted unasked, since that would have DynamoDB delete rows on a guess.
  if (!has_ineffective_ttl(row.item, ttl)) return;
  warn_once(fmt::format(
      "the TTL '{0}' is not epoch seconds, so the item never expires; to convert it, give --attribute {0}={0}", ttl));
}

void ItemWarnings::warn_once(const std::string& what) {
  if (logged_.size() < max_logged_warnings && logged_.insert(what).second)
    log_.warning("in a record for table '{}', {}", table_, what);
}

}  // namespace tailrace::sinks
