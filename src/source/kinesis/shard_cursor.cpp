#include "source/kinesis/shard_cursor.hpp"

#include "base/runtime/backoff.hpp"
#include "base/text.hpp"

namespace tailrace::kinesis {

Cursor cursor_after(const Position& position, std::optional<WallTime> start_at) {
  // At the record, not after it, since the rest of its aggregate may be unread.
  if (!position.is_sentinel()) return {"AT_SEQUENCE_NUMBER", position.sequence_number()};
  // Never LATEST, which would mean a later place with each new iterator.
  if (start_at) return {.type = "AT_TIMESTAMP", .time = start_at};
  return {};
}

Task<> ShardCursor::open_iterator() { iterator_ = co_await stream_.shard_iterator(shard_id_, start_); }

void ShardCursor::restart_at(Cursor start, Position after) {
  start_ = std::move(start);
  decoding_.after = std::move(after);
  ended_without_children_ = false;
  drop_iterator();
}

Task<HttpResponse> ShardCursor::get_records(int limit, Encoding encoding, std::function<bool(size_t)> admit) {
  return stream_.get_records(iterator_, limit, encoding, std::move(admit));
}

bool ShardCursor::doubts_end(const RecordsReply& reply) {
  const bool said_before = std::exchange(ended_without_children_, reply.ends_without_children());
  return ended_without_children_ && !said_before;
}

void ShardCursor::pass(const RecordsReply& reply, const std::string& sequence_number) {
  if (!sequence_number.empty()) start_ = {"AFTER_SEQUENCE_NUMBER", sequence_number};
  if (!reply.records.empty()) decoding_.after = reply.records.back().position();
}

void ShardCursor::advance(RecordsReply& reply, int limit) {
  pass(reply, reply.last_sequence_number);
  iterator_ = reply.next_iterator;
  reply.caught_up = reply.lag == 0ms && has_iterator() && std::cmp_less(reply.stored_records, limit);
}

void ShardCursor::advance_past_event(RecordsReply& event) {
  const std::string& continuation = event.truncated ? event.last_sequence_number : event.next_iterator;
  if (continuation.empty() ? event.children.empty() : !all_digits(continuation))
    throw Error(Errc::corrupt_data, "Kinesis sent an event that neither continues the shard nor ends it");
  pass(event, continuation);
  event.caught_up = event.lag == 0ms && !event.next_iterator.empty();
}

Scanner::Scanner(Stream& stream, const source::ScanOptions& options)
    : runtime_(stream.client().runtime()),
      cursor_(stream, options.shard.id, cursor_after(options.from ? Position() : options.after, options.from),
              {.shard_range = options.shard.range, .after = options.after}),
      pause_between_reads_(options.pause_between_reads),
      patience_(options.patience) {}

Task<RecordsReply> Scanner::read_patiently(int limit) {
  if (next_read_at_ > runtime_.now()) co_await runtime_.sleep(next_read_at_ - runtime_.now());
  const Instant deadline = runtime_.now() + patience_;
  for (Backoff backoff(500ms, 5s);; co_await runtime_.sleep(backoff.next(runtime_))) {
    Result<HttpResponse> response = co_await attempt(cursor_.get_records(limit));
    next_read_at_ = runtime_.now() + pause_between_reads_;
    if (response) co_return decode_records_reply(std::move(response->body), cursor_.decoding());
    const bool may_pass = aws::is_transient(response.error());
    if (!may_pass) cursor_.drop_iterator();
    if (!may_pass || runtime_.now() >= deadline) throw response.error();
  }
}

Task<source::Page> Scanner::next(int limit) {
  if (!cursor_.has_iterator()) co_await cursor_.open_iterator();
  for (;;) {
    RecordsReply reply = co_await read_patiently(limit);
    if (cursor_.doubts_end(reply)) continue;
    cursor_.advance(reply, limit);
    co_return std::move(reply);
  }
}

}  // namespace tailrace::kinesis
