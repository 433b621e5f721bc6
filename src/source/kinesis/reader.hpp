#pragma once

#include "base/settings/settings.hpp"
#include "source/kinesis/aged_cursor.hpp"
#include "source/kinesis/encoding_choice.hpp"
#include "source/kinesis/gap_finder.hpp"
#include "source/kinesis/registration.hpp"
#include "source/kinesis/shard_cursor.hpp"
#include "source/kinesis/stream_identity.hpp"

namespace tailrace::kinesis {

/// Beside a reply's own bytes, decoding needs room for the list of its records.
inline constexpr size_t decoding_factor = 2;

/// What the readers of one stream have in common.
struct StreamContext {
  Stream stream;
  const Settings& settings;
  const Logger& log;
  StreamIdentity identity{stream};
  Retention retention{stream, log};
  EncodingChoice encoding{stream, settings.kinesis_encoding, log};
  /// Empty until the stream has been described.
  std::string fingerprint{};
  /// Only with enhanced fan-out.
  std::optional<Registration> registration{};
};

/// The part of reading that polling and fan-out share: the place, the memory, and the checks after a failure.
class Reader : public source::ShardReader {
 public:
  Reader(StreamContext& context, const source::ReadOptions& options);

  Task<source::Continuity> check_continuity(const source::Page& page) override;

 protected:
  /// For after a failure or a pause, during which the stream may have been deleted and made again.
  void doubt_stream() { stream_in_doubt_ = true; }
  /// Before each read. Throws `Errc::conflict` if the stream is no longer the one that the checkpoint belongs to.
  Task<> confirm_stream();
  /// Aggregates may expand into half of the shard's room, and beyond that the reply is truncated.
  Task<std::shared_ptr<RecordsReply>> decode(std::string body, Reservation memory);
  /// Whether a read that has failed so should simply be made again, in JSON.
  bool falls_back_to_json(const Error& error) {
    return encoding_ && context_.encoding.falls_back_after(error, *encoding_);
  }
  /// For when Kinesis says "not found". Returns the shard's end if it has aged out, and null if it is listed after
  /// all. Throws `Errc::unavailable` while that is not certain, and `Errc::not_found` if the whole stream has gone.
  Task<std::shared_ptr<RecordsReply>> end_if_expired();

  StreamContext& context_;
  Runtime& runtime_;
  source::ReadOptions options_;
  ShardCursor cursor_;
  AgedCursor aged_cursor_;
  /// Set only while records are being asked for, since the failure of any other call says nothing of the encoding.
  std::optional<Encoding> encoding_;

 private:
  GapFinder gaps_;
  /// A new reader cannot know what happened before it, such as an outage that cost the lease.
  bool stream_in_doubt_ = true;
  /// Since when the shard has been neither found nor listed.
  std::optional<Instant> missing_since_;
};

/// Reads a shard with GetRecords, within its quotas and its share of memory.
std::unique_ptr<source::ShardReader> open_poller(StreamContext& context, const source::ReadOptions& options);
/// Reads a shard by enhanced fan-out, through one subscription after another, within its share of memory.
std::unique_ptr<source::ShardReader> open_subscriber(StreamContext& context, const source::ReadOptions& options);

}  // namespace tailrace::kinesis
