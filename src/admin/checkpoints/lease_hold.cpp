#include "admin/checkpoints/lease_hold.hpp"

#include <fmt/format.h>

#include "admin/checkpoints/live_orders.hpp"
#include "admin/status/obedience.hpp"
#include "base/runtime/task_group.hpp"

namespace tailrace::admin {
namespace {

constexpr size_t concurrent_evictions = 8;

}  // namespace

LeaseHold::LeaseHold(fleet::Tables& tables, const Settings& settings, const fleet::TableContents& table,
                     Selection covers)
    : tables_(tables), settings_(settings), covers_(std::move(covers)), began_at_(tables.client().service_time()) {
  // The time tells resets apart, and the later one wins.
  for (const fleet::Lease& lease : table.leases) {
    if (lease.orders.reset_at >= began_at_) began_at_ = *lease.orders.reset_at + 1ms;
  }
}

void LeaseHold::mark(fleet::Orders& orders) const {
  if (orders.reset_at > began_at_)
    throw Error(Errc::conflict, "another reset has begun meanwhile", "let that one finish");
  orders.resetting = true;
  orders.reset_at = began_at_;
}

Task<bool> LeaseHold::step(const fleet::TableContents& table, Instant scan_began) {
  if (const auto deaf = why_fleet_ignores_orders(table, tables_.client().service_time(), settings_))
    throw Error(Errc::conflict, "a running fleet cannot be reset, since " + *deaf, "stop every worker first");
  std::vector<fleet::Lease> unmarked;
  std::vector<fleet::Lease> abandoned;
  bool is_free = true;
  for (const fleet::Lease& lease : table.leases) {
    if (!covers_(lease)) continue;
    if (!has_mark(lease)) unmarked.push_back(lease);
    if (lease.holder().empty()) continue;
    is_free = false;
    Sighting& seen = sightings_.try_emplace(lease.key, lease.counter, runtime_.now()).first->second;
    if (seen.counter != lease.counter) seen = {lease.counter, runtime_.now()};
    // A lease without a tenure has not been taken up. Taking either kind away also fails any write that is on its way.
    if (has_mark(lease) && (lease.tenure.empty() || scan_began >= seen.since + settings_.failover_time))
      abandoned.push_back(lease);
  }
  co_await change_orders(tables_, unmarked, [this](fleet::Lease& lease) { mark(lease.orders); });
  co_await for_each_concurrently(
      runtime_, abandoned, concurrent_evictions,
      [this](const fleet::Lease& lease) -> Task<> { co_await tables_.leases().assign_if_silent(lease, ""); });
  co_return unmarked.empty() && is_free;
}

Task<fleet::TableContents> LeaseHold::take() {
  // A holder may hear of the mark just before it would expire, take its time over the handler, and then die.
  const Duration patience = settings_.handoff_timeout + (3 * settings_.failover_time);
  std::optional<Instant> deadline;
  // A scan is not a snapshot, and can miss the lease of a child whose parent it then finds let go.
  for (bool was_free = false;;) {
    const Instant began = runtime_.now();
    fleet::TableContents table = co_await tables_.scan();
    const bool is_free = co_await step(table, began);
    if (std::exchange(was_free, is_free) && is_free) co_return table;
    if (is_free) continue;
    deadline = deadline.value_or(runtime_.now() + patience);
    if (began > *deadline) {
      throw Error(
          Errc::conflict, fmt::format("the workers have not let go in {:.0f} s", to_seconds(patience)),
          "give this command the fleet's failoverTimeMillis and gracefulLeaseHandoffTimeoutMillis, or stop them");
    }
    co_await runtime_.sleep(settings_.failover_time / 20);
  }
}

Task<> LeaseHold::release() {
  fleet::TableContents table = co_await tables_.scan();
  co_await change_orders(tables_, std::move(table.leases), [this](fleet::Lease& lease) {
    if (has_mark(lease)) lease.orders.resetting = false;
  });
}

}  // namespace tailrace::admin
