#include "tables/sinks/dynamodb/merge_plan.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"

namespace tailrace::sinks {
namespace {

constexpr const char* earlier_member = "earlier";
/// Counts the writes since the newest record's, which leave its position as it is.
constexpr const char* revision_member = "revision";

// `_kinesis` stays inline, so it must stay small. Past these limits an attribute is put down to a newer record than its
// own, which can keep out the value of a record that is late by as much. One that was cleared is forgotten, and such a
// record can set it again.
constexpr size_t max_earlier_records = 100;
constexpr size_t max_listed_name_bytes = 16 << 10;

/// Which record last set or cleared each attribute of a row.
class AttributeHistory {
 public:
  /// `present` are the attributes that the row has.
  AttributeHistory(const Item& origin, const items::Names& present) {
    const std::optional<RecordStamp> newest = RecordStamp::stored_in(origin);
    if (!newest) {
      // The row is the application's own so far. Any record replaces what it has, in whatever order they come.
      for (const std::string& name : present) note(name, RecordStamp());
      return;
    }
    for (const AttributeValue& value : dynamodb::find_or_empty<AttributeValue::List>(origin, earlier_member)) {
      Item entry = value.get_if<Item>() != nullptr ? *value.get_if<Item>() : Item();
      entry.merge(newest->members());
      const RecordStamp stamp = RecordStamp::stored_in(entry).value_or(*newest);
      for (const AttributeValue& name : dynamodb::find_or_empty<AttributeValue::List>(entry, "n")) {
        if (const auto* text = name.get_if<std::string>()) note(*text, stamp);
      }
    }
    for (const std::string& name : present) {
      if (find(name) == nullptr) note(name, *newest);
    }
  }

  const RecordStamp* find(std::string_view name) const {
    const auto found = setters_.find(name);
    return found == setters_.end() ? nullptr : &stamps_[found->second];
  }

  void note(const std::string& name, const RecordStamp& stamp) {
    const auto known =
        std::ranges::find_if(stamps_, [&](const RecordStamp& each) { return each.is_same_record(stamp); });
    setters_[name] = static_cast<size_t>(known - stamps_.begin());
    if (known == stamps_.end()) stamps_.push_back(stamp);
  }

  /// The list for a row whose newest record and attributes are these.
  AttributeValue::List list(const RecordStamp& newest, const items::Names& present) const {
    const Item shared = newest.members();
    AttributeValue::List list;
    for (Entry& each : entries_within_limits(newest, present)) {
      Item entry = each.stamp->members();
      if (shared.contains("f")) entry.insert({{"f", ""}, {"l", ""}});  // Without them it would take the newest's range.
      std::erase_if(entry, [&](const auto& member) {
        return shared.contains(member.first) && shared.at(member.first) == member.second;
      });
      entry.emplace("n", std::move(each.names));
      list.emplace_back(std::move(entry));
    }
    return list;
  }

 private:
  struct Entry {
    const RecordStamp* stamp = nullptr;
    AttributeValue::List names{};
    size_t name_bytes = 0;
  };

  /// The latest first.
  std::vector<Entry> entries_within_limits(const RecordStamp& newest, const items::Names& present) const {
    std::vector<Entry> all(stamps_.size());
    for (const auto& [name, index] : setters_) {
      if (stamps_[index].is_same_record(newest) && present.contains(name)) continue;
      all[index].stamp = &stamps_[index];
      all[index].names.emplace_back(name);
      all[index].name_bytes += name.size() + 1;
    }
    std::erase_if(all, [](const Entry& each) { return each.names.empty(); });
    std::ranges::sort(all, std::greater(),
                      [](const Entry& each) { return std::tie(each.stamp->arrival_millis, each.stamp->position); });
    std::vector<Entry> kept;
    size_t bytes = 0;
    for (Entry& each : all) {
      if (bytes + each.name_bytes > max_listed_name_bytes) continue;
      bytes += each.name_bytes;
      if (kept.size() < max_earlier_records) {
        kept.push_back(std::move(each));
        continue;
      }
      Entry& oldest = kept.back();
      if (each.stamp->is_newer_than(*oldest.stamp)) oldest.stamp = each.stamp;
      std::ranges::move(each.names, std::back_inserter(oldest.names));
    }
    return kept;
  }

