#include "source/kinesis/records_reply.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/cbor.hpp"
#include "source/kinesis/aggregate.hpp"
#include "source/kinesis/resend_promise.hpp"
#include "source/kinesis/stored_records.hpp"
#include "tailrace/error.hpp"

namespace tailrace::kinesis {
namespace {

/// With the padding that simdjson reads, and little more, since the records keep all of it.
std::unique_ptr<std::string> fitted_buffer(std::string body) {
  const size_t padded = body.size() + HttpResponse::body_padding;
  if (body.capacity() >= padded && body.capacity() <= padded + (padded / 8))
    return std::make_unique<std::string>(std::move(body));
  auto buffer = std::make_unique<std::string>();
  buffer->reserve(padded);
  buffer->append(body);
  return buffer;
}

/// Notes the stored records that the reply stands for.
void summarise(std::span<const Record> stored, RecordsReply& reply) {
  reply.stored_records = stored.size();
  if (stored.empty()) return;
  reply.first_sequence_number = stored.front().sequence_number();
  reply.first_arrival = stored.front().arrival_time();
  reply.last_sequence_number = stored.back().sequence_number();
  reply.last_arrival = stored.back().arrival_time();
}

void unpack(Deaggregator& deaggregator, const Record& aggregate, const DecodeOptions& options, RecordsReply& reply) {
  using enum Deaggregator::Verdict;
  const std::ptrdiff_t before = std::ssize(reply.records);
  const Deaggregator::Verdict verdict = deaggregator.unpack(aggregate, reply.records);
  if (verdict == sound) return;
  const bool is_sent_again =
      verdict == misrouted &&
      resend_promise_holds(resend_promise_of(aggregate.data()), options.stream_fingerprint, aggregate.arrival_time());
  if (is_sent_again || (verdict == misrouted && options.drop_misrouted))
    reply.records.erase(reply.records.begin() + before, reply.records.end());
  if (is_sent_again) return;
  // Reading resumes with the aggregate of the checkpoint, which has been counted already.
  if (aggregate.position() <= options.after) return;
  if (verdict == misrouted && reply.misrouted.count++ == 0) {
    reply.misrouted.description =
        fmt::format("holds aggregates with keys of other shards, the first at {}: {}", aggregate.sequence_number(),
                    options.drop_misrouted ? "they are dropped, as onMisroutedAggregate asks"
                                           : "they are delivered here, but Java KCL would drop them");
  } else if (verdict == malformed && reply.malformed.count++ == 0) {
    reply.malformed.description = fmt::format(
        "holds aggregates that are empty or malformed, the first at {}: a malformed one is delivered whole, as one "
        "record; check the producer",
        aggregate.sequence_number());
  }
}

void deaggregate(std::vector<Record> stored, const DecodeOptions& options, RecordsReply& reply) {
  const std::vector<bool> aggregates = find_aggregates(stored);
  if (!std::ranges::contains(aggregates, true) && stored.size() <= options.max_records) {
    summarise(stored, reply);
    reply.records = std::move(stored);
    return;
  }
  Deaggregator deaggregator(options.shard_range);
  size_t taken = 0;
  for (; taken < stored.size() && reply.records.size() <= options.max_records; ++taken) {
    if (aggregates[taken]) {
      unpack(deaggregator, stored[taken], options, reply);
    } else {
      reply.records.push_back(stored[taken]);
    }
    if (const size_t each = reply.records.size(); taken == 0)
      reply.records.reserve(each + std::min(each * (stored.size() - 1), options.max_records));
  }
  if (reply.records.capacity() > reply.records.size() * 9 / 8) reply.records.shrink_to_fit();
  summarise(std::span(stored).first(taken), reply);
  reply.truncated = taken < stored.size();
  if (reply.truncated) reply.next_iterator.clear();
}

}  // namespace

void refuse_reply(std::string_view why) {
  throw Error(Errc::corrupt_data, "Kinesis sent malformed records: " + std::string(why));
}

RecordsReply read_records_reply(std::string body) {
  RecordsReply reply;
  reply.buffer = fitted_buffer(std::move(body));
  std::string& buffer = *reply.buffer;
  std::vector<Record> stored =
      aws::is_cbor(buffer) ? read_cbor_records(buffer, reply) : read_json_records(buffer, reply);
  if (stored.capacity() * sizeof(Record) > buffer.size()) stored.shrink_to_fit();
  if (stored.empty()) reply.buffer.reset();
  for (const Record& record : stored) reply.stored_bytes += record.data().size() + record.partition_key().size();
  reply.records = std::move(stored);
  return reply;
}

RecordsReply unpack_records_reply(RecordsReply reply, const DecodeOptions& options) {
  deaggregate(std::exchange(reply.records, {}), options, reply);
  reply.ends_shard = reply.next_iterator.empty() && !reply.truncated;

  const auto is_new = [&](const Record& record) { return record.position() > options.after; };
  reply.records.erase(reply.records.begin(), std::ranges::find_if(reply.records, is_new));
  return reply;
}

}  // namespace tailrace::kinesis
