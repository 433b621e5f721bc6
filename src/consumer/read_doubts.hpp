#pragma once

#include "consumer/shard_reader.hpp"
#include "fleet/stream_identity.hpp"

namespace tailrace::consumer {

/// What a reader makes sure of after a failed read, before it reads on or takes its shard for gone.
class ReadDoubts {
 public:
  ReadDoubts(kinesis::Stream& stream, fleet::StreamIdentity& identity, std::string shard_id)
      : stream_(stream), identity_(identity), shard_id_(std::move(shard_id)) {}

  /// After a failure or a pause, in which the stream may have been replaced.
  void note_break() { stream_in_doubt_ = true; }
  void note_read() { missing_since_.reset(); }
  /// Before each read. Throws `Errc::conflict` if the stream is no longer the one that the checkpoint belongs to.
  Task<> confirm_stream();

  /// For when Kinesis says "not found". Returns the shard's end if it has aged out, and null if it is listed after
  /// all. Throws `Errc::unavailable` while that is not certain, and `Errc::not_found` if the whole stream has gone.
  Task<std::shared_ptr<Fetched>> end_if_expired(std::shared_ptr<MemoryAccount> memory);

 private:
  kinesis::Stream& stream_;
  fleet::StreamIdentity& identity_;
  std::string shard_id_;
  /// A new reader cannot know what happened before it, such as an outage that cost the lease.
  bool stream_in_doubt_ = true;
  /// Since when the shard has been neither found nor listed.
  std::optional<Instant> missing_since_;
};

}  // namespace tailrace::consumer
