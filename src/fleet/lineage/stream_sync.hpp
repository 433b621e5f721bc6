#pragma once

#include "fleet/lineage/shard_sync.hpp"

namespace tailrace::fleet {

/// Whether the table already knows a stream that was listed without an epoch, under another one. Its leases may be of
/// this stream or of an earlier one of the same name, and only the user can tell.
std::optional<Error> find_other_epoch(const Streams::Listed& stream, std::span<const std::string> ids_in_table);

/// The leader's job of giving every wanted stream its leases, and taking them from former streams.
class StreamSync {
 public:
  /// A fleet that works as KCL 2.x does must store nothing but leases.
  StreamSync(const Context& context, bool may_store_info)
      : context_(context), stores_info_(may_store_info && context.settings.track_stream_info) {}

  /// As ShardSync's, over all streams.
  Task<bool> step(const TableContents& table);
  std::set<std::string> unvetted(const TableContents& table);

 private:
  struct Tracked {
    ShardSync shards;
    /// Set for a former stream that is going to lose its leases.
    std::optional<Instant> delete_at{};
    Instant check_existence_at{};
    /// The service said at the last check that the stream does not exist.
    bool was_missing = false;
    Instant resume_at{};
  };

  Tracked& track(const std::string& id);
  bool is_doomed(const std::string& id) const;
  Task<> step_safely(std::string id, const TableContents& table, bool& ready);
  Task<bool> step_stream(std::string id, const TableContents& table);
  Task<> check_existence(std::string id);
  Task<> store_info(Streams::Listed stream, const TableContents& table);
  Task<> delete_stream(std::string id, const TableContents& table);

  const Context& context_;
  bool stores_info_;
  std::map<std::string, Tracked> tracked_;
  std::set<std::string> told_ambiguous_;
};

}  // namespace tailrace::fleet
