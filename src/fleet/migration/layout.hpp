// Whether an application has one table or three. KCL decides that by whether the coordinator table exists. So a wrong
// name, an early deletion, or a stray KCL 3.0-3.4 worker that recreates the table would give a fleet two locks and two
// leaders. These functions look for signs of that before anything is written.
#pragma once

#include "fleet/store/tables.hpp"

namespace tailrace::fleet {

/// Our attribute of `Migration3.0` that names the coordinator table.
inline constexpr const char* coordinator_attribute = "tailraceCoordinator";

/// Detects the layout, and scans the tables.
Task<TableContents> read_tables(Tables& tables);

/// Whether the lease table has items that only a single-table fleet puts there.
bool looks_single(const TableContents& table, TableStatus stored);

/// Why the layout or the stored states cannot be trusted, if they cannot. It writes nothing. If only Java has
/// used the table, and it has no lock, this watches the leases for up to a failover time.
Task<std::optional<Error>> find_contradiction(Tables& tables, const TableContents& table, const Settings& settings);

/// For whoever is going to write: `read_tables`, but it throws what `find_contradiction` finds.
Task<TableContents> read_trusted_tables(Tables& tables, const Settings& settings);

/// A worker that renewed a lease between the two reads, or an empty string.
std::string renewer_between(const TableContents& before, const TableContents& after);

}  // namespace tailrace::fleet
