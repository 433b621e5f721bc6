#include "metadata/tables.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "dynamodb/attributes.hpp"
#include "runtime/backoff.hpp"

namespace tailrace::metadata {
namespace {

constexpr Duration table_creation_limit = 10min;
constexpr std::string_view complete = "TABLE_MIGRATION_STATUS_COMPLETE";

constexpr std::string_view key_types =
    R"([{"AttributeName":"leaseKey","AttributeType":"S"},{"AttributeName":"leaseOwner","AttributeType":"S"}])";

/// Leaves the index's object open.
JsonWriter& begin_owner_index(JsonWriter& request) {
  request.begin_object().member("IndexName", owner_index);
  request.key("KeySchema")
      .raw(R"([{"AttributeName":"leaseOwner","KeyType":"HASH"},{"AttributeName":"leaseKey","KeyType":"RANGE"}])");
  return request.key("Projection").raw(R"({"ProjectionType":"KEYS_ONLY"})");
}

const dynamodb::IndexDescription* find_owner_index(const dynamodb::TableDescription& table) {
  const auto found = std::ranges::find(table.indexes, owner_index, &dynamodb::IndexDescription::name);
  return found == table.indexes.end() ? nullptr : &*found;
}

}  // namespace

Tables::Tables(aws::Client& client, const std::string& application, const std::string& table_name)
    : application_(application),
      lease_table_(client, table_name.empty() ? application : table_name),
      coordinator_table_(client, application + "-CoordinatorState") {
  if (!is_resource_name(application) || application.size() > 237) {
    throw Error(Errc::invalid_argument, fmt::format("an application cannot be named '{}'", application),
                "use up to 237 letters, digits, '_', '.' and '-'");
  }
  if (!is_resource_name(name()) || name().size() < 3 || name().size() > 255) {
    throw Error(Errc::invalid_argument, fmt::format("DynamoDB cannot have a table named '{}'", name()),
                "use 3 to 255 letters, digits, '_', '.' and '-'");
  }
}

Task<Layout> Tables::detect_layout() {
  if (!co_await coordinator_table_.describe()) co_return Layout::single_table;
  const Item key{{"key", table_migration_key}};
  const std::optional<Item> migration = co_await coordinator_table_.get(key);
  co_return migration&& dynamodb::find_text(*migration, "tm") == complete ? Layout::single_table : Layout::three_tables;
}

Task<> Tables::create_lease_table(bool deletion_protection) {
  JsonWriter request = lease_table_.begin_request();
  request.member("BillingMode", "PAY_PER_REQUEST").key("AttributeDefinitions").raw(key_types);
  request.key("KeySchema").raw(R"([{"AttributeName":"leaseKey","KeyType":"HASH"}])");
  if (deletion_protection) request.member("DeletionProtectionEnabled", true);
  begin_owner_index(request.key("GlobalSecondaryIndexes").begin_array()).end_object().end_array();
  co_await lease_table_.send("CreateTable", std::move(request), {}, {"ResourceInUseException"});
}

Task<> Tables::ensure_owner_index(dynamodb::TableDescription table) {
  if (find_owner_index(table) != nullptr) co_return;
  JsonWriter request = lease_table_.begin_request();
  request.key("AttributeDefinitions").raw(key_types);
  begin_owner_index(request.key("GlobalSecondaryIndexUpdates").begin_array().begin_object().key("Create"));
  if (table.write_units > 0) {
    request.key("ProvisionedThroughput").begin_object().member("ReadCapacityUnits", table.read_units);
    request.member("WriteCapacityUnits", table.write_units).end_object();
  }
  request.end_object().end_object().end_array();
  // Each of these is how DynamoDB can say that another worker got there first. Discovery works without the index.
  co_await lease_table_.send("UpdateTable", std::move(request), {},
                             {"ResourceInUseException", "ValidationException", "LimitExceededException"});
}

Task<dynamodb::TableDescription> Tables::ensure_lease_table(bool deletion_protection) {
  Runtime& runtime = lease_table_.client().runtime();
  std::optional<dynamodb::TableDescription> table = co_await lease_table_.describe();
  if (!table) co_await create_lease_table(deletion_protection);

  const Instant deadline = runtime.now() + table_creation_limit;
  for (Backoff backoff(20ms, 1s); !table || !table->ready; table = co_await lease_table_.describe()) {
    if (runtime.now() > deadline)
      throw Error(Errc::unavailable, fmt::format("table '{}' is still not active after 10 minutes", name()));
    co_await runtime.sleep(backoff.next(runtime));
  }
  if (table->keys.partition_key != "leaseKey" || !table->keys.sort_key.empty()) {
    throw Error(Errc::conflict, fmt::format("table '{}' is not a lease table: its key is not just leaseKey", name()),
                "choose another application name, or set tableName");
  }
  co_return *table;
}

Task<bool> Tables::owner_index_is_active() {
  const std::optional<dynamodb::TableDescription> table = co_await lease_table_.describe();
  const dynamodb::IndexDescription* index = table ? find_owner_index(*table) : nullptr;
  co_return index != nullptr && index->active;
}

Task<TableContents> Tables::scan(aws::RetryPolicy retry) {
  co_return sort_items(co_await lease_table_.read_all({}, retry));
}

Task<TableContents> Tables::scan_three_tables() {
  std::vector<Item> items = co_await lease_table_.read_all({});
  const auto add = [&items](Item item, const char* key_attribute, const char* kind) {
    item["leaseKey"] = dynamodb::find_text(item, key_attribute);
    item["entityType"] = kind;
    items.push_back(std::move(item));
  };
  std::vector<Item> coordinator_items = co_await coordinator_table_.read_all({});
  for (Item& item : coordinator_items) {
    if (dynamodb::find_text(item, "key") == lock_key) add(std::move(item), "key", "LEADER");
  }
  dynamodb::Table metrics_table(lease_table_.client(), application_ + "-WorkerMetricStats");
  if (co_await metrics_table.describe()) {
    std::vector<Item> reports = co_await metrics_table.read_all({});
    for (Item& item : reports) add(std::move(item), "wid", "WORKER_METRIC_STATS");
  }
  co_return sort_items(items);
}

}  // namespace tailrace::metadata
