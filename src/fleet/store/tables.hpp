// This folder reads and writes what Java KCL keeps in DynamoDB, in a form that Java can share. It decides nothing.
//
// `Tables` is the way in: it knows whether the application has one table or three, and scans them into the values of
// items.hpp. `LeaseStore` has the conditional writes of leases, and `CoordinatorStore` those of every other item.
// schema.hpp creates tables, and `Pacer` says how often a table of limited capacity can be read.
#pragma once

#include "aws/dynamodb/table.hpp"
#include "base/settings/settings.hpp"
#include "fleet/store/coordinator_store.hpp"
#include "fleet/store/lease_store.hpp"
#include "fleet/store/pace.hpp"

namespace tailrace::fleet {

/// An application's tables in DynamoDB, and which of them each kind of item lives in at present.
class Tables {
 public:
  /// Throws `Errc::invalid_argument` for an impossible name.
  Tables(aws::Client& client, const std::string& application, const Settings& settings);
  Tables(const Tables&) = delete;
  Tables& operator=(const Tables&) = delete;

  const std::string& name() const { return lease_table_.name(); }
  const std::string& coordinator_name() const { return coordinator_table_.name(); }
  const std::string& application() const { return application_; }
  aws::Client& client() const { return lease_table_.client(); }
  LeaseStore& leases() { return leases_; }
  CoordinatorStore& in_lease_table() { return in_lease_table_; }
  CoordinatorStore& in_coordinator_table() { return in_coordinator_table_; }
  CoordinatorStore& in_metrics_table() { return in_metrics_table_; }

  /// Must come before everything below.
  Task<> detect_layout();
  /// Reads the stored status again, unless there is one table already.
  Task<> read_layout();
  TableStatus stored_status() const { return stored_; }
  bool is_single() const { return stored_ == TableStatus::complete; }

  CoordinatorStore& lock_home() { return is_single() ? in_lease_table_ : in_coordinator_table_; }
  CoordinatorStore& report_home() { return writes_to_lease_table() ? in_lease_table_ : in_metrics_table_; }
  CoordinatorStore& new_item_home() { return writes_to_lease_table() ? in_lease_table_ : in_coordinator_table_; }
  /// Where `Migration3.0` is, or else where it is to be created.
  CoordinatorStore& version_home(const TableContents& contents);

  /// Runs a step that may use the coordinator or metrics table. An operator can delete those after the migration,
  /// before this process has seen it complete. "Not found" would stop the worker, so this reads the layout again, and
  /// if there is one table now, fails with an error that is worth another try.
  Task<> allow_for_deleted_tables(Task<> step);

  /// Strongly consistent, item by item. It refreshes the layout too. On tables of limited capacity it first waits
  /// in proportion to what the last scan cost, so that no loop around it can throttle the fleet.
  Task<TableContents> scan(aws::RetryPolicy retry = {});
  /// Only that wait.
  Task<> wait_for_turn_to_scan();
  /// Without that wait, for a worker's loops that keep to `pace()`. `consistency` is for the lease table.
  Task<TableContents> scan_now(aws::RetryPolicy retry = {},
                               dynamodb::Consistency consistency = dynamodb::Consistency::strong);

  // For a running worker to poll. If it calls sooner than a slowed pace allows, it gets what was read last.
  Task<> refresh_layout();
  Task<std::optional<VersionMigration>> read_version();

  Pacer& pacer() { return pacer_; }
  const Pace& pace() const { return pacer_.pace(); }
  /// Tells the pacer what the tables in use can take now.
  Task<> describe_capacity();

  /// From whichever table holds it.
  Task<> delete_stream_info(std::string key);

 private:
  /// `migrateAllEntitiesToLeaseTable` takes effect only once the migration has reached DEPLOYED.
  bool writes_to_lease_table() const { return is_single() || (migrating_ && stored_ >= TableStatus::deployed); }
  void note_status(const Item* item);
  bool may_poll(Instant last_read) const;

  std::string application_;
  bool migrating_;
  dynamodb::Table lease_table_;
  dynamodb::Table coordinator_table_;
  dynamodb::Table metrics_table_;
  LeaseStore leases_{lease_table_};
  CoordinatorStore in_lease_table_{lease_table_, "leaseKey"};
  CoordinatorStore in_coordinator_table_{coordinator_table_, "key"};
  CoordinatorStore in_metrics_table_{metrics_table_, "wid"};
  TableStatus stored_ = TableStatus::unknown;
  Pacer pacer_;
  Instant describe_at_ = Instant::min();
  Instant paced_scan_at_ = Instant::min();
  Instant layout_read_at_ = Instant::min();
  Instant version_read_at_ = Instant::min();
  std::optional<VersionMigration> last_version_;
};

inline constexpr std::string_view coordinator_table_suffix = "-CoordinatorState";
inline constexpr std::string_view metrics_table_suffix = "-WorkerMetricStats";

inline std::string default_coordinator_table(const std::string& application) {
  return application + std::string(coordinator_table_suffix);
}

/// The command that skips what a shard is held up by, for people to paste. `stream` may be empty if the table names it.
std::string skip_command(const Tables& tables, std::string_view stream, const std::string& lease_key,
                         const FailingRecord& record);

}  // namespace tailrace::fleet
