#pragma once

#include "fleet/store/tables.hpp"

namespace tailrace::admin {

/// How long the table must stay as it is, to show that no worker is running. Zero if it names none that could be.
/// `paced` says that the table's capacity is limited, so that our workers may look at the lock only seldom.
Duration silence_needed(const fleet::TableContents& table, WallTime now, const Settings& settings, bool paced = false);

/// Scans until `until`, and at least once. Throws `Errc::conflict` as soon as a worker has written since `first`.
Task<> expect_no_workers(fleet::Tables& tables, const fleet::TableContents& first, Instant until,
                         const Settings& settings);

}  // namespace tailrace::admin
