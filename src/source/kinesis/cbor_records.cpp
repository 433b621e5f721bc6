#include "aws/cbor.hpp"
#include "source/kinesis/stored_records.hpp"

namespace tailrace::kinesis {
namespace {

/// Seconds in place of milliseconds would give a time in 1970, and every record would seem to have aged out.
constexpr WallTime before_kinesis = std::chrono::sys_days(std::chrono::year(2001) / 1 / 1);

Record::Fields read_record(aws::CborReader& reader) {
  Record::Fields record;
  reader.for_each_member([&](std::string_view name) {
    if (name == "Data") {
      record.data = reader.bytes();  // Emulators send base64 text, which must not pass for the data.
    } else if (name == "SequenceNumber") {
      record.sequence_number = reader.text();
    } else if (name == "PartitionKey") {
      record.partition_key = reader.text();
    } else if (name == "ApproximateArrivalTimestamp") {
      record.arrival_time = reader.time();
      if (record.arrival_time < before_kinesis) refuse_reply("an arrival time that is not in milliseconds");
    } else if (name == "EncryptionType") {
      record.encrypted = reader.text() != "NONE";
    } else {
      reader.skip();
    }
  });
  return record;
}

std::vector<Record> read_records(aws::CborReader& reader) {
  std::vector<Record> records;
  const size_t bytes = reader.bytes_left();
  reader.for_each_element([&] {
    const Record::Fields record = read_record(reader);
    add_record(records, record, [&] { return bytes / (bytes - reader.bytes_left() - 1); });
  });
  return records;
}

}  // namespace

std::vector<Record> read_cbor_records(std::string& body, RecordsReply& reply) {
  aws::CborReader reader(body);
  std::optional<std::vector<Record>> stored;
  reader.for_each_member([&](std::string_view name) {
    if (name == "Records") {
      stored = read_records(reader);
    } else if (name == "NextShardIterator" || name == "ContinuationSequenceNumber") {
      reply.next_iterator = reader.text();
    } else if (name == "MillisBehindLatest") {
      reply.lag = std::chrono::milliseconds(reader.integer());
    } else if (name == "ChildShards") {
      const JsonDocument children(reader.as_json());
      for (const Json& child : children.root().elements()) reply.children.push_back(read_shard(child));
    } else {
      reader.skip();
    }
  });
  if (reader.bytes_left() > 0) refuse_reply("bytes after its end");
  if (!stored) refuse_reply("no Records");
  return std::move(*stored);
}

}  // namespace tailrace::kinesis
