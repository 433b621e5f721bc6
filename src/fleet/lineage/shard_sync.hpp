#pragma once

#include <map>
#include <set>

#include "fleet/context.hpp"

namespace tailrace::fleet {

struct SyncOutcome {
  /// The leases that were created, verified or reopened. If there are any, it pays to scan again at once.
  size_t ready_to_assign = 0;
};

/// The leader's job of creating the leases that one stream is missing.
class ShardSync {
 public:
  ShardSync(const Context& context, std::string stream_id) : context_(context), stream_id_(std::move(stream_id)) {}

  /// Takes each scan in turn: the stream's part of it, and the whole.
  Task<SyncOutcome> step(const TableContents& table, const TableContents& whole);
  /// The part of `step` that creates nothing. It checks each new lease against a fresh listing, and deletes those that
  /// are `revived_leases`, whose shards would be read a second time.
  Task<SyncOutcome> verify_new_leases(const TableContents& table);
  /// The new leases that must not be assigned until they have been verified.
  std::set<std::string> unverified(const TableContents& table);

 private:
  enum class Refresh { done, listing_too_old };

  void forget_what_a_reset_has_changed(const TableContents& table);
  void remember(const TableContents& table);
  bool listing_is_stale(const TableContents& table) const;
  Task<Refresh> refresh_listing(const TableContents& table);
  Task<std::vector<Lease>> first_leases(const TableContents& whole);
  Task<> checkpoint_starts(std::vector<Lease>& leases);
  /// For a shard that has no lease, or has to be read again, in an application that has begun.
  Lease unread_lease(const source::Shard& shard, const TableContents& table) const;
  Task<SyncOutcome> reopen_wrongly_ended(const TableContents& table);
  Task<std::vector<Lease>> missing_leases(const TableContents& table, bool beside_java);
  Task<> remove_stale_marks(const TableContents& table);
  Task<> create(Lease lease, bool is_repair);

  struct LastSeen {
    Lease lease;
    Instant time;
    /// The last checkpoint that was a record.
    std::optional<Position> last_record{};
    /// When it was first seen finished.
    std::optional<Instant> finished_at{};
  };

  const Context& context_;
  std::string stream_id_;
  /// Where the first leases began, if this leader made them or saw their stored time.
  std::optional<WallTime> began_at_;
  bool logged_start_ = false;
  bool logged_old_listing_ = false;
  std::vector<source::Shard> listing_;
  std::optional<Instant> listed_at_;
  Duration listing_took_{};
  /// Lets a lease that was deleted by hand come back with its checkpoint.
  std::map<std::string, LastSeen> last_seen_;
  /// The leases that the previous scan lacked.
  std::set<std::string> missing_before_;
  std::set<std::string> verified_;
  /// The live resets that a scan has shown, and whether the last scan was the first to show one.
  std::set<WallTime> resets_seen_;
  bool has_just_seen_reset_ = false;
  /// Since when each lease has been finished while its shard is listed as open.
  std::map<std::string, Instant> ended_while_open_;
};

}  // namespace tailrace::fleet
