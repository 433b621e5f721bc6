#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "source/kinesis/shard.hpp"

namespace tailrace::producer {

using kinesis::HashKey;

/// A record, from `send` until its last Delivery is gone.
struct Pending {
  Pending(std::string_view partition_key, std::string_view data)
      : hash(partition_key.empty() ? 0 : kinesis::hash_of(partition_key)),
        size(partition_key.size() + data.size()),
        key_size(partition_key.size()) {
    bytes.reserve(size);
    bytes.append(partition_key).append(data);
  }
  /// Left to themselves, the links of a long chain would destroy each other recursively, and overflow the stack.
  ~Pending() {
    while (next_of_key && next_of_key.use_count() == 1) next_of_key = std::move(next_of_key->next_of_key);
  }

  bool has_key() const { return key_size > 0; }
  std::string_view key() const { return std::string_view(bytes).substr(0, key_size); }
  std::string_view data() const { return std::string_view(bytes).substr(key_size); }

  /// It stands for the key in every table. Two keys with one MD5 would only wait for each other, and fail together.
  HashKey hash;
  size_t size;
  size_t key_size;
  /// The key and then the data. Freed once it has an outcome.
  std::string bytes;
  /// Rises with each record that the producer accepts.
  uint64_t serial = 0;
  /// Stands for the thread that sent it.
  uint64_t sender = 0;

  // The writer's.

  std::shared_ptr<Pending> next_of_key;
  Instant queued_at{};
  Instant failing_since = Instant::max();
  /// Whether it is in its key's chain. One without a key is not, nor one for a stream that ignores keys.
  bool is_chained = false;
  /// No earlier record has to be stored before it.
  bool leads = true;
  bool is_in_flight = false;
  /// An attempt has had no clear answer, or has left it in a misrouted aggregate.
  bool may_be_stored = false;
  bool is_counted_as_repeated = false;

  // The outbox's, under its mutex.

  bool has_callbacks = false;
  bool is_failure_seen = false;
  int64_t sub_sequence_number = 0;
  std::shared_ptr<const kinesis::PutResult> stored_as;
  std::shared_ptr<const Error> failure;
  /// How many reports of failures had been made when it failed.
  uint64_t failed_after_report = 0;
};

using PendingPtr = std::shared_ptr<Pending>;

/// What became of a record: either `stored_as` or `failure`.
struct Outcome {
  PendingPtr record;
  std::shared_ptr<const kinesis::PutResult> stored_as{};
  int64_t sub_sequence_number = 0;
  std::shared_ptr<const Error> failure{};
};

/// Records, from which the one that was sent first comes out first.
class OldestFirst {
 public:
  bool empty() const { return heap_.empty(); }
  size_t size() const { return heap_.size(); }
  const Pending& top() const { return *heap_.front().record; }

  void push(PendingPtr record) {
    heap_.emplace_back(record->serial, std::move(record));
    std::ranges::push_heap(heap_, std::greater(), &Slot::serial);
  }
  PendingPtr pop() {
    std::ranges::pop_heap(heap_, std::greater(), &Slot::serial);
    PendingPtr oldest = std::move(heap_.back().record);
    heap_.pop_back();
    return oldest;
  }
  void move_all_to(std::vector<PendingPtr>& records) {
    for (Slot& slot : std::exchange(heap_, {})) records.push_back(std::move(slot.record));
  }

 private:
  struct Slot {
    uint64_t serial;
    PendingPtr record;
  };

  std::vector<Slot> heap_;
};

/// For tables of keys. An MD5 needs no further mixing.
struct LowBits {
  size_t operator()(HashKey hash) const noexcept { return static_cast<size_t>(hash); }
};

}  // namespace tailrace::producer
