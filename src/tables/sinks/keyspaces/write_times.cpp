#include "tables/sinks/keyspaces/write_times.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "tailrace/keys.hpp"

namespace tailrace::sinks {
namespace {

constexpr size_t max_recent_rows = 50'000;
/// A microsecond is added for each of these that a record is behind.
constexpr auto lag_step = 100ms;
constexpr uint32_t shard_offsets = 499;

int64_t epoch_micros(auto time) {
  return std::chrono::floor<std::chrono::microseconds>(time).time_since_epoch().count();
}

}  // namespace

bool WriteTimes::goes_by_arrival(const SourceRecord& source) {
  if (source.record->arrival_time() == Timestamp{}) return false;  // It was submitted without one.
  StreamState& stream = stream_of(source);
  // Only a stream in AUTO mode takes a record without a key, which shows a switch that came after the start.
  stream.is_spread |= !source.group->distributes_by_key || source.record->partition_key().empty();
  return stream.is_spread || always_by_arrival_;
}

int64_t WriteTimes::by_clock(const SourceRecord& source, WallTime now) {
  clock_ = std::max(clock_ + 1, epoch_micros(now));
  stream_of(source).floor = clock_;
  return clock_;
}

int64_t WriteTimes::by_arrival(const SourceRecord& source, std::string_view row, WallTime now, WallTime oldest) {
  const ShardInfo& shard = source.group->shard;
  const WallTime arrival = std::chrono::floor<std::chrono::milliseconds>(source.record->arrival_time());
  int64_t time = std::max({epoch_micros(arrival), epoch_micros(oldest), stream_of(source).floor + 1});
  // Equal times would merge two writes, column by column and list by list. The lag sets a replay apart from the first
  // delivery, which another worker may have made. The offset sets apart two shards' records of one millisecond.
  time += std::max<int64_t>(0, (now - std::max(arrival, oldest)) / lag_step);
  time += keys::calculated_shard(shard.shard_id, shard_offsets);

  // Within a shard the order is known, whatever the arrival times say.
  const size_t key =
      std::hash<std::string>{}(fmt::format("{}/{}/{}/{}", shard.stream, shard.stream_id, shard.shard_id, row));
  for (const auto* latest : {&recent_, &older_}) {
    if (const auto found = latest->find(key); found != latest->end()) time = std::max(time, found->second + 1);
  }
  if (recent_.size() == max_recent_rows) older_ = std::exchange(recent_, {});
  recent_[key] = time;
  return time;
}

}  // namespace tailrace::sinks
