#include "aws/cql/table_draft.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

namespace tailrace::cql {
namespace {

constexpr size_t max_columns = 4096;

}  // namespace

Column* TableDraft::find(std::string_view name) {
  const auto found = std::ranges::find(table.columns, name, &Column::name);
  return found == table.columns.end() ? nullptr : &*found;
}

void TableDraft::add(Column column, size_t line) {
  if (find(column.name) != nullptr) throw schema_error(line, fmt::format("column '{}' is defined twice", column.name));
  if (table.columns.size() == max_columns) throw schema_error(line, "a table may have at most 4,096 columns");
  table.columns.push_back(std::move(column));
}

Column& TableDraft::existing(const std::string& name, size_t line) {
  if (Column* column = find(name)) return *column;
  throw schema_error(line, fmt::format("table '{}' has no column '{}'", table.name, name));
}

void TableDraft::drop(const std::string& name, size_t line) {
  if (std::ranges::contains(partition_key, name) || std::ranges::contains(clustering, name))
    throw schema_error(line, fmt::format("'{}' is in the PRIMARY KEY, and cannot be dropped", name));
  table.columns.erase(table.columns.begin() + (&existing(name, line) - table.columns.data()));
}

void TableDraft::rename(const std::string& from, const std::string& to, size_t line) {
  if (find(to) != nullptr) throw schema_error(line, fmt::format("column '{}' is defined twice", to));
  existing(from, line).name = to;
  std::ranges::replace(partition_key, from, to);
  std::ranges::replace(clustering, from, to);
}

Table TableDraft::finish() const {
  if (partition_key.empty()) throw schema_error(first_line, fmt::format("table '{}' has no PRIMARY KEY", table.name));
  Table whole = table;
  std::set<std::string> used;
  const auto position = [&](const std::string& column) {
    const auto found = std::ranges::find(table.columns, column, &Column::name);
    const auto wrong = [&](std::string_view how) {
      return schema_error(first_line, fmt::format("the PRIMARY KEY names '{}', which is {}", column, how));
    };
    if (found == table.columns.end()) throw wrong("not a column");
    if (!used.insert(column).second) throw wrong("already in it");
    if (found->is_static) throw wrong("static");
    return static_cast<size_t>(found - table.columns.begin());
  };
  for (const std::string& column : partition_key) whole.partition_key.push_back(position(column));
  for (const std::string& column : clustering) whole.clustering.push_back(position(column));
  options.apply_to(whole);
  return whole;
}

}  // namespace tailrace::cql
