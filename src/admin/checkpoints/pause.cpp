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
struct FirstSeenPaused {
  int64_t counter = 0;
  std::string tenure;
  Instant at;
};

}  // namespace

// A shard can end before its holder hears of the pause, and its children's leases are then made without it. So this
// goes on until a scan that began after every holder had heard shows no lease that is not paused.
Task<std::vector<std::string>> pause_shards(fleet::Tables& tables, const source::Catalog& catalog,
                                            const Settings& settings, Logger log, ShardSelection selection) {
  Runtime& runtime = tables.client().runtime();
  TableContents table = co_await fleet::read_tables(tables);
  const SelectedLeases selected(table, catalog, selection);
  if (table.leases.empty()) throw Error(Errc::conflict, "the application has no leases to pause yet", "start a worker");
  for (const Lease& lease : selected.in(table)) require_obedient_holder(table, lease, "pause");
  const WallTime now = tables.client().service_time();
  if (const std::optional<std::string> deaf = why_fleet_ignores_orders(table, now, settings))
    log.warning("The pause holds only until a lease moves to another kind of worker: {}.", *deaf);

  std::map<std::string, FirstSeenPaused> paused;
  Instant scan_began = runtime.now();
  for (bool had_all_heard = false;;) {
    std::vector<Lease> running;
    bool have_all_heard = true;
    for (const Lease& lease : selected.in(table)) {
      if (!lease.orders.paused_at) {
        running.push_back(lease);
        paused.erase(lease.key);
        continue;
      }
      const FirstSeenPaused& first =
          paused.try_emplace(lease.key, lease.counter, lease.tenure, runtime.now()).first->second;
      // A holder that has had no reply for a failover time has stopped by itself.
      have_all_heard &= lease.tenure.empty() || lease.tenure != first.tenure || lease.counter >= first.counter + 2 ||
                        scan_began >= first.at + settings.failover_time;
    }
    have_all_heard &= running.empty();
    if (std::exchange(had_all_heard, have_all_heard) && have_all_heard) break;
    co_await change_orders(tables, running,
                           [now](Lease& lease) { lease.orders.paused_at = lease.orders.paused_at.value_or(now); });
    if (running.empty() && !have_all_heard) co_await runtime.sleep(settings.failover_time / 10);
    scan_began = runtime.now();
    table = co_await tables.scan();
  }
  co_return selected.in(table) | std::views::transform(&Lease::key) | std::ranges::to<std::vector>();
}

Task<std::vector<std::string>> resume_shards(fleet::Tables& tables, const source::Catalog& catalog, Logger log,
                                             ShardSelection selection) {
  TableContents table = co_await fleet::read_tables(tables);
  const SelectedLeases selected(table, catalog, selection);
  std::set<std::string> resumed;
  // A lease that is made meanwhile can inherit the pause.
  for (;; table = co_await tables.scan()) {
    std::vector<Lease> stopped = selected.in(table);
    std::erase_if(stopped, [](const Lease& lease) { return !lease.orders.paused_at && !lease.orders.resetting; });
    if (stopped.empty()) break;
    if (resumed.empty() && std::ranges::any_of(stopped, [](const Lease& lease) { return lease.orders.resetting; }))
      log.warning("This gives up a reset that was not finished, so only some checkpoints may have been moved.");
    for (const Lease& lease : stopped) resumed.insert(lease.key);
    co_await change_orders(tables, std::move(stopped), [](Lease& lease) {
      lease.orders.paused_at.reset();
      lease.orders.resetting = false;
    });
  }
  // An order can be taken back whoever holds the lease.
  if (resumed.empty()) {
    for (const Lease& lease : selected.in(table)) require_obedient_holder(table, lease, "resume");
  }
  co_return std::vector(resumed.begin(), resumed.end());
}

}  // namespace tailrace::admin
