#include "admin/checkpoints/edits.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/runtime/task_group.hpp"

namespace tailrace::admin {
namespace {

using fleet::Lease;

constexpr size_t concurrent_writes = 8;

/// The edits are written in three rounds, so that an interruption leaves no gap in the lineage: a child's lease exists
/// before its parent's says SHARD_END. Java would never create the missing child of a finished lease.
enum class Round { unfinished, finished, deletions };

Round round_of(const Edit& edit) {
  if (!edit.after) return Round::deletions;
  return edit.after->finished() ? Round::finished : Round::unfinished;
}

bool is_as_wanted(const Lease* stored, const std::optional<Lease>& wanted) {
  if (stored == nullptr || !wanted) return stored == nullptr && !wanted;
  return stored->checkpoint == wanted->checkpoint && stored->orders.skips.empty() &&
         stored->prepared == wanted->prepared && (stored->started() || stored->start_at == wanted->start_at);
}

Task<> write_edit(fleet::LeaseStore& store, const Edit& edit) {
  Task<fleet::WriteOutcome> write = !edit.before  ? store.create(*edit.after)
                                    : !edit.after ? store.delete_if_silent(*edit.before)
                                                  : store.reposition(*edit.before, *edit.after);
  if (co_await write == fleet::WriteOutcome::applied) co_return;
  // A write can land, lose its reply, and then fail its condition when it is sent again. So look at the lease before
  // blaming someone else.
  const std::optional<Lease> stored = co_await store.get(edit.key());
  if (is_as_wanted(stored ? &*stored : nullptr, edit.after) && (!stored || stored->owner.empty())) co_return;
  throw Error(Errc::conflict, fmt::format("someone else has just changed the lease of {}", edit.key()),
              "stop every worker");
}

/// The keys of a finished shard have no other lease for as long as its merge waits for the other parent. The pause of
/// any other finished lease may be a leftover, since resuming its children does not remove it.
bool waits_for_paused_merge(const Lease& lease, const fleet::TableContents& table) {
  const auto has_lease = [&](const std::string& key) { return table.find_lease(key) != nullptr; };
  const auto is_paused = [](const Lease& other) { return other.orders.paused_at && !other.finished(); };
  return !lease.children.empty() && std::ranges::none_of(lease.children, has_lease) &&
         std::ranges::any_of(table.leases, is_paused);
}

/// So that a fleet can be paused, reset and looked at before it reads on.
void inherit_pause(Lease& wanted, const fleet::TableContents& table) {
  // All the shards of a table's stream overlap. One that is being read already has its own pause, if any.
  const Lease* stored = table.find_lease(wanted.key);
  if (stored != nullptr && !stored->finished() && lacks_hash_range(*stored)) return;
  const source::KeyRange keys = wanted.range.value_or(source::KeyRange{});
  for (const Lease& lease : table.leases) {
    if (lease.orders.paused_at && lease.stream_id() == wanted.stream_id() &&
        overlap(lease.range.value_or(source::KeyRange{}), keys) &&
        (!lease.finished() || waits_for_paused_merge(lease, table)))
      wanted.orders.paused_at = lease.orders.paused_at;
  }
}

CheckpointChange::Kind kind_of(const Edit& edit) {
  using enum CheckpointChange::Kind;
  if (!edit.before || !edit.after) return edit.before ? remove : create;
  // A start time, LATEST and AT_TIMESTAMP have no place in the order of records.
  const auto is_unordered = [](const Lease& lease) {
    return !lease.started() && (lease.start_at || lease.checkpoint != Position::trim_horizon());
  };
  if (is_unordered(*edit.before) || is_unordered(*edit.after) || edit.before->checkpoint == edit.after->checkpoint)
    return set;
  return edit.after->checkpoint < edit.before->checkpoint ? rewind : skip_ahead;
}

CheckpointChange::Checkpoint checkpoint_of(const Lease& lease) {
  return {lease.checkpoint, lease.started() ? std::nullopt : lease.start_at};
}

}  // namespace

CheckpointChange Edit::summary() const {
  return {key(), kind_of(*this), before.transform(checkpoint_of), after.transform(checkpoint_of), note};
}

void add_edit(std::vector<Edit>& edits, const Lease* stored, std::optional<Lease> wanted, std::string note) {
  if (is_as_wanted(stored, wanted)) return;
  edits.push_back({stored != nullptr ? std::optional(*stored) : std::nullopt, std::move(wanted), std::move(note)});
}

Task<> apply_edits(fleet::Tables& tables, const fleet::TableContents& table, std::span<const Edit> edits) {
  // A stored start time would make the fleet skip records that the new checkpoints ask for.
  if (table.stamp.start_at) co_await tables.version_home(table).forget_start();
  std::set<std::string> streams;
  for (const Edit& edit : edits) {
    if (const std::string id = fleet::stream_id_in(edit.key()); table.stamp.stream_starts.contains(id))
      streams.insert(id);
  }
  co_await tables.version_home(table).forget_stream_starts(std::vector(streams.begin(), streams.end()));
  Runtime& runtime = tables.client().runtime();
  for (const Round round : {Round::unfinished, Round::finished, Round::deletions}) {
    std::vector<Edit> due;
    std::ranges::copy_if(edits, std::back_inserter(due), [round](const Edit& edit) { return round_of(edit) == round; });
    for (Edit& edit : due) {
      if (edit.after) inherit_pause(*edit.after, table);
    }
    co_await for_each_concurrently(runtime, due, concurrent_writes,
                                   [&tables](const Edit& edit) { return write_edit(tables.leases(), edit); });
  }
}

}  // namespace tailrace::admin
