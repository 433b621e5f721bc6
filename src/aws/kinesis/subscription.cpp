#include "aws/kinesis/subscription.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/event_stream.hpp"
#include "aws/service_error.hpp"

namespace tailrace::kinesis {
namespace {

/// Lets small events arrive ahead of their turn, so that the connection is not paused for each.
constexpr size_t read_ahead_bytes = size_t{32} << 10;

}  // namespace

Subscription::Subscription(Stream& stream, std::string consumer_arn, std::string shard_id, Cursor cursor,
                           Encoding encoding, Duration idle_limit)
    : stream_(stream),
      runtime_(stream.client().runtime()),
      idle_limit_(idle_limit),
      changed_(runtime_),
      calling_(runtime_) {
  calling_.spawn(call(std::move(consumer_arn), std::move(shard_id), std::move(cursor), encoding));
}

Task<> Subscription::call(std::string consumer_arn, std::string shard_id, Cursor cursor, Encoding encoding) {
  const Result<> result = co_await attempt(stream_.subscribe(consumer_arn, shard_id, cursor, encoding, *this));
  if (!result) failure_ = result.error();
  ended_ = true;
  changed_.notify();
}

bool Subscription::has_room() const { return inbox_.size() < std::max(wanted_, read_ahead_bytes); }

void Subscription::take(std::string_view bytes) {
  inbox_ += bytes;
  heard_at_ = runtime_.now();
  if (inbox_.size() >= wanted_) changed_.notify();
}

Task<> Subscription::fill(size_t bytes) {
  wanted_ = bytes;
  // Time in which nobody was listening is not the service's silence.
  heard_at_ = runtime_.now();
  while (inbox_.size() < bytes && !ended_) {
    if (runtime_.now() >= heard_at_ + idle_limit_)
      throw Error(Errc::unavailable, fmt::format("its subscription was silent for {:g} s", to_seconds(idle_limit_)));
    co_await changed_.wait(heard_at_ + idle_limit_);
  }
  if (inbox_.size() >= bytes) co_return;
  if (failure_) throw Error(*failure_);
  if (!inbox_.empty()) throw Error(Errc::unavailable, "its subscription ended in the middle of an event");
}

Task<std::optional<size_t>> Subscription::next_size() {
  co_await fill(aws::prelude_bytes);
  if (inbox_.empty()) co_return std::nullopt;
  co_return aws::frame_size(inbox_);
}

Task<std::optional<std::string>> Subscription::read() {
  const size_t size = aws::frame_size(inbox_);
  if (inbox_.size() < size) inbox_.reserve(size + read_ahead_bytes);
  co_await fill(size);
  std::string frame = std::exchange(inbox_, inbox_.substr(size));
  frame.resize(size);
  wanted_ = 0;

  // The checksum takes a tenth as long as this thread has spent on receiving the frame, so it needs no other thread.
  aws::Event event = aws::read_event(std::move(frame));
  if (event.failure) {
    const Errc code = aws::parse_service_error({.headers = {{"x-amzn-errortype", event.type}}}).code;
    throw Error(
        code,
        fmt::format("Kinesis ended a subscription to stream '{}': {}: {}", stream_.name(), event.type, event.payload),
        "", event.type);
  }
  if (event.type != "SubscribeToShardEvent") co_return std::nullopt;
  co_return std::move(event.payload);
}

}  // namespace tailrace::kinesis
