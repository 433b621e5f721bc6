#include "admin/status/lag_meter.hpp"

#include <algorithm>

#include "base/runtime/task_group.hpp"
#include "source/kinesis/shard_cursor.hpp"

namespace tailrace::inspection {
namespace {

using fleet::Lease;

constexpr size_t concurrent_shards = 32;
/// A shard serves 50 reads in this time.
constexpr Duration least_interval = 10s;
/// More than one is needed only to cross an empty stretch, or when throttled.
constexpr int most_reads = 5;
constexpr Duration pause_between_reads = 500ms;

}  // namespace

bool has_known_place(const Lease& lease) {
  return lease.started() || lease.start_at || lease.checkpoint == Position::trim_horizon();
}

std::vector<LagMeter::Due> LagMeter::take_stock(const FleetStatus& status) {
  std::map<std::string, Reading> earlier = std::exchange(readings_, {});
  std::vector<Due> due;
  for (const StreamStatus& stream : status.streams) {
    if (stream.shards.empty()) continue;
    for (const Lease& lease : stream.leases_in(status.table)) {
      if (lease.finished()) continue;
      Reading& reading = readings_[lease.key] = std::move(earlier[lease.key]);
      if (reading.checkpoint != lease.checkpoint || reading.start_at != lease.start_at)
        reading = {lease.checkpoint, lease.start_at, reading.taken_at, {}, {}, false, std::move(reading.lag)};
      const bool is_settled = reading.oldest_unread || reading.shard_ended;
      if (!is_settled && (reading.crossing || reading.taken_at + least_interval <= kinesis_.runtime().now()))
        due.push_back({&stream, &lease, &reading});
    }
  }
  std::ranges::stable_sort(due, {}, [](const Due& each) { return each.reading->taken_at; });
  return due;
}

Task<> LagMeter::read_once(kinesis::Stream& stream, const Lease& lease, Reading& reading) {
  int limit = 1;
  if (reading.iterator.empty()) {
    reading.skipped_ahead = false;
    reading.iterator =
        co_await stream.shard_iterator(lease.shard_id(), kinesis::cursor_after(lease.checkpoint, lease.start_at));
    // The checkpoint's own record comes first, since more of its aggregate may be unread.
    if (lease.started() && lease.checkpoint.sub_sequence_number() >= 0) limit = 2;
  }
  const auto read = [&]() -> Task<kinesis::RecordsReply> {
    HttpResponse response = co_await stream.get_records(reading.iterator, limit);
    co_return kinesis::decode_records_reply(
        std::move(response.body),
        {.shard_range = lease.range.value_or(kinesis::HashRange{}), .after = lease.checkpoint});
  };
  kinesis::RecordsReply reply = co_await read();
  if (reply.ends_without_children()) reply = co_await read();
  reading.iterator = reply.next_iterator;
  reading.shard_ended = reply.ends_shard;
  reading.lag = {lease.checkpoint};
  if (!reply.records.empty()) {
    reading.oldest_unread = reply.records.front().arrival_time();
    reading.lag->exact = has_known_place(lease);
  } else if (!reply.ends_shard) {
    reading.lag->behind = reply.lag;
    reading.lag->exact = reply.lag == 0ms && std::cmp_less(reply.stored_records, limit);
    if (!reading.lag->exact && reply.stored_records == 0) co_await skip_ahead(stream, lease, reading);
  }
}

/// An idle shard's checkpoint can be days old, and each read crosses only a little of that. Our workers note the time
/// that they have read to, so the search can go on from there.
Task<> LagMeter::skip_ahead(kinesis::Stream& stream, const Lease& lease, Reading& reading) {
  if (reading.skipped_ahead || !lease.held_natively() || !lease.read_to) co_return;
  if (kinesis_.service_time() - *lease.read_to >= reading.lag->behind) co_return;
  const kinesis::Cursor cursor{.type = "AT_TIMESTAMP", .time = lease.read_to};
  reading.iterator = co_await stream.shard_iterator(lease.shard_id(), cursor);
  reading.skipped_ahead = true;
}

Task<> LagMeter::take_reading(const Due& due, Instant deadline) {
  Runtime& runtime = kinesis_.runtime();
  Reading& reading = *due.reading;
  kinesis::Stream stream(kinesis_, due.stream->address);
  bool has_read = false;
  for (int reads = 0; reads < most_reads && runtime.now() < deadline; ++reads) {
    if (reads > 0) co_await runtime.sleep(pause_between_reads);
    const Duration bound = reading.lag.value_or(Lag{}).behind;
    const Result<> result = co_await attempt(read_once(stream, *due.lease, reading));
    reading.taken_at = runtime.now();
    reading.failure.reset();
    const bool found = result && (reading.lag->exact || reading.oldest_unread);
    reading.crossing = result && !found && reading.lag->behind < bound;
    if (found) break;
    has_read |= result.has_value();
    if (result) continue;
    if (result.error().code() == Errc::throttled) {
      // What an earlier reading found must not pass for today's.
      if (!has_read) reading.failure = result.error();
      continue;
    }
    reading.iterator.clear();
    reading.failure = result.error();
    if (!aws::is_transient(result.error()) && result.error().service_code() != "ExpiredIteratorException") break;
  }
}

Task<> LagMeter::measure(FleetStatus& status, Instant deadline) {
  const std::vector<Due> due = take_stock(status);
  co_await for_each_concurrently(kinesis_.runtime(), due, concurrent_shards,
                                 [&](const Due& each) { return take_reading(each, deadline); });
  for (auto& [key, reading] : readings_) {
    if (reading.oldest_unread) reading.lag->behind = std::max<Duration>(status.time - *reading.oldest_unread, {});
    if (reading.failure) {
      status.read_failures.emplace(key, *reading.failure);
    } else if (reading.lag) {
      status.lag[key] = *reading.lag;
    }
  }
  for (const Lease& lease : status.table.leases) {
    if (lease.finished()) status.lag[lease.key] = {lease.checkpoint};
  }
}

}  // namespace tailrace::inspection
