#pragma once

#include <functional>
#include <map>
#include <set>

#include "base/runtime/signal.hpp"
#include "source/kinesis/shard.hpp"

namespace tailrace::producer {

/// What a producer knows of its stream: the open shards, whether keys choose among them, and the largest record.
///
/// It looks again every few minutes, and at once when a reply names a shard that it does not know. A policy that allows
/// only PutRecords is enough, unless the producer aggregates. It then knows only the shards that replies have named.
class StreamLayout {
 public:
  StreamLayout(kinesis::Stream& stream, bool wants_aggregates, std::function<void()> on_change);

  /// The first look. Throws if the stream does not exist or cannot be reached.
  Task<> learn();
  /// Never ends.
  Task<> keep_current();

  /// In the order of their ranges, which cover every hash key. Empty if they are not known.
  const std::vector<kinesis::Shard>& open_shards() const { return open_shards_; }
  /// An estimate, if they are not known.
  size_t shard_count() const;
  /// False only while a recent description says so, since the order of keys is given up on the strength of it.
  bool distributes_by_key() const { return !is_described_as_auto_; }
  size_t record_limit() const;
  /// Empty if the stream has not been described.
  const std::string& fingerprint() const { return fingerprint_; }

  bool aggregates() const { return wants_aggregates_ && distributes_by_key() && !has_seen_key_ignored_; }
  /// Whether the shards are known well enough to pack keys together right now.
  bool is_current() const { return !open_shards_.empty() && unlisted_.empty() && !is_in_doubt_; }

  /// For before records are packed. After a silence it has the shards listed again.
  void doubt_if_silent();
  /// Until then, that listing is worth waiting for. Later, records go singly.
  Instant listing_awaited_until() const;
  /// For the shard of each entry that is stored.
  void note_stored_in(const std::string& shard_id);
  /// Nothing until a listing has shown the shard.
  std::optional<kinesis::HashRange> range_of(const std::string& shard_id) const;
  Task<> await_range_of(const std::string& shard_id, Instant deadline);
  /// An entry has been stored in a shard that its key does not belong to. That turns aggregation off for a while.
  void note_key_ignored();

 private:
  Task<Result<>> describe();
  Task<Result<>> list();
  Instant next_description_time();
  bool needs_listing() const { return !is_listing_denied_ && !is_current(); }

  kinesis::Stream& stream_;
  Runtime& runtime_;
  bool wants_aggregates_;
  std::function<void()> on_change_;

  std::optional<kinesis::StreamSummary> summary_;
  std::string fingerprint_;
  bool is_described_as_auto_ = false;
  bool is_description_denied_ = false;
  Instant next_description_ = Instant::max();
  bool has_seen_key_ignored_ = false;
  Instant key_ignored_at_{};

  std::vector<kinesis::Shard> open_shards_;
  /// Of the closed shards too.
  std::map<std::string, kinesis::HashRange, std::less<>> ranges_;
  bool is_listing_denied_ = false;
  /// The shards that replies have named and the listing lacks, each with the time of the last such reply.
  std::map<std::string, Instant> unlisted_;
  Instant last_contact_{};
  bool is_in_doubt_ = false;
  Instant doubted_at_{};

  Signal look_wanted_;
  Signal listed_;
};

/// The open shards of a listing, in the order of their ranges. Empty unless they cover every hash key once, which they
/// may not do in a listing that was made during a reshard.
std::vector<kinesis::Shard> open_shards_in(std::vector<kinesis::Shard> listing);

}  // namespace tailrace::producer
