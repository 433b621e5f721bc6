#include "admin/status/key_ranges.hpp"

#include <algorithm>
#include <set>

namespace tailrace::admin {
namespace {

using fleet::Lease;
using source::KeyRange;

/// The parents of shards that have no lease yet, because an ancestor is unfinished. After a merge, the keys of the
/// parent that finishes first have no unfinished lease until the other does too. That is not a hole.
std::set<std::string_view> parents_of_waiting_shards(const ListedStream& stream, const fleet::TableContents& table) {
  std::set<std::string_view> unfinished;
  std::set<std::string_view> parents;
  // In order of id, parents come before their children.
  for (const source::Shard& shard : stream.shards) {
    if (const Lease* lease = table.find_lease(stream.lease_key(shard.id))) {
      if (!lease->finished()) unfinished.insert(shard.id);
    } else if (std::ranges::any_of(shard.parents, [&](const std::string& id) { return unfinished.contains(id); })) {
      unfinished.insert(shard.id);
      parents.insert(shard.parents.begin(), shard.parents.end());
    }
  }
  return parents;
}

}  // namespace

std::vector<KeyRange> find_uncovered_ranges(const ListedStream& stream, const fleet::TableContents& table) {
  const std::set<std::string_view> awaited = parents_of_waiting_shards(stream, table);
  std::vector<KeyRange> covered;
  for (const Lease& lease : stream.leases_in(table)) {
    const std::string id = lease.shard_id();
    // Without a listing, only the lease itself shows a merge.
    const bool may_await_merge =
        stream.shards.empty() && lease.children.size() == 1 && table.find_lease(lease.children.front()) == nullptr;
    if (lease.finished() && !awaited.contains(id) && !may_await_merge) continue;
    const source::Shard* shard = find_shard(stream.shards, id);
    if (shard == nullptr && !lease.range) return {};
    covered.push_back(lease.range ? *lease.range : shard->range);
  }
  return gaps_between(std::move(covered));
}

std::vector<KeyRange> gaps_between(std::vector<KeyRange> covered) {
  std::ranges::sort(covered, {}, &KeyRange::first);
  std::vector<KeyRange> gaps;
  KeyRange rest;
  for (const KeyRange& range : covered) {
    if (range.first > rest.first) gaps.push_back({rest.first, range.first - 1});
    if (range.last == rest.last) return gaps;
    rest.first = std::max(rest.first, range.last + 1);
  }
  gaps.push_back(rest);
  return gaps;
}

}  // namespace tailrace::admin
