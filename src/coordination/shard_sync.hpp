#pragma once

#include <map>
#include <set>

#include "coordination/context.hpp"

namespace tailrace::coordination {

/// The leader's job of creating the leases that one stream is missing.
class ShardSync {
 public:
  ShardSync(const Context& context, std::string stream_id) : context_(context), stream_id_(std::move(stream_id)) {}

  /// Takes each scan in turn. Returns whether a lease has become ready to assign.
  Task<bool> step(const metadata::TableContents& table);
  /// The part of `step` that creates nothing.
  Task<bool> vet_new_leases(const metadata::TableContents& table);
  /// The new leases that must wait until `step` has made sure that their shards are not already finished.
  std::set<std::string> unvetted(const metadata::TableContents& table);

 private:
  void remember(const metadata::TableContents& table);
  bool listing_is_stale(const metadata::TableContents& table) const;
  Task<> refresh_listing();
  Task<std::vector<metadata::Lease>> first_leases(const metadata::TableContents& table);
  Task<std::vector<metadata::Lease>> missing_leases(const metadata::TableContents& table);
  Task<> create(metadata::Lease lease, bool announce);

  struct LastSeen {
    metadata::Lease lease;
    Instant time;
  };

  const Context& context_;
  std::string stream_id_;
  /// Where the first leases began, if it was this leader that made them.
  std::optional<WallTime> began_at_;
  std::vector<kinesis::Shard> listing_;
  std::optional<Instant> listed_at_;
  /// Lets a lease that was deleted by hand come back with its checkpoint.
  std::map<std::string, LastSeen> last_seen_;
  std::set<std::string> missing_before_;
  std::set<std::string> vetted_;
};

}  // namespace tailrace::coordination
