#include "advisor/partition_load.hpp"

#include <utility>

namespace tailrace::keys {

bool PartitionLoad::try_admit(Cost cost, Cost ceiling) {
  // A request that is larger than the ceiling passes if it is alone.
  const auto fits = [&](size_t limit) {
    return admitted[limit] + cost[limit] <= ceiling[limit] || cost[limit] == 0 || admitted[limit] == 0;
  };
  const bool is_admitted = fits(0) && fits(1);
  for (size_t limit = 0; limit < cost.size(); ++limit) {
    offered[limit] += cost[limit];
    if (is_admitted) admitted[limit] += cost[limit];
  }
  return is_admitted;
}

void PartitionLoad::forget(Cost cost, bool was_throttled) {
  for (size_t limit = 0; limit < cost.size(); ++limit) {
    offered[limit] -= cost[limit];
    if (!was_throttled) admitted[limit] -= cost[limit];
  }
}

PartitionLoad& BusyParts::load_of(uint32_t part) {
  // A fuller table is slower, which is worth it only once its memory matters.
  constexpr size_t large = 1 << 16;
  if (4 * used_ > (mask_ < large ? 2 : 3) * mask_) grow();
  Slot& slot = slots_[position_of(part)];
  if (!std::exchange(slot.is_used, true)) ++used_;
  slot.part = part;
  return slot.load;
}

void BusyParts::forget(uint32_t part, Cost cost, bool was_throttled) {
  const size_t position = position_of(part);
  slots_[position].load.forget(cost, was_throttled);
  if (slots_[position].load.is_idle()) remove(position);
}

size_t BusyParts::home_of(uint32_t part) const {
  constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  return ((part * golden_ratio) >> 32) & mask_;
}

size_t BusyParts::position_of(uint32_t part) const {
  size_t position = home_of(part);
  while (slots_[position].is_used && slots_[position].part != part) position = (position + 1) & mask_;
  return position;
}

// A search stops at the first free slot. So a later part whose search passes through the gap must move up into it.
void BusyParts::remove(size_t position) {
  size_t gap = position;
  for (size_t later = (gap + 1) & mask_; slots_[later].is_used; later = (later + 1) & mask_) {
    const bool passes_gap = ((later - home_of(slots_[later].part)) & mask_) >= ((later - gap) & mask_);
    if (passes_gap) slots_[std::exchange(gap, later)] = slots_[later];
  }
  slots_[gap] = {};
  --used_;
}

void BusyParts::grow() {
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
  mask_ = slots_.size() - 1;
  for (const Slot& slot : old) {
    if (slot.is_used) slots_[position_of(slot.part)] = slot;
  }
}

}  // namespace tailrace::keys
