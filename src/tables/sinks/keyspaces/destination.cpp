#include "tables/sinks/keyspaces/destination.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "base/require.hpp"
#include "base/runtime/semaphore.hpp"
#include "tables/sinks/keyspaces/expected_fields.hpp"
#include "tables/sinks/keyspaces/options.hpp"
#include "tables/sinks/keyspaces/record_row.hpp"
#include "tables/sinks/record_origin.hpp"
#include "tables/write_shards/recorded.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::sinks {
namespace {

constexpr size_t max_inserts_in_flight = 256;
/// Anything larger is converted on the pool, where it cannot hold up the other writes.
constexpr size_t small_record_bytes = 32 << 10;
constexpr size_t max_unused_fields = 200;
/// Keyspaces refuses a timestamp that is two days old.
constexpr auto keyspaces_timestamp_reach = 47h;
constexpr size_t max_recent_rows = 50'000;
/// A microsecond is added for each of these that a record is behind.
constexpr auto lag_step = 100ms;
constexpr uint32_t shard_offsets = 499;

/// One version of the table. A write keeps the version that it began with, since a reload can replace it meanwhile.
struct Schema {
  std::shared_ptr<const RowMapping> mapping;
  cql::Statement insert;
  /// For the control thread.
  RowEncoder encoder{mapping};
};

/// Returns the record's own faults, to keep them apart from what the pool may throw.
Result<EncodedRow> encode(RowEncoder& encoder, const SourceRecord& source) {
  try {
    encoder.encode(source);
    return encoder.row();
  } catch (const Error& error) {
    return std::unexpected(error);
  }
}

int64_t epoch_micros(auto time) {
  return std::chrono::floor<std::chrono::microseconds>(time).time_since_epoch().count();
}

/// Chooses the timestamps of writes, by which the server decides what a column ends up with.
///
/// Where a key's records share a shard, that shard's order is exact, and each attempt just takes the worker's next
/// time. Arrival times would be worse there: they tie and run backwards, and a new holder cannot know what the last
/// one used, so a newer record could lose for good. Where one key's records spread over the shards, arrival times are
/// the only order there is.
class WriteTimes {
 public:
  explicit WriteTimes(const KeyspacesSinkOptions& options)
      : any_order_(options.any_order), always_by_arrival_(options.order_by_arrival) {}

  /// In microseconds. Each attempt at a row gets a later one, so one that was given up for lost cannot land on top of
  /// its successors. With the same one, a repeated write would double the elements of a list.
  int64_t choose(const RowMapping& mapping, const SourceRecord& source, std::string_view row, WallTime now) {
    if (any_order_ || !goes_by_arrival(source)) return by_clock(source, now);
    if (!mapping.is_keyspaces) return by_arrival(source, row, now, WallTime{});
    if (mapping.table.has_client_timestamps) return by_arrival(source, row, now, now - keyspaces_timestamp_reach);
    if (mapping.keys_by_position()) return by_clock(source, now);
    throw Error(
        Errc::invalid_argument,
        fmt::format("without client-side timestamps, an older record of stream '{}' could overwrite a newer one "
                    "from another shard",
                    source.group->shard.stream),
        fmt::format("if each record has a row of its own, give --any-order; otherwise run: ALTER TABLE {} WITH "
                    "CUSTOM_PROPERTIES = {{'client_side_timestamps': {{'status': 'enabled'}}}}",
                    cql::qualified_name(mapping.table)));
  }

 private:
  struct StreamState {
    bool is_spread = false;
    /// The latest time that its records got from the clock, which later records must pass.
    int64_t floor = 0;
  };

  StreamState& stream_of(const SourceRecord& source) { return streams_[stream_identity(source.group->shard)]; }

  /// Whether the record's stream is known to spread one row's records over its shards.
  bool goes_by_arrival(const SourceRecord& source) {
    if (source.record->arrival_time() == Timestamp{}) return false;  // It was submitted without one.
    StreamState& stream = stream_of(source);
    // Only a stream in AUTO mode takes a record without a key, which shows a switch that came after the start.
    stream.is_spread |= !source.group->distributes_by_key || source.record->partition_key().empty();
    return stream.is_spread || always_by_arrival_;
  }

