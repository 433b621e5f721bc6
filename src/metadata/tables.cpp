#include "metadata/tables.hpp"

#include <fmt/format.h>

#include "support/text.hpp"

namespace tailrace::metadata {
namespace {

dynamodb::Table open_table(aws::Client& client, const std::string& configured, const std::string& by_default) {
  std::string name = configured.empty() ? by_default : configured;
  if (!is_resource_name(name) || name.size() < 3 || name.size() > 255) {
    throw Error(Errc::invalid_argument, fmt::format("DynamoDB cannot have a table named '{}'", name),
                "use 3 to 255 letters, digits, '_', '.' and '-'");
  }
  return dynamodb::Table(client, std::move(name)).metered_as("other");
}

}  // namespace

Tables::Tables(aws::Client& client, const std::string& application, const Settings& settings)
    : application_(application),
      migrating_(settings.migrate_to_single_table),
      lease_table_(open_table(client, settings.table_name, application)),
      coordinator_table_(open_table(client, settings.coordinator_table_name, default_coordinator_table(application))),
      metrics_table_(open_table(client, settings.metrics_table_name, application + "-WorkerMetricStats")) {
  const std::string& coordinator = coordinator_table_.name();
  const std::string& metrics = metrics_table_.name();
  if (coordinator == name() || metrics == name() || metrics == coordinator) {
    throw Error(
        Errc::invalid_argument,
        fmt::format("two of the application's tables are named '{}'", metrics == name() ? metrics : coordinator),
        "give tableName, coordinatorStateTableName and workerMetricsTableName different values");
  }
}

// A read that was overtaken must not bring the old tables back into use.
void Tables::note_status(const Item* item) {
  if (!is_single()) stored_ = item != nullptr ? TableMigration::read(*item).state : TableStatus::unknown;
}

Task<> Tables::detect_layout() {
  stored_ = co_await coordinator_table_.describe() ? TableStatus::unknown : TableStatus::complete;
  co_await refresh_layout();
}

Task<> Tables::refresh_layout() {
  if (is_single()) co_return;
  Result<std::optional<Item>> item = co_await attempt(in_coordinator_table_.get(TableMigration::key()));
  if (!item && item.error().code() == Errc::not_found) {
    // The old tables may be deleted after completion, of which the lease table keeps the proof.
    const std::optional<Item> proof = co_await in_lease_table_.get(TableMigration::key());
    if (proof) item = proof;
  }
  if (!item) throw item.error();
  note_status(*item ? &**item : nullptr);
}

TableStatus Tables::local_status() const {
  if (is_single()) return TableStatus::complete;
  if (stored_ <= TableStatus::init) return TableStatus::init;
  return migrating_ ? TableStatus::pending : TableStatus::deployed;
}

CoordinatorStore& Tables::version_home(const TableContents& contents) {
  if (find_item(contents.in_coordinator_table, VersionMigration::key()) != nullptr) return in_coordinator_table_;
  return contents.version ? in_lease_table_ : new_item_home();
}

Task<TableContents> Tables::scan(aws::RetryPolicy retry) {
  // The old tables come first, so that an item on its way out of them is seen twice rather than never.
  std::vector<Item> coordinator_items;
  std::vector<Item> reports;
  if (!is_single()) {
    coordinator_items = co_await in_coordinator_table_.scan(retry);
    if (coordinator_items.empty()) {
      co_await refresh_layout();
    } else {
      note_status(find_item(coordinator_items, TableMigration::key()));
    }
  }
  if (!is_single()) reports = co_await in_metrics_table_.scan(retry);
  dynamodb::Table scanned = lease_table_.metered_as("scan");
  const std::vector<Item> items = co_await scanned.read_all({}, retry);
  co_return is_single() ? sort_items(items) : sort_items(items, coordinator_items, reports);
}

Task<> Tables::delete_stream_info(std::string key) {
  if (!is_single()) {
    const Result<dynamodb::WriteResult> old =
        co_await attempt(coordinator_table_.remove(in_coordinator_table_.key_of(key)));
    if (!old && old.error().code() != Errc::not_found) throw old.error();
  }
  co_await lease_table_.remove(key_of(key));
}

Task<std::optional<VersionMigration>> Tables::read_version() {
  std::optional<Item> item;
  if (!is_single()) {
    const Result<std::optional<Item>> old = co_await attempt(in_coordinator_table_.get(VersionMigration::key()));
    if (!old && old.error().code() != Errc::not_found) throw old.error();
    item = old.value_or(std::nullopt);
  }
  if (!item) item = co_await in_lease_table_.get(VersionMigration::key());
  co_return item.transform(VersionMigration::read);
}

}  // namespace tailrace::metadata
