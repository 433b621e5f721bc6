#include "kinesis/records_reply.hpp"

#include <algorithm>
#include <cmath>

#include <simdjson.h>
#include <simdutf.h>

#include "kinesis/aggregate.hpp"
#include "support/text.hpp"
#include "support/time.hpp"
#include "tailrace/error.hpp"

namespace tailrace::kinesis {
namespace {

namespace ondemand = simdjson::ondemand;

[[noreturn]] void malformed(std::string_view why) {
  throw Error(Errc::corrupt_data, "Kinesis sent malformed records: " + std::string(why));
}

/// Reads a string in place unless it has escapes, which saves copying every payload once more.
std::string_view text_of(ondemand::value value) {
  std::string_view token = value.raw_json_token();
  if (!token.starts_with('"') || token.contains('\\')) return value.get_string().value();
  return token.substr(1, token.rfind('"') - 1);
}

/// Finds the stored records, still as views into the reply, with their data in base64.
std::vector<Record::Fields> locate_records(ondemand::array array) {
  std::vector<Record::Fields> records;
  for (ondemand::object object : array) {
    Record::Fields& record = records.emplace_back();
    for (ondemand::field field : object) {
      const ondemand::raw_json_string name = field.key();
      ondemand::value value = field.value();
      if (name == "Data") {
        record.data = text_of(value);
      } else if (name == "SequenceNumber") {
        record.sequence_number = text_of(value);
      } else if (name == "PartitionKey") {
        record.partition_key = text_of(value);
      } else if (name == "ApproximateArrivalTimestamp") {
        record.arrival_time = from_epoch_millis(std::llround(value.get_double().value() * 1000));
      } else if (name == "EncryptionType") {
        record.encrypted = !value.is_null() && text_of(value) != "NONE";
      }
    }
    if (record.sequence_number.empty() || !all_digits(record.sequence_number)) malformed("a bad sequence number");
    if (record.data.data() == nullptr) malformed("a record without data");
  }
  return records;
}

std::vector<Record::Fields> read_envelope(const std::string& body, RecordsReply& reply) {
  thread_local ondemand::parser parser;
  ondemand::document document = parser.iterate(body.data(), body.size(), body.capacity());
  std::optional<std::vector<Record::Fields>> stored;
  for (ondemand::field field : document.get_object()) {
    const ondemand::raw_json_string name = field.key();
    ondemand::value value = field.value();
    if (value.is_null()) continue;
    if (name == "Records") {
      stored = locate_records(value.get_array());
    } else if (name == "NextShardIterator" || name == "ContinuationSequenceNumber") {
      reply.next_iterator = text_of(value);
    } else if (name == "MillisBehindLatest") {
      reply.millis_behind_latest = value.get_int64();
    } else if (name == "ChildShards") {
      const JsonDocument children(value.raw_json());
      for (const Json& child : children.root().elements()) reply.children.push_back(read_shard(child));
    }
  }
  if (!stored) malformed("no Records");
  return std::move(*stored);
}

/// Decodes the payloads into one buffer, copies the keys beside them, and points the records there.
void move_into_buffer(std::vector<Record::Fields>& stored, RecordsReply& reply) {
  for (const Record::Fields& record : stored) {
    reply.buffer_size += simdutf::maximal_binary_length_from_base64(record.data.data(), record.data.size()) +
                         record.partition_key.size() + record.sequence_number.size();
  }
  reply.buffer = std::make_unique_for_overwrite<char[]>(reply.buffer_size);  // NOLINT(modernize-avoid-c-arrays)
  char* next = reply.buffer.get();
  const auto take = [&next](size_t size) { return std::string_view(std::exchange(next, next + size), size); };
  for (Record::Fields& record : stored) {
    const simdutf::result decoded = simdutf::base64_to_binary(record.data.data(), record.data.size(), next);
    if (decoded.error != simdutf::SUCCESS) malformed("data that is not base64");
    record.data = take(decoded.count);
    for (std::string_view* text : {&record.partition_key, &record.sequence_number}) {
      std::ranges::copy(*text, next);
      *text = take(text->size());
    }
    reply.stored_bytes += record.data.size() + record.partition_key.size();
  }
}

}  // namespace

RecordsReply decode_records_reply(std::string body, const DecodeOptions& options) {
  RecordsReply reply;
  std::vector<Record::Fields> stored;
  body.reserve(body.size() + simdjson::SIMDJSON_PADDING);
  try {
    stored = read_envelope(body, reply);
  } catch (const simdjson::simdjson_error& error) {
    malformed(error.what());
  }
  move_into_buffer(stored, reply);
  std::string().swap(body);

  Deaggregator deaggregator(options.shard_range);
  reply.records.reserve(stored.size());
  for (const Record::Fields& record : stored) {
    reply.truncated = reply.records.size() > options.max_records;
    if (reply.truncated) break;
    deaggregator.unpack(record, reply.records);
    ++reply.stored_records;
  }
  if (reply.stored_records > 0) {
    reply.first_sequence_number = stored.front().sequence_number;
    reply.first_arrival = stored.front().arrival_time;
    reply.last_sequence_number = stored[reply.stored_records - 1].sequence_number;
    reply.last_arrival = stored[reply.stored_records - 1].arrival_time;
  }
  if (reply.truncated) reply.next_iterator.clear();

  const auto is_new = [&](const Record& record) { return record.position() > options.after; };
  reply.records.erase(reply.records.begin(), std::ranges::find_if(reply.records, is_new));
  return reply;
}

}  // namespace tailrace::kinesis