  int64_t by_clock(const SourceRecord& source, WallTime now) {
    clock_ = std::max(clock_ + 1, epoch_micros(now));
    stream_of(source).floor = clock_;
    return clock_;
  }

  /// `oldest` is the earliest that the server takes.
  int64_t by_arrival(const SourceRecord& source, std::string_view row, WallTime now, WallTime oldest) {
    const ShardInfo& shard = source.group->shard;
    const WallTime arrival = source.record->arrival_time();
    int64_t time = std::max({epoch_micros(arrival), epoch_micros(oldest), stream_of(source).floor + 1});
    // Equal times would merge two writes, column by column and list by list. The lag sets a replay apart from the first
    // delivery, which another worker may have made. The offset sets apart two shards' records of one millisecond.
    time += std::max<int64_t>(0, (now - std::max(arrival, oldest)) / lag_step);
    time += keys::calculated_shard(shard.shard_id, shard_offsets);

    // Within a shard the order is known, whatever the arrival times say.
    const size_t key =
        std::hash<std::string>{}(fmt::format("{}/{}/{}/{}", shard.stream, shard.stream_id, shard.shard_id, row));
    for (const auto* latest : {&recent_, &older_}) {
      if (const auto found = latest->find(key); found != latest->end()) time = std::max(time, found->second + 1);
    }
    if (recent_.size() == max_recent_rows) older_ = std::exchange(recent_, {});
    recent_[key] = time;
    return time;
  }

  bool any_order_;
  /// For streams that spread a row's records though they have keys.
  bool always_by_arrival_;
  std::map<std::string, StreamState> streams_;
  int64_t clock_ = 0;
  /// The latest time given to each row of each shard, by a hash. When `recent_` is full it replaces `older_`.
  std::unordered_map<size_t, int64_t> recent_, older_;
};

class KeyspacesDestination final : public Destination {
 public:
  KeyspacesDestination(Runtime& runtime, const KeyspacesSinkOptions& options)
      : runtime_(runtime),
        options_(options),
        log_(options.log),
        session_(runtime, session_options(runtime, options.table)),
        schema_permit_(runtime),
        write_times_(options) {}

  Traits traits() const override {
    return {options_.table.keyspace + "." + options_.table.name, max_inserts_in_flight, 1};
  }

  Task<Router> router() override {
    co_await load_schema(runtime_.now() - schema_lifetime);
    expected_fields_->throw_if_overdue(runtime_.now());
    const std::optional<Error> missing = expected_fields_->missing();
    if (missing && !std::exchange(warned_of_missing_field_, true))
      log_.warning("no checkpoint is stored for now, since {}", missing->what());
    co_return [encoder = std::make_shared<RowEncoder>(schema_->mapping),
               fields = expected_fields_](const SourceRecord& source) {
      if (source.record == source.group->records.data())
        source.group->report->add({.set_up_doubts = {[fields] { return fields->missing(); }}});
      fields->count_record();
      encoder->encode(source);
      return encoder->route();
    };
  }

  Task<Result<std::vector<uint32_t>>> write(std::vector<SourceRecord> sources) override {
    bool was_refused = false;
    for (bool schema_is_fresh = false;; schema_is_fresh = true) {
      const Instant began = runtime_.now();
      const std::shared_ptr<Schema> schema = schema_;
      Result<EncodedRow> row = co_await convert(*schema, sources.front());
      if (!row) co_return std::unexpected(row.error());
      if (!schema_is_fresh && has_new_field(*row)) {
        co_await load_schema(began);  // Its column may just have been added.
        continue;
      }
      log_unused_fields(*row);
      // Another worker may have taken the lease during the waits above, before it was due to run out. Nothing is
      // awaited between this check and the choice of a timestamp, so that is older than any of the next holder's.
      if (!sources.front().group->is_held(runtime_.now())) throw Error(Errc::lease_lost, "the shard's lease was lost");
      const cql::QueryOptions options{
          .timestamp = write_times_.choose(*schema->mapping, sources.front(), row->sequence, runtime_.wall_time())};
      const Result<cql::Reply> written = co_await attempt(session_.execute(schema->insert, row->values, options));
      if (written) {
        write_units_ += row->units;
        co_return std::vector(1, row->units);
      }
      // A dropped table or column draws the same error code as a bad value. So the record is blamed only if it is
      // refused again after the schema has been read anew, which throws if the table is at fault.
      const bool invalid = cql::is_invalid_request(written.error());
      if (invalid && was_refused) co_return std::unexpected(written.error());
      if (std::exchange(was_refused, true) || (!invalid && written.error().code() != Errc::conflict))
        throw Error(written.error());
      co_await load_schema(began);
    }
  }

