#include "simulation/fakes/kinesis.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace tailrace::simulation {
namespace {

constexpr Duration token_life = 5min;
constexpr size_t max_reply_bytes = size_t{10} << 20;
constexpr size_t max_reply_records = 10'000;
constexpr double read_bytes_per_second = 2 << 20;
constexpr const char* over_throughput = "ProvisionedThroughputExceededException";

double epoch_seconds(WallTime time) { return static_cast<double>(epoch_millis(time)) / 1000; }

WallTime read_timestamp(Json seconds) {
  if (!seconds) refuse_argument("This type needs a Timestamp");
  return from_epoch_millis(std::llround(seconds.number() * 1000));
}

size_t read_count(Json count, size_t most) {
  if (!count) return most;
  if (count.integer() < 1 || std::cmp_greater(count.integer(), most)) refuse_as_invalid("A count is out of range");
  return static_cast<size_t>(count.integer());
}

void write_hash_range(JsonWriter& out, const Shard& shard) {
  out.key("HashKeyRange").begin_object().member("StartingHashKey", fmt::to_string(shard.first_hash));
  out.member("EndingHashKey", fmt::to_string(shard.last_hash)).end_object();
}

void write_shard(JsonWriter& out, const Shard& shard, WallTime as_of) {
  out.begin_object().member("ShardId", shard_id(shard.number));
  if (!shard.parents.empty()) out.member("ParentShardId", shard_id(shard.parents[0]));
  if (shard.parents.size() > 1) out.member("AdjacentParentShardId", shard_id(shard.parents[1]));
  write_hash_range(out, shard);
  out.key("SequenceNumberRange").begin_object();
  out.member("StartingSequenceNumber", Sequence{shard.number, shard.first_ordinal}.text());
  if (shard.closed && *shard.closed < as_of)
    out.member("EndingSequenceNumber", Sequence{shard.number, shard.last_ordinal}.text());
  out.end_object().end_object();
}

void write_children(JsonWriter& out, const Stream& stream, const Shard& shard) {
  out.key("ChildShards").begin_array();
  for (const size_t child : shard.children) {
    out.begin_object().member("ShardId", shard_id(child)).key("ParentShards").begin_array();
    for (const size_t parent : stream.shards[child].parents) out.value(shard_id(parent));
    write_hash_range(out.end_array(), stream.shards[child]);
    out.end_object();
  }
  out.end_array();
}

}  // namespace

std::string FakeKinesis::call(std::string_view operation, Json request, std::string_view /*caller*/) {
  if (operation == "GetRecords") return get_records(request);
  if (operation == "GetShardIterator") return get_iterator(request);
  if (operation == "ListShards") return list_shards(request);
  if (operation == "DescribeStreamSummary") return describe(request);
  if (operation.ends_with("StreamConsumer")) return consumer_call(operation, request);
  if (operation == "ListStreamConsumers") return list_consumers(request);
  if (operation == "PutRecords") return put_records(request);
  if (operation == "CreateStream") return create(request);
  if (operation == "SplitShard" || operation == "MergeShards") return reshard(operation, request);
  if (operation != "DeleteStream") {
    throw Refusal("UnknownOperationException", "The fake does not know " + std::string(operation));
  }
  delete_stream(auto(stream_named_by(request).name));
  return "{}";
}

Stream& FakeKinesis::create_stream(const std::string& name, size_t shards) {
  const auto [entry, is_new] = streams_.try_emplace(name, name, shards, world_.wall_time());
  if (!is_new) throw Refusal("ResourceInUseException", "Stream " + name + " already exists.");
  return entry->second;
}

Stream& FakeKinesis::stream(std::string_view name) {
  const auto found = streams_.find(name);
  if (found == streams_.end()) {
    throw Refusal("ResourceNotFoundException", fmt::format("Stream {} under account 123456789012 not found.", name));
  }
  return found->second;
}

