#include "metadata/schema.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "metadata/lease_store.hpp"
#include "runtime/backoff.hpp"

namespace tailrace::metadata {
namespace {

using dynamodb::Table;
using dynamodb::TableDescription;

constexpr Duration table_creation_limit = 10min;

void define_keys(JsonWriter& request, const std::string& key_attribute, bool with_owner) {
  const auto define = [&request](std::string_view name) {
    request.begin_object().member("AttributeName", name).member("AttributeType", "S").end_object();
  };
  request.key("AttributeDefinitions").begin_array();
  define(key_attribute);
  if (with_owner) define("leaseOwner");
  request.end_array();
}

/// Leaves the index's object open.
JsonWriter& begin_owner_index(JsonWriter& request) {
  request.begin_object().member("IndexName", owner_index);
  request.key("KeySchema")
      .raw(R"([{"AttributeName":"leaseOwner","KeyType":"HASH"},{"AttributeName":"leaseKey","KeyType":"RANGE"}])");
  return request.key("Projection").raw(R"({"ProjectionType":"KEYS_ONLY"})");
}

const dynamodb::IndexDescription* find_owner_index(const std::optional<TableDescription>& table) {
  if (!table) return nullptr;
  const auto found = std::ranges::find(table->indexes, owner_index, &dynamodb::IndexDescription::name);
  return found == table->indexes.end() ? nullptr : &*found;
}

Task<> create_table(CoordinatorStore& store, TableOptions options) {
  JsonWriter request = store.table().begin_request();
  define_keys(request.member("BillingMode", "PAY_PER_REQUEST"), store.key_attribute(), options.with_owner_index);
  request.key("KeySchema").begin_array().begin_object().member("AttributeName", store.key_attribute());
  request.member("KeyType", "HASH").end_object().end_array();
  if (options.deletion_protection) request.member("DeletionProtectionEnabled", true);
  if (options.with_owner_index)
    begin_owner_index(request.key("GlobalSecondaryIndexes").begin_array()).end_object().end_array();
  co_await store.table().send("CreateTable", std::move(request), {}, {"ResourceInUseException"});
}

}  // namespace

Task<> ensure_table(CoordinatorStore& store, TableOptions options) {
  Table& table = store.table();
  Runtime& runtime = table.client().runtime();
  std::optional<TableDescription> description = co_await table.describe();
  if (!description) co_await create_table(store, options);

  const Instant deadline = runtime.now() + table_creation_limit;
  for (Backoff backoff(20ms, 1s); !description || !description->ready; description = co_await table.describe()) {
    if (runtime.now() > deadline)
      throw Error(Errc::unavailable, fmt::format("table '{}' is still not active after 10 minutes", table.name()));
    co_await runtime.sleep(backoff.next(runtime));
  }
  if (description->keys.partition_key != store.key_attribute() || !description->keys.sort_key.empty()) {
    throw Error(
        Errc::conflict,
        fmt::format("table '{}' is not one of KCL's: its key is not just {}", table.name(), store.key_attribute()),
        "choose another application name, or set tableName");
  }
}

Task<> ensure_owner_index(Table& lease_table) {
  const std::optional<TableDescription> description = co_await lease_table.describe();
  if (!description || find_owner_index(description) != nullptr) co_return;
  JsonWriter request = lease_table.begin_request();
  define_keys(request, "leaseKey", true);
  begin_owner_index(request.key("GlobalSecondaryIndexUpdates").begin_array().begin_object().key("Create"));
  if (description->write_units > 0) {
    request.key("ProvisionedThroughput").begin_object().member("ReadCapacityUnits", description->read_units);
    request.member("WriteCapacityUnits", description->write_units).end_object();
  }
  request.end_object().end_object().end_array();
  // Each of these is how DynamoDB can say that another worker got there first. Discovery works without the index.
  co_await lease_table.send("UpdateTable", std::move(request), {},
                            {"ResourceInUseException", "ValidationException", "LimitExceededException"});
}

Task<bool> owner_index_is_active(Table& lease_table) {
  const std::optional<TableDescription> description = co_await lease_table.describe();
  const dynamodb::IndexDescription* index = find_owner_index(description);
  co_return index != nullptr && index->active;
}

Task<bool> has_owner_index(Table& lease_table) {
  co_return find_owner_index(co_await lease_table.describe()) != nullptr;
}

Task<> delete_owner_index(Table& lease_table) {
  JsonWriter request = lease_table.begin_request();
  request.key("GlobalSecondaryIndexUpdates").begin_array().begin_object().key("Delete");
  request.begin_object().member("IndexName", owner_index).end_object().end_object().end_array();
  co_await lease_table.send("UpdateTable", std::move(request), {}, {"ResourceNotFoundException"});
}

Task<> delete_table(Table& table) {
  co_await table.send("DeleteTable", table.begin_request(), {}, {"ResourceNotFoundException"});
}

}  // namespace tailrace::metadata
