#pragma once

#include <limits>
#include <string>

#include "source/kinesis/shard.hpp"
#include "source/reader.hpp"

namespace tailrace::kinesis {

struct DecodeOptions {
  HashRange shard_range{};
  /// Records up to and including this position are left out.
  Position after{};
  /// Aggregates can expand many times over, so decoding stops at the first stored record that takes it past this.
  size_t max_records = std::numeric_limits<size_t>::max();
  /// As Java KCL does. Only the KPL and our own producer send the records of a misrouted aggregate again, so with any
  /// other this loses them.
  bool drop_misrouted = false;
  /// With it, a misrouted aggregate is dropped if it has a promise to be sent again: see resend_promise.hpp.
  std::string stream_fingerprint{};
};

/// A GetRecords reply or a SubscribeToShard event. Its buffer is the reply itself, which the records are views into.
struct RecordsReply : source::Page {
  bool ends_without_children() const { return ends_shard && children.empty(); }

  /// In an event, the continuation sequence number. Empty at the end of the shard.
  std::string next_iterator;
  /// `max_records` cut it short. Reading goes on after `last_sequence_number`, with a new iterator.
  bool truncated = false;
};

/// The first step of decoding, for JSON and CBOR alike. The records are as Kinesis stores them.
RecordsReply read_records_reply(std::string body);
/// The second step: it unpacks aggregates, and leaves out what has been read before.
RecordsReply unpack_records_reply(RecordsReply reply, const DecodeOptions& options);

/// Throws `Errc::corrupt_data`. Safe on any thread.
inline RecordsReply decode_records_reply(std::string body, const DecodeOptions& options) {
  return unpack_records_reply(read_records_reply(std::move(body)), options);
}

}  // namespace tailrace::kinesis
