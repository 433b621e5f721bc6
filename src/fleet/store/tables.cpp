#include "fleet/store/tables.hpp"

#include <fmt/format.h>

#include "aws/dynamodb/item_size.hpp"
#include "base/text.hpp"
#include "fleet/store/schema.hpp"

namespace tailrace::fleet {
namespace {

constexpr Duration description_interval_outside_fleet = 1min;

dynamodb::Table open_table(aws::Client& client, const std::string& configured, const std::string& by_default) {
  std::string name = configured.empty() ? by_default : configured;
  if (!is_resource_name(name) || name.size() < 3 || name.size() > 255) {
    throw Error(Errc::invalid_argument, fmt::format("DynamoDB cannot have a table named '{}'", name),
                "use 3 to 255 letters, digits, '_', '.' and '-'");
  }
  return dynamodb::Table(client, std::move(name)).metered_as("other");
}

double units_to_scan(const std::vector<Item>& items) {
  size_t bytes = 0;
  for (const Item& item : items) {
    try {
      bytes += dynamodb::item_size(item);
    } catch (const Error&) {
      bytes += 1024;  // Only an emulator stores what DynamoDB would refuse, and a guess does for that.
    }
  }
  return static_cast<double>(dynamodb::read_units(bytes));
}

double read_limit_of(const std::optional<dynamodb::TableDescription>& table) {
  return table ? static_cast<double>(table->limit.read) : 0;
}

}  // namespace

std::string skip_command(const Tables& tables, std::string_view stream, const std::string& lease_key,
                         const FailingRecord& record) {
  std::string command =
      fmt::format("tailrace checkpoints skip {} --shard {} --{} {}", shell_word(tables.application()),
                  shell_word(lease_key), record.is_the_cause ? "record" : "through", format_position(record.position));
  if (!stream.empty() && stream_id_in(lease_key).empty()) command += " --stream " + shell_word(stream);
  if (tables.name() != tables.application()) command += " --set tableName=" + tables.name();
  return fmt::format("{} --region {} --yes", command, shell_word(tables.client().region()));
}

Tables::Tables(aws::Client& client, const std::string& application, const Settings& settings)
    : application_(application),
      migrating_(settings.migrate_to_single_table),
      lease_table_(open_table(client, settings.table_name, application)),
      coordinator_table_(open_table(client, settings.coordinator_table_name, default_coordinator_table(application))),
      metrics_table_(open_table(client, settings.metrics_table_name, application + std::string(metrics_table_suffix))),
      pacer_(settings) {
  const std::string& coordinator = coordinator_table_.name();
  const std::string& metrics = metrics_table_.name();
  if (coordinator == name() || metrics == name() || metrics == coordinator) {
    throw Error(
        Errc::invalid_argument,
        fmt::format("two of the application's tables are named '{}'", metrics == name() ? metrics : coordinator),
        "give tableName, coordinatorStateTableName and workerMetricsTableName different values");
  }
}

// Reads run side by side, so an older status can arrive after COMPLETE. It must not bring the old tables back into use.
void Tables::note_status(const Item* item) {
  if (!is_single()) stored_ = item != nullptr ? TableMigration::read(*item).state : TableStatus::unknown;
}

Task<> Tables::detect_layout() {
  const std::optional<dynamodb::TableDescription> coordinator = co_await coordinator_table_.describe();
  // Until it is ready it answers "not found", as if it had been cleaned up.
  if (coordinator && coordinator->creating) throw still_being_created(coordinator_table_);
  stored_ = coordinator ? TableStatus::unknown : TableStatus::complete;
  co_await read_layout();
}

bool Tables::may_poll(Instant last_read) const {
  return pace().stretch <= 1 || last_read + pace().states <= client().runtime().now();
}

Task<> Tables::refresh_layout() {
  if (may_poll(layout_read_at_)) co_await read_layout();
}

Task<> Tables::read_layout() {
  if (is_single()) co_return;
  Result<std::optional<Item>> item = co_await attempt(in_coordinator_table_.get(TableMigration::key()));
  if (!item && item.error().code() == Errc::not_found) {
    // The old tables may be deleted once the migration is complete. The lease table then has a copy of the status.
    const std::optional<Item> proof = co_await in_lease_table_.get(TableMigration::key());
    if (proof) item = proof;
  }
  if (!item) throw item.error();
  note_status(*item ? &**item : nullptr);
  layout_read_at_ = client().runtime().now();
}

Task<> Tables::allow_for_deleted_tables(Task<> step) {
  const bool had_old_tables = !is_single();
  const Result<> result = co_await attempt(std::move(step));
  if (result) co_return;
  if (had_old_tables && result.error().code() == Errc::not_found) {
    co_await read_layout();
    if (is_single()) throw Error(Errc::unavailable, "the migration has completed, and its old tables have gone");
  }
  throw Error(result.error());
}

CoordinatorStore& Tables::version_home(const TableContents& contents) {
  if (find_item(contents.in_coordinator_table, VersionMigration::key()) != nullptr) return in_coordinator_table_;
  return contents.version ? in_lease_table_ : new_item_home();
}

Task<> Tables::describe_capacity() {
  const std::optional<dynamodb::TableDescription> leases = co_await lease_table_.describe();
  Capacity capacity{.reads = {.leases = read_limit_of(leases)},
                    .lease_writes = leases ? static_cast<double>(leases->limit.write) : 0};
  if (const dynamodb::IndexDescription* index = find_owner_index(leases)) {
    capacity.index_reads = static_cast<double>(index->limit.read);
    capacity.index_active = index->active;
  }
  if (!is_single()) {
    capacity.reads.coordinator = read_limit_of(co_await coordinator_table_.describe());
    // `status` needs this permission for nothing else. Without it, it should still pace its reads of the other two.
    const auto metrics = co_await attempt(metrics_table_.describe());
    capacity.reads.metrics = metrics ? read_limit_of(*metrics) : pacer_.capacity().reads.metrics;
  }
  pacer_.note_capacity(capacity, client().runtime().now());
}

Task<> Tables::wait_for_turn_to_scan() {
  if (paced_scan_at_ == Instant::min()) co_return;
  Runtime& runtime = client().runtime();
  // A running worker's CapacityWatch does this. A tool that may not describe the tables goes on without knowing.
  if (!pacer_.joined() && runtime.now() >= describe_at_) {
    describe_at_ = runtime.now() + description_interval_outside_fleet;
    co_await attempt(describe_capacity());
  }
  const Duration left = paced_scan_at_ + pacer_.pause_after(pacer_.census().scan_units) - runtime.now();
  if (left > Duration::zero()) co_await runtime.sleep(left);
}

Task<TableContents> Tables::scan(aws::RetryPolicy retry) {
  co_await wait_for_turn_to_scan();
  paced_scan_at_ = client().runtime().now();
  co_return co_await scan_now(retry);
}

Task<TableContents> Tables::scan_now(aws::RetryPolicy retry, dynamodb::Consistency consistency) {
  // The migration may move an item to the lease table during this scan. With the old tables read first, such an item
  // is seen twice rather than never.
  std::vector<Item> coordinator_items;
  std::vector<Item> reports;
  if (!is_single()) {
    coordinator_items = co_await in_coordinator_table_.scan(retry);
    if (coordinator_items.empty()) {
      co_await read_layout();
    } else {
      note_status(find_item(coordinator_items, TableMigration::key()));
    }
  }
  if (!is_single()) reports = co_await in_metrics_table_.scan(retry);
  dynamodb::Table scanned = lease_table_.metered_as("scan");
  const dynamodb::Search everything{.strongly_consistent = consistency == dynamodb::Consistency::strong};
  const std::vector<Item> items = co_await scanned.read_all(everything, retry);
  TableContents contents = is_single() ? parse_items(items) : parse_items(items, coordinator_items, reports);
  if (pacer_.wants_census()) {
    PerTable units{.leases = units_to_scan(items)};
    if (!is_single()) units = {units.leases, units_to_scan(coordinator_items), units_to_scan(reports)};
    pacer_.note_scan(contents, units, is_single(), client().runtime().now(), client().service_time());
  }
  co_return contents;
}

Task<> Tables::delete_stream_info(std::string key) {
  if (!is_single()) co_await empty_if_table_is_gone(coordinator_table_.remove(in_coordinator_table_.key_of(key)));
  co_await lease_table_.remove(key_of(key));
}

Task<std::optional<VersionMigration>> Tables::read_version() {
  if (!may_poll(version_read_at_)) co_return last_version_;
  std::optional<Item> item;
  if (!is_single()) item = co_await empty_if_table_is_gone(in_coordinator_table_.get(VersionMigration::key()));
  if (!item) item = co_await in_lease_table_.get(VersionMigration::key());
  last_version_ = item.transform(VersionMigration::read);
  version_read_at_ = client().runtime().now();
  co_return last_version_;
}

}  // namespace tailrace::fleet
