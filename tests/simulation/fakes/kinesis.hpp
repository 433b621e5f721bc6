#pragma once

#include <map>
#include <string>

#include "simulation/fakes/stream.hpp"
#include "simulation/world/service.hpp"
#include "simulation/world/world.hpp"

namespace tailrace::simulation {

/// Kinesis in memory, for polling consumers and producers.
class FakeKinesis final : public Service {
 public:
  explicit FakeKinesis(World& world) : world_(world), random_(world.random().fork()) {}

  std::string call(std::string_view operation, Json request, std::string_view caller) override;

  /// These act at once, and no quota applies to them.
  Stream& create_stream(const std::string& name, size_t shards);
  void delete_stream(const std::string& name) { streams_.erase(name); }
  Stream& stream(std::string_view name);
  Sequence put(std::string_view stream_name, std::string partition_key, std::string data);

  /// How long a stream stays CREATING or UPDATING after a request changes it.
  Duration change_time{};
  size_t shards_per_page = 1000;
  /// The chance that GetRecords returns fewer records than it could, perhaps none.
  double short_reply_chance = 0;
  bool enforce_quotas = true;

  /// Calls and written records that a quota refused.
  size_t throttled = 0;
  size_t bytes_read = 0;

 private:
  struct Cursor;

  Stream& stream_named_by(Json request);
  Shard& shard_of(Stream& stream, std::string_view id) const;
  WallTime horizon(const Stream& stream) const;
  bool expired(const Stream& stream, const Shard& shard) const;
  void require_quota(bool available, const char* error_type);
  std::string token(const Cursor& cursor) const;
  Cursor read_token(std::string_view text, const char* expired_type);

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
  Quota descriptions_{20};
  Quota listings_{1000};
};

}  // namespace tailrace::simulation
