#include "tailrace/producer.hpp"

#include <exception>

#include <fmt/format.h>

#include "aws/kinesis/blocking_stream.hpp"
#include "base/logger.hpp"
#include "base/text.hpp"
#include "producer/ordered_writer.hpp"

namespace tailrace {

struct Producer::State : kinesis::BlockingStream {
  explicit State(const ProducerOptions& options)
      : BlockingStream(options.stream, options.aws), writer(stream, options.aggregate) {}

  ~State() {
    try {
      if (flushes_at_end) loop.run(writer.flush());
    } catch (const std::exception& error) {
      Logger().error("records for stream '{}' were not stored: {}", stream.name(), error.what());
    }
  }

  kinesis::OrderedWriter writer;
  /// False once a flush has thrown: the caller knows of that failure, and need not wait for it a second time.
  bool flushes_at_end = false;
};

Producer::Producer(const ProducerOptions& options) : state_(std::make_unique<State>(options)) {
  if (options.create_with_shards) state_->loop.run(state_->stream.create(*options.create_with_shards));
}
Producer::Producer(Producer&&) noexcept = default;
Producer& Producer::operator=(Producer&&) noexcept = default;
Producer::~Producer() = default;

// Kinesis refuses a whole call for one such record, which would then hold up the queue for good.
void Producer::send(std::string data, std::string partition_key) {
  if (data.size() > kinesis::max_record_bytes) {
    throw Error(Errc::limit_exceeded, fmt::format("a record of {} bytes is over Kinesis's 10 MiB", data.size()),
                "split it, or store it elsewhere and send a reference");
  }
  if (!is_utf8(partition_key) || count_characters(partition_key) > kinesis::max_key_characters) {
    throw Error(Errc::invalid_argument, "a partition key is not UTF-8 text of at most 256 characters",
                "use a hash of it, in hexadecimal");
  }
  state_->writer.add(std::move(partition_key), std::move(data));
  state_->flushes_at_end = true;
  if (state_->writer.is_flush_due()) flush();
}

void Producer::flush() {
  state_->flushes_at_end = false;
  state_->loop.run(state_->writer.flush());
}

const std::string& Producer::stream_name() const { return state_->stream.name(); }

}  // namespace tailrace
