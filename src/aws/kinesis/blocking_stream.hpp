#pragma once

#include <string>

#include "aws/kinesis/stream.hpp"
#include "base/runtime/event_loop.hpp"

namespace tailrace::kinesis {

/// A stream with a loop of its own, for a blocking API: each call turns `loop` on the caller's thread.
struct BlockingStream {
  BlockingStream(const std::string& name_or_arn, const AwsOptions& options)
      : access(aws::resolve_access(options)), stream(client, name_or_arn) {}

  aws::Access access;
  EventLoop loop{{.ca_bundle = access.ca_bundle}};
  aws::Client client{loop, access, aws::kinesis};
  Stream stream;
};

}  // namespace tailrace::kinesis
