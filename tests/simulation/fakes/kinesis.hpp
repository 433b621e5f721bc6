#pragma once

#include <map>
#include <set>
#include <string>

#include "simulation/fakes/stream.hpp"
#include "simulation/world/service.hpp"
#include "simulation/world/world.hpp"

namespace tailrace::simulation {

/// Kinesis in memory, for consumers and producers.
class FakeKinesis final : public Service {
 public:
  explicit FakeKinesis(World& world) : world_(world), random_(world.random().fork()) {}

  std::string call(std::string_view operation, Json request, std::string_view caller) override;
  BodySource open(std::string_view operation, Json request, const Encode& encode) override;

  /// These act at once, and no quota applies to them.
  Stream& create_stream(const std::string& name, size_t shards);
  void delete_stream(const std::string& name) { streams_.erase(name); }
  Stream& stream(std::string_view name);
  Sequence put(std::string_view stream_name, std::string partition_key, std::string data);
  void deregister_consumers() { consumers_.clear(); }

  /// How long a stream stays CREATING or UPDATING after a request changes it.
  Duration change_time{};
  size_t shards_per_page = 1000;
  /// The chance that GetRecords returns fewer records than it could, perhaps none.
  double short_reply_chance = 0;
  /// The chance that a subscription ends with InternalFailureException in place of an event.
  double event_failure_chance = 0;
  Duration subscription_life = 5min;
  size_t records_per_event = 1000;
  /// The chance that an entry of PutRecords gets InternalFailure.
  double entry_failure_chance = 0;
  size_t record_limit = size_t{10} << 20;
  bool enforce_quotas = true;
  /// Over all streams.
  size_t consumer_limit = 20;

  // Odd replies.
  /// The chance that a shard which exists is not found by a read.
  double not_found_chance = 0;
  /// The chance that GetRecords gives neither records, nor an iterator, nor children. No shard does so twice.
  double false_end_chance = 0;
  /// A reader that begins at a record which has aged out gets only empty replies, a whole retention period behind.
  bool aged_positions_stick = false;
  /// The same for any reader that does not begin at `TRIM_HORIZON`.
  bool every_position_sticks = false;
  /// ListShards shows the stream as it was this long ago.
  Duration listing_lag{};

  /// Calls and written records that a quota refused.
  size_t throttled = 0;
  size_t bytes_read = 0;

 private:
  /// What a shard iterator, a subscription's place or a listing's token stands for.
  struct Cursor {
    Stream* stream;
    size_t shard = 0;
    /// For a listing, 1 if it is out of date, and so shows the shards as they were at `to`.
    uint64_t ordinal = 0;
    /// Records that arrived before `from` are passed over. A listing has the shards open at some time in the range.
    WallTime from{};
    WallTime to = WallTime::max();
  };

  struct Consumer {
    std::string arn;
    WallTime created;
    /// When the present subscription to each shard was made.
    std::map<size_t, Duration> subscribed_at{};
  };

  struct Subscription;

  Stream& stream_named_by(Json request);
  Shard& shard_of(Stream& stream, std::string_view id) const;
  /// The same for a reader, which may be told that there is none.
  Shard& shard_to_read(Stream& stream, std::string_view id);
  bool is_stuck(const Cursor& cursor, const Shard& shard) const;
  Shard& route(Stream& stream, HashKey hash);
  WallTime horizon(const Stream& stream) const;
  bool expired(const Stream& stream, const Shard& shard) const;
  void require_quota(bool available, const char* error_type);
  std::string token(const Cursor& cursor) const;
  Cursor read_token(std::string_view text, const char* expired_type);

  void apply_filter(Json request, Cursor& cursor) const;
  Cursor start_of(Stream& stream, const Shard& shard, std::string_view type, Json sequence_number, Json time) const;
  struct Read {
    size_t bytes = 0;
    /// The ordinal of the first record that was left unread, if any was.
    std::optional<uint64_t> unread{};
    bool ends_shard = false;
  };
  /// Writes the members that GetRecords' reply and a subscription's event have in common.
  Read write_records(JsonWriter& out, Cursor& cursor, const Shard& shard, size_t limit);

  std::string consumer_call(std::string_view operation, Json request);
  std::string list_consumers(Json request);
  void write_consumer(JsonWriter& out, std::string_view key, const Consumer& consumer) const;
  Consumer& active_consumer(std::string_view arn);
  std::string next_event(Subscription& subscription);

  std::string create(Json request);
  std::string reshard(std::string_view operation, Json request);
  std::string describe(Json request);
  std::string list_shards(Json request);
  std::string get_iterator(Json request);
  std::string get_records(Json request);
  void put_entry(Stream& stream, Json entry, JsonWriter& out, size_t& failures);
  std::string put_records(Json request);

  World& world_;
  Random random_;
  std::map<std::string, Stream, std::less<>> streams_;
  /// By the ARN without its time.
  std::map<std::string, Consumer, std::less<>> consumers_;
  std::set<const Shard*> falsely_ended_;
  Quota descriptions_{20};
  Quota listings_{1000};
};

}  // namespace tailrace::simulation
