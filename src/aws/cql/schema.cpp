#include "aws/cql/schema.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::cql {
namespace {

constexpr std::string_view reserved_words =
    " add allow alter and apply asc authorize batch begin by columnfamily create default delete desc describe drop"
    " entries execute false from full grant if in index infinity insert into is keyspace limit materialized mbean"
    " mbeans modify nan norecursive not null of on or order primary rename replace revoke schema select set static"
    " table to token true truncate unlogged unset update use using view where with ";

}  // namespace

std::string quote_name(std::string_view name) {
  const bool plain = !name.empty() && name.front() >= 'a' &&
                     name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
  if (plain && !reserved_words.contains(fmt::format(" {} ", name))) return std::string(name);
  return fmt::format("\"{}\"", fmt::join(split(name, '"'), "\"\""));
}

std::string quote_text(std::string_view text) { return fmt::format("'{}'", fmt::join(split(text, '\''), "''")); }

std::string column_list(const Table& table, const std::vector<size_t>& positions) {
  const auto name_at = [&](size_t position) { return quote_name(table.columns[position].name); };
  return fmt::to_string(fmt::join(positions | std::views::transform(name_at), ", "));
}

std::string column_list(const Table& table) {
  return column_list(table, std::views::iota(0UZ, table.columns.size()) | std::ranges::to<std::vector>());
}

size_t find_column(const Table& table, std::string_view name) {
  const auto found = std::ranges::find(table.columns, name, &Column::name);
  if (found != table.columns.end()) return static_cast<size_t>(found - table.columns.begin());
  std::vector<std::string_view> names(table.columns.size());
  std::ranges::transform(table.columns, names.begin(), &Column::name);
  const std::optional<std::string_view> near = closest_match(name, names);
  throw Error(Errc::invalid_argument, fmt::format("table {} has no column '{}'", qualified_name(table), name),
              near ? fmt::format("did you mean '{}'?", *near) : "");
}

std::string qualified_name(const Table& table) {
  return (table.keyspace.empty() ? "" : quote_name(table.keyspace) + ".") + quote_name(table.name);
}

std::string to_cql(const Table& table) {
  std::string text = "CREATE TABLE " + qualified_name(table) + " (\n";
  for (const Column& column : table.columns) {
    text +=
        fmt::format("  {} {}{},\n", quote_name(column.name), to_cql(column.type), column.is_static ? " STATIC" : "");
  }
  text += fmt::format("  PRIMARY KEY (({})", column_list(table, table.partition_key));
  std::vector<std::string> order;
  bool any_descending = false;
  for (const size_t position : table.clustering) {
    const Column& column = table.columns[position];
    any_descending |= column.descending;
    text += ", " + quote_name(column.name);
    order.push_back(quote_name(column.name) + (column.descending ? " DESC" : " ASC"));
  }
  text += ")\n)";
  std::vector<std::string> options = table.options;
  if (any_descending) options.insert(options.begin(), fmt::format("CLUSTERING ORDER BY ({})", fmt::join(order, ", ")));
  if (!options.empty()) text += fmt::format(" WITH {}", fmt::join(options, "\n  AND "));
  return text + ";";
}

}  // namespace tailrace::cql
