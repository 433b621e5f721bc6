#include "fleet/kcl2/upgrader.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "fleet/migration/layout.hpp"
#include "fleet/store/schema.hpp"
#include "fleet/try_step.hpp"

namespace tailrace::fleet {
namespace {

/// From the lease table alone, a three-table fleet whose other tables have names of their own looks like one of 2.x.
constexpr std::string_view remedy_for_2x =
    "if it is a 3.x fleet after all, set its coordinatorStateTableName and workerMetricsTableName; to run beside "
    "2.x, set clientVersionConfig=CLIENT_VERSION_CONFIG_COMPATIBLE_WITH_2X";

bool looks_like_kcl_2x(const TableContents& table) {
  return !table.version && std::ranges::any_of(table.leases, [](const Lease& lease) { return !lease.owner.empty(); });
}

/// Watches for a failover time, and returns a worker that renewed a lease meanwhile though no version is stored.
Task<std::string> find_live_owner(Tables& tables, const TableContents& before, const Settings& settings) {
  co_await tables.client().runtime().sleep(settings.failover_time);
  const TableContents after = co_await tables.scan();
  co_return after.version ? "" : renewer_between(before, after);
}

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

void refuse_unexpected_kcl_2x(const std::string& table_name, const TableContents& table, const Settings& settings) {
  if (settings.version_config != VersionConfig::detect || !looks_like_kcl_2x(table)) return;
  throw Error(Errc::conflict, fmt::format("table '{}' belongs to a KCL 2.x application", table_name),
              fmt::format("{}; if 2.x has stopped for good, set it to CLIENT_VERSION_CONFIG_3X", remedy_for_2x));
}

Task<ClientVersion> choose_version(Tables& tables, const TableContents& table, const Settings& settings) {
  if (table.version) {
    const bool finalizes =
        table.version->state == ClientVersion::with_rollback && settings.version_config == VersionConfig::v3;
    co_return finalizes ? ClientVersion::final : table.version->state;
  }
  if (settings.version_config == VersionConfig::phase_1) co_return ClientVersion::init;
  if (settings.version_config == VersionConfig::compatible_with_2x) {
    // With one table, the item that begins the upgrade would break every 2.x worker. The leader adds it once they have
    // gone.
    co_return !table.leases.empty() && tables.is_single() ? ClientVersion::init : ClientVersion::upgrade_from_2x;
  }

  if (!looks_like_kcl_2x(table)) co_return ClientVersion::final;
  refuse_unexpected_kcl_2x(tables.name(), table, settings);
  const std::string owner = co_await find_live_owner(tables, table, settings);
  if (!owner.empty()) {
    throw Error(Errc::conflict, fmt::format("{} is running on table '{}' as KCL 2.x does", owner, tables.name()),
                std::string(remedy_for_2x));
  }
  co_return ClientVersion::final;
}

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
