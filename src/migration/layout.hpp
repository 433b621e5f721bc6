#pragma once

#include "metadata/tables.hpp"

/// Whether an application has one table or three, which hangs on a table's name and so can be got wrong.
namespace tailrace::migration {

/// Our attribute of `Migration3.0` that names the coordinator table.
inline constexpr const char* coordinator_attribute = "tailraceCoordinator";

/// Settles the layout, and returns the contents.
Task<metadata::TableContents> read_tables(metadata::Tables& tables);

/// Whether the lease table has items that only a single-table fleet puts there.
bool looks_single(const metadata::TableContents& table, metadata::TableStatus stored);

/// Why the layout or the stored states cannot be trusted, if they cannot. It writes nothing. With a fleet that only
/// Java has worked in, and that shows no lock, it watches for up to a failover time.
Task<std::optional<Error>> find_contradiction(metadata::Tables& tables, const metadata::TableContents& table,
                                              const Settings& settings);

/// For whoever is going to write: `read_tables`, but it throws what `find_contradiction` finds.
Task<metadata::TableContents> read_trusted_tables(metadata::Tables& tables, const Settings& settings);

/// A worker that renewed a lease between the two reads, or an empty string.
std::string renewer_between(const metadata::TableContents& before, const metadata::TableContents& after);

/// Runs a step that may use the old tables. If they turn out to have been cleaned up, the layout is brought up to date,
/// and the step fails with an error that is worth another try.
Task<> outliving_cleanup(metadata::Tables& tables, Task<> step);

}  // namespace tailrace::migration