Sequence FakeKinesis::put(std::string_view stream_name, std::string partition_key, std::string data) {
  Stream& target = stream(stream_name);
  Shard& shard = route(target, hash_of(partition_key));
  return target.put(shard, std::move(partition_key), std::move(data), world_.wall_time());
}

Stream& FakeKinesis::stream_named_by(Json request) {
  if (request["StreamName"]) return stream(request["StreamName"].text());
  if (!request["StreamARN"]) refuse_argument("Either StreamName or StreamARN must be provided");
  const std::string_view arn = request["StreamARN"].text();
  return stream(arn.substr(arn.find('/') + 1));
}

WallTime FakeKinesis::horizon(const Stream& stream) const {
  return std::max(stream.created, std::chrono::floor<std::chrono::milliseconds>(world_.wall_time() - stream.retention));
}

bool FakeKinesis::expired(const Stream& stream, const Shard& shard) const {
  return shard.closed && *shard.closed < horizon(stream);
}

Shard& FakeKinesis::shard_of(Stream& stream, std::string_view id) const {
  const auto number = parse_number<size_t>(id.substr(id.find('-') + 1));
  if (!number || *number >= stream.shards.size() || shard_id(*number) != id ||
      expired(stream, stream.shards[*number])) {
    throw Refusal("ResourceNotFoundException", fmt::format("Shard {} in stream {} does not exist", id, stream.name));
  }
  return stream.shards[*number];
}

Shard& FakeKinesis::shard_to_read(Stream& stream, std::string_view id) {
  if (not_found_chance > 0 && random_.chance(not_found_chance))
    throw Refusal("ResourceNotFoundException", fmt::format("Shard {} in stream {} does not exist", id, stream.name));
  return shard_of(stream, id);
}

bool FakeKinesis::is_stuck(const Cursor& cursor, const Shard& shard) const {
  if (cursor.ordinal == 0) return false;
  const auto next = std::ranges::lower_bound(shard.records, cursor.ordinal, {}, &StoredRecord::ordinal);
  const bool aged = next != shard.records.end() && next->arrival < horizon(*cursor.stream);
  return every_position_sticks || (aged_positions_stick && aged);
}

Shard& FakeKinesis::route(Stream& stream, HashKey hash) {
  return stream.auto_distribution ? stream.shards[random_.pick(stream.open_shards())] : stream.shard_for(hash);
}

void FakeKinesis::require_quota(bool available, const char* error_type) {
  if (available || !enforce_quotas) return;
  ++throttled;
  throw Refusal(error_type, "Rate exceeded");
}

std::string FakeKinesis::token(const Cursor& cursor) const {
  return fmt::format("{}/{}/{}/{}/{}/{}/{}", cursor.stream->name, epoch_millis(cursor.stream->created),
                     world_.now().count(), cursor.shard, cursor.ordinal, epoch_millis(cursor.from),
                     epoch_millis(cursor.to));
}

FakeKinesis::Cursor FakeKinesis::read_token(std::string_view text, const char* expired_type) {
  const std::vector<std::string_view> parts = split(text, '/');
  const auto field = [&](size_t index) {
    const auto number = parts.size() == 7 ? parse_number<int64_t>(parts[index]) : std::nullopt;
    if (!number) refuse_argument("The iterator or token is not valid");
    return *number;
  };
  if (world_.now() > Duration(field(2)) + token_life) throw Refusal(expired_type, "The iterator or token has expired");
  Stream& named = stream(parts[0]);
  if (epoch_millis(named.created) != field(1)) throw Refusal("ResourceNotFoundException", "The stream was deleted");
  return {&named, static_cast<size_t>(field(3)), static_cast<uint64_t>(field(4)), from_epoch_millis(field(5)),
          from_epoch_millis(field(6))};
}

