#include "advisor/trace.hpp"

#include <algorithm>
#include <utility>

namespace tailrace::keys {

void KeyTable::grow() {
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(std::max<size_t>(1024, 2 * slots_.size())));
  const size_t mask = slots_.size() - 1;
  for (const Slot& slot : old) {
    if (slot.id == UINT32_MAX) continue;
    size_t position = slot.hash & mask;
    while (slots_[position].id != UINT32_MAX) position = (position + 1) & mask;
    slots_[position] = slot;
  }
}

void KeyTable::intern(std::span<const std::string> keys, std::span<Event> events) {
  while ((size() + keys.size()) * 4 >= slots_.size() * 3) grow();
  const size_t mask = slots_.size() - 1;
  for (size_t i = 0; i < keys.size(); ++i) {
    events[i].key = static_cast<uint32_t>(std::hash<std::string>{}(keys[i]));  // Until it has its number.
    __builtin_prefetch(&slots_[events[i].key & mask]);
  }
  for (const Event& event : events) {
    if (const Slot& slot = slots_[event.key & mask]; slot.hash == event.key && slot.id != UINT32_MAX) {
      __builtin_prefetch(std::to_address((*this)[slot.id].begin()));
    }
  }
  for (size_t i = 0; i < keys.size(); ++i) events[i].key = intern(keys[i], events[i].key);
}

uint32_t KeyTable::intern(std::string_view key, uint32_t hash) {
  const size_t mask = slots_.size() - 1;
  size_t position = hash & mask;
  for (; slots_[position].id != UINT32_MAX; position = (position + 1) & mask) {
    if (slots_[position].hash == hash && (*this)[slots_[position].id] == key) return slots_[position].id;
  }
  constexpr size_t block_bytes = 1 << 20;
  if (blocks_.empty() || blocks_.back().size() + key.size() > block_bytes) blocks_.emplace_back().reserve(block_bytes);
  blocks_.back() += key;
  slots_[position] = {hash, static_cast<uint32_t>(size())};
  places_.push_back({static_cast<uint32_t>(blocks_.size() - 1), static_cast<uint32_t>(blocks_.back().size())});
  return slots_[position].id;
}

std::string_view KeyTable::operator[](uint32_t id) const {
  const Place place = places_[id];
  const uint32_t begin = id > 0 && places_[id - 1].block == place.block ? places_[id - 1].end : 0;
  return std::string_view(blocks_[place.block]).substr(begin, place.end - begin);
}

void Trace::add(const Event& event, std::string_view key) {
  events.push_back(event);
  batch_[batched_++] = key;
  if (batched_ == batch_.size()) flush();
}

void Trace::flush() {
  keys.intern(std::span(batch_).first(batched_), std::span(events).last(batched_));
  batched_ = 0;
}

void Trace::seal() {
  flush();
  keys.seal();
}

}  // namespace tailrace::keys
