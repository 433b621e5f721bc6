#include "producer/call_planner.hpp"

#include <fmt/format.h>

#include "source/kinesis/aggregate.hpp"

namespace tailrace::producer {
namespace {

/// A larger call would only be slower to send and to repeat. A record over this size goes alone, which also keeps
/// others from failing with it if the stream's limit is lower than we know.
constexpr size_t target_call_bytes = size_t{1} << 20;
/// The KPL's default.
constexpr size_t target_aggregate_bytes = size_t{50} << 10;
/// The most that a record adds to an aggregate, beside its key and data. Most of it is for the stand-ins of a key.
constexpr size_t most_framing_bytes = 80;

kinesis::Entry entry_for(const Pending& record, const PlannedEntry& entry) {
  if (record.has_key()) return {record.key(), record.data()};
  return {entry.stand_in_key, record.data(), entry.explicit_hash_key};
}

}  // namespace

std::vector<kinesis::Entry> PlannedCall::to_entries() const {
  std::vector<kinesis::Entry> views;
  views.reserve(entries.size());
  for (const PlannedEntry& entry : entries) {
    views.push_back(entry_for(*records[entry.first_record], entry));
    if (entry.is_aggregate()) views.back().data = entry.aggregate;
  }
  return views;
}

PlannedCall CallPlanner::plan(Rules rules) {
  rules_ = std::move(rules);
  now_ = runtime_.now();
  is_full_ = false;
  const auto& lanes = queues_.lanes();
  const OldestFirst& keyless = queues_.keyless();
  // What a lane leaves of its share of the keyless records goes to the next, and after the last, round again.
  for (size_t keyless_before = SIZE_MAX; !is_full_ && keyless.size() < keyless_before;) {
    keyless_before = keyless.size();
    const size_t first = first_lane_;
    for (size_t step = 0; step < lanes.size() && !is_full_; ++step) {
      const size_t lanes_left = lanes.size() - step;
      const size_t index = (first + step) % lanes.size();
      const size_t keyless_at_turn = keyless.size();
      const size_t entries_at_turn = call_.entries.size();
      take_turn({.lane = lanes[index], .keyless_left = (keyless_at_turn + lanes_left - 1) / lanes_left});
      // The first lanes get the remainder of the division, so the next call begins after them.
      const bool took_remainder = keyless.size() < keyless_at_turn && keyless_at_turn % lanes_left == 1;
      if (is_full_ || took_remainder) first_lane_ = index + 1;
      // A lane whose record did not fit begins the next call, or a large record would never find one empty enough.
      if (is_full_ && call_.entries.size() == entries_at_turn) first_lane_ = index;
    }
  }
  return std::exchange(call_, {});
}

OldestFirst* CallPlanner::oldest_of(const Turn& turn, OldestFirst& followers) {
  OldestFirst* oldest = nullptr;
  uint64_t least = turn.barrier;
  for (OldestFirst* queue : {&turn.lane->ready, &followers, turn.keyless_left > 0 ? &queues_.keyless() : nullptr}) {
    if (queue == nullptr || queue->empty() || queue->top().serial >= least) continue;
    oldest = queue;
    least = queue->top().serial;
  }
  return oldest;
}

bool CallPlanner::has_room_for(size_t bytes) const {
  return call_.entries.empty() ||
         (call_.entries.size() < kinesis::max_entries_per_call && call_.bytes + bytes <= target_call_bytes);
}

void CallPlanner::take_turn(Turn turn) {
  Lane& lane = *turn.lane;
  if (rules_.in_sequence && lane.entries_in_flight > 0) return;
  // The records that come next in their keys, after those in the entry in hand.
  OldestFirst followers;
  while (OldestFirst* const queue = oldest_of(turn, followers)) {
    if (!lane.pacer.admits(now_)) return;
    is_full_ = !has_room_for(queue->top().size + most_framing_bytes);
    if (is_full_) return;

    PlannedEntry& entry = call_.entries.emplace_back(turn.lane, call_.records.size());
    const Pending& first = take(turn, *queue, entry);
    entry.routed_by = first.hash;
    if (!first.has_key()) choose_stand_ins(entry, true);
    if (rules_.aggregate) {
      fill_aggregate(turn, entry, followers);
    } else if (rules_.in_sequence && first.next_of_key) {
      turn.barrier = std::min(turn.barrier, first.next_of_key->serial);
    }
    entry.bytes = (first.has_key() ? first.key_size : entry.stand_in_key.size()) +
                  (entry.is_aggregate() ? entry.aggregate.size() : first.data().size());
    call_.bytes += entry.bytes;
    lane.pacer.spend(now_, entry.bytes);
    ++lane.entries_in_flight;
  }
}

const Pending& CallPlanner::take(Turn& turn, OldestFirst& queue, PlannedEntry& entry) {
  Pending& record = *call_.records.emplace_back(queue.pop());
  record.is_in_flight = true;
  ++entry.record_count;
  if (!record.has_key()) --turn.keyless_left;
  return record;
}

void CallPlanner::fill_aggregate(Turn& turn, PlannedEntry& entry, OldestFirst& followers) {
  kinesis::AggregateBuilder aggregate(rules_.resend_promise);
  for (const Pending* record = call_.records.back().get();;) {
    if (!record->has_key() && entry.stand_in_key.empty()) choose_stand_ins(entry, false);
    if (record->next_of_key) followers.push(record->next_of_key);
    if (record->size >= target_aggregate_bytes) break;
    aggregate.add(entry_for(*record, entry));
    OldestFirst* const queue = oldest_of(turn, followers);
    if (queue == nullptr || aggregate.size() + queue->top().size + most_framing_bytes > target_aggregate_bytes) break;
    record = &take(turn, *queue, entry);
  }
  if (entry.is_aggregate()) entry.aggregate = aggregate.finish();
  if (rules_.in_sequence && !followers.empty()) turn.barrier = std::min(turn.barrier, followers.top().serial);
  followers = {};
}

// Records without a key must not make an aggregate misrouted, so inside one they take the hash key of the whole.
void CallPlanner::choose_stand_ins(PlannedEntry& entry, bool may_choose_shard) {
  entry.stand_in_key = fmt::format("{:015x}", runtime_.random() >> 4);
  // The key counts towards a record's limit, and `send` has left room for only one character.
  if (call_.records.back()->size + entry.stand_in_key.size() > kinesis::usual_record_limit)
    entry.stand_in_key.resize(1);
  const kinesis::HashRange range = entry.lane->range;
  if (may_choose_shard && range == kinesis::HashRange{}) {
    entry.routed_by = kinesis::hash_of(entry.stand_in_key);
    return;
  }
  if (may_choose_shard) {
    const HashKey random = HashKey{runtime_.random()} << 64 | runtime_.random();
    entry.routed_by = range.first + (random % (range.last - range.first + 1));
  }
  entry.explicit_hash_key = fmt::to_string(entry.routed_by);
}

}  // namespace tailrace::producer
