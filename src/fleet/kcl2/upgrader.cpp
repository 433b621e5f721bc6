#include "fleet/kcl2/upgrader.hpp"

#include <set>

#include "fleet/store/schema.hpp"

namespace tailrace::migration {

using fleet::ClientVersion;

std::vector<std::string> upgrade_blockers(const fleet::TableContents& table, WallTime now, Duration report_interval) {
  std::set<std::string> blockers;
  if (table.leases.empty()) blockers.insert("there are no leases");
  for (const fleet::Lease& lease : table.leases) {
    const fleet::WorkerReport* report = table.find_worker(lease.owner);
    if (lease.owner.empty()) {
      blockers.insert(lease.key + " has no owner");
    } else if (!table.version) {
      // Nothing stored tells 2.x from Java 3.5 in its first phase, and the next item would break 2.x.
      if (!lease.held_natively()) blockers.insert(lease.owner + " may be a KCL 2.x worker");
    } else if (report == nullptr || !report->active(now, report_interval)) {
      blockers.insert(lease.owner + " owns a lease but does not report");
    }
  }
  return {blockers.begin(), blockers.end()};
}

bool Upgrader::baked(bool ready, ClientVersion stage) {
  if (!ready || !ready_ || ready_->first != stage)
    ready_ = ready ? std::optional(std::pair(stage, runtime_.now())) : std::nullopt;
  return ready_ && runtime_.now() - ready_->second >= settings_.upgrade_bake;
}

Task<> Upgrader::ask_for_index() {
  if (runtime_.now() < ask_for_index_at_) co_return;
  const std::optional<Error> refusal = co_await fleet::ensure_owner_index(tables_.in_lease_table().table());
  if (!refusal) co_return;
  log_.warning("the upgrade from KCL 2.x is held up: {}", refusal->what());
  ask_for_index_at_ = runtime_.now() + 1min;
}

Task<> Upgrader::step(const fleet::TableContents& table, WallTime now) {
  const ClientVersion stage = table.client_version();
  bool ready = upgrade_blockers(table, now, settings_.report_interval).empty();
  if (stage == ClientVersion::upgrade_from_2x) {
    const bool index_ready = co_await fleet::owner_index_is_active(tables_.in_lease_table().table());
    // A rollback's deletion of it can land after the upgrade has been resumed.
    if (!index_ready) co_await ask_for_index();
    scope_.count("GsiReadyStatus", index_ready);
    scope_.count("WorkerMetricsReadyStatus", ready);
    ready = ready && index_ready;
  } else {
    ready = ready && stage == ClientVersion::init && settings_.version_config == VersionConfig::compatible_with_2x;
  }
  if (!baked(ready, stage)) co_return;

  fleet::CoordinatorStore& home = tables_.version_home(table);
  const ClientVersion next = table.version ? ClientVersion::with_rollback : ClientVersion::upgrade_from_2x;
  Task<bool> write = table.version ? home.change_state(*table.version, {next, worker_id_, now})
                                   : home.create(fleet::VersionMigration::first({next, worker_id_, now}).item);
  if (co_await write) log_.info("the upgrade from KCL 2.x is at {}", name_of(next));
}

}  // namespace tailrace::migration
