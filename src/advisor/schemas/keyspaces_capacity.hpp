// The capacity of a Keyspaces table in all its regions, as a limit and as CQL.
#pragma once

#include "advisor/schemas/keyspaces_draft.hpp"

namespace tailrace::keys::schemas {

/// The lowest of the replicas' limits and the table's own, which holds in any region that is not listed.
std::optional<uint64_t> lowest_read_units(const KeyspacesOptionsDraft& options, TableDefinition& definition);

/// Entries for the maps of CUSTOM_PROPERTIES and AUTOSCALING_SETTINGS.
struct CapacityEntries {
  std::vector<std::string> properties{}, auto_scaling{};
};

/// Empty unless the table is provisioned with known units. A note tells of any value that had to be made up.
CapacityEntries capacity_as_cql(const KeyspacesOptionsDraft& options, TableDefinition& definition);

}  // namespace tailrace::keys::schemas
