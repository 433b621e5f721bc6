#include "advisor/traffic.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace tailrace::keys {

void RequestLog::add(const Request& request, std::string_view key) {
  requests.push_back(request);
  ++added_;
  key_bytes_ += key.size();
  batch_[batched_++] = key;
  if (batched_ == batch_.size()) number_batch();
}

void RequestLog::finish() {
  number_batch();
  slots_ = std::vector<Slot>();
}

std::string_view RequestLog::key(uint32_t number) const {
  const KeyEnd end = key_ends_[number];
  const uint32_t begin = number > 0 && key_ends_[number - 1].block == end.block ? key_ends_[number - 1].offset : 0;
  return std::string_view(blocks_[end.block]).substr(begin, end.offset - begin);
}

// The first pass prefetches each key's slot, and the second the stored key that it will be compared with. Until the
// third, a request holds its key's hash in place of the number.
void RequestLog::number_batch() {
  const std::span<Request> latest = std::span(requests).last(std::exchange(batched_, 0));
  while ((key_count() + latest.size()) * 4 >= slots_.size() * 3) grow();
  const size_t mask = slots_.size() - 1;
  for (size_t i = 0; i < latest.size(); ++i) {
    latest[i].key = static_cast<uint32_t>(std::hash<std::string>{}(batch_[i]));
    __builtin_prefetch(&slots_[latest[i].key & mask]);
  }
  for (const Request& request : latest) {
    const Slot& slot = slots_[request.key & mask];
    if (slot.hash == request.key && slot.number != no_key)
      __builtin_prefetch(std::to_address(key(slot.number).begin()));
  }
  for (size_t i = 0; i < latest.size(); ++i) latest[i].key = number_of(batch_[i], latest[i].key);
}

uint32_t RequestLog::number_of(std::string_view text, uint32_t hash) {
  const size_t mask = slots_.size() - 1;
  size_t position = hash & mask;
  for (; slots_[position].number != no_key; position = (position + 1) & mask) {
    if (slots_[position].hash == hash && key(slots_[position].number) == text) return slots_[position].number;
  }
  constexpr size_t block_bytes = 1 << 20;
  if (blocks_.empty() || blocks_.back().size() + text.size() > block_bytes) blocks_.emplace_back().reserve(block_bytes);
  blocks_.back() += text;
  slots_[position] = {hash, static_cast<uint32_t>(key_count())};
  key_ends_.push_back({static_cast<uint32_t>(blocks_.size() - 1), static_cast<uint32_t>(blocks_.back().size())});
  return slots_[position].number;
}

void RequestLog::grow() {
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(std::max<size_t>(1024, 2 * slots_.size())));
  const size_t mask = slots_.size() - 1;
  for (const Slot& slot : old) {
    if (slot.number == no_key) continue;
    size_t position = slot.hash & mask;
    while (slots_[position].number != no_key) position = (position + 1) & mask;
    slots_[position] = slot;
  }
}

}  // namespace tailrace::keys
