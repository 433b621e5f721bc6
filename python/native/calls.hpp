// The library's callbacks, as messages to Python. Each but the log's blocks its thread until Python has answered.
#pragma once

#include <memory>

#include "channel.hpp"
#include "tailrace/consumer.hpp"

namespace tailrace::python {

/// Posts (reply, method, processor's number, argument) for each method, and a last "forget" that needs no reply.
std::unique_ptr<Processor> processor_in_python(std::shared_ptr<Channel> channel);
/// Posts (reply, "dead_letter", 0, (shard, record, failure)).
DeadLetterCallback dead_letters_to(std::shared_ptr<Channel> channel);
/// Posts (reply, source).
AwsCredentialsCallback credentials_from(std::shared_ptr<Channel> channel, int64_t source);
/// Posts (level, line).
LogCallback log_to(std::shared_ptr<Channel> channel);

}  // namespace tailrace::python
