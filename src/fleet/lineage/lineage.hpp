// This folder keeps the leases in step with the shards as those split and merge. No shard may be left without a lease,
// none may be read before its parents, and none that is finished may be read again.
//
// This file has the rules, as pure functions of a listing and a scan. On the leader, `ShardSync` applies them to one
// stream, and `StreamSync` runs one of those for each stream. stored_starts.hpp fixes what `latest` means.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "fleet/store/items.hpp"
#include "source/shard.hpp"

namespace tailrace::fleet {

/// The shards that need a lease now: those whose parents are all finished or gone, unless a descendant has been started
/// already. This one rule starts an application, follows splits and merges, and repairs a missing lease.
/// `once_started` names shards whose lease had a checkpoint before it went missing.
std::vector<source::Shard> shards_needing_leases(std::span<const source::Shard> listing, const TableContents& table,
                                                 std::vector<std::string_view> once_started = {});

/// The shards without a lease whose only parent is held, unfinished, by a Java worker in the multi-stream format.
/// Before 2.1.1, the DynamoDB Streams adapter can neither create such a lease nor finish the parent without it. The
/// child is still not read before its parent is finished.
std::vector<source::Shard> children_that_java_waits_for(std::span<const source::Shard> listing,
                                                        const TableContents& table);

/// Whether it is unfinished and has never had an owner.
bool is_untouched(const Lease& lease);

/// The untouched leases of shards that have a started descendant, and so were finished long ago. A delayed request, or
/// a process that was paused, can create a lease after that same lease has been finished and deleted.
std::vector<std::string> revived_leases(std::span<const source::Shard> listing, const TableContents& table);

/// As a live reset creates it.
inline bool is_new_and_marked(const Lease& lease) { return lease.counter == 0 && lease.orders.resetting; }

/// A reset's first attempt to create a lease can land after the reset has ended, and the shard has been read and
/// cleaned up. Its mark would hold up the stream's lineage for ever. A reset that is under way has marked the
/// descendants too.
std::vector<std::string> leases_with_stale_marks(std::span<const source::Shard> listing, const TableContents& table);

/// The untouched leases of shards whose parent has no lease yet, because a reset has reopened an ancestor. A request
/// from before the reset can land after it, and the holder of such a lease would take the missing parent for finished.
std::vector<std::string> premature_leases(std::span<const source::Shard> listing, const TableContents& table);

/// The leases, at `SHARD_END`, that are missing or revived between a finished lease and its started descendants.
/// Without them the finished lease could never be deleted, and its holder would keep creating its children afresh.
std::vector<Lease> missing_finished_leases(std::span<const source::Shard> listing, const TableContents& table);

/// The leases at `SHARD_END` whose shards are listed as open, and that name no children. A worker writes that when it
/// takes a passing "not found" for the shard's end, as Java KCL does.
std::set<std::string> ended_while_open(std::span<const source::Shard> listing, const TableContents& table);

/// Whether a finished lease can go: its parents' have gone, and every child has a checkpoint of its own.
/// `relatives` holds whichever of those leases exist.
bool can_delete(const Lease& lease, std::span<const Lease> relatives);

/// At `TRIM_HORIZON`, unless the shard says where it is wanted from.
Lease new_lease(const source::Shard& shard);
/// The same in an application that has begun. That wants the shard from its creation, so its reader is to report a
/// beginning that has aged out.
Lease successor_lease(const source::Shard& shard);

}  // namespace tailrace::fleet
