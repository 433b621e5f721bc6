#include "fleet/lineage/lineage.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

namespace tailrace::fleet {
namespace {

using source::Shard;
using Listing = std::unordered_map<std::string_view, const Shard*>;

Listing index_of(std::span<const Shard> listing) {
  Listing listed;
  for (const Shard& shard : listing) listed[shard.id] = &shard;
  return listed;
}

std::unordered_set<std::string_view> ancestors_of(std::vector<std::string_view> pending, const Listing& listed) {
  std::unordered_set<std::string_view> passed;
  while (!pending.empty()) {
    const auto shard = listed.find(pending.back());
    pending.pop_back();
    if (shard == listed.end()) continue;
    for (const std::string& parent : shard->second->parents) {
      if (passed.insert(parent).second) pending.emplace_back(parent);
    }
  }
  return passed;
}

template <class Key = std::string_view>
std::vector<Key> keys_where(const TableContents& table, auto is_wanted) {
  return table.leases | std::views::filter(is_wanted) | std::views::transform(&Lease::key) |
         std::ranges::to<std::vector<Key>>();
}

/// A listing can lack a new shard while it has others that are newer. The shard's lease still names its parents.
std::unordered_set<std::string_view> ancestors_of_leases(const std::vector<std::string_view>& keys,
                                                         const Listing& listed, const TableContents& table) {
  std::vector<std::string_view> parents;
  for (const std::string_view key : keys) {
    const Lease* lease = listed.contains(key) ? nullptr : table.find_lease(key);
    if (lease != nullptr) parents.append_range(lease->parents);
  }
  std::unordered_set<std::string_view> passed = ancestors_of(keys, listed);
  passed.insert(parents.begin(), parents.end());
  passed.merge(ancestors_of(std::move(parents), listed));
  return passed;
}

std::unordered_set<std::string_view> ancestors_of_started(std::span<const Shard> listing, const TableContents& table) {
  return ancestors_of_leases(keys_where(table, &Lease::started), index_of(listing), table);
}

}  // namespace

std::vector<Shard> shards_needing_leases(std::span<const Shard> listing, const TableContents& table,
                                         std::vector<std::string_view> once_started) {
  const Listing listed = index_of(listing);
  // Reading has passed the ancestors of every lease that has a checkpoint, or that the application began with.
  for (const Lease& lease : table.leases) {
    if (lease.checkpoint != Position::trim_horizon()) once_started.emplace_back(lease.key);
  }
  const auto passed = ancestors_of_leases(once_started, listed, table);
  const auto done_with = [&](const std::string& id) {
    const Lease* lease = table.find_lease(id);
    return lease != nullptr ? lease->finished() : !listed.contains(id) || passed.contains(id);
  };

  std::vector<Shard> needed;
  for (const Shard& shard : listing) {
    if (table.find_lease(shard.id) == nullptr && !table.malformed.contains(shard.id) && !passed.contains(shard.id) &&
        std::ranges::all_of(shard.parents, done_with)) {
      needed.push_back(shard);
    }
  }
  return needed;
}

std::vector<Shard> children_that_java_waits_for(std::span<const Shard> listing, const TableContents& table) {
  const auto passed = ancestors_of_started(listing, table);
  const auto is_awaited = [&](const Shard& shard) {
    const Lease* parent = shard.parents.size() == 1 ? table.find_lease(shard.parents.front()) : nullptr;
    return parent != nullptr && !parent->finished() && !parent->stream_id().empty() && !parent->owner.empty() &&
           !parent->held_natively() && table.find_lease(shard.id) == nullptr && !table.malformed.contains(shard.id) &&
           !passed.contains(shard.id);
  };
  return listing | std::views::filter(is_awaited) | std::ranges::to<std::vector>();
}

bool is_untouched(const Lease& lease) { return lease.counter == 0 && lease.owner.empty() && !lease.finished(); }

std::vector<std::string> revived_leases(std::span<const Shard> listing, const TableContents& table) {
  const auto passed = ancestors_of_started(listing, table);
  return keys_where<std::string>(table,
                                 [&](const Lease& lease) { return is_untouched(lease) && passed.contains(lease.key); });
}

std::vector<std::string> leases_with_stale_marks(std::span<const Shard> listing, const TableContents& table) {
  const auto is_reading_on = [](const Lease& lease) { return lease.started() && !lease.orders.resetting; };
  const auto passed = ancestors_of_leases(keys_where(table, is_reading_on), index_of(listing), table);
  return keys_where<std::string>(
      table, [&](const Lease& lease) { return is_new_and_marked(lease) && passed.contains(lease.key); });
}

std::vector<std::string> premature_leases(std::span<const Shard> listing, const TableContents& table) {
  const Listing listed = index_of(listing);
  const auto is_reopened = [&](std::string_view key) {
    const Lease* lease = table.find_lease(key);
    return lease != nullptr && !lease->finished() && lease->orders.reset_at;
  };
  const auto is_yet_to_begin = [&](const std::string& parent) {
    return table.find_lease(parent) == nullptr && std::ranges::any_of(ancestors_of({parent}, listed), is_reopened);
  };
  return keys_where<std::string>(table, [&](const Lease& lease) {
    return is_untouched(lease) && std::ranges::any_of(lease.parents, is_yet_to_begin);
  });
}

std::vector<Lease> missing_finished_leases(std::span<const Shard> listing, const TableContents& table) {
  std::vector<std::string_view> pending = keys_where(table, &Lease::finished);
  if (pending.empty()) return {};
  std::unordered_map<std::string_view, std::vector<const Shard*>> children;
  for (const Shard& shard : listing) {
    for (const std::string& parent : shard.parents) children[parent].push_back(&shard);
  }
  const auto lacks_lease = [&](const Shard& shard) {
    const Lease* lease = table.find_lease(shard.id);
    return lease == nullptr ? !table.malformed.contains(shard.id) : is_untouched(*lease);
  };

  std::vector<Lease> missing;
  for (auto passed = ancestors_of_started(listing, table); !pending.empty();) {
    const std::vector<const Shard*>& siblings = children[pending.back()];
    pending.pop_back();
    for (const Shard* shard : siblings) {
      if (!lacks_lease(*shard) || passed.erase(shard->id) == 0) continue;
      Lease& lease = missing.emplace_back(new_lease(*shard));
      lease.checkpoint = Position::shard_end();
      std::ranges::transform(children[shard->id], std::back_inserter(lease.children), &Shard::id);
      pending.emplace_back(shard->id);
    }
  }
  return missing;
}

std::set<std::string> ended_while_open(std::span<const Shard> listing, const TableContents& table) {
  std::set<std::string> keys;
  for (const Shard& shard : listing) {
    const Lease* lease = shard.open ? table.find_lease(shard.id) : nullptr;
    if (lease != nullptr && lease->finished() && lease->children.empty()) keys.insert(shard.id);
  }
  // A listing can show a parent as open beside its child. The child proves that it has ended.
  for (const Shard& shard : listing) {
    for (const std::string& parent : shard.parents) keys.erase(parent);
  }
  return keys;
}

bool can_delete(const Lease& lease, std::span<const Lease> relatives) {
  const auto exists = [&](const std::string& id) { return std::ranges::contains(relatives, id, &Lease::key); };
  const auto started = [&](const std::string& id) {
    return exists(id) && std::ranges::find(relatives, id, &Lease::key)->started();
  };
  return lease.finished() && !lease.children.empty() && std::ranges::none_of(lease.parents, exists) &&
         std::ranges::all_of(lease.children, started);
}

Lease new_lease(const Shard& shard) {
  return {.key = shard.id,
          .checkpoint = shard.start_at ? Position::latest() : Position::trim_horizon(),
          .parents = shard.parents,
          .range = shard.range,
          .start_at = shard.start_at};
}

Lease successor_lease(const Shard& shard) {
  Lease lease = new_lease(shard);
  lease.read_to = shard.created;
  return lease;
}

}  // namespace tailrace::fleet
