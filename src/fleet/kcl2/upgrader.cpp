#include "fleet/kcl2/upgrader.hpp"

#include <set>

#include "fleet/store/schema.hpp"
#include "fleet/try_step.hpp"

namespace tailrace::fleet {
namespace {

Task<ClientVersion> switch_to_stored_version(const Context& context, ClientVersion current) {
  const std::optional<VersionMigration> stored = co_await context.tables.read_version();
  // Only a rollback removes the item. At any other time, the read has missed it on its way between two tables.
  if (!stored && current != ClientVersion::rolled_back) co_return current;
  const ClientVersion version = stored ? stored->state : ClientVersion::init;
  if (version == current) co_return current;
  if (has_reports(version)) co_await ensure_owner_index(context.tables.in_lease_table().table());
  context.log.info("the client version is now {}", name_of(version));
  co_return version;
}

}  // namespace

std::vector<std::string> upgrade_blockers(const TableContents& table, WallTime now, Duration report_interval) {
  std::set<std::string> blockers;
  if (table.leases.empty()) blockers.insert("there are no leases");
  for (const Lease& lease : table.leases) {
    const WorkerReport* report = table.find_worker(lease.owner);
    if (lease.owner.empty()) {
      blockers.insert(lease.key + " has no owner");
    } else if (!table.version) {
      // A KCL 2.x worker looks the same in the table as Java 3.5 in its first phase. The next stage puts an item that
      // is not a lease into the table, which would break 2.x.
      if (!lease.held_natively()) blockers.insert(lease.owner + " may be a KCL 2.x worker");
    } else if (report == nullptr || !report->active(now, report_interval)) {
      blockers.insert(lease.owner + " owns a lease but does not report");
    }
  }
  return {blockers.begin(), blockers.end()};
}

Task<ClientVersion> poll_client_version(const Context& context, ClientVersion current) {
  if (current == ClientVersion::final) co_return current;
  const Result<ClientVersion> version =
      co_await try_step(context.log, "read the client version", switch_to_stored_version(context, current));
  cloudwatch::Scope(context.metrics, "Migration").count("Fault", !version);
  co_return version.value_or(current);
}

Task<> Upgrader::ask_for_index() {
  if (context_.runtime.now() < ask_for_index_at_) co_return;
  const std::optional<Error> refusal = co_await ensure_owner_index(context_.tables.in_lease_table().table());
  if (!refusal) co_return;
  context_.log.warning("the upgrade from KCL 2.x is held up: {}", refusal->what());
  ask_for_index_at_ = context_.runtime.now() + 1min;
}

Task<> Upgrader::step(const TableContents& table) {
  const WallTime now = context_.service_time();
  const ClientVersion stage = table.client_version();
  bool ready = upgrade_blockers(table, now, context_.settings.report_interval).empty();
  if (stage == ClientVersion::upgrade_from_2x) {
    const auto index = co_await describe_owner_index(context_.tables.in_lease_table().table());
    const bool index_ready = index && index->active;
    // Workers ask for the index as they enter this stage, but an earlier rollback's deletion can land after that.
    if (!index_ready) co_await ask_for_index();
    const cloudwatch::Scope scope(context_.metrics, "Migration");
    scope.count("GsiReadyStatus", index_ready);
    scope.count("WorkerMetricsReadyStatus", ready);
    ready = ready && index_ready;
  } else {
    ready =
        ready && stage == ClientVersion::init && context_.settings.version_config == VersionConfig::compatible_with_2x;
  }
  if (!ready) co_return ready_.reset();
  if (!ready_ || ready_->first != stage) ready_.emplace(stage, context_.runtime.now());
  if (context_.runtime.now() - ready_->second < context_.settings.upgrade_bake) co_return;

  CoordinatorStore& home = context_.tables.version_home(table);
  const ClientVersion next = table.version ? ClientVersion::with_rollback : ClientVersion::upgrade_from_2x;
  Task<WriteOutcome> write = table.version ? home.change_state(*table.version, {next, context_.worker_id, now})
                                           : home.create(VersionMigration::first({next, context_.worker_id, now}).item);
  if (co_await write == WriteOutcome::applied) context_.log.info("the upgrade from KCL 2.x is at {}", name_of(next));
}

}  // namespace tailrace::fleet
