#include "aws/cql/table_label.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/cql/composite.hpp"
#include "base/text.hpp"

namespace tailrace::cql {
namespace {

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

Task<TableLabel> TableLabel::read(Session& session, const LiveTable& live, std::string name) {
  TableLabel label{.name = std::move(name)};
  std::string query = live.is_keyspaces
                          ? "SELECT * FROM system_schema_mcs.tags WHERE keyspace_name = ? AND resource_name = ?"
                          : "SELECT comment FROM system_schema.tables WHERE keyspace_name = ? AND table_name = ?";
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
