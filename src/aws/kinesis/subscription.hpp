#pragma once

#include <optional>
#include <string>

#include "aws/kinesis/stream.hpp"
#include "base/runtime/task_group.hpp"

namespace tailrace::kinesis {

/// One SubscribeToShard call, read a frame at a time. Little more is taken off the connection than has been asked for.
/// After any error it is of no further use.
class Subscription final : private BodySink {
 public:
  Subscription(Stream& stream, std::string consumer_arn, std::string shard_id, Cursor cursor, Encoding encoding,
               Duration idle_limit);

  /// The size of the next frame, or nothing if Kinesis has ended the subscription.
  Task<std::optional<size_t>> next_size();
  /// The payload of that frame for `decode_records_reply`, or nothing if it is of a kind that brings no records.
  Task<std::optional<std::string>> read();

 private:
  bool has_room() const override;
  void take(std::string_view bytes) override;

  Task<> call(std::string consumer_arn, std::string shard_id, Cursor cursor, Encoding encoding);
  /// Waits until the inbox has this many. It is left empty only if the subscription has ended between two frames.
  Task<> fill(size_t bytes);

  Stream& stream_;
  Runtime& runtime_;
  Duration idle_limit_;
  std::string inbox_;
  size_t wanted_ = 0;
  Instant heard_at_{};
  bool ended_ = false;
  std::optional<Error> failure_;
  Signal changed_;
  TaskGroup calling_;
};

}  // namespace tailrace::kinesis
