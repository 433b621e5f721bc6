#include "fleet/lineage/shard_sync.hpp"

#include <algorithm>
#include <ranges>

#include "base/runtime/task_group.hpp"
#include "fleet/lease_metrics.hpp"
#include "fleet/lineage/lineage.hpp"
#include "fleet/lineage/stored_starts.hpp"
#include "source/existing.hpp"

namespace tailrace::fleet {
namespace {

using source::Shard;

constexpr Duration remember_leases_for = 10min;
constexpr Duration least_listing_interval = 5s;
/// A listing of many pages takes much of a quota that the whole account shares.
constexpr int rest_per_listing_time = 4;
constexpr Duration late_child_time = 10s;
constexpr size_t concurrent_creations = 16;
constexpr size_t concurrent_shard_searches = 4;
constexpr Duration longest_search = 30s;
constexpr Duration open_before_reopening = 10s;

bool has_java_workers(const TableContents& table) { return !std::ranges::all_of(table.workers, &WorkerReport::native); }

}  // namespace

// A reset deletes leases on purpose, and they must not come back from memory with their old checkpoints. The scan that
// first shows a reset may have read some leases before it, so the next one is where memory begins.
void ShardSync::forget_what_a_reset_has_changed(const TableContents& table) {
  bool shows_reset = table.is_being_reset();
  for (const Lease& lease : table.leases) {
    if (lease.orders.reset_at) shows_reset |= resets_seen_.insert(*lease.orders.reset_at).second;
  }
  if (!std::exchange(has_just_seen_reset_, shows_reset) && !shows_reset) return;
  last_seen_.clear();
  missing_before_.clear();
  began_at_.reset();
}

void ShardSync::remember(const TableContents& table) {
  const Instant now = context_.runtime.now();
  for (const Lease& lease : table.leases) {
    LastSeen& seen = last_seen_[lease.key];
    seen.lease = lease;
    seen.time = now;
    seen.finished_at = lease.finished() ? std::optional(seen.finished_at.value_or(now)) : std::nullopt;
    if (!lease.finished()) seen.last_record = lease.started() ? std::optional(lease.checkpoint) : std::nullopt;
  }
  std::erase_if(last_seen_, [&](const auto& entry) { return now - entry.second.time > remember_leases_for; });
}

bool ShardSync::listing_is_stale(const TableContents& table) const {
  if (!listed_at_) return true;
  const Duration age = context_.runtime.now() - *listed_at_;
  const auto lacks_child = [&](const Lease& lease) {
    const auto is_absent = [&](const std::string& id) { return table.find_lease(id) == nullptr; };
    return lease.finished() && (lease.children.empty() || std::ranges::any_of(lease.children, is_absent));
  };
  // The second child of a split may not have been listed yet when its parent was finished.
  const auto may_have_late_child = [&](const LastSeen& seen) {
    return seen.finished_at > *listed_at_ - late_child_time;
  };
  return age >= context_.settings.shard_sync_interval ||
         (age >= std::max(least_listing_interval, rest_per_listing_time * listing_took_) &&
          (std::ranges::any_of(table.leases, lacks_child) ||
           std::ranges::any_of(last_seen_ | std::views::values, may_have_late_child)));
}

// A listing from before a split shows the parent and none of its descendants. Once the parent's lease has been cleaned
// up, that would look like a shard that was never read. So a listing that lacks the table's newest child is not used.
Task<ShardSync::Refresh> ShardSync::refresh_listing(const TableContents& table) {
  const Instant started = context_.runtime.now();
  std::vector<Shard> listing = co_await context_.streams.list_lineage(stream_id_, table.leases);
  listing_took_ = context_.runtime.now() - started;
  const auto newest_first = table.leases | std::views::reverse;
  const auto child = std::ranges::find_if(newest_first, [](const Lease& lease) { return !lease.parents.empty(); });
  if (child != newest_first.end() && source::listing_predates(listing, child->key)) {
    if (!std::exchange(logged_old_listing_, true))
      context_.log.warning("{} does not list {} yet, so the shards cannot be synced",
                           context_.streams.at(stream_id_).service_name(), child->key);
    co_return Refresh::listing_too_old;
  }
  logged_old_listing_ = false;
  listing_ = std::move(listing);
  listed_at_ = context_.runtime.now();
  co_return Refresh::done;
}

Task<std::vector<Lease>> ShardSync::first_leases(const TableContents& whole) {
  const Streams::Listed* stream = context_.streams.find(stream_id_);
  if (stream == nullptr) co_return {};
  const bool latest = stream->options.start.kind == Start::Kind::latest;
  // The stamp has the time at which the application's first worker started, however long ago that was.
  if (latest && !context_.streams.is_multi_stream() && whole.version) {
    began_at_ = whole.stamp.start_at;
  } else if (!latest || !began_at_) {
    began_at_ = context_.streams.start_time(*stream);
  }
  const Start wanted = stream->options.start;
  if (wanted.with_existing && has_java_workers(whole)) {
    throw Error(Errc::conflict, "a Java worker would pass over the existing items, and the fleet has one",
                "start the Java workers only once those have been read");
  }
  if (wanted.with_existing && !began_at_) began_at_ = context_.streams.start_time(*stream);
  const std::optional<WallTime> start = began_at_;
  if (!std::exchange(logged_start_, true)) {
    context_.log.info("application '{}' is new to stream '{}', and begins with {}", context_.tables.application(),
                      stream->name.name, describe_start(wanted, start));
  }

  std::vector<Shard> listing = co_await context_.streams.at(stream_id_).list_shards(start);
  if (wanted.with_existing) listing = source::with_existing_shards(std::move(listing), *start);
  std::vector<Lease> leases;
  for (const Shard& shard :
       shards_needing_leases(with_lease_keys(stream_id_, std::move(listing)), {.malformed = whole.malformed})) {
    Lease& lease = leases.emplace_back(new_lease(shard));
    if (wanted.with_existing) continue;
    lease.start_at = start;
    if (start) lease.checkpoint = latest ? Position::latest() : Position::at_timestamp();
  }
  // Java does not know our start time, and would read these leases from the oldest record. So if the fleet has a Java
  // worker, find real checkpoints first. Our own workers do that once they hold the lease, which delays nothing.
  if (latest && start && has_java_workers(whole))
    co_await race(context_.runtime, checkpoint_starts(leases), context_.runtime.sleep(longest_search));
  co_return leases;
}

Task<> ShardSync::checkpoint_starts(std::vector<Lease>& leases) {
  co_await for_each_concurrently(context_.runtime, leases, concurrent_shard_searches, [this](Lease& lease) -> Task<> {
    const std::optional<Position> start = co_await checkpoint_for_start(context_, lease);
    if (!start) co_return;
    lease.checkpoint = *start;
    lease.start_at.reset();
  });
}

Lease ShardSync::unread_lease(const Shard& shard, const TableContents& table) const {
  Lease lease = successor_lease(shard);
  if (!lease.start_at) lease.start_at = table.stamp.start_at ? table.stamp.start_at : began_at_;
  for (const std::string& key : shard.parents) {
    if (const Lease* parent = table.find_lease(key))
      lease.orders.paused_at = std::max(lease.orders.paused_at, parent->orders.paused_at);
  }
  return lease;
}

// A shard that has only just closed can still be listed as open. So a lease is reopened only on the word of a listing
// made well after it was first seen finished, and only if nobody has written to it since the scan.
Task<SyncOutcome> ShardSync::reopen_wrongly_ended(const TableContents& table) {
  const std::set<std::string> keys = ended_while_open(listing_, table);
  std::erase_if(ended_while_open_, [&](const auto& entry) { return !keys.contains(entry.first); });
  SyncOutcome outcome;
  for (const std::string& key : keys) {
    const Instant since = ended_while_open_.try_emplace(key, context_.runtime.now()).first->second;
    if (*listed_at_ < since + open_before_reopening) continue;
    Lease wanted = unread_lease(*std::ranges::find(listing_, key, &Shard::id), table);
    if (const std::optional<Position>& last = last_seen_.at(key).last_record)
      wanted = {.key = key, .checkpoint = *last};
    if (co_await context_.tables.leases().reposition(*table.find_lease(key), wanted) != WriteOutcome::applied) continue;
    context_.log.error("the lease of {} was marked finished, but the shard is open: it is read again from {}", key,
                       wanted.checkpoint.sequence_number());
    ++outcome.ready_to_assign;
  }
  co_return outcome;
}

Task<std::vector<Lease>> ShardSync::missing_leases(const TableContents& table, bool beside_java) {
  if (!missing_before_.empty() || listing_is_stale(table)) {
    if (co_await refresh_listing(table) != Refresh::done) co_return {};
  }
  // A scan is not a snapshot. It can miss a lease that is being created. It can also read a child before its first
  // checkpoint, and reach the parent just after that was deleted, so that the parent looks as if it had never been
  // read. So a lease is created only when two scans in a row lack it.
  const std::set<std::string> confirmed = std::exchange(missing_before_, {});
  std::vector<std::string_view> once_started;
  for (const auto& [key, seen] : last_seen_) {
    if (seen.lease.started() && table.find_lease(key) == nullptr) once_started.emplace_back(key);
  }
  std::vector<Lease> leases;
  std::vector<Shard> needed = shards_needing_leases(listing_, table, std::move(once_started));
  if (beside_java) needed.append_range(children_that_java_waits_for(listing_, table));
  for (const Shard& shard : needed) {
    missing_before_.insert(shard.id);
    if (!confirmed.contains(shard.id)) continue;
    const auto seen = last_seen_.find(shard.id);
    leases.push_back(seen != last_seen_.end() ? seen->second.lease : unread_lease(shard, table));
  }
  for (Lease& lease : missing_finished_leases(listing_, table)) {
    missing_before_.insert(lease.key);
    if (confirmed.contains(lease.key)) leases.push_back(std::move(lease));
  }
  co_return leases;
}

std::set<std::string> ShardSync::unverified(const TableContents& table) {
  std::erase_if(verified_, [&](const std::string& key) {
    const Lease* lease = table.find_lease(key);
    return lease == nullptr || !is_untouched(*lease);
  });
  std::set<std::string> keys;
  const auto has_past = [](const Lease& lease) { return lease.started() || lease.orders.reset_at; };
  if (std::ranges::none_of(table.leases, has_past)) return keys;
  for (const Lease& lease : table.leases) {
    if (is_untouched(lease) && !verified_.contains(lease.key)) keys.insert(lease.key);
  }
  return keys;
}

Task<SyncOutcome> ShardSync::verify_new_leases(const TableContents& table) {
  std::set<std::string> keys = unverified(table);
  if (keys.empty() || table.is_being_reset()) co_return {};
  if (co_await refresh_listing(table) != Refresh::done) co_return {};
  const std::vector<std::string> revived = revived_leases(listing_, table);
  for (const std::string& key : revived) {
    keys.erase(key);
    if (co_await context_.tables.leases().delete_untouched(key) == WriteOutcome::applied)
      context_.log.warning("deleted a new lease of {}: its descendants show that it is finished", key);
  }
  const std::vector<std::string> premature = premature_leases(listing_, table);
  for (const std::string& key : premature) {
    keys.erase(key);
    if (co_await context_.tables.leases().delete_untouched(key) == WriteOutcome::applied)
      context_.log.warning("deleted a new lease of {}: a reset has reopened one of its ancestors", key);
  }
  verified_.insert(keys.begin(), keys.end());
  co_return SyncOutcome{keys.size()};
}

Task<> ShardSync::remove_stale_marks(const TableContents& table) {
  if (std::ranges::none_of(table.leases, is_new_and_marked)) co_return;
  if (listing_is_stale(table)) co_await refresh_listing(table);
  for (const std::string& key : leases_with_stale_marks(listing_, table)) {
    const Lease& lease = *table.find_lease(key);
    Orders orders = lease.orders;
    orders.resetting = false;
    if (co_await context_.tables.leases().give_orders(lease, std::move(orders)) == WriteOutcome::applied)
      context_.log.warning("released the lease of {}: the reset that created it is over", key);
  }
}

Task<> ShardSync::create(Lease lease, bool is_repair) {
  const cloudwatch::Scope scope(context_.metrics, "ShardSyncTask");
  const WriteOutcome outcome = co_await create_and_measure(context_.tables.leases(), scope, lease);
  if (outcome == WriteOutcome::applied && is_repair)
    context_.log.info("created the missing lease of {}, at {}", lease.key, lease.checkpoint.sequence_number());
}

Task<SyncOutcome> ShardSync::step(const TableContents& table, const TableContents& whole) {
  forget_what_a_reset_has_changed(table);
  // The lineage is in pieces until the reset is over.
  if (table.is_being_reset()) {
    co_await remove_stale_marks(table);
    co_return {};
  }
  remember(table);
  if (const auto stored = whole.stamp.stream_starts.find(stream_id_); stored != whole.stamp.stream_starts.end())
    began_at_ = stored->second;
  const SyncOutcome verified = co_await verify_new_leases(table);
  const bool is_new = last_seen_.empty();
  const std::vector<Lease> leases =
      co_await (is_new ? first_leases(whole) : missing_leases(table, has_java_workers(whole)));
  co_await for_each_concurrently(context_.runtime, leases, concurrent_creations,
                                 [&](const Lease& lease) { return create(lease, !is_new); });
  const SyncOutcome reopened = co_await reopen_wrongly_ended(table);
  co_return SyncOutcome{verified.ready_to_assign + leases.size() + reopened.ready_to_assign};
}

}  // namespace tailrace::fleet
