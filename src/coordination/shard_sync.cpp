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
constexpr size_t concurrent_creations = 16;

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
  listing_ = co_await context_.streams.list_shards(stream_id_);
  listed_at_ = context_.runtime.now();
}

Task<std::vector<Lease>> ShardSync::first_leases(const TableContents& table) {
  const Streams::Listed* stream = context_.streams.find(stream_id_);
  if (stream == nullptr) co_return {};
  const bool latest = stream->options.start.kind == Start::Kind::latest;
  // The stored time is the first launch, whichever worker that was and however long ago.
  const std::optional<WallTime> start =
      latest && table.version ? table.stamp.start_at : context_.streams.start_time(*stream);
  began_at_ = start;

  const std::vector<Shard> listing = co_await context_.streams.list_shards(stream_id_, start);
  std::vector<Lease> leases;
  for (const Shard& shard : shards_needing_leases(listing, table)) {
    Lease& lease = leases.emplace_back(new_lease(shard));
    lease.start_at = start;
    if (start) lease.checkpoint = latest ? Position::latest() : Position::at_timestamp();
  }
  co_return leases;
}

Task<std::vector<Lease>> ShardSync::missing_leases(const TableContents& table) {
  if (!missing_before_.empty() || listing_is_stale(table)) co_await refresh_listing();
  // A scan is no snapshot: it can miss a lease that is being created, or see a parent gone and its child not begun.
  const std::set<std::string> confirmed = std::exchange(missing_before_, {});
  std::vector<std::string_view> once_started;
  for (const auto& [key, seen] : last_seen_) {
    if (seen.lease.started() && table.find_lease(key) == nullptr) once_started.emplace_back(key);
  }
  std::vector<Lease> leases;
  for (const Shard& shard : shards_needing_leases(listing_, table, std::move(once_started))) {
    missing_before_.insert(shard.id);
    if (!confirmed.contains(shard.id)) continue;
    if (const auto seen = last_seen_.find(shard.id); seen != last_seen_.end()) {
      leases.push_back(seen->second.lease);
    } else {
      leases.push_back(new_lease(shard));
      leases.back().start_at = table.stamp.start_at ? table.stamp.start_at : began_at_;
    }
  }
  for (Lease& lease : missing_finished_leases(listing_, table)) {
    missing_before_.insert(lease.key);
    if (confirmed.contains(lease.key)) leases.push_back(std::move(lease));
  }
  co_return leases;
}

std::set<std::string> ShardSync::unvetted(const TableContents& table) {
  std::erase_if(vetted_, [&](const std::string& key) {
    const Lease* lease = table.find_lease(key);
    return lease == nullptr || !is_untouched(*lease);
  });
  std::set<std::string> keys;
  if (std::ranges::none_of(table.leases, &Lease::started)) return keys;
  for (const Lease& lease : table.leases) {
    if (is_untouched(lease) && !vetted_.contains(lease.key)) keys.insert(lease.key);
  }
  return keys;
}

Task<bool> ShardSync::vet_new_leases(const TableContents& table) {
  std::set<std::string> keys = unvetted(table);
  if (keys.empty()) co_return false;
  co_await refresh_listing();
  const std::vector<std::string> revived = revived_leases(listing_, table);
  for (const std::string& key : revived) {
    keys.erase(key);
    if (co_await context_.tables.leases().delete_untouched(key)) {
      context_.log.warning("deleted a new lease of {}: its descendants show that it is finished", key);
    }
  }
  vetted_.insert(keys.begin(), keys.end());
  co_return !keys.empty();
}

Task<> ShardSync::create(Lease lease, bool announce) {
  const metrics::Scope scope(context_.metrics, "ShardSyncTask");
  const bool created = co_await create_lease(context_, scope, lease);
  if (created && announce) {
    context_.log.info("created the missing lease of {}, at {}", lease.key, lease.checkpoint.sequence_number());
  }
}

Task<bool> ShardSync::step(const TableContents& table) {
  remember(table);
  const bool vetted = co_await vet_new_leases(table);
  const bool is_new = last_seen_.empty();
  const std::vector<Lease> leases = co_await (is_new ? first_leases(table) : missing_leases(table));
  co_await for_each_concurrently(context_.runtime, leases, concurrent_creations,
                                 [&](const Lease& lease) { return create(lease, !is_new); });
  co_return vetted || !leases.empty();
}

}  // namespace tailrace::coordination