std::string FakeKinesis::create(Json request) {
  const size_t shards = request["ShardCount"] ? read_count(request["ShardCount"], 100'000) : 4;
  create_stream(std::string(request["StreamName"].text()), shards).active_at = world_.now() + change_time;
  return "{}";
}

std::string FakeKinesis::reshard(std::string_view operation, Json request) {
  Stream& target = stream_named_by(request);
  if (world_.now() < target.active_at) throw Refusal("ResourceInUseException", "The stream is not ACTIVE");
  const auto number = [&](std::string_view member) { return shard_of(target, request[member].text()).number; };
  if (operation == "SplitShard") {
    target.split(number("ShardToSplit"), world_.wall_time(), parse_hash_key(request["NewStartingHashKey"].text()));
  } else {
    target.merge(number("ShardToMerge"), number("AdjacentShardToMerge"), world_.wall_time());
  }
  target.active_at = world_.now() + change_time;
  return "{}";
}

std::string FakeKinesis::describe(Json request) {
  require_quota(descriptions_.take(world_.now()), "LimitExceededException");
  const Stream& described = stream_named_by(request);
  const char* busy = described.resharded ? "UPDATING" : "CREATING";
  JsonWriter out;
  out.begin_object().key("StreamDescriptionSummary").begin_object();
  out.member("StreamName", described.name)
      .member("StreamARN", "arn:aws:kinesis:us-east-1:123456789012:stream/" + described.name)
      .member("StreamId", "id-" + described.name)
      .member("StreamStatus", world_.now() < described.active_at ? busy : "ACTIVE")
      .member("StreamCreationTimestamp", std::floor(epoch_seconds(described.created)))
      .member("RetentionPeriodHours", std::chrono::ceil<std::chrono::hours>(described.retention).count())
      .member("RecordDistributionStrategy", described.auto_distribution ? "AUTO" : "USER_PARTITION_KEY")
      .member("ConsumerCount", consumers_.size())
      .member("OpenShardCount", described.open_shards().size())
      .member("MaxRecordSizeInKiB", record_limit >> 10)
      .member("EncryptionType", "NONE");
  return out.end_object().end_object().take();
}

void FakeKinesis::apply_filter(Json request, Cursor& cursor) const {
  const Stream& listed = *cursor.stream;
  const Json filter = request["ShardFilter"];
  const std::string_view type = filter["Type"].text_or("FROM_TRIM_HORIZON");
  if (type.ends_with("TRIM_HORIZON")) cursor.from = horizon(listed);
  if (type.ends_with("TIMESTAMP")) cursor.from = std::max(horizon(listed), read_timestamp(filter["Timestamp"]));
  if (type == "AT_LATEST") cursor.from = world_.wall_time() + 1ms;
  if (type.starts_with("AT_")) cursor.to = cursor.from;
  if (listing_lag > Duration{} && !type.starts_with("AT_")) {
    cursor.to = std::chrono::floor<std::chrono::milliseconds>(world_.wall_time() - listing_lag);
    cursor.from = std::min(cursor.from, cursor.to);
    cursor.ordinal = 1;
  }
  const Json after = type == "AFTER_SHARD_ID" ? filter["ShardId"] : request["ExclusiveStartShardId"];
  while (after && cursor.shard < listed.shards.size() && shard_id(cursor.shard) <= after.text()) ++cursor.shard;
}

std::string FakeKinesis::list_shards(Json request) {
  require_quota(listings_.take(world_.now()), "LimitExceededException");
  const Json next_token = request["NextToken"];
  if (next_token && (request["StreamName"] || request["ExclusiveStartShardId"])) {
    refuse_argument("NextToken cannot be provided with StreamName or ExclusiveStartShardId");
  }
  Cursor cursor =
      next_token ? read_token(next_token.text(), "ExpiredNextTokenException") : Cursor{&stream_named_by(request)};
  Stream& listed = *cursor.stream;
  if (world_.now() < listed.active_at && !listed.resharded)
    throw Refusal("ResourceInUseException", "The stream is CREATING");
  if (!next_token) apply_filter(request, cursor);

  JsonWriter out;
  out.begin_object().key("Shards").begin_array();
  size_t room = std::min(shards_per_page, read_count(request["MaxResults"], 10'000));
  for (; cursor.shard < listed.shards.size(); ++cursor.shard) {
    const Shard& shard = listed.shards[cursor.shard];
    // A reshard comes last in its millisecond, so that the shards open at any one time never overlap.
    const bool too_new = !shard.parents.empty() && shard.opened >= cursor.to;
    if (too_new || expired(listed, shard) || (shard.closed && *shard.closed < cursor.from)) continue;
    if (room-- == 0) return out.end_array().member("NextToken", token(cursor)).end_object().take();
    write_shard(out, shard, cursor.ordinal == 1 ? cursor.to : WallTime::max());
  }
  return out.end_array().end_object().take();
}

FakeKinesis::Cursor FakeKinesis::start_of(Stream& stream, const Shard& shard, std::string_view type,
                                          Json sequence_number, Json time) const {
  Cursor cursor{&stream, shard.number};
  if (type == "LATEST") {
    cursor.ordinal = shard.records.empty() ? 0 : shard.records.back().ordinal + 1;
  } else if (type == "AT_TIMESTAMP") {
    cursor.from = read_timestamp(time);
    if (cursor.from > world_.wall_time()) refuse_argument("The timestamp cannot be greater than the current time");
  } else if (type == "AT_SEQUENCE_NUMBER" || type == "AFTER_SEQUENCE_NUMBER") {
    const auto start = Sequence::parse(sequence_number.text_or(""));
    if (!start || start->shard != shard.number) refuse_argument("StartingSequenceNumber is not of this shard");
    cursor.ordinal = start->ordinal + (type == "AT_SEQUENCE_NUMBER" ? 0 : 1);
  } else if (type != "TRIM_HORIZON") {
    refuse_as_invalid("ShardIteratorType is not valid");
  }
  return cursor;
}

std::string FakeKinesis::get_iterator(Json request) {
  Stream& named = stream_named_by(request);
  Shard& shard = shard_to_read(named, request["ShardId"].text());
  require_quota(shard.iterators.take(world_.now()), over_throughput);
  const Cursor cursor = start_of(named, shard, request["ShardIteratorType"].text(), request["StartingSequenceNumber"],
                                 request["Timestamp"]);
  return JsonWriter().begin_object().member("ShardIterator", token(cursor)).end_object().take();
}

FakeKinesis::Read FakeKinesis::write_records(JsonWriter& out, Cursor& cursor, const Shard& shard, size_t limit) {
  if (is_stuck(cursor, shard)) {
    out.key("Records").raw("[]").member("MillisBehindLatest", to_millis(cursor.stream->retention));
    return {.unread = cursor.ordinal};
  }
  const WallTime oldest = std::max(cursor.from, horizon(*cursor.stream));
  auto next = std::ranges::partition_point(shard.records, [&](const StoredRecord& record) {
    return record.ordinal < cursor.ordinal || record.arrival < oldest;
  });
  const bool cut_short = random_.chance(short_reply_chance);
  if (cut_short) limit = random_.below(std::min(limit, static_cast<size_t>(shard.records.end() - next)) + 1);

  out.key("Records").begin_array();
  size_t bytes = 0;
  for (; next != shard.records.end() && limit > 0 && bytes + next->data.size() <= max_reply_bytes; ++next, --limit) {
    out.begin_object()
        .member("ApproximateArrivalTimestamp", epoch_seconds(next->arrival))
        .key("Data")
        .base64(next->data);
    if (!next->partition_key.empty()) out.member("PartitionKey", next->partition_key);
    out.member("SequenceNumber", Sequence{shard.number, next->ordinal}.text()).end_object();
    bytes += next->data.size();
    cursor.ordinal = next->ordinal + 1;
  }
  bytes_read += bytes;

  const bool at_tip = next == shard.records.end();
  out.end_array().member("MillisBehindLatest",
                         at_tip ? 0 : std::max<int64_t>(1, to_millis(world_.wall_time() - next->arrival)));
  const Read read{bytes, at_tip ? std::nullopt : std::optional(next->ordinal), at_tip && shard.closed && !cut_short};
  if (read.ends_shard) write_children(out, *cursor.stream, shard);
  return read;
}

std::string FakeKinesis::get_records(Json request) {
  const size_t limit = read_count(request["Limit"], max_reply_records);
  Cursor cursor = read_token(request["ShardIterator"].text(), "ExpiredIteratorException");
  Shard& shard = shard_to_read(*cursor.stream, shard_id(cursor.shard));
  const Duration now = world_.now();
  require_quota(shard.read_debt_until <= now && shard.reads.take(now), over_throughput);
  if (false_end_chance > 0 && random_.chance(false_end_chance) && falsely_ended_.insert(&shard).second)
    return R"({"Records":[],"MillisBehindLatest":0})";

  JsonWriter out;
  const Read read = write_records(out.begin_object(), cursor, shard, limit);
  // Up to a second's worth may be read in a burst, and a full reply blocks the shard for five.
  const std::chrono::duration<double> cost(static_cast<double>(read.bytes) / read_bytes_per_second);
  shard.read_debt_until =
      std::max(shard.read_debt_until, now - (cost < 1s ? 1s : 0s)) + std::chrono::ceil<Duration>(cost);
  if (!read.ends_shard) out.member("NextShardIterator", token(cursor));
  return out.end_object().take();
}

void FakeKinesis::put_entry(Stream& stream, Json entry, JsonWriter& out, size_t& failures) {
  const std::string_view key = entry["PartitionKey"].text();
  std::string data = *from_base64(entry["Data"].text());
  Shard& shard =
      route(stream, entry["ExplicitHashKey"] ? parse_hash_key(entry["ExplicitHashKey"].text()) : hash_of(key));
  const Duration now = world_.now();
  out.begin_object();
  if (random_.chance(entry_failure_chance)) {
    ++failures;
    out.member("ErrorCode", "InternalFailure").member("ErrorMessage", "Internal Service Failure");
  } else if (!enforce_quotas ||
             (shard.records_written.take(now) && shard.bytes_written.take(now, key.size() + data.size()))) {
    const Sequence sequence = stream.put(shard, std::string(key), std::move(data), world_.wall_time());
    out.member("SequenceNumber", sequence.text()).member("ShardId", shard_id(shard.number));
  } else {
    ++throttled;
    ++failures;
    out.member("ErrorCode", over_throughput)
        .member("ErrorMessage", "Rate exceeded for shard " + shard_id(shard.number));
  }
  out.end_object();
}

std::string FakeKinesis::put_records(Json request) {
  Stream& target = stream_named_by(request);
  if (world_.now() < target.active_at && !target.resharded)
    throw Refusal("ResourceNotFoundException", "The stream is CREATING");
  const std::vector<Json> entries = request["Records"].elements();
  if (entries.empty() || entries.size() > 500) refuse_as_invalid("Records must have 1 to 500 members");
  size_t bytes = 0;
  for (const Json entry : entries) {
    const std::string_view key = entry["PartitionKey"].text();
    const auto characters = std::ranges::count_if(key, [](char c) { return (c & 0xc0) != 0x80; });
    if (characters < 1 || characters > 256) refuse_as_invalid("PartitionKey must have 1 to 256 characters");
    const std::optional<std::string> data = from_base64(entry["Data"].text());
    if (!data) throw Refusal("SerializationException", "Data is not valid base64");
    if (key.size() + data->size() > record_limit) refuse_as_invalid("A record exceeds the stream's size limit");
    bytes += key.size() + data->size();
  }
  if (bytes > max_reply_bytes) refuse_argument("Records size exceeds the 10 MiB limit");

  JsonWriter out;
  size_t failures = 0;
  out.begin_object().key("Records").begin_array();
  for (const Json entry : entries) put_entry(target, entry, out, failures);
  return out.end_array().member("FailedRecordCount", failures).end_object().take();
}

}  // namespace tailrace::simulation
