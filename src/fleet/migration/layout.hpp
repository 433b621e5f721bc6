#pragma once

#include "fleet/store/tables.hpp"

/// Whether an application has one table or three, which hangs on a table's name and so can be got wrong.
namespace tailrace::migration {

/// Our attribute of `Migration3.0` that names the coordinator table.
inline constexpr const char* coordinator_attribute = "tailraceCoordinator";

/// Settles the layout, and returns the contents.
Task<fleet::TableContents> read_tables(fleet::Tables& tables);

/// Whether the lease table has items that only a single-table fleet puts there.
bool looks_single(const fleet::TableContents& table, fleet::TableStatus stored);

/// Why the layout or the stored states cannot be trusted, if they cannot. It writes nothing. With a fleet that only
/// Java has worked in, and that shows no lock, it watches for up to a failover time.
Task<std::optional<Error>> find_contradiction(fleet::Tables& tables, const fleet::TableContents& table,
                                              const Settings& settings);

/// For whoever is going to write: `read_tables`, but it throws what `find_contradiction` finds.
Task<fleet::TableContents> read_trusted_tables(fleet::Tables& tables, const Settings& settings);

/// A worker that renewed a lease between the two reads, or an empty string.
std::string renewer_between(const fleet::TableContents& before, const fleet::TableContents& after);

/// Runs a step that may use the old tables. If they turn out to have been cleaned up, the layout is brought up to date,
/// and the step fails with an error that is worth another try.
Task<> outliving_cleanup(fleet::Tables& tables, Task<> step);

}  // namespace tailrace::migration
