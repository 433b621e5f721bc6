#include "source/kinesis/seeker.hpp"

#include <algorithm>

#include "source/kinesis/shard_cursor.hpp"

namespace tailrace::kinesis {
namespace {

using source::Place;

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
      : stream_(stream),
        shard_(std::move(shard)),
        scanner_(stream,
                 {.shard = shard_, .pause_between_reads = pause_between_reads, .patience = patience_with_failures}) {}

  /// Reads on to the first record that arrived from `wanted` on. In an empty stretch, it gives up once past `bound`.
  Task<Passage> read_on(Cursor cursor, WallTime wanted, WallTime bound = WallTime::max()) {
    scanner_.restart_at(std::move(cursor));
    Passage passage;
    for (int limit = 1;;) {
      const source::Page page = co_await scanner_.next(limit);
      for (const Record& record : page.records) {
        if (record.arrival_time() >= wanted) {
          passage.next_arrival = record.arrival_time();
          co_return passage;
        }
        passage.passed = record.position();
      }
      passage.at_shard_end = page.ends_shard;
      if (passage.at_shard_end || is_last(page, bound)) co_return passage;
      if (page.stored_records > 0) limit = max_records_per_read;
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
  bool is_last(const source::Page& page, WallTime bound) {
    if (page.stored_records > 0) return false;
    // A closed shard can look caught up before it tells of its end.
    if (!shard_.open) {
      if (page.lag > 0ms || ++reads_at_tip_ < most_reads_at_tip) return false;
      throw Error(Errc::unavailable, shard_.id + " is closed, but Kinesis does not come to its end", "try again");
    }
    const WallTime reached = stream_.client().service_time() - page.lag;
    return page.lag == 0ms || reached - clock_margin > bound;
  }

  Task<std::optional<WallTime>> first_arrival(WallTime from, WallTime bound) {
    const Cursor cursor = at_time(from);
    const Passage passage = co_await read_on(cursor, from, bound);
    // One that has come since the search began says nothing about those before it.
    co_return passage.next_arrival < bound ? passage.next_arrival : std::nullopt;
  }

  Stream& stream_;
  Shard shard_;
  Scanner scanner_;
  int reads_at_tip_ = 0;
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
