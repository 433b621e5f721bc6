#pragma once

#include <map>
#include <set>

#include "fleet/context.hpp"

namespace tailrace::fleet {

/// The leader's job of creating the leases that one stream is missing.
class ShardSync {
 public:
  ShardSync(const Context& context, std::string stream_id) : context_(context), stream_id_(std::move(stream_id)) {}

  /// Takes each scan in turn: the stream's part of it, and the whole. Returns whether a lease has become ready to
  /// assign.
  Task<bool> step(const TableContents& table, const TableContents& whole);
  /// The part of `step` that creates nothing.
  Task<bool> vet_new_leases(const TableContents& table);
  /// The new leases that must wait until `step` has made sure that their shards are not already finished.
  std::set<std::string> unvetted(const TableContents& table);

 private:
  void remember(const TableContents& table);
  bool listing_is_stale(const TableContents& table) const;
  /// Returns false, and keeps the old listing, if the new one is out of date.
  Task<bool> refresh_listing(const TableContents& table);
  Task<std::vector<Lease>> first_leases(const TableContents& whole);
  Task<> checkpoint_starts(std::vector<Lease>& leases);
  /// For a shard that has no lease, or has to be read again, in an application that has begun.
  Lease unread_lease(const source::Shard& shard, const TableContents& table) const;
  /// Returns whether it reopened any.
  Task<bool> reopen_wrongly_ended(const TableContents& table);
  Task<std::vector<Lease>> missing_leases(const TableContents& table);
  Task<> create(Lease lease, bool announce);

  struct LastSeen {
    Lease lease;
    Instant time;
    /// The last checkpoint that was a record.
    std::optional<Position> last_record{};
  };

  const Context& context_;
  std::string stream_id_;
  /// Where the first leases began, if this leader made them or saw their stored time.
  std::optional<WallTime> began_at_;
  bool told_of_beginning_ = false;
  bool told_of_old_listing_ = false;
  std::vector<source::Shard> listing_;
  std::optional<Instant> listed_at_;
  /// Lets a lease that was deleted by hand come back with its checkpoint.
  std::map<std::string, LastSeen> last_seen_;
  std::set<std::string> missing_before_;
  std::set<std::string> vetted_;
  /// Since when each lease has been finished while its shard is listed as open.
  std::map<std::string, Instant> ended_while_open_;
};

}  // namespace tailrace::fleet