  std::vector<RecordStamp> stamps_;
  /// Positions in `stamps_`, by attribute.
  std::map<std::string, size_t, std::less<>> setters_;
};

/// Without the key, and what the sink and the item store keep for themselves.
items::Names attributes_in(const StoredRow& stored, const Item& key) {
  items::Names names = stored.moved;
  for (const std::string& name : stored.head | std::views::keys) names.insert(name);
  std::erase_if(names, [&](const std::string& name) {
    return key.contains(name) || name == origin_attribute || name.starts_with(items::manifest_attribute);
  });
  return names;
}

ItemCondition has_same_origin(const Item& origin) {
  ItemCondition condition{.names = {{"#k", origin_attribute}}};
  for (const char* member : {"position", "p", "h", revision_member}) {
    if (!condition.expression.empty()) condition.expression += " AND ";
    if (const auto found = origin.find(member); found != origin.end()) {
      condition.expression += fmt::format("#k.#{0} = :{0}", member);
      condition.values.emplace(fmt::format(":{}", member), found->second);
    } else {
      condition.expression += fmt::format("attribute_not_exists(#k.#{})", member);
    }
  }
  return condition;
}

/// Gives `origin` the fields that only the other record had displaced, and returns whether there were any.
bool adopt_displaced(Item& origin, const Item& other) {
  Item displaced = dynamodb::find_or_empty<Item>(origin, displaced_member);
  const size_t before = displaced.size() + origin.size();
  displaced.merge(dynamodb::find_or_empty<Item>(other, displaced_member));
  if (const auto unnamed = other.find(unnamed_member); unnamed != other.end()) origin.insert(*unnamed);
  const bool has_grown = displaced.size() + origin.size() > before;
  if (!displaced.empty()) origin[displaced_member] = std::move(displaced);
  return has_grown;
}

}  // namespace

Item with_next_revision(const Item& head) {
  Item origin = dynamodb::find_or_empty<Item>(head, origin_attribute);
  origin[revision_member] = dynamodb::find_number<uint64_t>(origin, revision_member).value_or(0) + 1;
  return origin;
}

std::optional<MergePlan> plan_merge(const ItemMapping& mapping, RecordItem record, const RecordStamp& stamp,
                                    const StoredRow& stored, WallTime now) {
  const Item key = mapping.shape.key_of(record.item);
  const Item old_origin = dynamodb::find_or_empty<Item>(stored.head, origin_attribute);
  const Item own_origin = dynamodb::find_or_empty<Item>(record.item, origin_attribute);
  items::Names present = attributes_in(stored, key);
  AttributeHistory history(old_origin, present);
  const std::optional<RecordStamp> newest = RecordStamp::stored_in(old_origin);
  const bool is_late = newest && !stamp.is_newer_than(*newest);
  // A replay that adds a TTL comes to a row's old records first. Their time may have passed, and DynamoDB would delete
  // the row before the replay had reached its newest.
  const std::string& ttl = mapping.shape.ttl;
  if (is_late && !stamp.is_same_record(*newest) && items::has_passed(items::expiry_of(record.item, ttl, now), now) &&
      !key.contains(ttl))
    record.item.erase(ttl);

  // A replay leaves a record's own fields alone, since another client may have changed them. It does apply a source
  // that has been corrected.
  const auto takes_over = [&](const std::string& name, const AttributeValue* value) {
    const RecordStamp* setter = history.find(name);
    if (setter == nullptr || stamp.is_newer_than(*setter)) return true;
    const auto old = stored.head.find(name);
    if (!stamp.is_same_record(*setter) || mapping.find(name) == nullptr) return false;
    if (old == stored.head.end()) return value != nullptr && !stored.moved.contains(name);
    return value == nullptr || old->second != *value;
  };
  MergePlan plan{key, {}, has_same_origin(old_origin)};
  for (auto& [name, value] : record.item) {
    if (key.contains(name) || name == origin_attribute || !takes_over(name, &value)) continue;
    plan.item.emplace(name, std::move(value));
    present.insert(name);
    history.note(name, stamp);
  }
  for (const std::string& name : record.cleared) {
    if (!takes_over(name, nullptr)) continue;
    plan.removed.insert(name);
    present.erase(name);
    history.note(name, stamp);
  }

  Item origin = is_late ? with_next_revision(stored.head) : own_origin;
  const bool has_adopted = adopt_displaced(origin, is_late ? own_origin : old_origin);
  if (is_late && !has_adopted && plan.item.size() == key.size() && plan.removed.empty()) return std::nullopt;
  origin.erase(earlier_member);
  if (AttributeValue::List earlier = history.list(is_late ? *newest : stamp, present); !earlier.empty())
    origin.emplace(earlier_member, std::move(earlier));
  plan.item.emplace(origin_attribute, std::move(origin));
  return plan;
}

std::string merge_coverage(const RecordItem& record) {
  std::string coverage;
  const auto add = [&](const auto& names) {
    for (const std::string& name : names) coverage += fmt::format("{}:{}", name.size(), name);
    coverage += ' ';
  };
  const Item origin = dynamodb::find_or_empty<Item>(record.item, origin_attribute);
  const Item displaced = dynamodb::find_or_empty<Item>(origin, displaced_member);
  add(record.item | std::views::keys);
  add(record.cleared);
  add(displaced | std::views::keys);
  return coverage + (origin.contains(unnamed_member) ? "1" : "0");
}

}  // namespace tailrace::sinks
