#include "tables/rows/keyspaces_size.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "aws/cql/value.hpp"
#include "base/text.hpp"
#include "tables/rows/capacity.hpp"

namespace tailrace::keys {
namespace {

using cql::Kind;
using Form = Field::Form;

constexpr uint64_t collection_bytes = 3;
constexpr uint64_t static_metadata_bytes = 104;
constexpr uint64_t ttl_bytes = 8;
constexpr uint64_t client_timestamp_bytes = 20;

/// A byte for two significant digits, and one more.
uint64_t number_size(std::string_view text) {
  uint64_t digits = 0;
  uint64_t significant = 0;
  for (const char c : text) {
    if (c == 'e' || c == 'E') break;
    // Written without branches, which the processor would mispredict at every zero.
    const bool nonzero = c > '0' && c <= '9';
    digits += static_cast<uint64_t>(nonzero) | static_cast<uint64_t>(c == '0' && digits > 0);
    significant = nonzero ? digits : significant;
  }
  return divide_up(significant, 2) + 1;
}

/// By kind, or 0. Every value of every row is sized, and a table is several times quicker than `cql::fixed_size`.
constexpr auto fixed_sizes = [] {
  std::array<uint8_t, std::to_underlying(Kind::user_defined) + 1> sizes{};
  for (size_t kind = 0; kind < sizes.size(); ++kind)
    sizes[kind] = static_cast<uint8_t>(cql::fixed_size(static_cast<Kind>(kind)).value_or(0));
  return sizes;
}();

uint64_t size_once_encoded(Kind kind, std::string_view text) {
  std::string bytes;
  return cql::encode(kind, text, bytes) ? bytes.size() : text.size();
}

/// A value's size in the CQL protocol.
inline uint64_t wire_size(Kind kind, std::string_view text) {
  if (const uint8_t fixed = fixed_sizes[std::to_underlying(kind)]; fixed > 0) return fixed;
  if (kind == Kind::blob) return blob_size(text);
  return kind == Kind::text || kind == Kind::ascii ? text.size() : size_once_encoded(kind, text);
}

inline uint64_t scalar_size(Kind kind, std::string_view text) {
  const bool integer = kind == Kind::int32 || kind == Kind::bigint || kind == Kind::smallint || kind == Kind::tinyint ||
                       kind == Kind::varint || kind == Kind::counter;
  return integer ? number_size(text) : wire_size(kind, text);
}

/// The traffic's own types stand in for those of a user-defined type's fields.
Kind apparent_kind(const Field& value) {
  if (value.form == Form::boolean) return Kind::boolean;
  if (value.form != Form::number) return Kind::text;
  return parse_number<int64_t>(value.text) ? Kind::bigint : Kind::float64;
}

/// What lies within a user-defined type is kept in wire form, with a length before each part.
uint64_t nested_size(const Field& value) {
  if (value.form < Form::array) return wire_size(apparent_kind(value), value.text);
  uint64_t bytes = 0;
  value.for_each_child([&](const Field& child) { bytes += 4 + nested_size(child); });
  return bytes;
}

/// Where the first element of a literal ends.
size_t element_end(std::string_view text) {
  size_t end = 0;
  while ((end = text.find_first_of(",:[]{}()'\"", end)) != std::string_view::npos) {
    if (text[end] != '\'' && text[end] != '"') return end;
    end = std::min(text.find(text[end], end + 1), text.size() - 1) + 1;
  }
  return text.size();
}

/// A collection in a CSV cell, written as CQL or JSON: `{'a': 1, 'b': 2}`.
uint64_t literal_size(const cql::Type& type, std::string_view text, uint64_t per_element) {
  uint64_t bytes = collection_bytes;
  while (!text.empty()) {
    const size_t end = element_end(text);
    std::string_view part = trim(text.substr(0, end));
    const bool is_key = text.substr(end).starts_with(':');
    text.remove_prefix(std::min(end + 1, text.size()));
    if (part.empty()) continue;
    if (part.size() >= 2 && (part.front() == '\'' || part.front() == '"')) part = part.substr(1, part.size() - 2);
    if (type.arguments.empty()) {
      if (!is_key) bytes += 2 + part.size();
    } else if (is_key) {
      bytes += scalar_size(type.arguments.front().kind, part);
    } else {
      bytes += 1 + per_element + scalar_size(type.arguments.back().kind, part);
    }
  }
  return bytes;
}

uint64_t collection_size(const cql::Type& type, const Field& value, uint64_t per_element);

inline uint64_t value_size(const cql::Type& type, const Field& value, uint64_t per_element = 0) {
  if (!value.has_value()) return 1;
  if (!value.is_scalar()) return collection_size(type, value, per_element);
  return cql::is_scalar(type.kind) ? scalar_size(type.kind, value.text) : literal_size(type, value.text, per_element);
}

uint64_t collection_size(const cql::Type& type, const Field& value, uint64_t per_element) {
  uint64_t bytes = collection_bytes;
  size_t position = 0;
  value.for_each_child([&](const Field& child) {
    if (!child.has_value() && leaves_out_nulls(type.kind)) return;
    bytes += 1 + per_element;
    if (type.kind == Kind::user_defined) {
      bytes += 1 + (child.is_scalar() ? scalar_size(apparent_kind(child), child.text) : nested_size(child));
    } else if (type.arguments.empty()) {
      bytes += child.name.size() + value_size({}, child);  // JSON that is kept as text.
    } else if (type.kind == Kind::map) {
      bytes += scalar_size(type.arguments.front().kind, child.name) + value_size(type.arguments.back(), child);
    } else {
      bytes += value_size(type.arguments[std::min(position++, type.arguments.size() - 1)], child);
    }
  });
  return bytes;
}

/// Quotas and static data count a scalar at its size on the wire, not at the size that is billed in a row.
uint64_t raw_size(const cql::Type& type, const Field& value) {
  return cql::is_scalar(type.kind) && value.is_scalar() ? wire_size(type.kind, value.text) : value_size(type, value);
}

}  // namespace

uint64_t blob_size(std::string_view text) {
  if (text.starts_with("0x") || text.starts_with("0X")) return (text.size() - 2) / 2;
  return (text.find_last_not_of('=') + 1) * 3 / 4;
}

KeyspacesSizer::KeyspacesSizer(const cql::Table& table)
    : column_id_bytes_(divide_up(table.columns.size(), 62)),
      ttl_overhead_(table.has_ttl ? ttl_bytes : 0),
      cell_overhead_(ttl_overhead_ + (table.has_client_timestamps ? client_timestamp_bytes : 0)) {
  for (const cql::Column& column : table.columns) {
    columns_.emplace_back(column.is_static ? Role::static_column : Role::regular, column.type);
  }
  for (const size_t position : table.partition_key) columns_[position].first = Role::partition_key;
  for (const size_t position : table.clustering) columns_[position].first = Role::clustering;
}

uint64_t KeyspacesSizer::clustering_column(uint64_t value) const {
  return (2 * value) + column_id_bytes_ + divide_up(value, 5);
}

KeyspacesRowSize KeyspacesSizer::size(std::span<const Field* const> values) const {
  KeyspacesRowSize size{.row = ttl_overhead_};
  uint64_t static_key = 0;
  bool has_static = false;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const auto& [role, type] = columns_[i];
    const Field& value = *values[i];
    if (value.form == Form::absent) continue;
    switch (role) {
      case Role::partition_key: {
        const uint64_t raw = raw_size(type, value);
        size.partition_key += raw;
        static_key += raw + 3;
        size.row += partition_key_column(value_size(type, value));
        break;
      }
      case Role::clustering:
        size.clustering += raw_size(type, value);
        size.row += clustering_column(value_size(type, value));
        break;
      case Role::regular:
        ++size.regular_columns;
        size.row += regular_column(value_size(type, value, type.frozen ? 0 : ttl_overhead_));
        break;
      case Role::static_column:
        has_static = true;
        size.static_data += raw_size(type, value);
    }
  }
  if (!has_static) return size;
  size.static_data += static_key + static_metadata_bytes;
  if (size.clustering == 0 && size.regular_columns == 0) size.row = 0;
  return size;
}

}  // namespace tailrace::keys
