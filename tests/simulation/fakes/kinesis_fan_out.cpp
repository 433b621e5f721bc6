#include <fmt/format.h>
#include <zlib.h>

#include "simulation/fakes/kinesis.hpp"

namespace tailrace::simulation {
namespace {

constexpr Duration activation_time = 3s;
constexpr Duration exclusive_time = 5s;
constexpr Duration heartbeat_interval = 5s;

void append_number(std::string& out, size_t number, int bytes) {
  while (bytes-- > 0) out += static_cast<char>(number >> (8 * bytes));
}

void append_crc(std::string& out) {
  append_number(out, crc32_z(0, reinterpret_cast<const Bytef*>(out.data()), out.size()), 4);
}

/// `kind` is `event` or `exception`.
std::string frame(const std::string& kind, const std::string& type, std::string_view payload) {
  std::string headers;
  for (const auto& [name, value] :
       {std::pair<std::string, std::string>{":message-type", kind}, {":" + kind + "-type", type}}) {
    append_number(headers, name.size(), 1);
    headers += name + '\7';
    append_number(headers, value.size(), 2);
    headers += value;
  }
  std::string out;
  append_number(out, 16 + headers.size() + payload.size(), 4);
  append_number(out, headers.size(), 4);
  append_crc(out);
  append_crc(out.append(headers).append(payload));
  return out;
}

}  // namespace

struct FakeKinesis::Subscription {
  std::string consumer_arn;
  std::string stream_name;
  Cursor cursor;
  Duration began;
  Encode encode;
  Duration heartbeat_at{};
  bool greeted = false;
  bool ended = false;
};

std::string FakeKinesis::consumer_call(std::string_view operation, Json request) {
  stream_named_by(request);
  const std::string key = fmt::format("{}/consumer/{}", request["StreamARN"].text(), request["ConsumerName"].text());
  const bool registering = operation == "RegisterStreamConsumer";
  if (consumers_.contains(key) == registering)
    throw Refusal(registering ? "ResourceInUseException" : "ResourceNotFoundException", "Consumer " + key);
  if (operation == "DeregisterStreamConsumer") {
    consumers_.erase(key);
    return "{}";
  }
  if (registering && consumers_.size() >= consumer_limit)
    throw Refusal("LimitExceededException", "The stream has reached its limit of consumers");
  const WallTime now = world_.wall_time();
  const Consumer& consumer =
      consumers_.try_emplace(key, fmt::format("{}:{}", key, epoch_millis(now)), now).first->second;
  JsonWriter out;
  write_consumer(out.begin_object().key(registering ? "Consumer" : "ConsumerDescription"), key, consumer);
  return out.end_object().take();
}

void FakeKinesis::write_consumer(JsonWriter& out, std::string_view key, const Consumer& consumer) const {
  out.begin_object().member("ConsumerName", key.substr(key.rfind('/') + 1)).member("ConsumerARN", consumer.arn);
  out.member("ConsumerStatus", world_.wall_time() < consumer.created + activation_time ? "CREATING" : "ACTIVE");
  out.member("ConsumerCreationTimestamp", epoch_millis(consumer.created) / 1000).end_object();
}

std::string FakeKinesis::list_consumers(Json request) {
  stream_named_by(request);
  JsonWriter out;
  out.begin_object().key("Consumers").begin_array();
  for (const auto& [key, consumer] : consumers_) {
    if (key.starts_with(fmt::format("{}/", request["StreamARN"].text()))) write_consumer(out, key, consumer);
  }
  return out.end_array().end_object().take();
}

FakeKinesis::Consumer& FakeKinesis::active_consumer(std::string_view arn) {
  const auto found = consumers_.find(arn.substr(0, arn.rfind(':')));
  if (found == consumers_.end() || found->second.arn != arn)
    throw Refusal("ResourceNotFoundException", fmt::format("Consumer {} not found", arn));
  if (world_.wall_time() < found->second.created + activation_time)
    throw Refusal("ResourceInUseException", "The consumer is CREATING");
  return found->second;
}

BodySource FakeKinesis::open(std::string_view operation, Json request, const Encode& encode) {
  if (operation != "SubscribeToShard") return Service::open(operation, request, encode);
  Consumer& consumer = active_consumer(request["ConsumerARN"].text());
  const size_t name_at = consumer.arn.find('/') + 1;
  Stream& named = stream(consumer.arn.substr(name_at, consumer.arn.find('/', name_at) - name_at));
  const Shard& shard = shard_to_read(named, request["ShardId"].text());
  const Json start = request["StartingPosition"];
  const Cursor cursor = start_of(named, shard, start["Type"].text(), start["SequenceNumber"], start["Timestamp"]);

  const auto [present, is_first] = consumer.subscribed_at.try_emplace(shard.number);
  if (!is_first && world_.now() < present->second + exclusive_time)
    throw Refusal("ResourceInUseException", "Another active subscription exists for this consumer");
  present->second = world_.now();

  return [this, subscription = Subscription{consumer.arn, named.name, cursor, world_.now(), encode}]() mutable {
    std::optional<std::string> bytes;
    if (subscription.ended || world_.now() >= subscription.began + subscription_life) return bytes;
    try {
      bytes = next_event(subscription);
    } catch (const Refusal& refusal) {
      subscription.ended = true;
      bytes =
          frame("exception", refusal.type, subscription.encode(fmt::format(R"({{"message":"{}"}})", refusal.message)));
    }
    return bytes;
  };
}

std::string FakeKinesis::next_event(Subscription& subscription) {
  if (!std::exchange(subscription.greeted, true)) return frame("event", "initial-response", subscription.encode("{}"));
  Cursor& cursor = subscription.cursor;
  cursor.stream = &stream(subscription.stream_name);
  const Shard& shard = shard_of(*cursor.stream, shard_id(cursor.shard));
  if (active_consumer(subscription.consumer_arn).subscribed_at.at(shard.number) != subscription.began)
    throw Refusal("ResourceInUseException", "Another subscription has taken over");
  const bool has_news = shard.closed || (!shard.records.empty() && shard.records.back().ordinal >= cursor.ordinal);
  if (!has_news && world_.now() < subscription.heartbeat_at) return "";
  if (random_.chance(event_failure_chance)) throw Refusal("InternalFailureException", "Internal server error");

  JsonWriter out;
  const Read read = write_records(out.begin_object(), cursor, shard, records_per_event);
  // It moves on even while the shard is idle, and so need not name a record.
  cursor.ordinal = read.unread.value_or(cursor.stream->newest_ordinal() + 1);
  if (!read.ends_shard) out.member("ContinuationSequenceNumber", Sequence{shard.number, cursor.ordinal - 1}.text());
  subscription.ended = read.ends_shard;
  subscription.heartbeat_at = world_.now() + heartbeat_interval;
  return frame("event", "SubscribeToShardEvent", subscription.encode(out.end_object().take()));
}

}  // namespace tailrace::simulation
