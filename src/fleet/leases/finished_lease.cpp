#include "fleet/leases/finished_lease.hpp"

#include <algorithm>

#include "fleet/lineage/lineage.hpp"
#include "fleet/try_step.hpp"

namespace tailrace::fleet {
namespace {

enum class CleanUp { kept, deleted };

Task<std::vector<source::Shard>> list_children(Streams& streams, Lease lease) {
  auto listing = co_await attempt(streams.list_shards(lease.stream_id()));
  if (!listing && streams.affects_only_its_stream(listing.error())) co_return std::vector<source::Shard>();
  if (!listing) throw listing.error();
  co_return source::children_in(std::move(*listing), lease.key);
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

Task<CleanUp> delete_if_children_started(const Context& context, Lease lease) {
  LeaseStore& store = context.tables.leases();
  if (lease.children.empty()) {
    const std::vector<source::Shard> children = co_await list_children(context.streams, lease);
    std::ranges::transform(children, std::back_inserter(lease.children), &source::Shard::id);
  }
  if (!(co_await store.get_existing(lease.parents)).empty()) co_return CleanUp::kept;
  const std::vector<Lease> children = co_await store.get_existing(lease.children);
  if (!can_delete(lease, children)) co_return CleanUp::kept;
  if (co_await store.delete_finished(lease.key) != WriteOutcome::applied) co_return CleanUp::kept;
  context.log.info("deleted the lease of {}: its children have moved on", lease.key);
  co_return CleanUp::deleted;
}

}  // namespace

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

}  // namespace tailrace::fleet
