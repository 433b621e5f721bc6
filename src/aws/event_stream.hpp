// The frames of AWS's event streams, in which SubscribeToShard answers. Both functions throw `Errc::corrupt_data`, and
// are safe on any thread.
#pragma once

#include <string>
#include <string_view>

namespace tailrace::aws {

/// A frame begins with this many bytes that tell its size.
inline constexpr size_t prelude_bytes = 12;

/// The size of the frame that `bytes` begin with. It is at most 24 MiB.
size_t frame_size(std::string_view bytes);

struct Event {
  /// Whether it is an exception or an error, which ends the stream.
  bool failure = false;
  /// Such as `SubscribeToShardEvent` or `ResourceInUseException`.
  std::string type;
  /// For a failure, its message.
  std::string payload;
};

/// Takes exactly one frame, whose buffer becomes the payload's.
Event read_event(std::string frame);

}  // namespace tailrace::aws
