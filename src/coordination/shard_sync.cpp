#include "coordination/shard_sync.hpp"

#include <algorithm>

#include "coordination/lineage.hpp"
#include "runtime/task_group.hpp"

namespace tailrace::coordination {
namespace {

using kinesis::Shard;
using metadata::Lease;
using metadata::TableContents;

constexpr Duration remember_leases_for = 10min;
constexpr Duration least_listing_interval = 5s;
constexpr size_t concurrent_writes = 16;

}  // namespace

void ShardSync::remember(const TableContents& table) {
  const Instant now = context_.runtime.now();
  for (const Lease& lease : table.leases) last_seen_[lease.key] = {lease, now};
  std::erase_if(last_seen_, [&](const auto& entry) { return now - entry.second.time > remember_leases_for; });
}

bool ShardSync::listing_is_stale(const TableContents& table) const {
  if (!listed_at_) return true;
  const Duration age = context_.runtime.now() - *listed_at_;
  const auto lacks_child = [&](const Lease& lease) {
    const auto is_absent = [&](const std::string& id) { return table.find_lease(id) == nullptr; };
    return lease.finished() && (lease.children.empty() || std::ranges::any_of(lease.children, is_absent));
  };
  return age >= context_.settings.shard_sync_interval ||
         (age >= least_listing_interval && std::ranges::any_of(table.leases, lacks_child));
}

Task<> ShardSync::refresh_listing() {
  listing_ = co_await context_.stream.list_shards();
  listed_at_ = context_.runtime.now();
}

Task<std::vector<Lease>> ShardSync::first_leases(const TableContents& table) {
  // The stored time is the first launch, whichever worker that was and however long ago.
  std::optional<WallTime> start;
  if (context_.start.kind == Start::Kind::latest)
    start = table.version ? table.stamp.start_at : context_.service_time();
  if (context_.start.kind == Start::Kind::time) start = context_.start.time;

  const std::vector<Shard> listing = co_await context_.stream.list_shards(start);
  std::vector<Lease> leases;
  for (const Shard& shard : shards_needing_leases(listing, table)) {
    Lease& lease = leases.emplace_back(new_lease(shard));
    lease.start_at = start;
    if (start)
      lease.checkpoint = context_.start.kind == Start::Kind::latest ? Position::latest() : Position::at_timestamp();
  }
  co_return leases;
}

Task<std::vector<Lease>> ShardSync::missing_leases(const TableContents& table) {
  if (!missing_before_.empty() || listing_is_stale(table)) co_await refresh_listing();
  // A scan is no snapshot: it can miss a lease that is being created, or see a parent gone and its child not begun.
  const std::set<std::string> confirmed = std::exchange(missing_before_, {});
  std::vector<Lease> leases;
  for (const Shard& shard : shards_needing_leases(listing_, table)) {
    missing_before_.insert(shard.id);
    if (!confirmed.contains(shard.id)) continue;
    if (const auto seen = last_seen_.find(shard.id); seen != last_seen_.end()) {
      leases.push_back(seen->second.lease);
    } else {
      leases.push_back(new_lease(shard));
      leases.back().start_at = table.stamp.start_at;
    }
  }
  co_return leases;
}

Task<> ShardSync::create(Lease lease, bool announce) {
  if (co_await context_.tables.leases().create(lease) && announce) {
    context_.log.info("created the missing lease of {}, at {}", lease.key, lease.checkpoint.sequence_number());
  }
}

Task<bool> ShardSync::step(const TableContents& table) {
  remember(table);
  const bool is_new = last_seen_.empty();
  const std::vector<Lease> leases = co_await (is_new ? first_leases(table) : missing_leases(table));
  co_await for_each_concurrently(context_.runtime, leases, concurrent_writes,
                                 [&](const Lease& lease) { return create(lease, !is_new); });
  co_return !leases.empty();
}

}  // namespace tailrace::coordination
