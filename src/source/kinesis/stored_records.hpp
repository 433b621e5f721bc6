// Reading a reply in each of Kinesis's encodings. Both functions return the records as Kinesis stores them, as views
// into `body`, and put the reply's other members in `reply`. They throw `Errc::corrupt_data`.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "source/kinesis/records_reply.hpp"

namespace tailrace::kinesis {

/// `body` needs `HttpResponse::body_padding` of spare capacity. Each payload is decoded over its own base64.
std::vector<Record> read_json_records(std::string& body, RecordsReply& reply);
std::vector<Record> read_cbor_records(std::string& body, RecordsReply& reply);

[[noreturn]] void refuse_reply(std::string_view why);

/// Adds a record to a reply's list, if it is whole. `likely_count` is asked how much room to make, for the first.
inline void add_record(std::vector<Record>& records, const Record::Fields& record, auto likely_count) {
  if (!all_digits(record.sequence_number)) refuse_reply("a bad sequence number");
  if (record.data.data() == nullptr) refuse_reply("a record without data");
  if (records.empty()) records.reserve(std::min<size_t>(likely_count(), max_records_per_read));
  records.emplace_back(record);
}

}  // namespace tailrace::kinesis
