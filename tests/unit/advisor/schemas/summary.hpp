#pragma once

#include <fmt/ranges.h>

#include "advisor/schemas/definition.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {

/// As in `orders(id:N|at) +note w5 r10 3 items 90 bytes`: the key with its types, the projection, the limits, the size.
inline std::string summary(const KeyDefinition& key, const DynamoDbDefinition& table) {
  const auto typed = [&](std::vector<std::string> names) {
    for (std::string& name : names) {
      const auto type = table.key_types.find(name);
      if (type != table.key_types.end() && type->second != "S") name += ":" + type->second;
    }
    return fmt::to_string(fmt::join(names, ","));
  };
  std::string text = fmt::format("{}({}|{})", key.name, typed(key.partition_key), typed(key.sort_key));
  if (key.projected) text += fmt::format(" +{}", fmt::join(*key.projected, ","));
  if (key.max_write_units) text += fmt::format(" w{}", *key.max_write_units);
  if (key.max_read_units) text += fmt::format(" r{}", *key.max_read_units);
  if (key.stored) text += fmt::format(" {} items {} bytes", key.stored->items, key.stored->bytes);
  return text;
}

/// All of a definition but its notes, on one line.
inline std::string summary(const TableDefinition& definition) {
  std::string text;
  if (const auto* table = std::get_if<cql::Table>(&definition.table)) {
    text = cql::qualified_name(*table);
    for (const cql::Column& column : table->columns) {
      text += fmt::format(" {}:{}{}{}", column.name, to_cql(column.type), column.is_static ? ":static" : "",
                          column.descending ? ":desc" : "");
    }
    text +=
        fmt::format(" ({}|{}){}{}", column_list(*table, table->partition_key), column_list(*table, table->clustering),
                    table->has_ttl ? " ttl" : "", table->has_client_timestamps ? " timestamps" : "");
    if (table->max_write_units) text += fmt::format(" w{}", *table->max_write_units);
    if (table->max_read_units) text += fmt::format(" r{}", *table->max_read_units);
  } else {
    const auto& whole = std::get<DynamoDbDefinition>(definition.table);
    text = summary(whole.table, whole) + (whole.is_provisioned ? " provisioned" : "");
    for (const KeyDefinition& index : whole.global_indexes) text += "; global " + summary(index, whole);
    for (const KeyDefinition& index : whole.local_indexes) text += "; local " + summary(index, whole);
  }
  for (const std::string& spot : definition.blind_spots) text += "; blind: " + spot;
  return text;
}

/// The summary of the schema's table, or why it is refused.
inline std::string outcome(std::string_view schema, std::string_view table = {}, std::string_view path = {}) {
  try {
    return summary(read_schema(schema, table, path));
  } catch (const Error& error) {
    if (error.code() == Errc::limit_exceeded) return fmt::format("past a limit: {}", error.what());
    if (error.code() != Errc::invalid_argument) throw;
    return fmt::format("refused: {}", error.what());
  }
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

}  // namespace tailrace::keys
