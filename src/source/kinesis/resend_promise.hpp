// When a split overtakes an aggregate, it lands in a shard that does not fit all its keys. Java KCL drops such an
// aggregate, and counts on the producer to send its records again. We deliver it, since most producers never do. Our
// own producer does, and says so in each aggregate, so that our consumer can drop the stray copy too.
//
// The promise holds only for the call that the producer made. If someone copies the aggregate into another stream, or
// replays it later, nobody will send it again. So the promise names the stream and the time.
#pragma once

#include <string>
#include <string_view>

#include "base/time.hpp"

namespace tailrace::kinesis {

/// Tells a stream from all others, earlier ones of its name included.
std::string stream_fingerprint(std::string_view arn, WallTime created);

/// Empty if the fingerprint is, which stands for a stream that has not been described.
std::string make_resend_promise(std::string_view fingerprint, WallTime sent);
bool resend_promise_holds(std::string_view promise, std::string_view fingerprint, WallTime arrived);

}  // namespace tailrace::kinesis
