#include "aws/cql/catalog.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "aws/cql/composite.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace tailrace::cql {
namespace {

constexpr Duration creation_timeout = 2min;

std::string select_for_table(std::string_view columns, std::string_view system_table) {
  return fmt::format("SELECT {} FROM {} WHERE keyspace_name = ? AND table_name = ?", columns, system_table);
}

Task<Rows> system_query(Session& session, const Table& table, std::string query) {
  return session.read_all(std::move(query), Values().add(table.keyspace).add(table.name));
}

int32_t integer_in(const Cell& cell) { return cell && !cell->empty() ? WireReader(*cell).integer<int32_t>() : 0; }

/// Only Keyspaces has this system table. It says whether our table is ready, and what makes its rows larger.
Task<> add_keyspaces_properties(Session& session, LiveTable& live) {
  Table& table = live.table;
  for (const Instant deadline = session.runtime().now() + creation_timeout;;) {
    const Result<Rows> rows = co_await try_system_query(
        session, table, select_for_table("status, custom_properties", "system_schema_mcs.tables"));
    live.is_keyspaces = rows && rows->size() > 0;
    if (!live.is_keyspaces) co_return;
    if (cell_named(*rows, 0, "status") != "CREATING") {
      JsonWriter text;
      const size_t column = column_named(*rows, "custom_properties");
      write_json(text, rows->columns[column].type, (*rows)[0][column]);
      const JsonDocument properties(text.take());
      table.has_ttl = properties["ttl"]["status"].text_or("") == "enabled";
      table.has_client_timestamps = properties["client_side_timestamps"]["status"].text_or("") == "enabled";
      co_return;
    }
    if (session.runtime().now() >= deadline)
      throw Error(Errc::unavailable, fmt::format("table {} is still being created", qualified_name(table)));
    co_await session.runtime().sleep(1s);
  }
}

void add_columns(Table& table, const Rows& listed, const std::vector<Column>& typed) {
  std::map<int32_t, size_t> partition_key;
  std::map<int32_t, size_t> clustering;
  for (size_t row = 0; row < listed.size(); ++row) {
    const auto cell = [&](std::string_view name) -> const Cell& { return cell_named(listed, row, name); };
    const auto found = std::ranges::find(typed, cell("column_name").value_or(""), &Column::name);
    if (found == typed.end()) throw Error(Errc::unavailable, "the table changed while its schema was being read");
    Column& column = table.columns.emplace_back(*found);
    column.is_static = cell("kind") == "static";
    column.descending = to_lower(cell("clustering_order").value_or("")) == "desc";
    column.type.frozen = cell("type").value_or("").starts_with("frozen<");
    if (cell("kind") == "partition_key") partition_key[integer_in(cell("position"))] = row;
    if (cell("kind") == "clustering") clustering[integer_in(cell("position"))] = row;
  }
  for (const auto& [order, position] : partition_key) table.partition_key.push_back(position);
  for (const auto& [order, position] : clustering) table.clustering.push_back(position);
  if (table.partition_key.empty()) malformed("a table without a partition key");
}

}  // namespace

size_t column_named(const Rows& rows, std::string_view name) {
  const auto found = std::ranges::find(rows.columns, name, &Column::name);
  if (found == rows.columns.end()) malformed(fmt::format("a catalogue without the column '{}'", name));
  return static_cast<size_t>(found - rows.columns.begin());
}

const Cell& cell_named(const Rows& rows, size_t row, std::string_view name) {
  return rows[row][column_named(rows, name)];
}

Task<Result<Rows>> try_system_query(Session& session, const Table& table, std::string query) {
  Result<Rows> rows = co_await attempt(system_query(session, table, std::move(query)));
  if (!rows && !is_invalid_request(rows.error()) && rows.error().code() != Errc::access_denied)
    throw Error(rows.error());
  co_return rows;
}

Task<LiveTable> describe_table(Session& session, std::string keyspace, std::string name) {
  LiveTable live{.table = {.keyspace = std::move(keyspace), .name = std::move(name)}};
  Table& table = live.table;
  co_await add_keyspaces_properties(session, live);
  const Rows listed = co_await system_query(
      session, table, select_for_table("column_name, kind, position, clustering_order, type", "system_schema.columns"));
  if (listed.size() == 0) {
    throw Error(Errc::not_found, fmt::format("table {} does not exist", qualified_name(table)),
                "check its name, in which case matters");
  }
  // Unlike the schema's text, a statement's metadata spells out the fields of user-defined types.
  const Statement everything = co_await session.prepare("SELECT * FROM " + qualified_name(table));
  add_columns(table, listed, everything.prepared.columns);
  const Rows options =
      co_await system_query(session, table, select_for_table("default_time_to_live", "system_schema.tables"));
  table.has_ttl |= options.size() > 0 && integer_in(cell_named(options, 0, "default_time_to_live")) > 0;
  co_return live;
}

}  // namespace tailrace::cql
