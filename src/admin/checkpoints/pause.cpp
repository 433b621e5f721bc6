#include "admin/checkpoints/pause.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include <fmt/format.h>

#include "admin/checkpoints/live_orders.hpp"
#include "admin/status/obedience.hpp"
#include "fleet/migration/layout.hpp"

namespace tailrace::admin {
namespace {

using fleet::Lease;
using fleet::TableContents;

/// The leases that a selection means, in each scan.
class SelectedLeases {
 public:
  SelectedLeases(const TableContents& table, const source::Catalog& catalog, const ShardSelection& selection)
      : streams_(streams_of(table, selection.stream, catalog)) {
    for (const std::string& name : selection.shards) named_.insert(find_lease_key(table, streams_, name));
  }

  std::vector<Lease> in(const TableContents& table) const {
    std::vector<Lease> leases;
    for (const StreamRef& stream : streams_) leases.append_range(stream.leases_in(table));
    std::erase_if(leases, [this](const Lease& lease) { return !named_.empty() && !named_.contains(lease.key); });
    return leases;
  }

 private:
  std::vector<StreamRef> streams_;
  std::set<std::string> named_;
};

/// Our own scans cannot show that a holder has had the reply to a write. A second write after the order does.
class Hearing {
 public:
  Hearing(Runtime& runtime, const Settings& settings) : runtime_(runtime), settings_(settings) {}

  /// Whether its holder knows of the orders that the lease has now, as of a scan that began at this time.
  bool has_heard(const Lease& lease, Instant scan_began) {
    Sighting& first = sightings_[lease.key];
    if (first.order != lease.orders.id) first = {lease.orders.id, lease.counter, lease.tenure, runtime_.now()};
    // A holder that has had no reply for a failover time has stopped by itself.
    return lease.tenure.empty() || lease.tenure != first.tenure || lease.counter >= first.counter + 2 ||
           scan_began >= first.at + settings_.failover_time;
  }

 private:
  struct Sighting {
    std::optional<std::string> order;
    int64_t counter = 0;
    std::string tenure;
    Instant at;
  };

  Runtime& runtime_;
  const Settings& settings_;
  std::map<std::string, Sighting> sightings_;
};

/// Gives the order to each selected lease that needs it, and returns the last scan.
///
/// A child's lease inherits the pause that its parent's holder knows of, which may be out of date either way. So this
/// goes on until a scan that began after the holders had heard shows no lease that needs the order. `must_hear` says
/// whose holders to wait for.
Task<TableContents> spread_order(fleet::Tables& tables, const Settings& settings, const SelectedLeases& selected,
                                 TableContents table, OrderChange change, std::function<bool(const Lease&)> must_hear) {
  Runtime& runtime = tables.client().runtime();
  Hearing hearing(runtime, settings);
  Instant scan_began = runtime.now();
  for (bool had_all_heard = false;;) {
    std::vector<Lease> unchanged;
    bool have_all_heard = true;
    for (const Lease& lease : selected.in(table)) {
      Lease wanted = lease;
      change(wanted);
      if (wanted.orders != lease.orders) unchanged.push_back(lease);
      have_all_heard &= wanted.orders == lease.orders && (!must_hear(lease) || hearing.has_heard(lease, scan_began));
    }
    if (std::exchange(had_all_heard, have_all_heard) && have_all_heard) co_return table;
    co_await change_orders(tables, unchanged, change);
    if (unchanged.empty() && !have_all_heard) co_await runtime.sleep(settings.failover_time / 10);
    scan_began = runtime.now();
    table = co_await tables.scan();
  }
}

}  // namespace

Task<std::vector<std::string>> pause_shards(fleet::Tables& tables, const source::Catalog& catalog,
                                            const Settings& settings, Logger log, ShardSelection selection) {
  TableContents table = co_await fleet::read_tables(tables);
  const SelectedLeases selected(table, catalog, selection);
  if (table.leases.empty()) throw Error(Errc::conflict, "the application has no leases to pause yet", "start a worker");
  for (const Lease& lease : selected.in(table)) require_obedient_holder(table, lease, "pause");
  const WallTime now = tables.client().service_time();
  if (const std::optional<std::string> deaf = why_fleet_ignores_orders(table, now, settings))
    log.warning("The pause holds only until a lease moves to another kind of worker: {}.", *deaf);

  const OrderChange pause = [now](Lease& lease) { lease.orders.paused_at = lease.orders.paused_at.value_or(now); };
  table = co_await spread_order(tables, settings, selected, std::move(table), pause, [](const Lease&) { return true; });
  co_return selected.in(table) | std::views::transform(&Lease::key) | std::ranges::to<std::vector>();
}

Task<std::vector<std::string>> resume_shards(fleet::Tables& tables, const source::Catalog& catalog,
                                             const Settings& settings, Logger log, ShardSelection selection) {
  const TableContents table = co_await fleet::read_tables(tables);
  const SelectedLeases selected(table, catalog, selection);
  if (std::ranges::any_of(selected.in(table), [](const Lease& lease) { return lease.orders.resetting; }))
    log.warning("This gives up a reset that was not finished, so only some checkpoints may have been moved.");

  std::set<std::string> resumed;
  const OrderChange resume = [&resumed](Lease& lease) {
    if (lease.orders.paused_at || lease.orders.resetting) resumed.insert(lease.key);
    lease.orders.paused_at.reset();
    lease.orders.resetting = false;
  };
  const auto must_hear = [&resumed](const Lease& lease) { return resumed.contains(lease.key); };
  co_await spread_order(tables, settings, selected, table, resume, must_hear);
  // An order can be taken back whoever holds the lease.
  if (resumed.empty()) {
    for (const Lease& lease : selected.in(table)) require_obedient_holder(table, lease, "resume");
  }
  co_return std::vector(resumed.begin(), resumed.end());
}

}  // namespace tailrace::admin
