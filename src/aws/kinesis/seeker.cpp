#include "aws/kinesis/seeker.hpp"

#include <algorithm>

#include "aws/kinesis/records_reply.hpp"
#include "base/runtime/backoff.hpp"

namespace tailrace::kinesis {
namespace {

/// A shard serves five reads a second.
constexpr Duration pause_between_reads = 250ms;
constexpr Duration patience_with_failures = 2min;
constexpr int most_reads_at_tip = 100;
/// A stretch this short holds a few MiB at most, so it is read through.
constexpr auto short_stretch = 4000ms;
/// How far our idea of the service's time can be behind it.
constexpr auto clock_margin = 2000ms;

Cursor at_time(WallTime time) { return {.type = "AT_TIMESTAMP", .time = time}; }

struct Passage {
  /// The last record that was passed over, or `TRIM_HORIZON`.
  Position passed{};
  /// When the first wanted record arrived. Nothing if reading came to the tip or to the shard's end instead.
  std::optional<WallTime> next_arrival{};
  bool at_shard_end = false;
};

class Seeker {
 public:
  Seeker(Stream& stream, Shard shard)
      : stream_(stream), runtime_(stream.client().runtime()), shard_(std::move(shard)) {}

  /// Reads on to the first record that arrived from `wanted` on. In an empty stretch, it gives up once past `bound`.
  Task<Passage> read_on(Cursor cursor, WallTime wanted, WallTime bound = WallTime::max()) {
    std::string iterator = co_await stream_.shard_iterator(shard_.id, std::move(cursor));
    Passage passage;
    for (int limit = 1;;) {
      RecordsReply reply = co_await read(iterator, limit);
      if (reply.ends_without_children()) reply = co_await read(iterator, limit);
      for (const Record& record : reply.records) {
        if (record.arrival_time() >= wanted) {
          passage.next_arrival = record.arrival_time();
          co_return passage;
        }
        passage.passed = record.position();
      }
      passage.at_shard_end = reply.ends_shard();
      if (passage.at_shard_end || is_last(reply, bound)) co_return passage;
      if (reply.stored_records > 0) limit = max_records_per_read;
      iterator = reply.next_iterator;
    }
  }

  /// A cursor shortly before the last record that arrived before `end`. Kinesis cannot seek backwards, so this tries
  /// ever earlier times, and then halves the interval.
  Task<Cursor> near_last_record(WallTime end, WallTime horizon) {
    std::optional<WallTime> latest;
    for (auto step = short_stretch; !latest; step *= 16) {
      if (end <= horizon) co_return Cursor{};
      const WallTime from = std::max(end - step, horizon);
      latest = co_await first_arrival(from, end);
      if (!latest) end = from;
    }
    while (end - *latest > short_stretch) {
      const WallTime middle = *latest + (end - *latest) / 2;
      const std::optional<WallTime> later = co_await first_arrival(middle, end);
      if (later) {
        latest = later;
      } else {
        end = middle;
      }
    }
    co_return at_time(*latest - 1ms);
  }

 private:
  bool is_last(const RecordsReply& reply, WallTime bound) {
    if (reply.stored_records > 0) return false;
    // A closed shard can look caught up before it tells of its end.
    if (!shard_.open) {
      if (reply.millis_behind_latest > 0 || ++reads_at_tip_ < most_reads_at_tip) return false;
      throw Error(Errc::unavailable, shard_.id + " is closed, but Kinesis does not come to its end", "try again");
    }
    const WallTime reached = stream_.client().service_time() - std::chrono::milliseconds(reply.millis_behind_latest);
    return reply.millis_behind_latest == 0 || reached - clock_margin > bound;
  }

  Task<std::optional<WallTime>> first_arrival(WallTime from, WallTime bound) {
    const Cursor cursor = at_time(from);
    const Passage passage = co_await read_on(cursor, from, bound);
    // One that has come since the search began says nothing about those before it.
    co_return passage.next_arrival < bound ? passage.next_arrival : std::nullopt;
  }

  Task<RecordsReply> read(std::string iterator, int limit) {
    co_await runtime_.sleep(next_read_ - runtime_.now());
    const Instant deadline = runtime_.now() + patience_with_failures;
    for (Backoff backoff(500ms, 5s);;) {
      Result<HttpResponse> response = co_await attempt(stream_.get_records(iterator, limit));
      next_read_ = runtime_.now() + pause_between_reads;
      if (response) co_return decode_records_reply(std::move(response->body), {});
      if (!aws::is_transient(response.error()) || runtime_.now() >= deadline) throw response.error();
      co_await runtime_.sleep(backoff.next(runtime_));
    }
  }

  Stream& stream_;
  Runtime& runtime_;
  Shard shard_;
  int reads_at_tip_ = 0;
  Instant next_read_ = runtime_.now();
};

}  // namespace

Task<Place> seek(Stream& stream, Shard shard, Start target, WallTime horizon) {
  const bool to_latest = target.kind == Start::Kind::latest;
  if (target.kind == Start::Kind::oldest) co_return Place{};
  if (to_latest && !shard.open) co_return Place{Position::shard_end()};

  Seeker seeker(stream, shard);
  const WallTime now = stream.client().service_time();
  const WallTime wanted = to_latest ? now + clock_margin : target.time;
  const WallTime from = std::clamp(wanted, std::min(horizon, now), now);
  if (!shard.open) {
    // Most closed shards have no wanted record, and that is quicker to see than where their last one is.
    const Cursor cursor = from <= horizon ? Cursor{} : at_time(from);
    if ((co_await seeker.read_on(cursor, wanted)).at_shard_end) co_return Place{Position::shard_end()};
  }
  // The checkpoint is always a whole record that is not wanted. Java would skip from anything else: it takes LATEST
  // anew at each start, and after a reconnection it passes over the checkpoint's record whatever its sub-sequence
  // number says.
  const Cursor cursor = co_await seeker.near_last_record(from, horizon);
  const Passage last = co_await seeker.read_on(cursor, wanted);
  co_return Place{last.at_shard_end ? Position::shard_end() : last.passed, last.next_arrival};
}

Task<Position> last_record_before(Stream& stream, std::string shard_id, WallTime time, WallTime horizon) {
  Seeker seeker(stream, {.id = std::move(shard_id)});
  const Cursor cursor = co_await seeker.near_last_record(time, horizon);
  co_return (co_await seeker.read_on(cursor, time, time)).passed;
}

}  // namespace tailrace::kinesis
