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
  TableLabel label;
  label.table_ = qualified_name(live.table);
  label.name_ = std::move(name);
  label.is_tag_ = live.is_keyspaces;
  Values key;
  key.add(live.table.keyspace).add(live.table.name);
  std::string query = label.is_tag_
                          ? "SELECT * FROM system_schema_mcs.tags WHERE keyspace_name = ? AND resource_name = ?"
                          : "SELECT comment FROM system_schema.tables WHERE keyspace_name = ? AND table_name = ?";
  const Result<Rows> rows = co_await attempt(session.read_all(std::move(query), std::move(key)));
  if (!rows) {
    if (rows.error().service_code() != "Invalid" && rows.error().code() != Errc::access_denied)
      throw Error(rows.error());
    label.refusal_ = rows.error();
  } else if (label.is_tag_) {
    label.value_ = find_tag(*rows, label.name_);
  } else if (rows->size() > 0) {
    std::string comment = cell_named(*rows, 0, "comment").value_or("");
    const std::string opening = fmt::format("[{} ", label.name_);
    if (const size_t begin = comment.find(opening); begin != std::string::npos) {
      const size_t end = std::min(comment.find(']', begin), comment.size());
      label.value_ = comment.substr(begin + opening.size(), end - begin - opening.size());
      comment.erase(begin, end + 1 - begin);
    }
    label.comment_ = trim(comment);
  }
  co_return label;
}

std::string TableLabel::statement(std::string_view value) const {
  if (is_tag_) return fmt::format("ALTER TABLE {} ADD TAGS {{{}: {}}}", table_, quote_text(name_), quote_text(value));
  const std::string comment = fmt::format("{}{}[{} {}]", comment_, comment_.empty() ? "" : " ", name_, value);
  return fmt::format("ALTER TABLE {} WITH comment = {}", table_, quote_text(comment));
}

}  // namespace tailrace::cql
