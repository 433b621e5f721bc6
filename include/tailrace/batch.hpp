#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "tailrace/position.hpp"
#include "tailrace/record.hpp"

namespace tailrace {

namespace detail {
struct Delivery;
struct ProgressLink;
}  // namespace detail

/// A shard, as it stood when this worker took it up.
struct ShardInfo {
  std::string stream;
  std::string shard_id;
  /// Reading resumes after this.
  Position checkpoint{};
  /// What an earlier holder prepared and did not commit.
  std::optional<PreparedCheckpoint> prepared{};
  /// `ACCOUNT:NAME:EPOCH`, only in a consumer of several streams.
  std::string stream_id{};
};

/// Acknowledges a batch after its handler has returned, from any thread and in any order. A checkpoint moves only over
/// batches that are all acknowledged. Destroying it unused has the shard read again from that point.
class [[nodiscard]] Ack {
 public:
  Ack() = default;
  Ack(Ack&& other) noexcept = default;
  Ack& operator=(Ack other) noexcept;
  ~Ack();

  /// Never blocks. Does nothing the second time, or if the shard has been lost.
  void acknowledge();

 private:
  friend class Batch;
  Ack(std::shared_ptr<detail::ProgressLink> link, uint64_t batch) : link_(std::move(link)), batch_(batch) {}

  std::shared_ptr<detail::ProgressLink> link_;
  uint64_t batch_ = 0;
};

/// Stores checkpoints on request. It can be copied, kept, and used from any thread but not from a log callback.
///
/// Each call blocks until the table has the write, retrying for as long as the lease lasts, and throws
/// `Errc::lease_lost` if it does not. It never passes a batch that is still to be acknowledged, other than its
/// own: a call that would have to throws `Errc::invalid_argument`. So one that returns has covered all that it names.
class Checkpointer {
 public:
  Checkpointer(std::shared_ptr<detail::ProgressLink> link, uint64_t batch, Position end = Position::shard_end())
      : link_(std::move(link)), batch_(batch), end_(std::move(end)) {}

  /// To the end of the batch that it came from, however many have followed. After every batch, if it came with an
  /// ending: that one stores as much as is acknowledged even when it throws for the rest.
  void checkpoint() const;
  /// A position that is already covered changes nothing. Any checkpoint removes a prepared one.
  void checkpoint(const Position& position) const;
  /// The next holder finds this in its ShardInfo, unless `checkpoint` is called first.
  void prepare(const PreparedCheckpoint& prepared) const;

 private:
  std::shared_ptr<detail::ProgressLink> link_;
  uint64_t batch_;
  Position end_;
};

/// Consecutive records of one shard. Copies are cheap, keep the records valid, and count against the memory budget.
class Batch {
 public:
  explicit Batch(std::shared_ptr<detail::Delivery> delivery);

  std::span<const Record> records() const { return records_; }
  auto begin() const { return records_.begin(); }
  auto end() const { return records_.end(); }
  size_t size() const { return records_.size(); }
  bool empty() const { return records_.empty(); }
  const Record& operator[](size_t index) const { return records_[index]; }
  const Record& front() const { return records_.front(); }
  const Record& back() const { return records_.back(); }

  const ShardInfo& shard() const;
  /// How far the read that brought this batch was from the tip of the shard.
  std::chrono::milliseconds behind_latest() const;

  /// Takes over acknowledging, which returning from the handler then no longer does. Call it once, inside the handler.
  Ack defer() const;
  Checkpointer checkpointer() const;

 private:
  friend struct detail::Delivery;

  std::shared_ptr<detail::Delivery> delivery_;
  std::span<const Record> records_;
};

}  // namespace tailrace
