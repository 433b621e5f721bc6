#include <fmt/format.h>

#include "admin/doctor/steps.hpp"
#include "aws/cql/composite.hpp"
#include "base/json.hpp"
#include "tables/sinks/keyspaces/options.hpp"
#include "tables/write_shards/recorded.hpp"

namespace tailrace::doctor {
namespace {

template <class T>
Task<Result<T>> ask_keyspaces(Runtime& runtime, const KeyspacesTable& table, Task<T> queries) {
  std::optional<Result<T>> result = co_await within(runtime, answer_limit, std::move(queries));
  if (result) co_return std::move(*result);
  co_return std::unexpected(Error(
      Errc::unavailable, fmt::format("{}:{} gave no answer within {} s", table.host, table.port, answer_limit.count()),
      "check the host, the port, and whether it uses TLS"));
}

Task<> read_one_row(cql::Session& session, std::string table) {
  co_await session.read_all(fmt::format("SELECT * FROM {} LIMIT 1", table), {});
}

/// The one cell that the query selects, as JSON. It is null if there is no such row or system table.
Task<JsonDocument> read_property(cql::Session& session, std::string query, cql::Values key) {
  const Result<cql::Rows> rows = co_await attempt(session.read_all(std::move(query), std::move(key)));
  if (!rows && rows.error().service_code() != "Invalid") throw rows.error();
  if (!rows || rows->size() == 0) co_return JsonDocument("null");
  JsonWriter text;
  cql::write_json(text, rows->columns[0].type, (*rows)[0][0]);
  co_return JsonDocument(text.take());
}

Task<KeyspacesFacts> read_keyspaces_facts(cql::Session& session, const KeyspacesTable& table) {
  const cql::LiveTable live = co_await cql::describe_table(session, table.keyspace, table.name);
  const auto recorded = co_await write_shards::RecordedSharding::read(session, live);
  KeyspacesFacts facts{.is_keyspaces = live.is_keyspaces, .records_write_shards = recorded.sharding.has_value()};
  if (!live.is_keyspaces) co_return facts;

  cql::Values key;
  key.add(table.keyspace);
  const JsonDocument replication = co_await read_property(
      session, "SELECT replication FROM system_schema_mcs.keyspaces WHERE keyspace_name = ?", key);
  // A multi-Region keyspace has a member for each region, beside the strategy's own.
  for (const auto& [name, factor] : replication.root().members()) {
    if (name.contains('-')) facts.regions.emplace_back(name);
  }
  if (facts.regions.size() < 2) facts.regions.clear();
  key.add(table.name);
  const JsonDocument properties = co_await read_property(
      session, "SELECT custom_properties FROM system_schema_mcs.tables WHERE keyspace_name = ? AND table_name = ?",
      key);
  facts.kms_key_arn = properties["encryption_specification"]["kms_key_identifier"].text_or("");
  co_return facts;
}

}  // namespace

Task<> describe_keyspaces_table(EventLoop& loop, Inventory& inventory) {
  const KeyspacesTable& table = inventory.job.keyspaces_sink->table;
  const std::string host_region = table.aws.region.empty() ? sinks::region_in(table.host) : "";
  inventory.keyspaces = {.region = host_region.empty() ? inventory.region : host_region};
  KeyspacesEntry& entry = *inventory.keyspaces;
  cql::Session session(loop, sinks::session_options(loop, table));
  entry.system_read = co_await ask_keyspaces(loop, table, read_one_row(session, "system_schema.tables"));
  if (!entry.system_read && entry.system_read.error().code() != Errc::access_denied) {
    entry.table_read = entry.system_read;
    entry.facts = std::unexpected(entry.system_read.error());
    co_return;
  }
  const std::string name = cql::quote_name(table.keyspace) + "." + cql::quote_name(table.name);
  entry.table_read = co_await ask_keyspaces(loop, table, read_one_row(session, name));
  entry.facts = co_await ask_keyspaces(loop, table, read_keyspaces_facts(session, table));
}

}  // namespace tailrace::doctor
