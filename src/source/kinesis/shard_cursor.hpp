#pragma once

#include "source/kinesis/records_reply.hpp"

namespace tailrace::kinesis {

/// Where to resume. It can begin with records at or before `position`, which the decoder leaves out.
Cursor cursor_after(const Position& position, std::optional<WallTime> start_at);

/// A reader's place in a shard, and the steps of reading on from there with GetRecords. The place moves only in
/// `advance`, so a read that fails or is cancelled before that is simply made again.
class ShardCursor {
 public:
  ShardCursor(Stream& stream, std::string shard_id, Cursor start, DecodeOptions decoding)
      : stream_(stream), shard_id_(std::move(shard_id)), start_(std::move(start)), decoding_(std::move(decoding)) {}

  const std::string& shard_id() const { return shard_id_; }
  /// Where a new iterator or subscription must begin.
  const Cursor& start() const { return start_; }
  const DecodeOptions& decoding() const { return decoding_; }

  bool has_iterator() const { return !iterator_.empty(); }
  Task<> open_iterator();
  void drop_iterator() { iterator_.clear(); }
  /// Drops the iterator, and has the next one begin at `start`. Records up to `after` will be left out.
  void restart_at(Cursor start, Position after);

  /// One attempt, with the iterator. `admit` can refuse the reply for its size.
  Task<HttpResponse> get_records(int limit, Encoding encoding = Encoding::json, std::function<bool(size_t)> admit = {});
  /// Kinesis always names the children of a shard that ends. Some local servers do not, but nor does a damaged reply.
  /// So the first such end is not believed: the caller must make the same read again, without advancing.
  bool doubts_end(const RecordsReply& reply);
  /// Moves past the reply, and notes in it whether it came to the tip.
  void advance(RecordsReply& reply, int limit);
  /// The same for an event of a subscription. Throws if the event does not say where to go on.
  void advance_past_event(RecordsReply& event);

 private:
  void pass(const RecordsReply& reply, const std::string& sequence_number);

  Stream& stream_;
  std::string shard_id_;
  Cursor start_;
  DecodeOptions decoding_;
  std::string iterator_;
  bool ended_without_children_ = false;
};

/// The loop around a ShardCursor for everything but a worker: seeking, measuring lag and sampling.
class Scanner final : public source::ShardScanner {
 public:
  Scanner(Stream& stream, const source::ScanOptions& options);

  Task<source::Page> next(int limit) override;
  /// Goes anywhere, also back over records that it has given.
  void restart_at(Cursor start) { cursor_.restart_at(std::move(start), Position()); }

 private:
  Task<RecordsReply> read_patiently(int limit);

  Runtime& runtime_;
  ShardCursor cursor_;
  Duration pause_between_reads_;
  Duration patience_;
  Instant next_read_at_ = runtime_.now();
};

}  // namespace tailrace::kinesis
