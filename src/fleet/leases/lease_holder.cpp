#include "fleet/leases/lease_holder.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "fleet/lineage/lineage.hpp"
#include "fleet/lineage/stored_starts.hpp"
#include "fleet/try_step.hpp"
#include "source/existing.hpp"

namespace tailrace::fleet {
namespace {

/// For the last write of a lease, once its time is up.
constexpr Duration release_margin = 2s;
/// Searches for where a shard begins. What they read is outside the memory budget, so only a few run at once.
constexpr size_t concurrent_searches = 2;
constexpr Duration longest_search_at_stop = 3s;

enum class CleanUp { kept, deleted };

Task<std::vector<source::Shard>> list_children(Streams& streams, Lease lease) {
  auto children = co_await attempt(streams.list_children(lease.key));
  if (!children && streams.affects_only_its_stream(children.error())) co_return std::vector<source::Shard>();
  if (!children) throw children.error();
  co_return std::move(*children);
}

/// A Java leader never creates the lease of a shard whose ancestor has one, so a missing child would stay missing.
Task<> restore_children(const Context& context, HeldLease& tenure) {
  const std::vector<Lease> present = co_await context.tables.leases().get_existing(tenure.lease().children);
  if (present.size() == tenure.lease().children.size()) co_return;
  std::vector<source::Shard> absent = co_await list_children(context.streams, tenure.lease());
  std::erase_if(absent,
                [&](const source::Shard& child) { return std::ranges::contains(present, child.id, &Lease::key); });
  co_await tenure.create_children(std::move(absent));
}

/// Whether the shard's children have aged out too, and the application has gone on with later shards.
Task<bool> is_left_behind(const Context& context, Lease lease) {
  const auto listing = co_await attempt(context.streams.list_shards(lease.stream_id()));
  if (!listing || listing->empty() || std::ranges::min(*listing, {}, &source::Shard::id).id <= lease.key)
    co_return false;
  const auto open = std::ranges::find_if(*listing, &source::Shard::open);
  if (open == listing->end()) co_return false;
  const std::optional<Lease> later = co_await context.tables.leases().get(open->id);
  co_return later.has_value();
}

Task<CleanUp> delete_if_children_started(const Context& context, Lease lease) {
  LeaseStore& store = context.tables.leases();
  if (!(co_await store.get_existing(lease.parents)).empty()) co_return CleanUp::kept;
  // A scan's children are whichever shards a listing began with, so one listing can name a child that no other does.
  if (source::parse_existing_shard(lease.shard_id())) lease.children.clear();
  std::vector<Lease> children = co_await store.get_existing(lease.children);
  if (!lease.children.empty() && !can_delete(lease, children)) co_return CleanUp::kept;
  // A second child can be listed later than the first. If this lease went before that child had one, a Java leader
  // would take the child for the start of a new application, and replay its ancestors or skip to its tip.
  const size_t named = lease.children.size();
  for (const source::Shard& child : co_await list_children(context.streams, lease)) {
    if (!std::ranges::contains(lease.children, child.id)) lease.children.push_back(child.id);
  }
  if (lease.children.size() > named) children = co_await store.get_existing(lease.children);
  if (lease.children.empty()) {
    if (!co_await is_left_behind(context, lease)) co_return CleanUp::kept;
  } else if (!can_delete(lease, children)) {
    co_return CleanUp::kept;
  }
  if (co_await store.delete_finished(lease.key) != WriteOutcome::applied) co_return CleanUp::kept;
  context.log.info("deleted the lease of {}: its children have moved on", lease.key);
  co_return CleanUp::deleted;
}

/// Looks after a lease at `SHARD_END`: creates any child's lease that is missing, and deletes this one once the
/// children have checkpoints. Returns then, or when the tenure is no longer held.
///
/// As in KCL this is the holder's job and not the leader's, so it is done whichever kind of worker leads.
Task<> hold_finished_lease(const Context& context, HeldLease& tenure) {
  const auto restore = [&] {
    return try_step(context.log, "look for child leases", restore_children(context, tenure));
  };
  const Settings& settings = context.settings;
  const Duration first_interval = std::min(settings.failover_time, settings.cleanup_interval);
  do {
    if (co_await tenure.sleep_while_held(first_interval) != Tenure::State::held) co_return;
  } while (!co_await restore());
  while (co_await tenure.sleep_while_held(settings.cleanup_interval) == Tenure::State::held) {
    if (settings.clean_up_leases) {
      const Result<CleanUp> result =
          co_await try_step(context.log, "clean up a lease", delete_if_children_started(context, tenure.lease()));
      if (result == CleanUp::deleted) co_return;
    }
    co_await restore();
  }
}

}  // namespace

LeaseHolder::LeaseHolder(const Context& context, ReadShard read_shard, TaskGroup::FailureHandler on_failure,
                         std::function<void()> on_loss, SendClock send_clock)
    : context_(context),
      read_shard_(std::move(read_shard)),
      on_failure_(std::move(on_failure)),
      on_loss_(std::move(on_loss)),
      send_clock_(std::move(send_clock)),
      process_(fmt::format("{}{:016x}", obedient_tenure_prefix, context.runtime.random())),
      searches_(context.runtime, concurrent_searches),
      tasks_(context.runtime, on_failure_) {}

size_t LeaseHolder::count_held() const {
  return static_cast<size_t>(std::ranges::count_if(holdings_, [](const auto& entry) {
    return entry.second != nullptr && entry.second->adopted() && entry.second->state() != Tenure::State::lost;
  }));
}

void LeaseHolder::offer(const std::string& key) {
  if (leaving_) return;
  const auto [holding, is_new] = holdings_.try_emplace(key);
  if (is_new) {
    tasks_.spawn(hold_if_ours(key));
  } else if (holding->second != nullptr && holding->second->state() == Tenure::State::lost &&
             maybe_blocked_.insert(key).second) {
    tasks_.spawn(report_if_blocked(key));
  }
}

// A lease can be lost and then assigned to this worker again while the old handler is still stuck in a call. A second
// handler must not start beside it, so the shard goes unread, and the log has to say why.
Task<> LeaseHolder::report_if_blocked(std::string key) {
  // Leave time for the old handler to return, and for the index to catch up.
  co_await context_.runtime.sleep(context_.settings.failover_time / 2);
  if (!maybe_blocked_.contains(key)) co_return;
  const auto found = co_await try_step(context_.log, "read a lease", context_.tables.leases().get_existing({key}));
  if (!maybe_blocked_.contains(key) || !found || found->empty() || found->front().owner != context_.worker_id) {
    maybe_blocked_.erase(key);
    co_return;
  }
  context_.log.error(
      "{} is not being read: its lease is back with this worker, whose last handler for it has not returned", key);
}

Task<> LeaseHolder::hold_if_ours(std::string key) {
  const ScopeGuard on_exit([&] {
    holdings_.erase(key);
    maybe_blocked_.erase(key);
  });
  const auto read = co_await try_step(context_.log, "read a lease", context_.tables.leases().get_existing({key}));
  std::vector<Lease> found = read.value_or(std::vector<Lease>());
  const bool is_mine = !found.empty() && found[0].owner == context_.worker_id;
  // During a handoff the lease names us already, but its old holder is still reading.
  const bool is_new = is_mine && !found[0].in_handoff() && !found[0].orders.resetting;
  const cloudwatch::Scope scope = context_.worker_scope("LeaseDiscovery");
  scope.count("GetLease:Error", !read);
  scope.detailed().count("OwnerMismatch", !found.empty() && !is_mine);
  scope.detailed().count("NewLeasesDiscovered", is_new);
  if (!leaving_ && is_new) co_await run_tenure(std::move(found[0]));
}

Task<> LeaseHolder::run_tenure(Lease lease) {
  HeldLease tenure(context_, std::move(lease), process_, send_clock_);
  check_invariant(std::exchange(holdings_.at(tenure.lease().key), &tenure) == nullptr,
                  "a worker holds a lease only once at a time");
  TaskGroup renewals(context_.runtime, on_failure_);
  renewals.spawn(tenure.run_renewals());
  co_await tenure.changed().until([&] { return tenure.adopted() || tenure.state() == Tenure::State::lost; });
  if (!tenure.adopted()) co_return;
  context_.log.info("took up the lease of {}, at {}", tenure.lease().key, tenure.lease().checkpoint.sequence_number());

  try {
    co_await wait_for_parents(tenure);
    TaskGroup search(context_.runtime, on_failure_);
    if (tenure.lease().checkpoint == Position::latest()) search.spawn(checkpoint_start(tenure));
    if (tenure.state() == Tenure::State::held && !tenure.lease().finished()) co_await read_shard_(tenure);
    // After a stop, the next reader may be a Java fleet, or an operator may rewind by hand. Neither knows of our start
    // time, so give the search a moment to store a real checkpoint.
    if (leaving_ && search.size() > 0 && !tenure.has_checkpoint())
      co_await race(context_.runtime, search.join(), context_.runtime.sleep(longest_search_at_stop));
    if (tenure.lease().finished()) co_await hold_finished_lease(context_, tenure);
  } catch (...) {
    // The worker is going to stop, but what was acknowledged here should still be stored.
    on_failure_(std::current_exception());
  }
  if (tenure.state() == Tenure::State::lost && !tenure.released()) on_loss_();
  const std::string receiver = tenure.lease().in_handoff() ? tenure.lease().owner : "";
  tenure.release();
  co_await renewals.join();
  if (!tenure.released()) co_return;
  if (tenure.lease().orders.resetting) {
    context_.log.info("let go of {}: its checkpoint is being reset", tenure.lease().key);
  } else if (!receiver.empty()) {
    context_.log.info("handed {} over to {}, as the leader asked", tenure.lease().key, receiver);
  } else if (leaving_) {
    context_.log.info("let go of {}: this worker is stopping", tenure.lease().key);
  }
}

Task<> LeaseHolder::checkpoint_start(HeldLease& tenure) {
  // A shard with traffic soon has a checkpoint of its own.
  co_await tenure.sleep_while_held(context_.settings.failover_time / 2);
  const Semaphore::Permit turn = co_await searches_.acquire();
  if (tenure.has_checkpoint() || (tenure.state() != Tenure::State::held && !leaving_)) co_return;
  if (const std::optional<Position> start = co_await checkpoint_for_start(context_, tenure.lease()))
    tenure.advance(*start);
}

// A Java leader assigns a child's lease without regard to its parents, so the holder has to wait for them.
Task<> LeaseHolder::wait_for_parents(HeldLease& tenure) {
  for (bool logged = false; !tenure.lease().started();) {
    const auto parents = co_await try_step(context_.log, "read a parent's lease",
                                           context_.tables.leases().get_existing(tenure.lease().parents));
    if (parents) {
      const auto unfinished = std::ranges::find(*parents, false, &Lease::finished);
      tenure.follows_parent = !parents->empty();
      if (unfinished == parents->end()) co_return;
      if (!std::exchange(logged, true))
        context_.log.info("{} waits for its parent {}", tenure.lease().key, unfinished->key);
    }
    if (co_await tenure.sleep_while_held(context_.tables.pace().item_reads) != Tenure::State::held) co_return;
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

Task<LeaseHolder::Remaining> LeaseHolder::free_remaining() {
  LeaseStore& store = context_.tables.leases();
  bool all_freed = true;
  const std::vector<Lease> leases = co_await store.leases_naming(context_.worker_id);
  for (const Lease& lease : leases) {
    if (!lease.tenure.empty() && !lease.tenure.starts_with(process_) && lease.holder() == context_.worker_id) {
      all_freed = false;  // Another process with our worker id holds it.
    } else if (lease.holder() != context_.worker_id) {
      all_freed &= co_await store.cancel_handoff(lease) == WriteOutcome::applied;
    } else {
      all_freed &=
          co_await store.assign_if_silent(lease, lease.in_handoff() ? lease.owner : "") == WriteOutcome::applied;
    }
  }
  co_return all_freed ? Remaining::none : Remaining::some;
}

}  // namespace tailrace::fleet
