#include "admin/status/holes.hpp"

#include <algorithm>
#include <set>

namespace tailrace::inspection {
namespace {

using fleet::Lease;
using kinesis::HashRange;

/// The parents of shards that get their lease once another ancestor is finished. After a merge, the keys of the parent
/// that finished first have no lease meanwhile.
std::set<std::string_view> parents_of_waiting_shards(const StreamStatus& stream, const fleet::TableContents& table) {
  std::set<std::string_view> unfinished;
  std::set<std::string_view> parents;
  // In order of id, parents come before their children.
  for (const kinesis::Shard& shard : stream.shards) {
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

std::vector<HashRange> find_holes(const StreamStatus& stream, const fleet::TableContents& table) {
  const std::set<std::string_view> standing_in = parents_of_waiting_shards(stream, table);
  std::vector<HashRange> covered;
  for (const Lease& lease : stream.leases_in(table)) {
    const std::string id = lease.shard_id();
    // Without a listing, only the lease itself shows a merge.
    const bool may_await_merge =
        stream.shards.empty() && lease.children.size() == 1 && table.find_lease(lease.children.front()) == nullptr;
    if (lease.finished() && !standing_in.contains(id) && !may_await_merge) continue;
    const kinesis::Shard* shard = stream.find_shard(id);
    if (shard == nullptr && !lease.range) return {};
    covered.push_back(lease.range ? *lease.range : shard->range);
  }
  return gaps_between(std::move(covered));
}

std::vector<HashRange> gaps_between(std::vector<HashRange> covered) {
  std::ranges::sort(covered, {}, &HashRange::first);
  std::vector<HashRange> holes;
  HashRange rest;
  for (const HashRange& range : covered) {
    if (range.first > rest.first) holes.push_back({rest.first, range.first - 1});
    if (range.last == rest.last) return holes;
    rest.first = std::max(rest.first, range.last + 1);
  }
  holes.push_back(rest);
  return holes;
}

}  // namespace tailrace::inspection
