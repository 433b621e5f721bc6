#include "fleet/leases/lease_finder.hpp"

#include "fleet/store/schema.hpp"
#include "fleet/try_step.hpp"

namespace tailrace::fleet {
namespace {

constexpr Duration index_check_interval = 30s;

}  // namespace

// A worker asks for the index as it starts. If that was refused, as it is while the table is being updated, this asks
// again. An index that was there and has gone was deleted on purpose.
Task<> LeaseFinder::check_index() {
  dynamodb::Table& table = context_.tables.in_lease_table().table();
  const std::optional<dynamodb::IndexDescription> index = co_await describe_owner_index(table);
  use_index_ = index && index->active;
  index_seen_ = index_seen_ || index;
  check_index_at_ = context_.runtime.now() + index_check_interval;
  if (index_seen_) co_return;
  const Result<std::optional<Error>> asked = co_await attempt(ensure_owner_index(table));
  const std::optional<Error> refusal = asked ? *asked : asked.error();
  if (refusal && std::exchange(index_refusal_, refusal->service_code()) != refusal->service_code())
    context_.log.warning("workers have to scan the table for their leases: {}", refusal->what());
}

Task<> LeaseFinder::look_for_leases() {
  LeaseStore& store = context_.tables.leases();
  const Capacity& capacity = context_.tables.pacer().capacity();
  // The pacer shortens the interval as soon as it sees the index active. Switch to the index at once then, because
  // scans at that rate would throttle the table.
  if (!use_index_ && (capacity.index_active || context_.runtime.now() >= check_index_at_)) co_await check_index();
  if (use_index_) {
    const auto keys = co_await attempt(store.keys_in_owner_index(context_.worker_id));
    if (keys) {
      for (const std::string& key : *keys) holder_.offer(key);
      co_return;
    }
    if (keys.error().code() != Errc::rejected && keys.error().code() != Errc::not_found) throw keys.error();
    use_index_ = false;  // It has been deleted.
    co_await context_.tables.describe_capacity();
  }
  const std::vector<Lease> leases = co_await store.leases_naming(context_.worker_id, !capacity.limits_anything());
  for (const Lease& lease : leases) holder_.offer(lease.key);
}

void LeaseFinder::set_quiet(bool quiet) {
  if (std::exchange(quiet_, quiet) != quiet) quiet_changed_.notify();
}

Task<> LeaseFinder::keep_looking() {
  const cloudwatch::Scope scope = context_.worker_scope("LeaseDiscovery");
  for (;;) {
    const Instant started = context_.runtime.now();
    co_await try_step(context_.log, "look for leases", scope.measure("", look_for_leases()));
    co_await sleep_for_pace(context_, started, &Pace::discovery);
    co_await quiet_changed_.until([this] { return !quiet_; }, started + 3 * context_.settings.failover_time);
  }
}

}  // namespace tailrace::fleet
