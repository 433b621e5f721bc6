#include "producer/queues.hpp"

#include <map>

namespace tailrace::producer {

void Queues::break_chains(std::vector<PendingPtr>& freed) {
  for (const auto& [hash, chain] : std::exchange(chains_, {})) {
    chain.head->is_chained = false;
    for (PendingPtr record = std::move(chain.head->next_of_key); record; record = std::move(record->next_of_key)) {
      record->is_chained = false;
      record->leads = true;
      if (!record->is_in_flight) freed.push_back(record);
    }
  }
}

void Queues::arrange(Instant now, std::span<const kinesis::Shard> open_shards, size_t shard_count,
                     bool distributes_by_key) {
  const kinesis::Shard whole_stream;
  const bool is_whole = open_shards.empty() || !distributes_by_key;
  std::map<std::string, std::shared_ptr<Lane>> old_lanes;
  for (std::shared_ptr<Lane>& lane : std::exchange(lanes_, {})) old_lanes.emplace(lane->shard_id, lane);
  for (const kinesis::Shard& shard : is_whole ? std::span(&whole_stream, 1) : open_shards) {
    const size_t shards = is_whole ? shard_count : 1;
    const auto old = old_lanes.find(shard.id);
    if (old != old_lanes.end() && old->second->range == shard.range) {
      lanes_.push_back(std::move(old_lanes.extract(old).mapped()));
      lanes_.back()->pacer.set_shards(shards);
    } else {
      lanes_.push_back(std::make_shared<Lane>(shard.id, shard.range, Pacer(now, shards)));
    }
  }

  const bool mode_changes = std::exchange(keeps_order_, distributes_by_key) != distributes_by_key;
  std::vector<PendingPtr> moved;
  for (const auto& [id, lane] : old_lanes) lane->ready.move_all_to(moved);
  if (mode_changes) {
    for (const std::shared_ptr<Lane>& lane : lanes_) lane->ready.move_all_to(moved);
    if (!keeps_order_) break_chains(moved);
  }
  std::ranges::sort(moved, {}, &Pending::serial);
  for (PendingPtr& record : moved) record->is_chained ? make_ready(std::move(record)) : add(std::move(record));
}

size_t Queues::lane_index_of(HashKey hash) const {
  const auto lane = std::ranges::lower_bound(lanes_, hash, {}, [](const auto& each) { return each->range.last; });
  return static_cast<size_t>(lane - lanes_.begin());
}

void Queues::make_ready(PendingPtr record) {
  OldestFirst& queue = record->has_key() ? lanes_[lane_index_of(record->hash)]->ready : keyless_;
  queue.push(std::move(record));
}

void Queues::add(PendingPtr record) {
  record->is_chained = keeps_order_ && record->has_key();
  if (record->is_chained) {
    Chain& chain = chains_.try_emplace(record->hash, record.get(), nullptr, 0).first->second;
    ++chain.length;
    if (Pending* const earlier = std::exchange(chain.tail, record.get())) {
      record->leads = false;
      earlier->next_of_key = std::move(record);
      return;
    }
  }
  make_ready(std::move(record));
}

void Queues::note_stored(Pending& record) {
  if (!record.is_chained) return;
  PendingPtr next = std::move(record.next_of_key);
  if (!next) {
    chains_.erase(record.hash);
    return;
  }
  Chain& chain = chains_.at(record.hash);
  chain.head = next.get();
  --chain.length;
  next->leads = true;
  if (!next->is_in_flight) make_ready(std::move(next));
}

void Queues::put_back(const PendingPtr& record) {
  record->is_in_flight = false;
  if (record->leads) make_ready(record);
}

std::vector<PendingPtr> Queues::remove_chain(PendingPtr record) {
  if (record->is_chained) chains_.erase(record->hash);
  std::vector<PendingPtr> chain;
  for (; record; record = std::move(record->next_of_key)) chain.push_back(record);
  return chain;
}

std::optional<Instant> Queues::next_send_time() const {
  std::optional<Instant> earliest;
  for (const std::shared_ptr<Lane>& lane : lanes_) {
    if (!lane->ready.empty() || !keyless_.empty())
      earliest = std::min(earliest.value_or(Instant::max()), lane->pacer.rests_until());
  }
  return earliest;
}

}  // namespace tailrace::producer