  void add_usage(SinkStats& stats) override { stats.write_units = static_cast<double>(write_units_); }

 private:
  /// Does nothing if a read that began after `since` has succeeded, so writes that fail together share one.
  Task<> load_schema(Instant since) {
    const auto is_fresh = [&] { return schema_ && schema_read_at_ > since; };
    if (is_fresh()) co_return;
    const Semaphore::Permit permit = co_await schema_permit_.acquire();
    if (is_fresh()) co_return;
    const Instant began = runtime_.now();
    cql::LiveTable live = co_await cql::describe_table(session_, options_.table.keyspace, options_.table.name);
    auto mapping = std::make_shared<const RowMapping>(live, options_, seen_fields_);
    recording_ = co_await write_shards::check_and_record(session_, live, options_.sharding, recording_, log_);
    cql::Statement insert = co_await session_.prepare(mapping->insert_statement());
    expected_fields_->expect(mapping->expected_fields);
    schema_ = std::make_shared<Schema>(std::move(mapping), std::move(insert));
    schema_read_at_ = began;
  }

  Task<Result<EncodedRow>> convert(Schema& schema, const SourceRecord& source) {
    if (source.record->data().size() > small_record_bytes) {
      auto work = [mapping = schema.mapping, source] {
        RowEncoder encoder(mapping);
        return encode(encoder, source);
      };
      co_return co_await runtime_.offload(Pool::compute, std::move(work));
    }
    co_return encode(schema.encoder, source);
  }

  bool has_new_field(const EncodedRow& row) const {
    const auto is_new = [this](const std::string& name) { return !unused_fields_.contains(name); };
    return unused_fields_.size() < max_unused_fields && std::ranges::any_of(row.unused_fields, is_new);
  }

  /// A misspelt column would otherwise stay empty in silence.
  void log_unused_fields(const EncodedRow& row) {
    for (const std::string& name : row.unused_fields) {
      if (unused_fields_.size() < max_unused_fields && unused_fields_.insert(name).second)
        log_.warning("table '{}' has no column for the field '{}', which is not stored", traits().table, name);
    }
  }

  Runtime& runtime_;
  KeyspacesSinkOptions options_;
  Logger log_;
  cql::Session session_;
  std::shared_ptr<Schema> schema_;
  Instant schema_read_at_{};
  Semaphore schema_permit_;
  std::set<std::string> unused_fields_;
  std::shared_ptr<keys::SeenFields> seen_fields_ = std::make_shared<keys::SeenFields>();
  std::shared_ptr<ExpectedFields> expected_fields_ = std::make_shared<ExpectedFields>(seen_fields_);
  bool warned_of_missing_field_ = false;
  write_shards::Recording recording_ = write_shards::Recording::worth_trying;
  WriteTimes write_times_;
  uint64_t write_units_ = 0;
};

}  // namespace

std::unique_ptr<Pipeline> keyspaces_pipeline(Runtime& runtime, const KeyspacesSinkOptions& options) {
  require_valid(!options.order_by_arrival || !options.any_order,
                "--order-by-arrival and --any-order exclude each other");
  const Logger log(options.log);
  const auto access = [&] { return aws::resolve_access(options.table.aws); };
  return std::make_unique<Pipeline>(runtime, std::make_unique<KeyspacesDestination>(runtime, options),
                                    DeadLetters(runtime, options.dead_letters, access, log), options.pacing, log);
}

}  // namespace tailrace::sinks
