#include "aws/kinesis/stream.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "aws/cbor.hpp"
#include "base/text.hpp"

namespace tailrace::kinesis {
namespace {

std::string epoch_seconds(WallTime time) {
  return fmt::format("{:.3f}", static_cast<double>(epoch_millis(time)) / 1000);
}

void write_time(JsonWriter& out, WallTime time) { out.raw(epoch_seconds(time)); }
void write_time(aws::CborWriter& out, WallTime time) { out.value(time); }

/// `write_members` is given a writer of either kind, inside the request's object.
std::string write_request(Encoding encoding, auto write_members) {
  const auto write_with = [&](auto writer) {
    write_members(writer.begin_object());
    return writer.end_object().take();
  };
  return encoding == Encoding::cbor ? write_with(aws::CborWriter()) : write_with(JsonWriter());
}

WallTime read_time(Json seconds) { return from_epoch_millis(std::llround(seconds.number() * 1000)); }

StreamConsumer read_consumer(Json json) {
  return {.name = std::string(json["ConsumerName"].text()),
          .arn = std::string(json["ConsumerARN"].text()),
          .status = std::string(json["ConsumerStatus"].text()),
          .created = read_time(json["ConsumerCreationTimestamp"])};
}

}  // namespace

Stream::Stream(aws::Client& client, const std::string& name_or_arn)
    : client_(client), name_(name_or_arn.substr(name_or_arn.starts_with("arn:") ? name_or_arn.find('/') + 1 : 0)) {
  const std::vector<std::string_view> arn = split(name_or_arn, ':');
  const bool is_arn = arn.size() == 6 && arn[0] == "arn" && arn[2] == "kinesis" && arn[4].size() == 12 &&
                      all_digits(arn[4]) && arn[5].starts_with("stream/");
  const bool is_of_table = to_lower(name_or_arn).starts_with("dynamodb://") ||
                           (arn.size() >= 3 && (arn[0] == "arn" ? arn[2] == "dynamodb" : arn[1].contains('$')));
  if (is_of_table) {
    throw Error(
        Errc::invalid_argument,
        fmt::format("'{}' is a table's stream, and this is only for Kinesis streams", name_or_arn),
        "name a Kinesis stream; DynamoDB itself writes a table's stream and chooses its shards, and it has no fan-out");
  }
  if (!is_resource_name(name_) || name_.size() > 128 || (!is_arn && name_ != name_or_arn)) {
    throw Error(Errc::invalid_argument, fmt::format("'{}' is neither a stream's name nor its ARN", name_or_arn),
                "a name has up to 128 letters, digits, '_', '.' and '-'");
  }
  if (!is_arn) return;
  if (arn[3] != client.region()) {
    throw Error(Errc::invalid_argument,
                fmt::format("stream '{}' is in {}, but the region is {}", name_, arn[3], client.region()),
                fmt::format("set the region to {}", arn[3]));
  }
  arn_ = name_or_arn;
}

JsonWriter Stream::begin_request() const {
  JsonWriter request;
  request.begin_object().member(arn_.empty() ? "StreamName" : "StreamARN", arn_.empty() ? name_ : arn_);
  return request;
}

aws::Call Stream::make_call(std::string_view operation, std::string_view plane, JsonWriter request) const {
  return make_call(operation, plane, request.end_object().take(), Encoding::json);
}

aws::Call Stream::make_call(std::string_view operation, std::string_view plane, std::string body,
                            Encoding encoding) const {
  return {.operation = operation,
          .resource = fmt::format("stream '{}'", name_),
          .http = {.body = std::move(body)},
          .subject = {"StreamARN", plane.empty() ? "" : arn_, plane == "data"},
          .content_type = encoding == Encoding::cbor ? aws::cbor_content_type : ""};
}

Task<StreamSummary> Stream::describe() {
  const aws::Reply reply = co_await client_.send(make_call("DescribeStreamSummary", "control", begin_request()));
  const JsonDocument body(reply.http.body);
  const Json summary = body["StreamDescriptionSummary"];
  const std::string_view status = summary["StreamStatus"].text();
  const auto integer_or = [&](std::string_view name, int64_t otherwise) {
    return summary[name] ? summary[name].integer() : otherwise;
  };
  co_return StreamSummary{
      .arn = std::string(summary["StreamARN"].text()),
      .created = read_time(summary["StreamCreationTimestamp"]),
      .ready = status == "ACTIVE" || status == "UPDATING",
      .service_id = std::string(summary["StreamId"].text_or("")),
      .retention = std::chrono::hours(integer_or("RetentionPeriodHours", 0)),
      .distributes_by_key = summary["RecordDistributionStrategy"].text_or("") != "AUTO",
      .consumers = integer_or("ConsumerCount", 0),
      .status = std::string(status),
      .on_demand = summary["StreamModeDetails"]["StreamMode"].text_or("") == "ON_DEMAND",
      .open_shards = integer_or("OpenShardCount", 0),
      .max_record_kib = integer_or("MaxRecordSizeInKiB", 1024),
      .kms_key = std::string(summary["EncryptionType"].text_or("") == "KMS" ? summary["KeyId"].text_or("") : ""),
      .described_at = reply.http.server_time};
}

Task<> Stream::create(int64_t shards) {
  JsonWriter request;
  request.begin_object().member("StreamName", name_).member("ShardCount", shards);
  aws::Call call = make_call("CreateStream", "", std::move(request));
  call.accept = {"ResourceInUseException"};
  co_await client_.send(std::move(call));
  while (!(co_await describe()).ready) co_await client_.runtime().sleep(250ms);
}

Task<> Stream::list_shards(std::optional<WallTime> since, std::function<void(Json)> visit) {
  JsonWriter request = begin_request();
  if (since) {
    request.key("ShardFilter").begin_object().member("Type", "FROM_TIMESTAMP");
    request.key("Timestamp").raw(epoch_seconds(*since)).end_object();
  }
  for (;;) {
    const aws::Reply reply = co_await client_.send(make_call("ListShards", "control", std::exchange(request, {})));
    const JsonDocument body(reply.http.body);
    if (!body["Shards"]) throw Error(Errc::corrupt_data, "Kinesis answered ListShards without a list of shards");
    for (const Json& shard : body["Shards"].elements()) visit(shard);
    const std::string_view token = body["NextToken"].text_or("");
    if (token.empty()) co_return;
    // The name is forbidden beside a token. The ARN is not, and another account's stream needs it.
    request.begin_object().member("NextToken", token);
    if (!arn_.empty()) request.member("StreamARN", arn_);
  }
}

Task<std::string> Stream::shard_iterator(std::string shard_id, Cursor cursor) {
  JsonWriter request = begin_request();
  request.member("ShardId", shard_id).member("ShardIteratorType", cursor.type);
  if (!cursor.sequence_number.empty()) request.member("StartingSequenceNumber", cursor.sequence_number);
  if (cursor.time) request.key("Timestamp").raw(epoch_seconds(*cursor.time));
  const aws::Reply reply = co_await client_.send(make_call("GetShardIterator", "data", std::move(request)));
  co_return std::string(JsonDocument(reply.http.body)["ShardIterator"].text());
}

Task<HttpResponse> Stream::get_records(std::string iterator, int limit, Encoding encoding,
                                       std::function<bool(size_t)> admit) {
  std::string body = write_request(encoding, [&](auto& request) {
    request.member("ShardIterator", iterator).member("Limit", limit);
    if (!arn_.empty()) request.member("StreamARN", arn_);
  });
  aws::Call call = make_call("GetRecords", "data", std::move(body), encoding);
  call.http.admit = std::move(admit);
  call.retry = {.attempts = 1, .attempt_timeout = 30s};
  aws::Reply reply = co_await client_.send(std::move(call));
  co_return std::move(reply.http);
}

Task<std::vector<PutResult>> Stream::put_records(std::span<const Entry> entries) {
  constexpr size_t framing_bytes = 100;
  constexpr Duration time_per_byte = 20us;  // For a link as slow as 50 KB a second.
  JsonWriter request = begin_request();
  size_t bytes = request.text().size();
  for (const Entry& entry : entries) bytes += entry.partition_key.size() + (entry.data.size() / 3 * 4) + framing_bytes;
  request.text().reserve(bytes);
  request.key("Records").begin_array();
  for (const Entry& entry : entries) {
    request.begin_object().member("PartitionKey", entry.partition_key);
    if (!entry.explicit_hash_key.empty()) request.member("ExplicitHashKey", entry.explicit_hash_key);
    request.key("Data").base64(entry.data).end_object();
  }
  request.end_array();
  aws::Call call = make_call("PutRecords", "data", std::move(request));
  const Duration timeout = 20s + time_per_byte * static_cast<int64_t>(bytes);
  call.retry = {.attempts = 1, .attempt_timeout = timeout, .deadline = 2 * timeout, .keeps_body = false};
  return send_records(std::move(call), entries.size());
}

Task<std::vector<PutResult>> Stream::send_records(aws::Call call, size_t entries) {
  const aws::Reply reply = co_await client_.send(std::move(call));

  const JsonDocument body(reply.http.body);
  std::vector<PutResult> results;
  results.reserve(entries);
  for (const Json& result : body["Records"].elements()) {
    results.emplace_back(std::string(result["ShardId"].text_or("")), std::string(result["SequenceNumber"].text_or("")),
                         std::string(result["ErrorCode"].text_or("")));
  }
  const auto is_clear = [](const PutResult& result) {
    return !result.error_code.empty() || (!result.shard_id.empty() && !result.sequence_number.empty());
  };
  if (results.size() != entries || !std::ranges::all_of(results, is_clear))
    throw Error(Errc::corrupt_data, "Kinesis did not say what became of every record");
  co_return results;
}

Task<aws::Reply> Stream::call_about_consumers(std::string_view operation, std::string_view member, std::string value,
                                              std::vector<std::string_view> accept) {
  if (arn_.empty() && described_arn_.empty()) described_arn_ = (co_await describe()).arn;
  const std::string& arn = arn_.empty() ? described_arn_ : arn_;
  JsonWriter request;
  request.begin_object().member("StreamARN", arn);
  if (!value.empty()) request.member(member, value);
  aws::Call call = make_call(operation, "", std::move(request));
  call.subject = {"StreamARN", arn};
  call.accept = std::move(accept);
  co_return co_await client_.send(std::move(call));
}

Task<std::vector<StreamConsumer>> Stream::list_consumers() {
  std::vector<StreamConsumer> consumers;
  std::string token;
  do {
    const aws::Reply reply = co_await call_about_consumers("ListStreamConsumers", "NextToken", token);
    const JsonDocument body(reply.http.body);
    std::ranges::transform(body["Consumers"].elements(), std::back_inserter(consumers), read_consumer);
    token = body["NextToken"].text_or("");
  } while (!token.empty());
  co_return consumers;
}

Task<std::optional<StreamConsumer>> Stream::find_consumer(std::string name) {
  const aws::Reply reply =
      co_await call_about_consumers("DescribeStreamConsumer", "ConsumerName", name, {"ResourceNotFoundException"});
  if (!reply.error.empty()) co_return std::nullopt;
  co_return read_consumer(JsonDocument(reply.http.body)["ConsumerDescription"]);
}

Task<Registered> Stream::register_consumer(std::string name) {
  const aws::Reply reply =
      co_await call_about_consumers("RegisterStreamConsumer", "ConsumerName", name, {"ResourceInUseException"});
  co_return reply.error.empty() ? Registered::now : Registered::before;
}

Task<> Stream::deregister_consumer(std::string name) {
  co_await call_about_consumers("DeregisterStreamConsumer", "ConsumerName", name, {"ResourceNotFoundException"});
}

Task<> Stream::subscribe(std::string consumer_arn, std::string shard_id, Cursor cursor, Encoding encoding,
                         BodySink& sink) {
  std::string body = write_request(encoding, [&](auto& request) {
    request.member("ConsumerARN", consumer_arn).member("ShardId", shard_id);
    request.key("StartingPosition").begin_object().member("Type", cursor.type);
    if (!cursor.sequence_number.empty()) request.member("SequenceNumber", cursor.sequence_number);
    if (cursor.time) write_time(request.key("Timestamp"), *cursor.time);
    request.end_object();
  });
  aws::Call call = make_call("SubscribeToShard", "", std::move(body), encoding);
  call.subject = {.parameter = "ConsumerARN", .resource = consumer_arn, .data_plane = true};
  call.http.sink = &sink;
  call.retry = {.attempts = 1, .attempt_timeout = 6min, .deadline = 6min};  // Kinesis ends it after five.
  co_await client_.send(std::move(call));
}

}  // namespace tailrace::kinesis
