#pragma once

#include "fleet/lineage/shard_sync.hpp"

namespace tailrace::fleet {

/// The error for a stream that was listed without an epoch, if the table knows it under another epoch. Its leases may
/// be of this stream or of an earlier one of the same name, and only the user can tell.
std::optional<Error> find_other_epoch(const Streams::Listed& stream, std::span<const std::string> ids_in_table);

/// The leader's job of giving every wanted stream its leases, and taking them from former streams.
class StreamSync {
 public:
  StreamSync(const Context& context, bool stores_stream_info)
      : context_(context), stores_stream_info_(stores_stream_info) {}

  /// As ShardSync's, over all streams.
  Task<SyncOutcome> step(const TableContents& table);
  std::set<std::string> unverified(const TableContents& table);

 private:
  struct StreamState {
    ShardSync shards;
    /// Set for a former stream that is going to lose its leases.
    std::optional<Instant> delete_at{};
    Instant check_existence_at{};
    /// The service said at the last check that the stream does not exist.
    bool was_missing = false;
    Instant resume_at{};
  };

  StreamState& state_of(const std::string& id);
  /// Whether the settings say to delete the leases of this stream, as a former one.
  bool policy_deletes(const std::string& id) const;
  /// One stream's failure, even a fatal one, must not hold up the others.
  Task<SyncOutcome> step_stream_or_log(std::string id, const TableContents& table);
  Task<SyncOutcome> step_stream(std::string id, const TableContents& table);
  Task<> check_existence(std::string id);
  Task<> store_info(Streams::Listed stream, const TableContents& table);
  Task<> delete_stream(std::string id, const TableContents& table);

  const Context& context_;
  bool stores_stream_info_;
  std::map<std::string, StreamState> states_;
  std::set<std::string> logged_ambiguous_;
};

}  // namespace tailrace::fleet
