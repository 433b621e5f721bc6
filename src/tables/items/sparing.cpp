#include "tables/items/sparing.hpp"

#include <ranges>

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"
#include "tables/items/copies.hpp"

namespace tailrace::items {

std::optional<SparedParts> foreign_origin(const Item& row, std::string_view id, const TableShape& shape,
                                          std::string_view region) {
  const dynamodb::TableHistory& history = shape.history;
  const std::string origin = dynamodb::find_text(row, region_attribute);
  const bool came_with_table = time_of(id) < history.created;
  const bool replicated = history.global || row.contains(replication_attribute);
  // A restore brings chunks from anywhere, and with their heads. A new replica gets them one by one.
  if (replicated ? origin == region && !came_with_table : origin == region || origin.empty() || came_with_table) {
    return std::nullopt;
  }
  const bool may_be_replica = replicated && (history.replicas.empty() || history.replicas.contains(origin));
  if (!origin.empty() && origin != region && may_be_replica) {
    return SparedParts{.reason = SpareReason::other_region,
                       .detail = fmt::format("chunks that were written in {} are collected only there", origin)};
  }
  return SparedParts{.reason = SpareReason::unknown_region,
                     .detail = "their items may be on the way from a region that the chunks do not name"};
}

std::vector<SparedParts> keep_held_objects(Pieces<std::string>& objects, const std::vector<Hold>& holds) {
  std::vector<SparedParts> spared;
  spared.reserve(holds.size());
  for (const Hold& hold : holds) spared.push_back({hold.reason, 0, hold.unknown, hold.detail});
  std::set<std::string> unused = objects.waiting;
  unused.insert_range(std::views::keys(objects.keys));
  for (const std::string& part : unused) {
    const WallTime written = *time_of(part);
    const WallTime latest_use = objects.latest_use(part);
    bool held = false;
    for (const auto& [hold, count] : std::views::zip(holds, spared)) {
      if (!hold.covers(written, latest_use)) continue;
      ++count.parts;
      held = true;
    }
    if (held) objects.keep(part);
  }
  std::erase_if(spared, [](const SparedParts& each) { return each.parts == 0; });
  return spared;
}

Task<std::vector<SparedParts>> spare_copied_objects(Pieces<std::string>& objects, MeteredTable& table, Parts& parts,
                                                    const TableShape& shape, double read_units_per_second) {
  std::vector<SparedParts> spared;
  std::map<std::string, std::string> wanted = objects.unmarked;
  wanted.insert_range(objects.keys);
  if (wanted.empty()) co_return spared;

  const auto users = co_await attempt(find_in_copies(table, parts, shape, wanted, read_units_per_second));
  if (!users) {
    for (const auto& [part, object] : wanted) objects.keep(part);
    spared.push_back({SpareReason::copy, wanted.size(), true, users.error().what()});
    co_return spared;
  }
  std::map<std::string, uint64_t> counts;
  for (const auto& [part, user] : *users) {
    objects.spare(part);
    ++counts[user];
  }
  for (const auto& [user, count] : counts) {
    spared.push_back({SpareReason::copy, count, false, fmt::format("table '{}' refers to them", user)});
  }
  co_return spared;
}

}  // namespace tailrace::items
