#include "fleet/leases/lease_holder.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "fleet/lineage/lineage.hpp"
#include "fleet/lineage/stored_starts.hpp"
#include "fleet/store/schema.hpp"

namespace tailrace::fleet {
namespace {

constexpr Duration index_check_interval = 30s;
/// For the last write of a lease, once its time is up.
constexpr Duration release_margin = 2s;
/// What a search reads is outside the memory budget.
constexpr size_t concurrent_searches = 2;
constexpr Duration longest_search_at_stop = 3s;

/// Returns early, with false, if the tenure is no longer held.
Task<bool> hold_for(Runtime& runtime, Tenure& tenure, Duration time) {
  co_return !co_await tenure.changed().until([&] { return tenure.state() != Tenure::State::held; },
                                             runtime.now() + time);
}

}  // namespace

LeaseHolder::LeaseHolder(const Context& context, Hooks hooks)
    : context_(context),
      hooks_(std::move(hooks)),
      process_(fmt::format("{:016x}", context.runtime.random())),
      capacity_watch_(context),
      searches_(context.runtime, concurrent_searches),
      tasks_(context.runtime, hooks_.on_failure) {}

// A worker asks for the index as it starts. If that was refused, as it is while the table is being updated, this asks
// again. An index that was there and has gone was deleted on purpose.
Task<> LeaseHolder::check_index() {
  dynamodb::Table& table = context_.tables.in_lease_table().table();
  const std::optional<dynamodb::TableDescription> description = co_await table.describe();
  const dynamodb::IndexDescription* index = find_owner_index(description);
  use_index_ = index != nullptr && index->active;
  index_seen_ = index_seen_ || index != nullptr;
  check_index_at_ = context_.runtime.now() + index_check_interval;
  if (index_seen_) co_return;
  const Result<std::optional<Error>> asked = co_await attempt(ensure_owner_index(table));
  const std::optional<Error> refusal = asked ? *asked : asked.error();
  if (refusal && std::exchange(index_refusal_, refusal->service_code()) != refusal->service_code())
    context_.log.warning("workers have to scan the table for their leases: {}", refusal->what());
}

Task<> LeaseHolder::look_for_leases() {
  LeaseStore& store = context_.tables.leases();
  const Capacity& capacity = context_.tables.pacer().capacity();
  // The pace quickens as soon as the index is active, and scans must not follow that.
  if (!use_index_ && (capacity.index_active || context_.runtime.now() >= check_index_at_)) co_await check_index();
  if (use_index_) {
    const auto keys = co_await attempt(store.keys_in_owner_index(context_.worker_id));
    if (keys) {
      for (const std::string& key : *keys) offer(key);
      co_return;
    }
    if (keys.error().code() != Errc::rejected && keys.error().code() != Errc::not_found) throw keys.error();
    use_index_ = false;  // It has been deleted.
    co_await context_.tables.describe_capacity();
  }
  // A stale answer does no harm, since each lease is read again before it is taken up.
  const std::vector<Lease> leases = co_await store.leases_naming(context_.worker_id, !capacity.limits_anything());
  for (const Lease& lease : leases) offer(lease.key);
}

Task<> LeaseHolder::discover() { return race(context_.runtime, keep_looking(), capacity_watch_.run(true)); }

Task<> LeaseHolder::keep_looking() {
  const cloudwatch::Scope scope(context_.metrics, "LeaseDiscovery", {{"WorkerIdentifier", context_.worker_id}});
  for (;;) {
    const Instant started = context_.runtime.now();
    co_await try_step(context_.log, "look for leases", scope.measure("", look_for_leases()));
    co_await sleep_for_pace(context_, started, &Pace::discovery);
  }
}

size_t LeaseHolder::count_held() const {
  return static_cast<size_t>(std::ranges::count_if(holdings_, [](const auto& entry) {
    return entry.second != nullptr && entry.second->adopted() && entry.second->state() != Tenure::State::lost;
  }));
}

void LeaseHolder::offer(const std::string& key) {
  if (leaving_) return;
  const auto [holding, is_new] = holdings_.try_emplace(key);
  if (is_new) {
    tasks_.spawn(hold(key));
  } else if (holding->second != nullptr && holding->second->state() == Tenure::State::lost &&
             explained_.insert(key).second) {
    tasks_.spawn(explain_if_given_back(key));
  }
}

Task<> LeaseHolder::explain_if_given_back(std::string key) {
  // Time for the last handler to wind down, and for the index to catch up.
  co_await context_.runtime.sleep(context_.settings.failover_time / 2);
  std::vector<Lease> found;
  if (explained_.contains(key)) co_await try_step(context_.log, "read a lease", read_leases({key}, found));
  if (!explained_.contains(key) || found.empty() || found[0].owner != context_.worker_id) {
    explained_.erase(key);
    co_return;
  }
  context_.log.error(
      "{} is not being read: its lease is back with this worker, whose last handler for it has not returned", key);
}

Task<> LeaseHolder::read_leases(std::vector<std::string> keys, std::vector<Lease>& found) {
  for (const std::string& key : keys) {
    std::optional<Lease> lease = co_await context_.tables.leases().get(key, {.attempts = 2, .attempt_timeout = 2s});
    if (lease) found.push_back(std::move(*lease));
  }
}

Task<> LeaseHolder::hold(std::string key) {
  const ScopeGuard on_exit([&] {
    holdings_.erase(key);
    explained_.erase(key);
  });
  std::vector<Lease> found;
  const bool read = co_await try_step(context_.log, "read a lease", read_leases({key}, found));
  const bool is_mine = !found.empty() && found[0].owner == context_.worker_id;
  const bool is_new = is_mine && !found[0].in_handoff();
  const cloudwatch::Scope scope(context_.metrics, "LeaseDiscovery", {{"WorkerIdentifier", context_.worker_id}});
  scope.count("GetLease:Error", !read);
  scope.detailed().count("OwnerMismatch", !found.empty() && !is_mine);
  scope.detailed().count("NewLeasesDiscovered", is_new);
  if (!leaving_ && is_new) co_await serve(std::move(found[0]));
}

Task<> LeaseHolder::serve(Lease lease) {
  HeldLease tenure(context_, std::move(lease), process_);
  check_invariant(std::exchange(holdings_.at(tenure.lease().key), &tenure) == nullptr,
                  "a worker holds a lease only once at a time");
  TaskGroup renewals(context_.runtime, hooks_.on_failure);
  renewals.spawn(tenure.keep());
  co_await tenure.changed().until([&] { return tenure.adopted() || tenure.state() == Tenure::State::lost; });
  if (!tenure.adopted()) co_return;
  context_.log.info("took up the lease of {}, at {}", tenure.lease().key, tenure.lease().checkpoint.sequence_number());

  try {
    co_await wait_for_parents(tenure);
    TaskGroup search(context_.runtime, hooks_.on_failure);
    if (tenure.lease().checkpoint == Position::latest()) search.spawn(checkpoint_start(tenure));
    if (tenure.state() == Tenure::State::held && !tenure.lease().finished()) co_await hooks_.read_shard(tenure);
    // What comes after a stop may be a Java fleet, or an operator who rewinds by hand.
    if (leaving_ && search.size() > 0 && !tenure.has_checkpoint())
      co_await race(context_.runtime, search.join(), context_.runtime.sleep(longest_search_at_stop));
    if (tenure.lease().finished()) co_await tend_finished(tenure);
  } catch (...) {
    // The worker is going to stop, but what was acknowledged here should still be stored.
    hooks_.on_failure(std::current_exception());
  }
  if (tenure.state() == Tenure::State::lost && !tenure.released()) hooks_.on_loss();
  const std::string receiver = tenure.lease().in_handoff() ? tenure.lease().owner : "";
  tenure.release();
  co_await renewals.join();
  if (!tenure.released()) co_return;
  if (!receiver.empty()) {
    context_.log.info("handed {} over to {}, as the leader asked", tenure.lease().key, receiver);
  } else if (leaving_) {
    context_.log.info("let go of {}: this worker is stopping", tenure.lease().key);
  }
}

Task<> LeaseHolder::checkpoint_start(HeldLease& tenure) {
  // A shard with traffic soon has a checkpoint of its own.
  co_await hold_for(context_.runtime, tenure, context_.settings.failover_time / 2);
  const Semaphore::Permit turn = co_await searches_.acquire();
  if (tenure.has_checkpoint() || (tenure.state() != Tenure::State::held && !leaving_)) co_return;
  if (const std::optional<Position> start = co_await checkpoint_for_start(context_, tenure.lease()))
    tenure.advance(*start);
}

Task<> LeaseHolder::wait_for_parents(HeldLease& tenure) {
  for (bool told = false; !tenure.lease().started();) {
    std::vector<Lease> parents;
    if (co_await try_step(context_.log, "read a parent's lease", read_leases(tenure.lease().parents, parents))) {
      const auto unfinished = std::ranges::find(parents, false, &Lease::finished);
      if (unfinished == parents.end()) co_return;
      if (!std::exchange(told, true))
        context_.log.info("{} waits for its parent {}", tenure.lease().key, unfinished->key);
    }
    if (!co_await hold_for(context_.runtime, tenure, context_.tables.pace().looks)) co_return;
  }
}

Task<std::vector<source::Shard>> LeaseHolder::list_children(Lease lease) {
  auto listing = co_await attempt(context_.streams.list_shards(lease.stream_id()));
  if (!listing && spares_other_streams(context_.streams, listing.error())) co_return std::vector<source::Shard>();
  if (!listing) throw listing.error();
  co_return source::children_in(std::move(*listing), lease.key);
}

// A Java leader never creates the descendant of a shard that has a lease, so that cannot be left to the leader.
Task<> LeaseHolder::restore_children(HeldLease& tenure) {
  std::vector<Lease> present;
  co_await read_leases(tenure.lease().children, present);
  if (present.size() == tenure.lease().children.size()) co_return;
  std::vector<source::Shard> absent = co_await list_children(tenure.lease());
  std::erase_if(absent,
                [&](const source::Shard& child) { return std::ranges::contains(present, child.id, &Lease::key); });
  co_await tenure.create_children(std::move(absent));
}

Task<> LeaseHolder::delete_if_passed(HeldLease& tenure, bool& deleted) {
  Lease lease = tenure.lease();
  if (lease.children.empty()) {
    const std::vector<source::Shard> children = co_await list_children(lease);
    std::ranges::transform(children, std::back_inserter(lease.children), &source::Shard::id);
  }
  std::vector<Lease> relatives;
  co_await read_leases(lease.parents, relatives);
  if (!relatives.empty()) co_return;
  co_await read_leases(lease.children, relatives);
  if (!can_delete(lease, relatives)) co_return;
  deleted = co_await context_.tables.leases().delete_finished(lease.key);
  if (deleted) context_.log.info("deleted the lease of {}: its children have moved on", lease.key);
}

// As in KCL, the holder cleans up and not the leader, so it works whichever kind of worker leads.
Task<> LeaseHolder::tend_finished(HeldLease& tenure) {
  const auto restore = [&] { return try_step(context_.log, "look for child leases", restore_children(tenure)); };
  const Settings& settings = context_.settings;
  do {
    if (!co_await hold_for(context_.runtime, tenure, std::min(settings.failover_time, settings.cleanup_interval)))
      co_return;
  } while (!co_await restore());
  for (bool deleted = false; co_await hold_for(context_.runtime, tenure, settings.cleanup_interval);) {
    if (settings.clean_up_leases)
      co_await try_step(context_.log, "clean up a lease", delete_if_passed(tenure, deleted));
    if (deleted) co_return;
    co_await restore();
  }
}

Task<> LeaseHolder::release_all(Instant deadline) {
  leaving_ = true;
  for (const auto& [key, tenure] : holdings_) {
    if (tenure != nullptr) tenure->ask_to_leave(deadline);
  }
  co_await race(context_.runtime, tasks_.join(),
                context_.runtime.sleep(deadline + release_margin - context_.runtime.now()));
  tasks_.cancel();
}

Task<bool> LeaseHolder::refuse_remaining() {
  LeaseStore& store = context_.tables.leases();
  bool all_freed = true;
  const std::vector<Lease> leases = co_await store.leases_naming(context_.worker_id);
  for (const Lease& lease : leases) {
    if (!lease.tenure.empty() && !lease.tenure.starts_with(process_) && lease.holder() == context_.worker_id) {
      all_freed = false;  // It is in the hands of another process with our id.
    } else if (lease.holder() != context_.worker_id) {
      all_freed &= co_await store.cancel_handoff(lease);
    } else {
      all_freed &= co_await store.assign_if_silent(lease, lease.in_handoff() ? lease.owner : "");
    }
  }
  co_return all_freed;
}

}  // namespace tailrace::fleet
