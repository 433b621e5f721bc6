#include "aws/cql/schema.hpp"

#include <fmt/ranges.h>

#include "base/text.hpp"

namespace tailrace::cql {
namespace {

constexpr std::string_view reserved_words =
    " add allow alter and apply asc authorize batch begin by columnfamily create default delete desc describe drop"
    " entries execute false from full grant if in index infinity insert into is keyspace limit materialized mbean"
    " mbeans modify nan norecursive not null of on or order primary rename replace revoke schema select set static"
    " table to token true truncate unlogged unset update use using view where with ";

std::vector<std::string> quoted_names(const Table& table, const std::vector<size_t>& positions) {
  std::vector<std::string> names;
  names.reserve(positions.size());
  for (const size_t position : positions) names.push_back(quote_name(table.columns[position].name));
  return names;
}

}  // namespace

std::string quote_name(std::string_view name) {
  const bool plain = !name.empty() && name.front() >= 'a' &&
                     name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
  if (plain && !reserved_words.contains(fmt::format(" {} ", name))) return std::string(name);
  return fmt::format("\"{}\"", fmt::join(split(name, '"'), "\"\""));
}

std::string quote_text(std::string_view text) { return fmt::format("'{}'", fmt::join(split(text, '\''), "''")); }

std::string qualified_name(const Table& table) {
  return (table.keyspace.empty() ? "" : quote_name(table.keyspace) + ".") + quote_name(table.name);
}

std::string to_cql(const Table& table) {
  std::string text = "CREATE TABLE " + qualified_name(table) + " (\n";
  for (const Column& column : table.columns) {
    text +=
        fmt::format("  {} {}{},\n", quote_name(column.name), to_cql(column.type), column.is_static ? " STATIC" : "");
  }
  text += fmt::format("  PRIMARY KEY (({})", fmt::join(quoted_names(table, table.partition_key), ", "));
  std::vector<std::string> order = quoted_names(table, table.clustering);
  bool any_descending = false;
  for (size_t i = 0; i < order.size(); ++i) {
    const bool descending = table.columns[table.clustering[i]].descending;
    any_descending |= descending;
    text += ", " + order[i];
    order[i] += descending ? " DESC" : " ASC";
  }
  text += ")\n)";
  std::vector<std::string> options = table.options;
  if (any_descending) options.insert(options.begin(), fmt::format("CLUSTERING ORDER BY ({})", fmt::join(order, ", ")));
  if (!options.empty()) text += fmt::format(" WITH {}", fmt::join(options, "\n  AND "));
  return text + ";";
}

}  // namespace tailrace::cql
