// Turns the public options for a Keyspaces table into what the CQL client needs.
#pragma once

#include <set>

#include "aws/cql/session.hpp"
#include "tailrace/keyspaces.hpp"

namespace tailrace::sinks {

/// How long a table's schema is used before it is read again.
inline constexpr Duration schema_lifetime = 1min;

/// The region in a host such as `cassandra.eu-west-1.amazonaws.com`, or the same after the name of a VPC endpoint.
/// Empty if it has none.
std::string region_in(std::string_view host);

/// Contacts nothing. Throws `Errc::invalid_argument`.
cql::SessionOptions session_options(Runtime& runtime, const KeyspacesTable& table);

/// For each column. Throws `Errc::invalid_argument` unless the units suit the table. The columns in `read_as_times` can
/// have one whatever their type, since their sources read a time.
std::vector<std::optional<std::chrono::nanoseconds>> column_time_units(const TimeUnits& units, const cql::Table& table,
                                                                       const std::set<size_t>& read_as_times = {});

}  // namespace tailrace::sinks
