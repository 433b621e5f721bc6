#include "fleet/store/schema.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/service_error.hpp"
#include "base/runtime/backoff.hpp"
#include "fleet/store/lease_store.hpp"

namespace tailrace::fleet {
namespace {

using dynamodb::Table;
using dynamodb::TableDescription;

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

/// Each index of a provisioned table needs units of its own, and it gets the table's, as in KCL.
void write_throughput(JsonWriter& request, int64_t read_units, int64_t write_units) {
  request.key("ProvisionedThroughput").begin_object().member("ReadCapacityUnits", read_units);
  request.member("WriteCapacityUnits", write_units).end_object();
}

Task<> create_table(CoordinatorStore& store, TableOptions options) {
  const NewTable& wanted = options.wanted;
  JsonWriter request = store.table().begin_request();
  define_keys(request, store.key_attribute(), options.with_owner_index);
  request.key("KeySchema").begin_array().begin_object().member("AttributeName", store.key_attribute());
  request.member("KeyType", "HASH").end_object().end_array();
  request.member("BillingMode", wanted.provisioned ? "PROVISIONED" : "PAY_PER_REQUEST");
  if (wanted.provisioned) write_throughput(request, wanted.read_units, wanted.write_units);
  if (wanted.deletion_protection) request.member("DeletionProtectionEnabled", true);
  if (!wanted.tags.empty()) {
    request.key("Tags").begin_array();
    for (const auto& [key, value] : wanted.tags)
      request.begin_object().member("Key", key).member("Value", value).end_object();
    request.end_array();
  }
  if (options.with_owner_index) {
    begin_owner_index(request.key("GlobalSecondaryIndexes").begin_array());
    if (wanted.provisioned) write_throughput(request, wanted.read_units, wanted.write_units);
    request.end_object().end_array();
  }
  co_await store.table().send("CreateTable", std::move(request), {}, {"ResourceInUseException"});
}

}  // namespace

Error still_being_created(const Table& table) {
  return {Errc::unavailable, fmt::format("table '{}' is still being created", table.name())};
}

const dynamodb::IndexDescription* find_owner_index(const std::optional<TableDescription>& table) {
  if (!table) return nullptr;
  const auto found = std::ranges::find(table->indexes, owner_index, &dynamodb::IndexDescription::name);
  return found == table->indexes.end() ? nullptr : &*found;
}

// A new table refuses this for a while after it has become active.
Task<> enable_recovery(Table& table, Duration patience) {
  Runtime& runtime = table.client().runtime();
  const Instant deadline = runtime.now() + patience;
  for (Backoff backoff(200ms, 2s);; co_await runtime.sleep(backoff.next(runtime))) {
    JsonWriter request = table.begin_request();
    request.key("PointInTimeRecoverySpecification").raw(R"({"PointInTimeRecoveryEnabled":true})");
    const aws::Reply reply = co_await table.send("UpdateContinuousBackups", std::move(request), {},
                                                 {"ContinuousBackupsUnavailableException"});
    if (reply.error.empty()) co_return;
    if (runtime.now() >= deadline) {
      throw Error(Errc::unavailable,
                  fmt::format("table '{}' is not ready for point-in-time recovery yet", table.name()), "", reply.error);
    }
  }
}

Task<> ensure_table(CoordinatorStore& store, TableOptions options) {
  Table& table = store.table();
  Runtime& runtime = table.client().runtime();
  std::optional<TableDescription> description = co_await table.describe();
  if (!description) co_await create_table(store, options);

  const Instant deadline = runtime.now() + options.patience;
  for (Backoff backoff(20ms, 1s); !description || !description->ready; description = co_await table.describe()) {
    if (runtime.now() > deadline) {
      if (!description || description->creating) throw still_being_created(table);
      throw Error(Errc::unavailable, fmt::format("table '{}' is not active", table.name()),
                  "`aws dynamodb describe-table` shows its status");
    }
    co_await runtime.sleep(backoff.next(runtime));
  }
  if (description->keys.partition_key != store.key_attribute() || !description->keys.sort_key.empty()) {
    throw Error(
        Errc::conflict,
        fmt::format("table '{}' is not one of KCL's: its key is not just {}", table.name(), store.key_attribute()),
        "choose another application name, or set tableName");
  }
  // This is done for an existing table too, since the worker that created it may have died before this step.
  if (options.wanted.point_in_time_recovery) co_await enable_recovery(table, options.patience);
}

Task<std::optional<Error>> ensure_owner_index(Table& lease_table) {
  const std::optional<TableDescription> description = co_await lease_table.describe();
  if (!description || find_owner_index(description) != nullptr) co_return std::nullopt;
  JsonWriter request = lease_table.begin_request();
  define_keys(request, "leaseKey", true);
  begin_owner_index(request.key("GlobalSecondaryIndexUpdates").begin_array().begin_object().key("Create"));
  if (description->write_units > 0) write_throughput(request, description->read_units, description->write_units);
  request.end_object().end_object().end_array();
  // Each of these errors can also mean that another worker has just added the index, so look again after one.
  const aws::Reply reply =
      co_await lease_table.send("UpdateTable", std::move(request), {},
                                {"ResourceInUseException", "ValidationException", "LimitExceededException"});
  if (reply.error.empty() || co_await describe_owner_index(lease_table)) co_return std::nullopt;
  co_return Error(Errc::rejected,
                  fmt::format("DynamoDB refused UpdateTable to add the index {} to table '{}' ({}: {})", owner_index,
                              lease_table.name(), reply.error, aws::parse_service_error(reply.http).message),
                  "it is tried again; unless the table is only busy, remove that cause or add the index yourself",
                  reply.error);
}

Task<std::optional<dynamodb::IndexDescription>> describe_owner_index(Table& lease_table) {
  const std::optional<TableDescription> description = co_await lease_table.describe();
  const dynamodb::IndexDescription* index = find_owner_index(description);
  co_return index != nullptr ? std::optional(*index) : std::nullopt;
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

}  // namespace tailrace::fleet
