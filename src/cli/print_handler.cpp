#include "cli/print_handler.hpp"

#include <poll.h>
#include <unistd.h>

#include "support/json.hpp"
#include "support/text.hpp"

namespace tailrace::cli {
namespace {

constexpr size_t chunk_bytes = size_t{64} << 10;

std::error_code write_all(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(STDOUT_FILENO, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
    } else if (errno == EAGAIN) {
      // Node, for one, hands its children pipes that do not block.
      pollfd output{.fd = STDOUT_FILENO, .events = POLLOUT};
      ::poll(&output, 1, -1);
    } else if (errno != EINTR) {
      return {errno, std::generic_category()};
    }
  }
  return {};
}

std::string to_json(const ShardInfo& shard, const Record& record) {
  JsonWriter line;
  line.begin_object().member("stream", shard.stream).member("shardId", shard.shard_id);
  line.member("sequenceNumber", record.sequence_number()).member("subSequenceNumber", record.sub_sequence_number());
  // A key inside an aggregate is whatever bytes its producer put there.
  line.member("partitionKey", to_valid_utf8(record.partition_key()));
  line.member("approximateArrivalTimestamp", epoch_millis(record.arrival_time()));
  return line.key("data").base64(record.data()).end_object().take();
}

std::error_code print(const Batch& batch, OutputFormat format) {
  std::string chunk;
  for (const Record& record : batch) {
    if (format == OutputFormat::json) {
      chunk += to_json(batch.shard(), record);
    } else {
      chunk += record.data();
    }
    chunk += '\n';
    if (chunk.size() < chunk_bytes) continue;
    if (const std::error_code failure = write_all(chunk)) return failure;
    chunk.clear();
  }
  return write_all(chunk);
}

}  // namespace

Task<> PrintHandler::process(Batch batch) {
  const auto write = [batch, format = format_] { return print(batch, format); };
  const std::error_code failure = co_await progress_.offload_while_held(write);
  if (!failure) co_return;
  on_failure_(failure);
  // Deferred and dropped, the batch stays unacknowledged without being reported as a fault.
  const Ack dropped = batch.defer();
}

}  // namespace tailrace::cli
