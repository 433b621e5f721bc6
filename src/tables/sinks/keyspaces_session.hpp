#pragma once

#include "aws/cql/session.hpp"
#include "tailrace/keyspaces.hpp"

namespace tailrace::sinks {

/// How long a table's schema is used before it is read again.
inline constexpr Duration schema_lifetime = 1min;

/// As in `cassandra.eu-west-1.amazonaws.com`, or the same after the name of a VPC endpoint. Empty if it has none.
std::string region_in(std::string_view host);

/// Contacts nothing. Throws `Errc::invalid_argument`.
cql::SessionOptions session_options(EventLoop& loop, const KeyspacesTable& table);

inline void require_suitable(bool holds, const std::string& cause, const std::string& remedy = {}) {
  if (!holds) throw Error(Errc::invalid_argument, cause, remedy);
}

/// Throws `Errc::invalid_argument`, with the nearest name.
size_t find_column(const cql::Table& table, std::string_view name);

/// For each column. Throws `Errc::invalid_argument` unless the units suit the table.
std::vector<std::optional<std::chrono::nanoseconds>> column_time_units(const TimeUnits& units, const cql::Table& table);

}  // namespace tailrace::sinks
