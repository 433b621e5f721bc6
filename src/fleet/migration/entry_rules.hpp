#pragma once

#include "fleet/store/tables.hpp"

/// What a starting worker must check, so that it neither splits a fleet nor breaks its older workers.
namespace tailrace::migration {

/// Settles the layout, and creates the tables that are missing. Returns their contents.
/// Throws `Errc::conflict` where two workers could disagree on which table holds the lock.
Task<fleet::TableContents> open_tables(fleet::Tables& tables, const Settings& settings);

/// Throws `Errc::conflict` if leases are held though no version is stored, and `clientVersionConfig` is not set.
void refuse_unexpected_kcl_2x(const std::string& table_name, const fleet::TableContents& table,
                              const Settings& settings);

/// The client version to start in. If it differs from what is stored, the caller stores it, unless it is `init`.
/// Throws `Errc::conflict` if a fleet with no version here may be running, and the settings do not allow for it.
Task<fleet::ClientVersion> choose_version(fleet::Tables& tables, const fleet::TableContents& table,
                                          const Settings& settings);

}  // namespace tailrace::migration
