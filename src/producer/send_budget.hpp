#pragma once

#include <array>

#include "producer/pending.hpp"

namespace tailrace::producer {

/// The memory for records that have no outcome yet.
///
/// A hot key must not fill it and so hold up all the others. The keys are divided into groups by their hash, and a
/// group may take more only while it holds less than is still free. One key thus stops at half the budget, and one
/// shard's keys stop short of the whole, while a group that holds nothing still finds room.
///
/// A record's own size is not weighed, or small records could keep a large one out for ever.
class SendBudget {
 public:
  explicit SendBudget(size_t capacity) : capacity_(capacity) {}

  bool has_room_for(const Pending& record) const { return used_ + held_[group_of(record)] < capacity_; }
  void take(const Pending& record) {
    held_[group_of(record)] += cost_of(record);
    used_ += cost_of(record);
  }
  void give_back(const Pending& record) {
    held_[group_of(record)] -= cost_of(record);
    used_ -= cost_of(record);
  }

  size_t used() const { return used_; }
  size_t capacity() const { return capacity_; }

 private:
  static constexpr int group_bits = 10;
  static constexpr size_t keyed_groups = size_t{1} << group_bits;
  /// The heap's own books, and the record's places in the queues.
  static constexpr size_t overhead_bytes = 128;

  static size_t cost_of(const Pending& record) { return record.size + sizeof(Pending) + overhead_bytes; }
  /// The top bits, so that a shard's keys are in few groups. Records without a key are a group of their own.
  static size_t group_of(const Pending& record) {
    return record.has_key() ? static_cast<size_t>(record.hash >> (128 - group_bits)) : keyed_groups;
  }

  size_t capacity_;
  size_t used_ = 0;
  std::array<size_t, keyed_groups + 1> held_{};
};

}  // namespace tailrace::producer
