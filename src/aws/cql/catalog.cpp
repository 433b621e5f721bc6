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

/// The query's two variables are the keyspace and the name of `table`.
Task<Rows> system_query(Session& session, const Table& table, std::string query) {
  return session.read_all(std::move(query), Values().add(table.keyspace).add(table.name));
}

/// Returns the refusal if the server has no such system table or denies it, and throws any other failure.
Task<Result<Rows>> try_system_query(Session& session, const Table& table, std::string query) {
  Result<Rows> rows = co_await attempt(system_query(session, table, std::move(query)));
  if (!rows && !is_invalid_request(rows.error()) && rows.error().code() != Errc::access_denied)
    throw Error(rows.error());
  co_return rows;
}

const Cell& cell_named(const Rows& rows, size_t row, std::string_view name) {
  return rows[row][column_named(rows, name)];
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
      const JsonDocument& properties = live.custom_properties = JsonDocument(text.take());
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

std::optional<std::string> find_tag(const Rows& rows, std::string_view name) {
  const auto column = std::ranges::find(rows.columns, "tags", &Column::name);
  for (size_t row = 0; row < rows.size(); ++row) {
    if (column == rows.columns.end() || column->type.kind != Kind::map) malformed("no map of tags");
    const Cell& tags = rows[row][static_cast<size_t>(column - rows.columns.begin())];
    if (!tags || tags->empty()) continue;
    const std::vector<CellView> parts = unpack(column->type, *tags);
    for (size_t i = 0; i < parts.size(); i += 2) {
      if (parts[i] == name) return std::string(parts[i + 1].value_or(""));
    }
  }
  return std::nullopt;
}

}  // namespace

size_t column_named(const Rows& rows, std::string_view name) {
  const auto found = std::ranges::find(rows.columns, name, &Column::name);
  if (found == rows.columns.end()) malformed(fmt::format("a catalogue without the column '{}'", name));
  return static_cast<size_t>(found - rows.columns.begin());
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
  if (options.size() > 0) live.default_time_to_live = integer_in(cell_named(options, 0, "default_time_to_live"));
  table.has_ttl |= live.default_time_to_live > 0;
  co_return live;
}

Task<Result<JsonDocument>> read_auto_scaling(Session& session, const Table& table) {
  const Result<Rows> rows =
      co_await try_system_query(session, table, select_for_table("*", "system_schema_mcs.autoscaling"));
  if (!rows) co_return std::unexpected(rows.error());
  JsonWriter text;
  text.begin_object();
  for (size_t column = 0; rows->size() > 0 && column < rows->columns.size(); ++column)
    write_json(text.key(rows->columns[column].name), rows->columns[column].type, (*rows)[0][column]);
  co_return JsonDocument(text.end_object().take());
}

Task<TableLabel> TableLabel::read(Session& session, const LiveTable& live, std::string name) {
  TableLabel label{.name = std::move(name)};
  std::string query = live.is_keyspaces
                          ? "SELECT * FROM system_schema_mcs.tags WHERE keyspace_name = ? AND resource_name = ?"
                          : select_for_table("comment", "system_schema.tables");
  const Result<Rows> rows = co_await try_system_query(session, live.table, std::move(query));
  if (!rows) {
    label.refusal = rows.error();
  } else if (live.is_keyspaces) {
    label.value = find_tag(*rows, label.name);
  } else if (rows->size() > 0) {
    std::string comment = cell_named(*rows, 0, "comment").value_or("");
    const std::string opening = fmt::format("[{} ", label.name);
    if (const size_t begin = comment.find(opening); begin != std::string::npos) {
      const size_t end = std::min(comment.find(']', begin), comment.size());
      label.value = comment.substr(begin + opening.size(), end - begin - opening.size());
      comment.erase(begin, end + 1 - begin);
    }
    label.other_comment = trim(comment);
  }
  co_return label;
}

std::string TableLabel::statement(const LiveTable& live, std::string_view text) const {
  const std::string alter = "ALTER TABLE " + qualified_name(live.table);
  if (live.is_keyspaces) return fmt::format("{} ADD TAGS {{{}: {}}}", alter, quote_text(name), quote_text(text));
  const std::string comment = fmt::format("{}{}[{} {}]", other_comment, other_comment.empty() ? "" : " ", name, text);
  return fmt::format("{} WITH comment = {}", alter, quote_text(comment));
}

}  // namespace tailrace::cql
