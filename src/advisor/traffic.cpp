#include "advisor/traffic.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace tailrace::keys {

void KeyList::clear() {
  bytes_.clear();
  starts_.clear();
  starts_.push_back(0);
}

void RequestLog::add(const Request& request, std::string_view key) {
  requests.push_back(request);
  ++added_;
  key_bytes_ += key.size();
  batch_.push_back(key);
  if (batch_.size() == batch_size) number_batch();
}

void RequestLog::finish() {
  number_batch();
  slots_ = std::vector<Slot>();
}

// Each pass prefetches what the next will read: a key's slot, and then the stored key that it will be compared with.
// Until the last, a request holds its key's hash in place of the number.
void RequestLog::number_batch() {
  const std::span<Request> latest = std::span(requests).last(batch_.size());
  while ((key_count() + latest.size()) * 4 >= slots_.size() * 3) grow();
  const size_t mask = slots_.size() - 1;
  const auto likely_number = [&](const Request& request) {
    const Slot& slot = slots_[request.key & mask];
    return slot.hash == request.key && slot.number != no_key ? slot.number : 0;
  };
  for (size_t i = 0; i < latest.size(); ++i) {
    latest[i].key = static_cast<uint32_t>(std::hash<std::string_view>{}(batch_[i]));
    __builtin_prefetch(&slots_[latest[i].key & mask]);
  }
  for (const Request& request : latest) keys_.prefetch_start(likely_number(request));
  for (const Request& request : latest) keys_.prefetch_bytes(likely_number(request));
  for (size_t i = 0; i < latest.size(); ++i) latest[i].key = number_of(batch_[i], latest[i].key);
  batch_.clear();
}

uint32_t RequestLog::number_of(std::string_view text, uint32_t hash) {
  const size_t mask = slots_.size() - 1;
  size_t position = hash & mask;
  for (; slots_[position].number != no_key; position = (position + 1) & mask) {
    if (slots_[position].hash == hash && key(slots_[position].number) == text) return slots_[position].number;
  }
  slots_[position] = {hash, static_cast<uint32_t>(key_count())};
  keys_.push_back(text);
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
