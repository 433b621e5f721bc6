#pragma once

#include <set>
#include <span>
#include <vector>

#include "fleet/store/items.hpp"
#include "source/shard.hpp"

namespace tailrace::fleet {

/// The shards that need a lease now. A shard does once all its parents are done with, unless reading has already
/// passed it. This one rule starts an application, follows splits and merges, and repairs a missing lease.
/// `once_started` names shards whose lease had a checkpoint before it went missing.
std::vector<source::Shard> shards_needing_leases(std::span<const source::Shard> listing, const TableContents& table,
                                                 std::vector<std::string_view> once_started = {});

/// Whether it is unfinished and has never had an owner.
bool is_untouched(const Lease& lease);

/// The untouched leases of shards that reading has already passed. A write that creates a lease can land, or be made
/// by a process that was held up, after that lease has been finished and deleted.
std::vector<std::string> revived_leases(std::span<const source::Shard> listing, const TableContents& table);

/// The leases, at `SHARD_END`, that are missing or revived between a finished lease and its started descendants.
/// Without them it could never be cleaned up, and its holder would revive them for ever.
std::vector<Lease> missing_finished_leases(std::span<const source::Shard> listing, const TableContents& table);

/// The leases at `SHARD_END` whose shards are listed as open, and that name no children. A worker writes that when it
/// takes a passing "not found" for the shard's end, as Java KCL does.
std::set<std::string> ended_while_open(std::span<const source::Shard> listing, const TableContents& table);

/// Whether a finished lease can go: its parents' have gone, and every child has a checkpoint that shows it passed.
/// `relatives` holds whichever of those leases exist.
bool can_delete(const Lease& lease, std::span<const Lease> relatives);

/// At `TRIM_HORIZON`.
Lease new_lease(const source::Shard& shard);

}  // namespace tailrace::fleet
